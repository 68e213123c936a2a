/* Reads PyPy's log as it is written, and announces the code that it tells of. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LOG_SECTIONS "jit-backend-addr,jit-log-opt"
/* Dear, and needed only up to the first trace. */
#define LOG_HELPER_SECTIONS "jit-backend-dump"

/* Whether LOG_HELPER_SECTIONS are still needed. */
bool log_awaits_helpers(void);

/* Takes one line, without its end. Returns whether PyPy would also have written it with only
 * `other_sections` selected. */
bool log_read_line(const char *line, const char *other_sections);
