/* What old events have left standing in an address space: its mappings, and the code that nothing
 * has replaced. Its size follows the live code, however much has come and gone. */
#pragma once

#include "base/u64map.h"
#include "base/vec.h"
#include "model/live/kept_event.h"

/* One body may be announced in several ways, and it is for the model to choose between them. */
enum { STANDING_LAYER_COUNT = 3 };

/* A zeroed one is empty. */
struct standing {
    struct range_map mappings, code[STANDING_LAYER_COUNT];
};

/* What all the address spaces of a recording share. */
struct standing_account {
    size_t bytes;
    uint64_t serial;
};

/* Events must come in order of time. Those that leave nothing standing are ignored. */
void standing_apply(struct standing *standing, struct standing_account *account,
                    struct kept_event *kept);

/* What a forked child starts with. */
struct standing standing_copy(const struct standing *standing);

bool standing_has_code_at(const struct standing *standing, uint64_t address);
bool standing_is_shared_at(const struct standing *standing, uint64_t address);

/* Drops the code that has been neither loaded nor picked since `time_ns`. */
void standing_drop_unused(struct standing *standing, uint64_t time_ns);

void standing_free(struct standing *standing);

/* The part of an address space that some samples need. Zeroed but for `time_ns`, it is empty. */
struct standing_pick {
    uint64_t time_ns; /* Now. */
    VEC(struct picked) picked;
    struct u64map known; /* The batch in which each went out, plus 1. */
    uint64_t batch;
};

void standing_pick_code(struct standing_pick *pick, const struct standing *standing,
                        uint32_t process, uint64_t address);
void standing_pick_mappings(struct standing_pick *pick, const struct standing *standing,
                            uint32_t process);

/* Emits events that come to what has been picked since the last call. */
void standing_emit(struct standing_pick *pick, bool with_bytes, struct event_sink *sink);
void standing_pick_free(struct standing_pick *pick);
