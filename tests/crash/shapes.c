#include "shapes.h"

#include <sys/mman.h>

static const struct jb_unwind_step steps[] = {LEAVES_FP_STEPS};
const struct jb_code_opts with_rules = {.size = sizeof with_rules,
                                        .unwind_steps = steps,
                                        .unwind_step_count = sizeof steps / sizeof *steps};

/* The tests are about the handlers that these hosts install. */
const char *__asan_default_options(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0:detect_leaks=0";
}

static const struct shape *find_shape(const char *name)
{
    const struct shape *tables[] = {shapes, odd_shapes};
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        for (const struct shape *shape = tables[i]; shape->name; shape++)
            if (!strcmp(shape->name, name))
                return shape;
    abort();
}

void *copy_shape(const char *shape)
{
    const struct shape *found = find_shape(shape);
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED);
    __builtin___clear_cache(code, mempcpy(code, found->start, found->end - found->start));
    return code;
}

void *generate(const char *shape, const char *name, const struct jb_code_opts *opts)
{
    void *code = copy_shape(shape);
    REQUIRE(jb_code_load(name, code, find_shape(shape)->end - find_shape(shape)->start, opts) > 0);
    return code;
}

FRAME static void litter(int depth)
{
    if (depth)
        litter(depth - 1);
    __asm__ volatile("");
}

FRAME void with_frame_pointer(void *const *rest)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    litter(40);
    ((link_function *)rest[0])(rest + 1);
}

FRAME void without_frame_pointer(void *const *rest)
{
    ((link_function *)rest[0])(rest + 1);
}
