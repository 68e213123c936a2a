#include "adapters/ruby/units.h"

#include <jitbeacon/jitbeacon.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>

struct first_block {
    uint64_t method;
    int64_t id;
    const void *start;
};

static void *first_blocks;

static int compare_methods(const void *left, const void *right)
{
    const struct first_block *a = left, *b = right;
    return (a->method > b->method) - (a->method < b->method);
}

/* NULL if memory has run out. */
static struct first_block *first_block_of(uint64_t method)
{
    struct first_block key = {.method = method};
    struct first_block **found = tfind(&key, &first_blocks, compare_methods);
    if (found)
        return *found;
    struct first_block *added = malloc(sizeof *added);
    if (added) {
        *added = key;
        if (tsearch(added, &first_blocks, compare_methods))
            return added;
    }
    free(added);
    return NULL;
}

/* YJIT may have freed all its code, and written over it. */
static bool is_loaded(const struct first_block *block)
{
    struct jb_frame frame;
    char no_text[1];
    return jb_lookup(block->start, &frame, 1, no_text, sizeof no_text) == 1 &&
           frame.code == block->id;
}

static void report(int64_t id, enum jb_unit unit, int64_t parent)
{
    jb_jit_report(&(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                         .kind = JB_JIT_COMPILED,
                                         .unit = unit,
                                         .code = id,
                                         .parent = parent});
}

void units_report_function(int64_t id)
{
    report(id, JB_UNIT_FUNCTION, 0);
}

void units_report_block(uint64_t method, int64_t id, const void *start, int64_t replaced)
{
    struct first_block *first = first_block_of(method);
    if (!first)
        return;
    bool is_part = replaced || is_loaded(first);
    report(id, is_part ? JB_UNIT_PART : JB_UNIT_FUNCTION, is_part ? first->id : 0);
    if (!is_part || first->id == replaced)
        *first = (struct first_block){method, id, start};
}
