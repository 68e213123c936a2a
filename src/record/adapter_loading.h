/* Giving a process that is running already its runtime's adapter, where there is a way to. */
#pragma once

#include "record/running.h"

/* Call it before looking at the process. Sets `target->adapter_note`. */
void adapter_load_into(struct running_process *target);
