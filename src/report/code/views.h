/* The views of `code`, and what they share. */
#pragma once

#include "model/findings.h"
#include "report/code/code.h"

typedef VEC(uint32_t) index_list;

struct code_report {
    const struct profile *profile;
    struct compiles compiles;
    const struct code_options *options;
    const struct terminal *out;
    bool *is_chosen;    /* For each function; NULL if no name was given. */
    bool has_processes; /* More than one of them has code. */
};

static inline bool code_report_has(const struct code_report *report, uint32_t function)
{
    return !report->is_chosen || report->is_chosen[function];
}

struct error *code_print_loads(const struct code_report *report);
void code_print_overview(const struct code_report *report);
void code_print_tiers(const struct code_report *report);
void code_print_functions(const struct code_report *report);
void code_print_findings(const struct code_report *report);
void code_print_timeline(const struct code_report *report);
void code_print_changes(const struct code_report *report);
void code_print_story(const struct code_report *report, const finding_list *findings,
                      uint32_t function);

/* The chosen functions that the JIT had to do with, the most telling first. It keeps `limit`. */
index_list code_rank_functions(const struct code_report *report, size_t limit, size_t *count);
void code_print_function_table(const struct code_report *report, const index_list *functions);

/* The tier of every compile, which no row then needs to repeat; or NULL. */
const char *code_only_tier(const struct code_report *report);

/* With its evidence and advice. */
void code_print_finding(const struct code_report *report, const struct finding *finding);

/* "3 compiles, 2 KiB; 1 loop, 2 bridges" and so on. */
void code_print_sum(const struct code_report *report, const struct code_sum *sum, const char *of);

/* Cells that are empty for 0. */
void add_measure_cell(struct table *table, const struct measures *measures, enum measure measure);
void add_pid_cell(struct table *table, const struct code_report *report, uint32_t process);

/* Empty without a file, where every row would have the same runtime. */
void add_code_place_cell(struct table *table, const struct function *function);

/* Appends to a list, after ", " unless it is empty. */
PRINTF_LIKE(2) void add_to_list(text_buffer *list, const char *format, ...);

/* "loop 3", "function (OSR)" */
struct figure unit_label(const struct compiles *compiles, uint32_t code);

/* "guard 5", or in hex if it is an address. */
struct figure guard_label(uint64_t guard, uint32_t offset);

/* For NO_ID, one whose strings are empty. */
const struct function *function_or_none(const struct profile *profile, uint32_t function);

/* "to 50, by ctl". The caller frees it. */
char *change_details(const struct steering *change);

/* With NULL, its keys are null. */
void put_change(json_t *object, const struct steering *change);

void put_function_with_id(json_t *object, const struct profile *profile, uint32_t function);

/* These two add the keys of measures only if the file has events. */
void put_unit(json_t *object, const struct code_report *report, uint32_t code);
void put_sum(json_t *object, const struct code_report *report, const struct code_sum *sum);

static inline json_t *json_id(uint32_t id)
{
    return json_count_if(id != NO_ID, id);
}

static inline json_t *json_moment(const struct profile *profile, uint64_t time_ns)
{
    return json_count_if(time_ns, elapsed_ns(profile, time_ns));
}

static inline json_t *json_pid(const struct profile *profile, uint32_t process)
{
    return json_count_if(profile->processes.items[process].pid,
                         profile->processes.items[process].pid);
}
