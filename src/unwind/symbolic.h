/* What registers and stack slots hold partway through some code, in terms of what they held at its
 * start. */
#pragma once

#include "base/vec.h"
#include "lib/unwind/rule.h"

/* A symbol plus a constant. */
struct value {
    uint32_t symbol;
    int64_t offset;
};

enum {
    SYMBOL_UNKNOWN,
    SYMBOL_ZERO,
    SYMBOL_FIRST_REGISTER, /* One for each register's value at the start. */
    SYMBOL_FIRST_DERIVED = SYMBOL_FIRST_REGISTER + JBI_REGISTER_COUNT,
};

enum derivation {
    DERIVED_LOAD,    /* The word that was at `a` at the start. */
    DERIVED_ELEMENT, /* Some element of the array at `a`, whose elements have `b.offset` bytes. */
    DERIVED_SUM,     /* `a` plus `b`. */
    DERIVED_OPAQUE,  /* Unknown, but equal to itself: a realigned stack pointer. */
};

struct derived {
    enum derivation how;
    struct value a, b;
};

/* Shared by all the paths of one search. A zeroed one is empty. */
struct symbols {
    VEC(struct derived) derived;
};

enum { MAX_TRACKED_SLOTS = 20 };

struct machine_state {
    struct value registers[JBI_PC];
    uint32_t slot_count;
    struct slot {
        struct value address, value;
    } slots[MAX_TRACKED_SLOTS]; /* Those that were written. */
};

#define UNKNOWN_VALUE ((struct value){SYMBOL_UNKNOWN, 0})

static inline struct value constant_value(uint64_t number)
{
    return (struct value){SYMBOL_ZERO, (int64_t)number};
}

static inline struct value initial_value(unsigned register_number)
{
    return (struct value){SYMBOL_FIRST_REGISTER + register_number, 0};
}

static inline struct value value_plus(struct value value, int64_t offset)
{
    return (struct value){value.symbol,
                          value.symbol ? (int64_t)((uint64_t)value.offset + (uint64_t)offset) : 0};
}

static inline bool values_equal(struct value a, struct value b)
{
    return a.symbol == b.symbol && a.offset == b.offset;
}

/* NULL unless the value's symbol is a derived one. */
static inline const struct derived *derivation_of(const struct symbols *symbols, struct value value)
{
    return value.symbol < SYMBOL_FIRST_DERIVED
               ? NULL
               : &symbols->derived.items[value.symbol - SYMBOL_FIRST_DERIVED];
}

struct value value_derive(struct symbols *symbols, enum derivation how, struct value a,
                          struct value b);
struct value value_add(struct symbols *symbols, struct value a, struct value b);

void state_init(struct machine_state *state);
void state_copy(struct machine_state *to, const struct machine_state *from);
struct value state_load(const struct machine_state *state, struct symbols *symbols,
                        struct value address);
void state_store(struct machine_state *state, struct value address, struct value value);

/* Forgets what a callee may change. */
void state_step_over_call(struct machine_state *state);

/* Given the rule that holds in `state`, works out the one that holds at the start. */
bool rule_at_start(const struct machine_state *state, struct symbols *symbols,
                   const struct jbi_rule *here, struct jbi_rule *start);

/* The other way round, by where the caller's registers are kept in `state`. */
bool rule_in_state(const struct machine_state *state, const struct jbi_rule *start,
                   struct jbi_rule *here);

/* The rule in `state` if the start was a function's entry. */
bool rule_since_entry(const struct machine_state *state, struct jbi_rule *here);
