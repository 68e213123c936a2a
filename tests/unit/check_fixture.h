/* Checks bytes as `jitbeacon check` does. */
#pragma once

#include "report/check/check.h"

/* Returns "rule@position" for each place, with spaces between them, and "-N" after a rule that
 * costs perf N loads. A position of the whole file is left out. The caller frees it. */
char *faults_in(void (*check)(const struct source_file *, struct faults *),
                struct source_file file);
