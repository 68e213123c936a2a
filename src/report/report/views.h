/* The parts of a report. */
#pragma once

#include "report/calls/summary.h"
#include "report/report/report.h"

/* In JSON, `more` is NULL or an object whose members join the header. It is taken over. */
void view_ranking(const struct selection *selection, const struct report_options *options,
                  json_t *more, const struct terminal *out);
struct error *view_tree(const struct selection *selection, const struct report_options *options,
                        const struct terminal *out);
struct error *view_paths(const struct selection *selection, const struct report_options *options,
                         const struct terminal *out);
void view_threads(const struct selection *selection, const struct report_options *options,
                  const struct terminal *out);

/* These need a selection of traced calls. The first prints no command above its text. */
void view_calls(const struct selection *selection, const struct report_options *options,
                const struct terminal *out);
void view_ways_of_running(const struct selection *selection, const struct report_options *options,
                          const struct terminal *out);
struct error *view_allocations(const struct selection *selection,
                               const struct report_options *options, const struct terminal *out);
struct error *view_gc(const struct selection *selection, const struct report_options *options,
                      const struct terminal *out);

/* The rows of view_calls, as an array. */
json_t *view_calls_json(const struct selection *selection, const struct report_options *options);

/* Which call paths started the selection's threads, if it is known. */
void view_print_origins(const struct selection *selection, const struct terminal *out);

/* The command, a summary, and an empty line. */
void view_print_header(const struct selection *selection, const struct terminal *out);
void view_print_calls_summary(const struct selection *selection, const struct call_summary *summary,
                              const struct terminal *out);

json_t *view_json_header(const struct selection *selection, const char *view, size_t rows_left_out);
struct json_rows view_begin_json(const struct selection *selection, const char *view,
                                 size_t rows_left_out, const struct terminal *out);

/* The fewest samples that make `percent` of the selection's base. */
uint64_t samples_in_percent(const struct selection *selection, double percent);
