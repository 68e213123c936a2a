/* A source defines each name and path of traced calls once. These are kept, so that the figures of
 * any stretch of time can be told with the definitions that they need. */
#pragma once

#include "base/u64map.h"
#include "formats/event.h"

/* All by id. A zeroed one is empty. */
struct call_ledger {
    struct u64map names, paths, threads;
};

/* Takes EVENT_CALL_NAME, _PATH and _THREAD. */
void call_ledger_add(struct call_ledger *ledger, uint32_t process, const struct event *event);

/* With NO_ID, every process's. */
void call_ledger_forget(struct call_ledger *ledger, uint32_t process);

struct call_excerpt {
    const struct call_ledger *ledger;
    struct event_sink *sink;
    uint64_t from_ns;
    void (*introduce_thread)(struct call_excerpt *excerpt, uint32_t id); /* To the sink. */
    struct call_ledger at_start;                                         /* Only its threads. */
    struct u64map told_names, told_paths, told_threads;
};

struct call_excerpt call_excerpt_of(const struct call_ledger *ledger, struct event_sink *sink,
                                    uint64_t from_ns,
                                    void (*introduce_thread)(struct call_excerpt *, uint32_t));

/* After the ledger has had the event. Returns whether it is one about calls. */
bool call_excerpt_take(struct call_excerpt *excerpt, const struct event *event);

void call_excerpt_free(struct call_excerpt *excerpt);
