/* Finds the functions that have changed by more than noise. */
#pragma once

#include "report/diff/noise.h"

/* Sets the rows' verdicts, and `all`. Returns how many new samples the unchanged part of the
 * program has for each old one. `quantum` is the amount that stands for one sample. */
double diff_search(struct comparison *comparison, const struct conditions *conditions,
                   double quantum, struct diff_tally *all);

/* More, less, new or gone. */
enum verdict verdict_of_change(const struct comparison *comparison, uint32_t row, double excess);
