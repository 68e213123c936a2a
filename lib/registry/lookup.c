#include "lib/registry/registry.h"

#include <errno.h>

/* Each needs the code at the address to be replaced while it is being read. */
enum { MAX_ATTEMPTS = 100 };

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

static int fill_frames(struct answer *answer, struct jb_frame own, struct jb_frame *frames,
                       size_t capacity)
{
    struct jbi_description description = answer->description;
    own.name = copy_string(answer, JBI_AT_NAME); /* First, in case the text runs out. */
    if (!jbi_description_word(description, JBI_AT_DETAILS)) {
        frames[0] = own;
        return 1;
    }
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

int jbi_lookup(const void *address, struct jb_frame *frames, size_t frame_capacity, char *text,
               size_t text_capacity)
{
    if (!frames || !frame_capacity || (text_capacity && !text))
        return -EINVAL;
    struct jbi_sighting code;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && jbi_registry_sight((uintptr_t)address, &code);
         attempt++) {
        struct answer answer = {code.description, text, text_capacity, 0, ""};
        struct jb_frame own = {.address = address,
                               .start = (const void *)(uintptr_t)code.start,
                               .code = jbi_code_id(code.index, code.generation),
                               .file = "",
                               .tier = "",
                               .flags = JB_FRAME_GENERATED};
        int count = fill_frames(&answer, own, frames, frame_capacity);
        if (jbi_sighting_holds(&code))
            return count;
    }
    return 0;
}
