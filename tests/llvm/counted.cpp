/* usage: counted LINKER FILE.ll. Instruments the IR, optimises it, and runs its main three times.
 * What main throws is caught here, by code that is not instrumented. */
#include "engine.h"

#include <jitbeacon/llvm.h>

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <cstdlib>
#include <err.h>

extern "C" void throw_int()
{
    throw 1;
}

static LLVMErrorRef optimise(void *, LLVMModuleRef module)
{
    LLVMVerifyModule(module, LLVMAbortProcessAction, nullptr);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    must(LLVMRunPasses(module, "default<O2>", nullptr, options));
    LLVMDisposePassBuilderOptions(options);
    return nullptr;
}

static LLVMErrorRef transform(void *, LLVMOrcThreadSafeModuleRef *module,
                              LLVMOrcMaterializationResponsibilityRef)
{
    return LLVMOrcThreadSafeModuleWithModuleDo(*module, optimise, nullptr);
}

int main(int argc, char **argv)
{
    linker kind = linker_named(argc == 3 ? argv[1] : nullptr);
    engine jit = engine_new(kind, 0);
    char *error;
    LLVMMemoryBufferRef text;
    if (LLVMCreateMemoryBufferWithContentsOfFile(argv[2], &text, &error))
        errx(1, "%s", error);
    if (jit.orc) {
        LLVMOrcIRTransformLayerSetTransform(LLVMOrcLLJITGetIRTransformLayer(jit.orc), transform,
                                            nullptr);
        if (jb_llvm_instrument_all(jit.orc) < 0)
            errx(1, "cannot instrument");
        engine_add(&jit, LLVMGetBufferStart(text));
    } else {
        LLVMModuleRef module;
        if (LLVMParseIRInContext(jit.mcjit_context, text, &module, &error))
            errx(1, "%s", error);
        for (int repeat = 0; repeat < 2; repeat++) /* The second must change nothing. */
            if (jb_llvm_instrument(module) < 0)
                errx(1, "cannot instrument");
        optimise(nullptr, module);
        LLVMAddModule(jit.mcjit, module);
    }
    auto *guest = reinterpret_cast<int (*)()>(engine_find(&jit, "main"));
    int caught = 0;
    for (int i = 0; i < 3; i++) {
        try {
            guest();
        } catch (int) {
            caught++;
        }
    }
    _Exit(caught); /* Nothing has been freed, and a leak checker would say so. */
}
