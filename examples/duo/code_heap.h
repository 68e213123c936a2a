/* Where generated code lives. All that happens to code happens here, and so it is here that
 * libjitbeacon is told. */
#pragma once

#include "duo.h"

struct call_site {
    uint32_t offset; /* Of the call's 32 bits that hold its distance, which are aligned. */
    struct function *callee;
};

/* Goes on with an interpreted call, at the top of one of its loops. */
typedef int64_t loop_entry(int64_t *variables, jb_token token, const uint8_t *loop);

struct code {
    struct function *function;
    enum jb_how how;
    uint32_t loop_entry_offset;
    uint8_t *start;
    size_t size;
    struct call_site *call_sites;
    size_t call_site_count;
    _Atomic uint64_t *calls; /* Since they were last reported. NULL unless they are counted. */
    int64_t id;              /* libjitbeacon's. */
    struct code *next;
};

/* Makes a copy of the draft its function's code, and takes over its call sites and its counter. */
void code_heap_install(const struct code *draft, struct jb_code_opts details);

/* Frees the code that has been replaced, and closes the gaps. None may be running. */
void code_heap_compact(void);

/* Reports how often each function has been called, if that is counted. */
void code_heap_report_calls(void);
