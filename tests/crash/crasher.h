#pragma once

#include "shapes.h"

#include <signal.h>

extern char **arguments; /* Those after the scenario's name. */

void install(void);

/* Calls `leaf` from jit_inner, from jit_outer. */
void through_jit(void (*leaf)(void));

void fault(void);

extern const struct scenario handler_scenarios[], damage_scenarios[];
