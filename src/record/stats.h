/* Reading the statistics of a running process without its help: it may be busy, blocked or stopped.
 * It takes no ptrace, only the right to open /proc/PID/fd. */
#pragma once

#include "base/error.h"
#include "lib/stats/snapshot.h"

/* Gives the state between two of the process's events: `head` has the totals and the lengths of
 * `units`, `functions` and `events`. Release it with free. Kinds and units are within their enums,
 * but strings are any bytes, and times other than `head.time_ns` are on the process's clock.
 * The error's `os_errno` is ENODATA if the process keeps no statistics. */
struct error *stats_read(int pid, struct jbi_snapshot **snapshot);
