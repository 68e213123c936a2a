/* One account of a process's code from libjitbeacon's two: looks at its registry, and then its
 * journal, which starts by telling of the live code again. */
#pragma once

#include "formats/event.h"
#include "record/announced/registry.h"

/* A zeroed one, with its first two members set, knows of no code. */
struct library_code {
    struct event_sink *sink;
    uint32_t process;
    VEC(struct known_entry) known; /* By index in the registry. */
    uint64_t true_ns;              /* All that we know still held at this time. */
    uint64_t read_ns;              /* When the last look ended. */
    uint64_t lead_ns;              /* Of the library's clock over ours, modulo 2^64. */
    bool awaits_replay;
};

/* Emits what has changed since the last look, which began at `time_ns`. Returns how many entries
 * were damaged. */
size_t library_code_look(struct library_code *code, struct target_memory *memory,
                         const struct jbi_registry *header, uint64_t time_ns);

/* Emits an event of the journal, unless a look has told of it. */
void library_code_take(struct library_code *code, struct event event);

/* There will be no further look. A program that frees code may have put other code in its place
 * since the last one, so its names end there. */
void library_code_end_unwatched(struct library_code *code);

/* Events are missing, so no name can be trusted any more. */
void library_code_forget(struct library_code *code);

void library_code_free(struct library_code *code);
