/* Runs the main function of a file of LLVM IR with ORC and RuntimeDyld. */
#include <jitbeacon/llvm.h>

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>

#include <err.h>
#include <unistd.h>

static void check(LLVMErrorRef error)
{
    if (error)
        errx(1, "%s", LLVMGetErrorMessage(error));
}

static LLVMOrcObjectLayerRef make_layer(void *context, LLVMOrcExecutionSessionRef session,
                                        const char *triple)
{
    (void)context, (void)triple;
    return LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
}

static LLVMOrcThreadSafeModuleRef read_module(const char *path)
{
    char *error;
    LLVMMemoryBufferRef file;
    LLVMModuleRef module;
    LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContext();
    if (LLVMCreateMemoryBufferWithContentsOfFile(path, &file, &error) ||
        LLVMParseIRInContext(LLVMOrcThreadSafeContextGetContext(context), file, &module, &error))
        errx(1, "%s: %s", path, error);
    LLVMOrcThreadSafeModuleRef result = LLVMOrcCreateNewThreadSafeModule(module, context);
    LLVMOrcDisposeThreadSafeContext(context);
    return result;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: %s FILE.bc [ARGUMENT...]", argv[0]);
    jb_crash_handler_install(STDERR_FILENO);
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();

    LLVMOrcLLJITRef jit;
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, make_layer, NULL);
    check(LLVMOrcCreateLLJIT(&jit, builder));

    if (jb_llvm_attach(jit) < 0) /* The one call. */
        warnx("generated code will have no names");

    LLVMOrcDefinitionGeneratorRef libc;
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(jit);
    check(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&libc, 0, NULL, NULL));
    LLVMOrcJITDylibAddGenerator(library, libc);
    check(LLVMOrcLLJITAddLLVMIRModule(jit, library, read_module(argv[1])));

    LLVMOrcExecutorAddress address;
    check(LLVMOrcLLJITLookup(jit, &address, "main"));
    int status = ((int (*)(int, char **))address)(argc - 1, argv + 1);
    check(LLVMOrcDisposeLLJIT(jit));
    return status;
}
