/* Compares the unwinder's stacks with the true ones, and keeps the score. */
#pragma once

#include "shadow_stack.h"

struct score {
    size_t stacks, exact;
    size_t inferred; /* Stacks with inferred frames, right or not. */
    size_t cut;      /* Right as far as they go. */
    size_t wrong;    /* With a wrong or missing frame that is not marked as inferred. */
};

/* Zeroed but for its first three members, it has seen nothing. */
struct judge {
    const char *label;
    struct tracee *tracee;
    bool is_verbose;
    struct score score;
    VEC(struct miss) misses; /* Since the last transfer. They are not yet in the score. */
    struct u64map shown;
};

void judge_stack(struct judge *judge, const struct shadow_stack *truth,
                 const struct unwound_stack *found);

/* Call it after each step. */
void judge_transfer(struct judge *judge, const struct shadow_stack *truth, enum transfer transfer);

void judge_free(struct judge *judge);
