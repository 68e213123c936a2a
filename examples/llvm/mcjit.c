/* Runs the main function of a file of LLVM IR with MCJIT. */
#include <jitbeacon/llvm.h>

#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/IRReader.h>

#include <err.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: %s FILE.bc [ARGUMENT...]", argv[0]);
    jb_crash_handler_install(STDERR_FILENO);
    LLVMLinkInMCJIT();
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();

    char *error;
    LLVMMemoryBufferRef file;
    LLVMModuleRef module;
    LLVMContextRef context = LLVMContextCreate();
    if (LLVMCreateMemoryBufferWithContentsOfFile(argv[1], &file, &error) ||
        LLVMParseIRInContext(context, file, &module, &error))
        errx(1, "%s: %s", argv[1], error);

    struct LLVMMCJITCompilerOptions options;
    LLVMInitializeMCJITCompilerOptions(&options, sizeof options);
    options.OptLevel = 2;
    options.MCJMM = jb_llvm_mcjit_memory(NULL); /* The one call. */

    LLVMExecutionEngineRef engine;
    if (LLVMCreateMCJITCompilerForModule(&engine, module, &options, sizeof options, &error))
        errx(1, "%s", error);
    uint64_t address = LLVMGetFunctionAddress(engine, "main");
    if (!address)
        errx(1, "%s has no main function", argv[1]);
    int status = ((int (*)(int, char **))address)(argc - 1, argv + 1);

    LLVMDisposeExecutionEngine(engine);
    LLVMContextDispose(context);
    return status;
}
