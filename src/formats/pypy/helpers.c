/* The routines that PyPy generates before its first trace, and that all traces share. */
#include "formats/pypy/reader.h"

#include <stdio.h>

/* The log has no names for them, but they are always generated in this order. */
static const char *const names[] = {
    "guard_failure",
    "guard_failure",
    "write_barrier",
    "write_barrier",
    "write_barrier",
    "grow_frame",
    "guard_failure",
    "guard_failure",
    "write_barrier",
    "write_barrier",
    "propagate_exception",
    "allocate",
    "allocate",
    "allocate",
    "allocate",
    "conditional_call",
    "conditional_call",
    "conditional_call",
    "conditional_call",
    "stack_check",
};

void pypy_helper_load(struct pypy_output *output, const char *name, uint64_t start, size_t size,
                      const uint8_t *bytes)
{
    char whole_name[64];
    snprintf(whole_name, sizeof whole_name, OWN_CODE_PREFIX "%s", name);
    output->load(output, whole_name, start, size,
                 &(struct jb_code_opts){
                     .size = sizeof(struct jb_code_opts), .tier = PYPY_STUB_TIER, .bytes = bytes});
}

void pypy_helpers_load(struct pypy_output *output, const struct piece *pieces, size_t count)
{
    bool is_known_set = count == sizeof names / sizeof *names;
    for (size_t i = 0; i < count; i++)
        pypy_helper_load(output, is_known_set ? names[i] : "helper", pieces[i].start,
                         pieces[i].bytes.size, pieces[i].bytes.data);
}
