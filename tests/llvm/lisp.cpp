/* usage: lisp FILE.ll LINKER adapter|gdb SECONDS
 * A host shaped like Clasp: a runtime in C++ and compiled Lisp call each other, leave by
 * exceptions, and write a perf map of their own. With `gdb`, only LLVM's registration tells of the
 * code. */
#include "engine.h"

#include <jitbeacon/llvm.h>

#include <llvm-c/OrcEE.h>
#include <llvm/Config/llvm-config.h>
#if LLVM_VERSION_MAJOR >= 18
#include <llvm-c/LLJITUtils.h>
#endif

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <err.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

namespace core
{

using Function = int (*)(int);
struct Unwind {
};

template <class Result> FRAME Result funcall(Function function, int argument)
{
    return function(argument) + 1;
}

FRAME int eval(Function function, double seconds)
{
    int x = 1;
    for (clock_t end = clock() + clock_t(seconds * CLOCKS_PER_SEC); clock() < end;)
        x = funcall<int>(function, x);
    return x;
}

} // namespace core

extern "C" FRAME int cc_apply(core::Function function, int argument)
{
    return core::funcall<int>(function, argument) + 1;
}

extern "C" FRAME void cc_throw()
{
    throw core::Unwind();
}

static void register_with_gdb(LLVMOrcLLJITRef jit, linker linker)
{
    if (linker == RTDYLD)
        return LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(
            LLVMOrcLLJITGetObjLinkingLayer(jit), LLVMCreateGDBRegistrationListener());
#if LLVM_VERSION_MAJOR >= 18
    must(LLVMOrcLLJITEnableDebugSupport(jit));
#else
    errx(2, "this LLVM's C interface cannot register what JITLink links");
#endif
}

/* The module lists its functions in order of address, and then one that marks the end. */
static void write_perf_map(char *const *functions)
{
    static const char *const names[] = {
        "COMMON-LISP-USER::RUN ALL",
        "(METHOD SHARED-INITIALIZE :AFTER (STANDARD-OBJECT T))",
        "(LAMBDA (X) IN RUN ALL)",
    };
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map)
        err(1, "%s", path);
    for (const char *name : names) {
        fprintf(map, "%p %tx %s\n", static_cast<void *>(*functions), functions[1] - *functions,
                name);
        functions++;
    }
    fclose(map);
}

int main(int argc, char **argv)
{
    static char ir[1 << 14];
    FILE *file = argc == 5 ? fopen(argv[1], "r") : nullptr;
    if (!file || !fread(ir, 1, sizeof ir - 1, file))
        errx(2, "usage: lisp FILE.ll LINKER adapter|gdb SECONDS");
    fclose(file);

    linker linker = linker_named(argv[2]);
    bool has_adapter = !strcmp(argv[3], "adapter");
    engine engine = has_adapter ? engine_new(linker, 0) : engine_orc(linker, 0);
    if (!has_adapter)
        register_with_gdb(engine.orc, linker);
    LLVMOrcResourceTrackerRef tracker = engine_add(&engine, ir);
    auto *functions = static_cast<char *const *>(engine_find(&engine, "functions"));
    if (!functions)
        return 1;
    write_perf_map(functions);

    auto catcher = reinterpret_cast<core::Function>(engine_find(&engine, "(CATCH 'DONE)"));
    printf("caught %d\n", catcher(7));
    core::eval(reinterpret_cast<core::Function>(functions[0]), strtod(argv[4], nullptr));
    if (tracker)
        engine_remove(tracker);
    engine_free(&engine);
}
