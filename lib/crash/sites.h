/* This process as the unwinder's core sees it, and what is known of each address in it. */
#pragma once

#include "lib/crash/follow.h"

enum { JBI_SITE_COUNT = 1024, JBI_KEPT_TRACES = 32 };

enum jbi_source {
    JBI_NO_RULE,
    JBI_STATED, /* By a table, or by what the code plainly is. */
    JBI_READ,   /* From the code on the way from the function's entry, or to its return. */
    JBI_USUAL,  /* What the function has elsewhere. */
};

struct jbi_site {
    uint64_t address, owner; /* The owner is announced code, a module, or 0. */
    uint64_t epoch; /* Code with no owner can change unseen, so is known for one trace only. */
    uint64_t end;   /* Of announced code. */
    bool is_at_return, is_announced, has_symbol;
    enum jbi_source source;
    struct jbi_symbol symbol;
    struct jbi_rule rule;
};

/* Not all generated code is announced, and only /proc could tell what else is executable. */
enum jbi_trust {
    JBI_TRUST_KNOWN_CODE,
    JBI_TRUST_AFTER_CALL, /* Also any byte outside the modules that ends a call instruction. */
    JBI_TRUST_READABLE,   /* Also any byte outside them. */
};

struct jbi_sites {
    struct jbi_target target;
    enum jbi_trust trust;
    uint64_t unannounced_pc;         /* Its neighbourhood counts as known code. */
    bool has_passed_possible_caller; /* In this step's scan. */
    uint64_t first_sp;
    struct jbi_memory memory;
    struct jbi_modules modules;
    struct jbi_follower follower;
    struct jbi_kept_trace {
        uint64_t entry, address, epoch;
        struct jbi_reading reading;
    } traces[JBI_KEPT_TRACES];
    struct jbi_site all[JBI_SITE_COUNT];
};

/* `sites` is zeroed, or as an earlier trace left it. */
void jbi_sites_open(struct jbi_sites *sites);
void jbi_sites_close(struct jbi_sites *sites);

/* Valid until the next call, or the core's next step. */
struct jbi_site *jbi_site_of(struct jbi_sites *sites, const struct jbi_frame *frame);
