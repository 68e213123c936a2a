/* The parts of a report. */
#pragma once

#include "report/report.h"

void view_ranking(const struct selection *selection, const struct report_options *options,
                  const struct terminal *out);
struct error *view_tree(const struct selection *selection, const struct report_options *options,
                        const struct terminal *out);

void view_print_header(const struct selection *selection, const struct terminal *out);
struct json_rows view_begin_json(const struct selection *selection, const char *view,
                                 size_t rows_left_out, const struct terminal *out);

/* The fewest samples that make `percent` of the selection's base. */
uint64_t samples_in_percent(const struct selection *selection, double percent);
