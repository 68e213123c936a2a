#include "model/code_bytes.h"

#include "base/sort.h"

void code_image_free(struct code_image *image)
{
    free(image->bytes);
    free(image->is_unknown);
    *image = (struct code_image){0};
}

struct code_patches code_bytes_changes(const struct profile *profile, uint32_t code)
{
    const struct code_patch *all = profile->patches.items;
    size_t first = code ? COUNT_UP_TO(all, profile->patches.count, .code, code - 1) : 0;
    size_t end = COUNT_UP_TO(all, profile->patches.count, .code, code);
    return (struct code_patches){end > first ? all + first : NULL, end - first};
}

struct code_image code_bytes_emitted(const struct profile *profile, uint32_t code)
{
    const struct code *body = &profile->codes.items[code];
    struct code_image image = {.address = body->address, .size = body->size};
    if (!body->bytes) {
        image.caveat = "the source does not hold them";
        return image;
    }
    image.trust = CODE_ANNOUNCED;
    image.bytes = xmemdup(body->bytes, body->size);
    return image;
}

struct code_image code_bytes_at(const struct profile *profile, uint32_t code, uint64_t time_ns)
{
    struct code_image image = code_bytes_emitted(profile, code);
    struct code_patches changes = code_bytes_changes(profile, code);
    for (size_t i = 0; image.bytes && i < changes.count; i++) {
        const struct code_patch *patch = &changes.items[i];
        if (patch->time_ns <= time_ns && patch->bytes)
            memcpy(image.bytes + patch->offset, patch->bytes, patch->size);
    }
    return image;
}

uint64_t code_bytes_running_ns(const struct profile *profile, uint32_t code)
{
    struct code_patches changes = code_bytes_changes(profile, code);
    return changes.count ? changes.items[changes.count - 1].time_ns
                         : profile->codes.items[code].time_ns;
}

struct code_image code_bytes_around(const struct profile *profile, uint32_t process,
                                    uint64_t address, uint64_t time_ns)
{
    (void)profile, (void)process, (void)time_ns;
    return (struct code_image){.address = address, .caveat = "the source does not hold them"};
}

void code_bytes_add_reading(struct profile *profile, uint32_t code, const uint8_t *bytes,
                            uint64_t time_ns)
{
    (void)time_ns;
    struct code *body = &profile->codes.items[code];
    body->bytes = arena_copy(&profile->storage, bytes, body->size);
}
