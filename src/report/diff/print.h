/* A judged comparison as text, as JSON or as a flame graph. */
#pragma once

#include "report/diff/judge.h"
#include "report/terminal.h"

struct diff_view {
    const struct comparison *comparison;
    const struct judgement *judgement;
    const char *paths[SIDE_COUNT];
    size_t limit;       /* A number of rows, NO_LIMIT or DEFAULT_LIMIT. */
    double fail_above;  /* A percentage, or NAN. */
    const char *excess; /* See diff_excess. */
};

void diff_print_text(const struct diff_view *view, const struct terminal *out);
void diff_print_json(const struct diff_view *view, FILE *out);
void diff_write_flame(const struct diff_view *view, FILE *out);

/* What the three have in common. */

typedef VEC(const struct diff_row *) diff_row_list;

/* The changes, the costliest first, and then the others by size. The caller frees the list. */
diff_row_list diff_rows_in_order(const struct diff_view *view);

const struct match *diff_match_of(const struct diff_view *view, const struct diff_row *row);

/* "slower" and "faster" for time, or else "more" and "less"; "new", "gone", "moved" or "same". */
const char *diff_verdict_word(const struct diff_view *view, enum verdict verdict);

/* With its unit. Samples are given as time, where that is known. */
struct figure diff_amount(const struct diff_view *view, enum side side, uint64_t amount);

/* The result in a sentence, which the caller frees. */
char *diff_conclusion(const struct diff_view *view);
