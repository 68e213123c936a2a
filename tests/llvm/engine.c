#include "engine.h"

#include <jitbeacon/llvm.h>

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>

#include <err.h>
#include <string.h>

__attribute__((constructor)) static void initialize_llvm(void)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
}

enum linker linker_named(const char *name)
{
    static const char *const names[] = {"mcjit", "rtdyld", "jitlink"};
    for (enum linker linker = MCJIT; linker <= JITLINK; linker++)
        if (name && !strcmp(name, names[linker]))
            return linker;
    errx(2, "name a linker: mcjit, rtdyld or jitlink");
}

void must(LLVMErrorRef error)
{
    if (error)
        errx(1, "%s", LLVMGetErrorMessage(error));
}

static LLVMModuleRef parse(LLVMContextRef context, const char *ir)
{
    char *error;
    LLVMModuleRef module;
    LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRangeCopy(ir, strlen(ir), "test.ll");
    if (LLVMParseIRInContext(context, text, &module, &error))
        errx(1, "%s", error);
    return module;
}

struct engine engine_orc(enum linker linker, unsigned compile_threads)
{
    struct engine engine = {.orc = lljit_new(linker, compile_threads)};
    LLVMOrcDefinitionGeneratorRef process;
    must(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&process, 0, NULL, NULL));
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(engine.orc), process);
    return engine;
}

struct engine engine_mcjit(LLVMMCJITMemoryManagerRef memory)
{
    struct engine engine = {.mcjit_context = LLVMContextCreate()};
    struct LLVMMCJITCompilerOptions options;
    LLVMInitializeMCJITCompilerOptions(&options, sizeof options);
    options.MCJMM = jb_llvm_mcjit_memory(memory);
    char *error;
    LLVMModuleRef empty = parse(engine.mcjit_context, "");
    if (LLVMCreateMCJITCompilerForModule(&engine.mcjit, empty, &options, sizeof options, &error))
        errx(1, "%s", error);
    return engine;
}

struct engine engine_new(enum linker linker, unsigned compile_threads)
{
    if (linker == MCJIT)
        return engine_mcjit(NULL);
    struct engine engine = engine_orc(linker, compile_threads);
    if (jb_llvm_attach(engine.orc) < 0)
        errx(1, "cannot attach");
    return engine;
}

void engine_free(struct engine *engine)
{
    if (engine->orc) {
        must(LLVMOrcDisposeLLJIT(engine->orc));
        return;
    }
    LLVMDisposeExecutionEngine(engine->mcjit);
    LLVMContextDispose(engine->mcjit_context);
}

LLVMOrcResourceTrackerRef engine_add(struct engine *engine, const char *ir)
{
    if (engine->mcjit) {
        LLVMAddModule(engine->mcjit, parse(engine->mcjit_context, ir));
        return NULL;
    }
    LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContext();
    LLVMModuleRef module = parse(LLVMOrcThreadSafeContextGetContext(context), ir);
    LLVMOrcResourceTrackerRef tracker =
        LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(engine->orc));
    must(LLVMOrcLLJITAddLLVMIRModuleWithRT(engine->orc, tracker,
                                           LLVMOrcCreateNewThreadSafeModule(module, context)));
    LLVMOrcDisposeThreadSafeContext(context);
    return tracker;
}

void engine_remove(LLVMOrcResourceTrackerRef tracker)
{
    must(LLVMOrcResourceTrackerRemove(tracker));
    LLVMOrcReleaseResourceTracker(tracker);
}

void *engine_find(struct engine *engine, const char *name)
{
    if (engine->mcjit)
        return (void *)LLVMGetGlobalValueAddress(engine->mcjit, name);
    LLVMOrcExecutorAddress address = 0;
    LLVMErrorRef error = LLVMOrcLLJITLookup(engine->orc, &address, name);
    if (error)
        LLVMConsumeError(error);
    return (void *)address;
}
