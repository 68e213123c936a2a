/* Totals by function, within an event. Past the limit, the idlest is added to "[others]". */
#pragma once

#include "lib/stats/tables.h"

bool jbi_functions_open(void);
void jbi_functions_close(void);

/* By name, file and line. It makes one if there is none. */
struct jbi_stats_function *jbi_function_named(const struct jbi_stats_texts *texts);

/* The one that the unit's load was counted in, or "[others]" if that has taken it over. */
struct jbi_stats_function *jbi_function_of(const struct jbi_stats_unit *unit);

void jbi_function_set_reason(struct jbi_stats_function *function, const char *reason);

/* Also changes the overall totals, and publishes the function. `less` may be NULL. */
void jbi_function_count(struct jbi_stats_function *function, const struct jb_totals *less,
                        const struct jb_totals *more);
