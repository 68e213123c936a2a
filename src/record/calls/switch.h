/* Turning call tracing on and off in a running process, through a word in its registry. */
#pragma once

#include "record/process.h"

/* A word that asks for `mode`, and that no earlier recording is likely to have written. */
uint32_t calls_switch_request(uint32_t mode);

/* Asks the process to trace, if the user wants that and nobody else has; and tells of a failure.
 * Returns the switch as it is then. */
uint32_t calls_switch_on(struct recorded_process *process, const struct jbi_registry *header);

/* Does nothing unless the switch holds our request, which a forked child inherits. */
void calls_switch_off(struct recorded_process *process);
