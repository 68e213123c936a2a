/* usage: reuse LINKER. Compiles, runs and frees turn_0 to turn_5, and prints their addresses. The
 * odd ones run three times as long as the even ones. */
#include "engine.h"

#include <stdio.h>
#include <time.h>

static const char spin[] = "define i32 @%s(i32 %%x) {\n"
                           "start: br label %%loop\n"
                           "loop:\n"
                           "  %%old = phi i32 [%%x, %%start], [%%new, %%loop]\n"
                           "  %%new = sub i32 %%old, 1\n"
                           "  %%square = mul i32 %%new, %%new\n"
                           "  %%ends = icmp ult i32 %%square, 2\n"
                           "  br i1 %%ends, label %%end, label %%loop\n"
                           "end: ret i32 %%new }";

int main(int argc, char **argv)
{
    enum linker linker = linker_named(argc > 1 ? argv[1] : NULL);
    struct engine engine = engine_new(linker, 0);
    for (int turn = 0; turn < 6; turn++) {
        char name[32], ir[512];
        snprintf(name, sizeof name, "turn_%d", turn);
        snprintf(ir, sizeof ir, spin, name);
        LLVMOrcResourceTrackerRef tracker = engine_add(&engine, ir);
        int (*function)(int) = (int (*)(int))engine_find(&engine, name);
        printf("%p\n", (void *)function);
        for (clock_t end = clock() + (turn % 2 ? 60 : 20) * CLOCKS_PER_SEC / 1000; clock() < end;)
            function(60000);
        if (tracker) {
            engine_remove(tracker);
        } else {
            engine_free(&engine);
            engine = engine_new(linker, 0);
        }
    }
    engine_free(&engine);
    return 0;
}
