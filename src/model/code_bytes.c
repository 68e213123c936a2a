#include "model/code_bytes.h"

#include "base/sort.h"
#include "model/code_readings.h"
#include "runtimes/runtime.h"

#include <elf.h>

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

uint64_t code_bytes_address(const struct profile *profile, uint32_t code, uint64_t time_ns)
{
    const struct code_move *moves = profile->moves.items;
    for (size_t i = COUNT_UP_TO(moves, profile->moves.count, .code, code);
         i && moves[i - 1].code == code; i--)
        if (moves[i - 1].time_ns <= time_ns)
            return moves[i - 1].address;
    return profile->codes.items[code].address;
}

const char *code_bytes_why_faked(const struct profile *profile, uint32_t code)
{
    const struct code *body = &profile->codes.items[code];
    if (!body->bytes || !body->size || (body->reading && body->reading->is_origin))
        return NULL;
    if (!body->bytes[0] && memcmp(body->bytes, body->bytes + 1, body->size - 1) == 0)
        return "the runtime announced only zeros, before it wrote the code";
    const struct runtime *runtime =
        body->details ? NULL : runtime_parse_name(body->name, &(struct code_name){0});
    return runtime && runtime->why_faked ? runtime->why_faked(body->bytes, body->size) : NULL;
}

static void set_unknown(struct code_image *image, uint64_t offset, uint64_t size, bool is_unknown)
{
    if (is_unknown && !image->is_unknown)
        image->is_unknown = xcalloc(image->size, sizeof(bool));
    if (image->is_unknown)
        memset(image->is_unknown + offset, is_unknown, size);
}

/* Nobody spends ten bytes on a zero: `movabs REGISTER, 0` waits for an address. */
static void mark_blank_operands(struct code_image *image)
{
    enum { REX_W = 0x48, MOVE_CONSTANT = 0xb8, OPCODE_BYTES = 2, OPERAND_BYTES = 8 };
    static const uint8_t blank[OPERAND_BYTES];
    for (uint64_t at = 0; at + OPCODE_BYTES + OPERAND_BYTES <= image->size; at++) {
        const uint8_t *bytes = image->bytes + at;
        if ((bytes[0] & ~1) == REX_W && (bytes[1] & ~7) == MOVE_CONSTANT &&
            memcmp(bytes + OPCODE_BYTES, blank, sizeof blank) == 0)
            set_unknown(image, at + OPCODE_BYTES, OPERAND_BYTES, true);
    }
}

static void settle_unknown(struct code_image *image)
{
    if (image->is_unknown && !memchr(image->is_unknown, true, image->size))
        free(TAKE(image->is_unknown));
}

static const char *why_absent(const struct profile *profile, const struct code *body)
{
    if (*profile->sampler)
        return "a recording keeps them only for code that was sampled and could still be read";
    return body->is_undated ? "a perf map has none" : "the source does not hold them";
}

static const char *caveat_of(const struct code *body, const struct code_image *image,
                             const struct code_patch *next, uint64_t time_ns)
{
    const struct code_reading_facts *reading = body->reading;
    if (reading && reading->belies_announcement && time_ns < reading->first_ns)
        return "most of them differ from what the process held when the code first ran";
    if (next && next->is_seen && next->earliest_ns < time_ns)
        return "a change that was seen later may have been made by then";
    if (image->is_unknown)
        return reading ? "some of them could not be read in time"
                       : "some operands were announced blank, or patched without their bytes";
    if (reading && reading->replaces_fake)
        return "the runtime announced other bytes, which never ran";
    return NULL;
}

/* The body with its first `count` changes. */
static struct code_image image_after(const struct profile *profile, uint32_t code, size_t count,
                                     uint64_t time_ns)
{
    const struct code *body = &profile->codes.items[code];
    const struct code_reading_facts *reading = body->reading;
    struct code_image image = {CODE_FAKED, code_bytes_why_faked(profile, code),
                               code_bytes_address(profile, code, time_ns), .size = body->size};
    if (image.caveat)
        return image;
    if (!body->bytes)
        return (struct code_image){CODE_ABSENT, why_absent(profile, body), image.address,
                                   .size = body->size};

    image.bytes = xmemdup(body->bytes, body->size);
    if (reading && reading->is_unknown)
        image.is_unknown = xmemdup(reading->is_unknown, body->size);
    uint16_t machine = profile->processes.items[body->process].machine;
    if (!reading && !body->details && machine == EM_X86_64)
        mark_blank_operands(&image);
    struct code_patches changes = code_bytes_changes(profile, code);
    for (const struct code_patch *patch = changes.items; count && patch < changes.items + count;
         patch++) {
        if (patch->bytes)
            memcpy(image.bytes + patch->offset, patch->bytes, patch->size);
        set_unknown(&image, patch->offset, patch->size, !patch->bytes);
    }
    settle_unknown(&image);
    const struct code_patch *next = count < changes.count ? &changes.items[count] : NULL;
    bool was_read = reading && (reading->is_origin || !next || next->time_ns > reading->first_ns);
    image.trust = was_read ? CODE_READ : CODE_ANNOUNCED;
    image.caveat = caveat_of(body, &image, next, time_ns);
    return image;
}

struct code_image code_bytes_emitted(const struct profile *profile, uint32_t code)
{
    return image_after(profile, code, 0, 0);
}

struct code_image code_bytes_at(const struct profile *profile, uint32_t code, uint64_t time_ns)
{
    struct code_patches changes = code_bytes_changes(profile, code);
    return image_after(profile, code, COUNT_UP_TO(changes.items, changes.count, .time_ns, time_ns),
                       time_ns);
}

/* How many changes a sample most likely ran with. What the first reading finds was most often done
 * before the code ran at all; any other change that was seen counts from half-way. */
static size_t state_of_sample(const struct code *body, struct code_patches changes,
                              uint64_t time_ns)
{
    if (body->reading)
        time_ns = MAX(time_ns, body->reading->first_ns);
    size_t state = COUNT_UP_TO(changes.items, changes.count, .time_ns, time_ns);
    if (state == changes.count)
        return state;
    const struct code_patch *next = &changes.items[state];
    bool is_made = time_ns > next->time_ns - (next->time_ns - next->earliest_ns) / 2;
    return is_made ? COUNT_UP_TO(changes.items, changes.count, .time_ns, next->time_ns) : state;
}

uint64_t code_bytes_running_ns(const struct profile *profile, uint32_t code)
{
    struct code_patches changes = code_bytes_changes(profile, code);
    const struct code *body = &profile->codes.items[code];
    if (!changes.items)
        return body->time_ns;
    /* For each stack: 0 without the body, 1 with it as a caller, 2 with it running. */
    AUTO(free) uint8_t *role = xcalloc(profile->stacks.count, 1);
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        role[i] =
            profile->frames.items[stack->frame].code == code ? 2 : MIN(role[stack->parent], 1);
    }
    struct tally {
        uint64_t by_role[3];
    };
    AUTO(free) struct tally *tallies = xcalloc(changes.count + 1, sizeof *tallies);
    bool has_run = false;
    VEC_FOR (sample, profile->samples) {
        if (role[sample->stack])
            tallies[state_of_sample(body, changes, sample->time_ns)].by_role[role[sample->stack]]++;
        has_run |= role[sample->stack] == 2;
    }
    size_t best = 0, counted = has_run ? 2 : 1;
    for (size_t state = 0; state <= changes.count; state++)
        if (tallies[state].by_role[counted] >= tallies[best].by_role[counted])
            best = state;
    return best ? changes.items[best - 1].time_ns : body->time_ns;
}

struct code_image code_bytes_around(const struct profile *profile, uint32_t process,
                                    uint64_t address, uint64_t time_ns)
{
    const struct code_window *window = code_window_at(profile, process, address, time_ns), *other;
    if (!window)
        return (struct code_image){.caveat = "the source does not hold them", .address = address};
    while (window->address &&
           (other = code_window_at(profile, process, window->address - 1, time_ns)))
        window = other;
    AUTO(vec) VEC(uint8_t) bytes = {0};
    uint64_t start = window->address;
    for (uint64_t at = start; window; window = code_window_at(profile, process, at, time_ns)) {
        uint64_t size = window->size - (at - window->address);
        VEC_RESERVE(bytes, size);
        memcpy(bytes.items + bytes.count, window->bytes + (at - window->address), size);
        bytes.count += size;
        at += size;
    }
    return (struct code_image){CODE_READ, NULL, start, bytes.count, .bytes = TAKE(bytes.items)};
}
