/* Finds each __jit_debug_descriptor of a process: by its symbol, or else by its contents. */
#pragma once

#include "record/announced/gdb_entries.h"
#include "unwind/address_space.h"

struct recorded_process;

/* A zeroed one has found nothing. */
struct gdb_finder {
    VEC(struct gdb_list) lists;
    size_t offered_count; /* Of the lists, at the last search. */
    bool has_new_modules;
    bool has_cause_to_scan; /* Code that nobody has announced was sampled. */
    uint64_t next_scan_ns;
};

/* Looks only at what the binary exports, which costs next to nothing. */
void gdb_finder_take_mapping(struct recorded_process *process, const struct mapping *mapping);

/* Does the dearer searches that are due, once the process has generated code. */
void gdb_finder_search(struct recorded_process *process, uint64_t time_ns);
