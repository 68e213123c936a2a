/* What several views of calls show alike. */
#pragma once

#include "report/calls/paths.h"
#include "report/calls/summary.h"
#include "report/fields.h"

#define OUTSIDE_ANY_CALL "[outside any call]"

extern const char *const how_words[CALL_HOW_COUNT]; /* By enum jb_how. */
extern const char *const timing_names[];

/* These are empty for 0. */
void add_bytes_cell(struct table *table, uint64_t bytes);
void add_duration_cell(struct table *table, enum style style, uint64_t ns);
void add_share_cell(struct table *table, enum style style, uint64_t part, uint64_t whole);

/* For where there is no column of places: an anonymous one's name is followed by its file and line.
 * The caller frees it. */
char *function_title(const struct function *function);

/* Its name and tid. The caller frees it. */
char *thread_title(const struct profile *profile, uint32_t thread);

/* "main > parse * > next". `depth` is as in struct report_options: a longer path loses its middle.
 * The caller frees it. */
char *path_text(const struct profile *profile, const call_path *path, size_t depth);
json_t *path_json(const struct profile *profile, const call_path *path);

/* Explains the star in a tree or a path. */
void print_recursion_legend(const struct terminal *out);

/* An empty line, and a title above the next table. */
void print_section(const struct terminal *out, const char *title);

void put_thread(json_t *object, const struct profile *profile, uint32_t thread);
void put_calls(json_t *object, const struct selection *selection, uint64_t calls); /* If traced. */
void put_call_counts(json_t *object, const struct call_sums *sums);
void put_allocations(json_t *object, const struct allocation_sums *sums);
