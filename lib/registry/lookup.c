#include "lib/registry/registry.h"

#include <endian.h>
#include <errno.h>

/* An attempt is spoiled only by a removal in the same instant, so this many never all are. */
enum { MAX_ATTEMPTS = 1000 };
enum { USUAL_DESCRIPTION_BYTES = 32 };

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* A sighting that still holds is right however its entry was found. */
static ALWAYS_INLINE bool glance(uint32_t index, uint64_t address, struct jbi_sighting *sighting)
{
    if (index == JBI_NO_ENTRY)
        return false;
    const struct jbi_entry *entry = jbi_entry_at(index);
    uintptr_t name = (uintptr_t)entry + (uintptr_t)JBI_LOAD(*jbi_hint_at(index)) * 8;
    __builtin_prefetch((const void *)name);
    __builtin_prefetch((const void *)(name + USUAL_DESCRIPTION_BYTES - 1));
    sighting->entry = entry;
    sighting->index = index;
    sighting->generation = JBI_LOAD(entry->generation);
    sighting->start = JBI_LOAD(entry->start);
    sighting->size = JBI_LOAD(entry->size);
    sighting->description = jbi_block_bounds(JBI_LOAD(entry->description));
    return sighting->generation % 2 && address - sighting->start < sighting->size;
}

/* A miss counts only if nothing was removed meanwhile. */
bool jbi_registry_sight(uint64_t address, struct jbi_sighting *sighting)
{
    for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        uint32_t disturbances = jbi_index_disturbances();
        if (glance(jbi_index_floor(address), address, sighting) && jbi_sighting_holds(sighting))
            return true;
        if (jbi_index_disturbances() == disturbances)
            break;
    }
    return false;
}

struct answer {
    struct jbi_description description;
    char *text;
    size_t text_left;
    uint32_t last_offset; /* Frames mostly share one file. */
    const char *last_copy;
};

static const char *copy_string(struct answer *answer, uint32_t offset)
{
    if (!offset || !answer->text_left)
        return "";
    char *copy = answer->text;
    size_t size =
        1 + jbi_description_copy_string(answer->description, offset, copy, answer->text_left);
    answer->text += size;
    answer->text_left -= size;
    return copy;
}

static const char *copy_file(struct answer *answer, uint32_t offset)
{
    if (offset != answer->last_offset)
        answer->last_copy = copy_string(answer, offset);
    answer->last_offset = offset;
    return answer->last_copy;
}

/* The first frame is the announced function's, with its name. */
__attribute__((noinline)) static int add_details(struct answer *answer, struct jb_frame *frames,
                                                 size_t capacity)
{
    struct jbi_description description = answer->description;
    struct jb_frame own = frames[0];
    struct jbi_details details = jbi_description_details(description);
    own.tier = copy_string(answer, details.tier);
    uint32_t offset = (uint32_t)((uintptr_t)own.address - (uintptr_t)own.start);
    struct jbi_line place = jbi_description_line_at(description, &details, offset);
    size_t count = 0;
    while (place.inlined) {
        struct jbi_inline call =
            jbi_description_inline(description, details.inlines, place.inlined);
        if (count + 1 < capacity) {
            struct jb_frame *frame = &frames[count++];
            *frame = own;
            frame->name = copy_string(answer, call.name);
            frame->file = copy_file(answer, place.file);
            frame->line = place.line;
            frame->flags |= JB_FRAME_INLINED;
        }
        uint32_t callers_file =
            call.caller ? jbi_description_inline(description, details.inlines, call.caller).file
                        : details.file;
        place = (struct jbi_line){offset, call.call_line, callers_file, call.caller};
    }
    own.file = copy_file(answer, place.file);
    own.line = place.line;
    frames[count++] = own;
    return (int)count;
}

/* Eight bytes at a time, to which a block and the name in it are aligned. */
static ALWAYS_INLINE size_t copy_name(struct jbi_description block, char *to, size_t capacity)
{
    typedef uint64_t __attribute__((may_alias)) double_word;
    const double_word *from = (const double_word *)(block.words + JBI_AT_NAME / 4);
    size_t room = block.size - JBI_AT_NAME < capacity ? block.size - JBI_AT_NAME : capacity;
    for (size_t length = 0; length + sizeof *from <= room; length += sizeof *from) {
        uint64_t word = JBI_LOAD(*from++), bytes = le64toh(word);
        memcpy(to + length, &word, sizeof word);
        uint64_t zeros = (bytes - 0x0101010101010101) & ~bytes & 0x8080808080808080;
        if (zeros)
            return length + (unsigned)__builtin_ctzll(zeros) / 8;
    }
    return jbi_description_copy_string(block, JBI_AT_NAME, to, capacity);
}

/* Returns the number of frames, or 0 if the code went while it was being read. */
static ALWAYS_INLINE int describe(const struct jbi_sighting *code, const void *address,
                                  struct jb_frame *frames, size_t frame_capacity, char *text,
                                  size_t text_capacity)
{
    frames[0] = (struct jb_frame){.address = address,
                                  .start = (const void *)(uintptr_t)code->start,
                                  .code = jbi_code_id(code->index, code->generation),
                                  .name = text_capacity ? text : "",
                                  .file = "",
                                  .tier = "",
                                  .flags = JB_FRAME_GENERATED};
    /* The name comes first, in case the text runs out. */
    size_t used = text_capacity ? copy_name(code->description, text, text_capacity) + 1 : 0;
    int count = 1;
    if (jbi_description_word(code->description, JBI_AT_DETAILS)) {
        struct answer answer = {code->description, used ? text + used : NULL, text_capacity - used,
                                0, ""};
        count = add_details(&answer, frames, frame_capacity);
    }
    return jbi_sighting_holds(code) ? count : 0;
}

__attribute__((noinline)) static int look_carefully(const void *address, struct jb_frame *frames,
                                                    size_t frame_capacity, char *text,
                                                    size_t text_capacity)
{
    struct jbi_sighting code;
    int count = 0;
    for (unsigned attempt = 0;
         !count && attempt < MAX_ATTEMPTS && jbi_registry_sight((uintptr_t)address, &code);
         attempt++)
        count = describe(&code, address, frames, frame_capacity, text, text_capacity);
    return count;
}

int jbi_lookup(const void *address, struct jb_frame *frames, size_t frame_capacity, char *text,
               size_t text_capacity)
{
    if (!frames || !frame_capacity || (text_capacity && !text))
        return -EINVAL;
    struct jbi_sighting code;
    int count = glance(jbi_index_guess((uintptr_t)address), (uintptr_t)address, &code)
                    ? describe(&code, address, frames, frame_capacity, text, text_capacity)
                    : 0;
    return count ? count : look_carefully(address, frames, frame_capacity, text, text_capacity);
}
