#include "record/code_windows.h"

#include "record/process.h"

#include <xxhash.h>

enum {
    WINDOW_BYTES = 256,
    MAX_WINDOW_BYTES = 2 << 20, /* In a recording. */
    CHANGES_PER_DOUBLING = 4,   /* Of the time until the next reading. */
    MAX_DOUBLINGS = 20,
    MAX_HASTY_CHANGES = 16,
};

#define SHORTEST_REST_NS (50 * NS_PER_MS)

struct window {
    uint64_t hash, read_ns, due_ns;
    unsigned changes;
};

enum outcome { NOT_READ, SAME, CHANGED };

/* A window fills up bit by bit, so one that was last read before `written_ns` does not wait. */
static enum outcome keep_window(struct recorded_process *process, uint64_t address,
                                uint64_t written_ns)
{
    struct session *session = process->session;
    const struct mapping *mapping = address_space_mapping_at(&process->space, address);
    if (!mapping || mapping->binary->kind != MODULE_MEMORY)
        return NOT_READ;
    uint64_t *slot = u64map_slot(&process->code_watch.windows.by_address, address);
    if (!*slot)
        *slot = (uintptr_t)xcalloc(1, sizeof(struct window));
    struct window *window = (struct window *)*slot;
    uint64_t time_ns = now_ns();
    if (time_ns < window->due_ns &&
        (window->read_ns >= written_ns || window->changes >= MAX_HASTY_CHANGES))
        return NOT_READ;
    window->read_ns = time_ns;
    window->due_ns =
        time_ns + (SHORTEST_REST_NS << MIN(window->changes / CHANGES_PER_DOUBLING, MAX_DOUBLINGS));
    uint8_t bytes[WINDOW_BYTES];
    if (!target_read_exactly(process->memory, address, bytes, sizeof bytes))
        return SAME;
    uint64_t hash = XXH3_64bits(bytes, sizeof bytes);
    if (hash == window->hash)
        return SAME;
    window->hash = hash;
    window->changes++;
    EMIT(session->sink, EVENT_CODE_WINDOW, now_ns(),
         .bytes = {process->id, address, sizeof bytes, bytes});
    session->window_bytes += sizeof bytes;
    if (session->window_bytes == MAX_WINDOW_BYTES)
        session_note(session, NOTE_INFO,
                     "the profile holds only the first %d MiB of the unnamed code that was sampled",
                     MAX_WINDOW_BYTES >> 20);
    return CHANGED;
}

unsigned code_windows_keep(struct recorded_process *process, uint64_t address, uint64_t written_ns)
{
    const struct session *session = process->session;
    if (!session->is_recording || session->window_bytes >= MAX_WINDOW_BYTES ||
        (process->runtime && process->runtime->announces_late))
        return 0;
    uint64_t middle = address - address % WINDOW_BYTES;
    enum outcome outcome = keep_window(process, middle, written_ns);
    written_ns = outcome == CHANGED ? UINT64_MAX : 0;
    return (outcome != NOT_READ) +
           (keep_window(process, middle - WINDOW_BYTES, written_ns) != NOT_READ) +
           (keep_window(process, middle + WINDOW_BYTES, written_ns) != NOT_READ);
}

bool code_windows_are_due(const struct code_windows *windows, uint64_t address, uint64_t time_ns)
{
    const struct window *window =
        u64map_get_pointer(&windows->by_address, address - address % WINDOW_BYTES);
    return window && window->due_ns <= time_ns;
}

void code_windows_free(struct code_windows *windows)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&windows->by_address, &at));)
        free((void *)entry->value);
    u64map_free(&windows->by_address);
}
