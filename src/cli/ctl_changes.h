/* Turns the words after one of ctl's actions into requests, checked against what the process has.
 */
#pragma once

#include "base/error.h"
#include "model/steering.h"

/* `words` is ended by NULL. */
typedef struct error *change_planner(const struct steering_state *state, char *const *words,
                                     change_list *changes);

change_planner plan_set, plan_reset, plan_bar, plan_allow, plan_enable, plan_disable;

struct error *check_knob_name(const struct steering_state *state, const char *name);
