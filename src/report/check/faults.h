/* The faults found in one file, by kind. */
#pragma once

#include "base/span.h"
#include "base/vec.h"
#include "report/check/rules.h"

#include <inttypes.h>

#define WHOLE_FILE UINT64_MAX

struct fault_place {
    uint64_t position; /* An offset in a jitdump, a line of a map, or WHOLE_FILE. */
    char *detail;      /* Any bytes. */
};

struct fault {
    uint64_t count;
    uint64_t lost_load_count;       /* Loads in the file that perf does not get to for this. */
    VEC(struct fault_place) places; /* The first few. */
};

struct faults {
    const char *format;
    bool is_map;
    size_t place_limit;
    uint64_t load_count, move_count, line_table_count, unwind_table_count;
    struct fault of[RULE_COUNT];
};

void faults_free(struct faults *faults);

/* Counts a fault. The detail's arguments are evaluated only if the place is kept. */
#define FAULT(faults, rule, position, ...)                                                         \
    ((faults)->of[rule].count++ < (faults)->place_limit                                            \
         ? faults_add_place(faults, rule, position, __VA_ARGS__)                                   \
         : (void)0)

PRINTF_LIKE(4)
void faults_add_place(struct faults *faults, enum rule_id rule, uint64_t position,
                      const char *format, ...);

/* Counts what was found under one rule as another's. */
void faults_reclassify(struct faults *faults, enum rule_id from, enum rule_id to);

/* How many kinds of this level were found. */
size_t faults_kinds(const struct faults *faults, enum fault_level level);

/* A name in quotes, cut to a length that suits a detail. Use it within an expression. */
struct quoted {
    char text[72];
};

struct quoted quoted(struct span name);

enum text_flaw { TEXT_SOUND, TEXT_HAS_CONTROL, TEXT_NOT_UTF8 };

enum text_flaw text_flaw_of(struct span text);

struct announced_code {
    uint64_t position, address, size;
    struct span name;
};

/* Counts a load, and applies the rules that both formats share. False if its range is empty or
 * impossible. */
bool faults_add_code(struct faults *faults, const struct announced_code *code);
