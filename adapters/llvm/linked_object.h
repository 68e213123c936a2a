/* libjitbeacon-object: the part of the LLVM adapter that is the same for every LLVM. */
#ifndef JITBEACON_LINKED_OBJECT_H
#define JITBEACON_LINKED_OBJECT_H

#include <jitbeacon/jitbeacon.h>

#ifdef __cplusplus
extern "C" {
#endif

struct jb_span {
    uint64_t address, size;
};

/* An ELF object, and where a linker has put it. Relocations have been applied there. */
struct jb_linked_object {
    const void *image;
    size_t image_size;
    const uint64_t *section_addresses; /* By the section's index; 0 if it was left out. */
    size_t section_count;
    struct jb_span eh_frame;
    struct jb_span stubs; /* Jumps to distant functions, which the linker made. */
};

/* Announces its functions, and keeps nothing of `object`.
 * Returns: what withdraws them; NULL if none was announced, as for another process's object. */
JB_API struct jb_object *jb_object_load(const struct jb_linked_object *object);
JB_API void jb_object_unload(struct jb_object *object);

#ifdef __cplusplus
}
#endif

#endif
