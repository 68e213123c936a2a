/* A tally as text and as JSON. The screen shows the same text. */
#pragma once

#include "report/figure.h"
#include "report/terminal.h"
#include "report/top/tally.h"

enum row_order { ORDER_SELF, ORDER_TOTAL, ORDER_NAME, ORDER_COUNT };

extern const char *const row_order_names[]; /* Ended by NULL. */

typedef VEC(const struct tally_row *) tally_rows;

/* Those whose name matches `pattern`, which may be NULL. */
tally_rows snapshot_rows(const struct tally *tally, enum row_order order, const char *pattern);

/* Three lines: the samples, the tiers and the compiles. */
void snapshot_print_summary(const struct tally *tally, const struct profile *profile,
                            const struct terminal *out);

/* A line of titles, and one for each row. */
void snapshot_print_rows(const struct tally *tally, const struct tally_row *const *rows,
                         size_t count, const struct terminal *out);

/* One line. */
void snapshot_print_json(const struct tally *tally, const struct profile *profile,
                         const tally_rows *rows, bool is_final, FILE *stream);

/* 4:05, or 1:04:05. */
struct figure figure_clock(uint64_t ns);
