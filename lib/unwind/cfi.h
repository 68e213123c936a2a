/* DWARF call frame information: .eh_frame, .eh_frame_hdr and .debug_frame.
 * The bytes are untrusted. Nothing here allocates, so it is safe in a signal handler. */
#pragma once

#include "lib/cursor.h"
#include "lib/unwind/rule.h"

struct jbi_table {
    const uint8_t *data;
    size_t size;
    uint64_t address; /* Of `data`, as the table's own pointers see it. */
    bool is_debug_frame;
    uint64_t text_address; /* What its text-relative pointers count from. */
};

/* A pointer that exceptions use. If it is indirect, the real one is stored at `address`. */
struct jbi_eh_pointer {
    uint64_t address;
    bool is_present, is_indirect;
};

/* One function's entry, with what it needs of its CIE. */
struct jbi_fde {
    uint64_t start, end;
    struct cursor initial_instructions, instructions;
    uint64_t code_alignment, return_register;
    int64_t data_alignment;
    bool is_signal_frame;
    bool signs_with_key_b, has_tagged_stack; /* On AArch64. */
    uint8_t pointer_encoding;
    struct jbi_eh_pointer personality, lsda;
};

/* Where an .eh_frame_hdr says that its .eh_frame starts; 0 if it has no search table. */
uint64_t jbi_cfi_frames_address(const struct jbi_table *header);

/* Searches an .eh_frame_hdr for the entry that covers `address`. */
bool jbi_cfi_search(const struct jbi_table *header, const struct jbi_table *frames,
                    uint64_t address, struct jbi_fde *fde);

/* A CIE, or an FDE for no code at all, is JBI_CFI_OTHER. */
enum jbi_cfi_entry { JBI_CFI_END, JBI_CFI_FDE, JBI_CFI_OTHER, JBI_CFI_DAMAGED };

/* Reads the entry at `*offset`, and moves `*offset` past it unless it is the end. If it has no
 * usable length, that is to the end of the table. */
enum jbi_cfi_entry jbi_cfi_read(const struct jbi_table *frames, size_t *offset,
                                struct jbi_fde *fde);

/* `c` reads some part of `table`. */
uint64_t jbi_cfi_take_pointer(struct cursor *c, const struct jbi_table *table, uint8_t encoding);

/* Reads the first sound entry at or after `*offset`, and moves `*offset` past it. */
bool jbi_cfi_next(const struct jbi_table *frames, size_t *offset, struct jbi_fde *fde);

/* Tries every entry in turn, for small tables that have no header. */
bool jbi_cfi_scan(const struct jbi_table *frames, uint64_t address, struct jbi_fde *fde);

/* The rule at `address`, which the entry covers. False if it cannot be put as a rule. */
bool jbi_cfi_rule(const struct jbi_fde *fde, uint64_t address, struct jbi_rule *rule);

/* Reduces a DWARF expression at `address` to a term. With `starts_with_cfa`, the frame address is
 * on its stack first. */
bool jbi_cfi_expression(struct cursor expression, uint64_t address, bool starts_with_cfa,
                        struct jbi_term *term);
