/* How to get from a frame to its caller's. Every way of unwinding comes down to one of these, so
 * that a result can be cached by address, whatever found it. */
#pragma once

#include "lib/unwind/arch.h"

/* Bases besides the frame's registers. */
enum { JBI_BASE_CFA = 0xfe, JBI_BASE_ZERO = 0xff };

/* `base + offset`; or, if loaded, the word at that address plus `addend`. */
struct jbi_term {
    int32_t offset, addend;
    uint8_t base;
    bool is_loaded;
    uint8_t target; /* In a rule: the caller's register that gets this value. */
    uint8_t index;  /* A second register to add, plus 1; or 0. */
};

enum jbi_rule_kind {
    JBI_RULE_CALL,      /* The caller is at a return address. */
    JBI_RULE_SIGNAL,    /* The caller was interrupted, perhaps on another stack. */
    JBI_RULE_OUTERMOST, /* There is no caller. */
};

/* It has no padding and unused terms are zero, so equal rules have equal bytes. */
struct jbi_rule {
    uint64_t preserved;  /* Registers that still hold the caller's values. */
    struct jbi_term cfa; /* The caller's stack pointer, unless a term below says otherwise. */
    uint16_t kind, term_count;
    uint16_t is_from_table;  /* Tables go on naming a register's slot after the epilogue. */
    uint16_t is_cfa_a_floor; /* The caller's stack pointer is unknown, and no lower than `cfa`. */
    struct jbi_term terms[JBI_REGISTER_COUNT]; /* The program counter's comes first. */
};

static inline void jbi_rule_add(struct jbi_rule *rule, unsigned target, struct jbi_term term)
{
    term.target = (uint8_t)target;
    rule->terms[rule->term_count++] = term;
}

/* The rule at a function's first instruction. */
extern const struct jbi_rule jbi_entry_rule;

/* The rule of a frame that keeps a frame pointer. */
extern const struct jbi_rule jbi_frame_pointer_rule;

/* If `code` starts with the trampoline that a signal handler returns to, returns its length. */
size_t jbi_arch_signal_return(const uint8_t code[JBI_SIGNAL_RETURN_BYTES]);
