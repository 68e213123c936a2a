/* Keeps the bytes around the samples in generated code that has no name, and so no known extent. */
#pragma once

#include "base/u64map.h"

struct recorded_process;

/* Of one process. A zeroed one is empty. */
struct code_windows {
    struct u64map by_address;
};

/* Reads the windows around the address that are new or due, and returns how many. The code there
 * may have been written as late as `written_ns`. */
unsigned code_windows_keep(struct recorded_process *process, uint64_t address, uint64_t written_ns);

/* Whether the address is in a window that should be read again by now. */
bool code_windows_are_due(const struct code_windows *windows, uint64_t address, uint64_t time_ns);

void code_windows_free(struct code_windows *windows);
