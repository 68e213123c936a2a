/* What all the processes of one recording share. */
#pragma once

#include "formats/kernel_symbols.h"
#include "record/announced/perf_map_finder.h"
#include "record/calls/state.h"
#include "record/debug_info_choice.h"
#include "runtimes/runtime.h"

struct reported_module {
    bool is_reported;
    struct u64map addresses;  /* Those in stacks, each with 1 plus the samples that ran there. */
    struct range_map symbols; /* The addresses that need no more looking up. */
};

struct session {
    struct event_sink *sink;
    const struct hints *hints; /* NULL unless we started the program. */
    struct binaries binaries;
    VEC(struct reported_module) modules; /* By a binary's id. */
    struct kernel_symbols *kernel_symbols;
    struct stale_maps stale_maps;
    struct string_pool notes;
    struct session_calls calls;
    struct u64map gdb_descriptors; /* Where each binary has one. */
    bool is_recording;             /* As against taking one look. */
    bool is_replay;                /* Of what perf recorded. */
    bool is_in_haste;              /* Only binaries with time of their own get lines. */
    bool keeps_no_bytes;           /* Of native functions. */
    bool lists_only;               /* Nothing will be unwound. */
    bool defers_symbols;           /* Reading them is slow, and threads are stopped. */
    bool gives_hints;              /* Runtimes may be told to announce their code. */
    /* Reading the kernel's takes as long as some thousand samples, so a short run does it at its
     * end. */
    uint64_t kernel_symbols_due_ns;
    VEC(struct deferred_symbol) deferred;
    struct u64map deferred_addresses;
    uint64_t vanished_samples; /* Their image had gone before we could read it. */
    uint64_t copied_code_bytes, unsampled_code_bytes, window_bytes; /* See code_watch.c. */
    enum debug_info_choice debug_info;
    uint64_t period_ns, duration_ns, sample_count;
    uint32_t process_count, thread_count;
    uint32_t file_number; /* Counts up as files are rotated. */
    uint64_t stir_ns;     /* When something last happened that a late look could have missed. */
    uint64_t haste_ns;    /* When something was last lost because we looked too late. */
};

void session_init(struct session *session, struct event_sink *sink, const struct hints *hints);

/* Reports what was left for the end, and then frees it. */
void session_free(struct session *session);

/* Only frees it. */
void session_close(struct session *session);

/* Says a thing once, however many processes give cause. */
PRINTF_LIKE(3)
void session_note(struct session *session, enum note_level level, const char *format, ...);
void session_note_lack_of_descriptors(struct session *session);

void session_report_module(struct session *session, const struct binary *binary);

/* Unless `reported`, which is kept for that process, shows that the profile has it already. */
void session_report_mapping(struct session *session, struct u64map *reported, uint32_t process,
                            const struct mapping *mapping);

/* Makes sure that the profile has the binary, and the function at one of its own addresses. */
void session_report_native(struct session *session, struct binary *binary, uint64_t address);

/* Notes an address of a reported binary as one in a stack, and looks up nothing yet. */
void session_add_address(struct session *session, struct binary *binary, uint64_t address);

/* Reports the function at an address of a reported binary. It is never held back. */
void session_report_symbol(struct session *session, struct binary *binary, uint64_t address);

/* Counts samples that were running at an address that has been reported. */
void session_count_native(struct session *session, const struct binary *binary, uint64_t address,
                          uint64_t count);

/* Reports the symbols that were held back, and holds back no more. */
void session_report_deferred(struct session *session);

/* For a session whose own report of native code is not wanted: forgets what that needs, and closes
 * the binaries whose ids are not in the set. */
void session_shed(struct session *session, const struct u64map *in_use);
