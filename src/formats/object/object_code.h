/* The functions in an ELF object that a JIT holds in memory, each ready for jb_code_load.
 *
 * The recorder and the LLVM adapter both compile every file of this folder. As a guest in a JIT's
 * process it needs only libelf, formats/dwarf and lib/, keeps no state, and never prints. The image
 * is untrusted, and the work is bounded by its size. */
#pragma once

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Valid during the call only. */
struct object_function {
    /* Its symbol, or else its name in the DWARF; still mangled, as the names of inlined calls are.
     * NULL for code that has neither, such as a private function without debug information. */
    const char *name;
    uint64_t address, size;
    /* File, line, lines, inlined calls and unwind rules, as far as the image has them. */
    struct jb_code_opts opts;
    /* The rules may refer to a personality routine or a handler table whose address the image does
     * not give. They serve for a stack trace, but must not be used to throw exceptions. */
    bool may_lack_handlers;
};

struct object_code {
    const void *image; /* ET_REL, ET_DYN or ET_EXEC, for this kind of processor. Not changed. */
    size_t image_size;
    /* Optional. Where a section of an ET_REL image was loaded, or 0 if it was not. Without it, the
     * section headers say. */
    uint64_t (*section_address)(void *context, size_t index, const char *name);
    /* Optional. The linked .eh_frame in this process, to use instead of the image's. */
    const void *eh_frame;
    size_t eh_frame_size;
    /* Called in order of address. Functions do not overlap. A result other than 0 ends it. */
    int (*on_function)(void *context, const struct object_function *function);
    void *context;
};

/* Damaged debug information or unwind rules are left out, and the functions still come.
 * Returns: 0; what `on_function` ended it with; -ENOEXEC if it is no such image; or -ENOMEM. */
int object_code_read(const struct object_code *object);

#ifdef __cplusplus
}
#endif
