/* What several views show alike, as table cells and as JSON members. */
#pragma once

#include "report/figure.h"
#include "report/json.h"
#include "report/selection.h"
#include "report/table.h"

/* As a limit on rows: what suits a person, or in JSON all of them. */
enum { DEFAULT_LIMIT = 0 };

size_t rows_to_show(size_t limit, bool is_json);

/* Ends a table that shows only some rows. */
void print_rows_left_out(const struct terminal *out, size_t shown, size_t count, const char *noun);

/* The profile's command, if it has one, on one line. */
void print_command(const struct terminal *out, const struct profile *profile);

enum style tier_style(const char *tier);

/* Since the profile's start: 1.250s */
struct figure figure_moment(const struct profile *profile, uint64_t time_ns);

/* The title of a column of the selection's amounts. */
const char *amount_title(const struct selection *selection);

/* These are empty for no samples, or for a time or an id that is not known. */
void add_percent_cell(struct table *table, const struct selection *selection, uint64_t samples);
void add_amount_cell(struct table *table, const struct selection *selection, uint64_t samples);
void add_moment_cell(struct table *table, const struct profile *profile, uint64_t time_ns);
void add_count_cell(struct table *table, uint64_t count);
void add_id_cell(struct table *table, uint32_t id);

void add_address_cell(struct table *table, uint64_t address);

/* The file and line, or else the library. */
char *place_of(const struct function *function); /* The caller frees it. */
void add_place_cell(struct table *table, const struct function *function);

/* Its name goes under `name_key`. */
void put_function(json_t *object, const char *name_key, const struct function *function);

/* Where and when a body was loaded. `code` may be NULL. */
void put_load(json_t *object, const struct profile *profile, const struct code *code);

/* Under keys that name the metric. */
void put_samples(json_t *object, const struct selection *selection, uint64_t self, uint64_t total);

/* For code that has ended: "unloaded", or "replaced" if other code was put over it. */
const char *code_end_word(const struct profile *profile, uint32_t code);
