/* Makes a PostgreSQL server announce its code.
 *
 * It has two settings for that, but none that the environment can reach; an option would be saved
 * in postmaster.opts, and a client needs to be a superuser. So we set the variable that is behind a
 * setting, in the server's memory. Backends and parallel workers inherit it, and read it once, when
 * they first compile. */
#pragma once

#include "runtimes/runtime.h"

struct recorded_process;

enum postgres_variable {
    POSTGRES_JITDUMP_SWITCH,
    POSTGRES_GDB_SWITCH,
    POSTGRES_START_TIME,
    POSTGRES_VARIABLE_COUNT,
};

/* A zeroed one is for a process that has not been looked at. */
struct postgres_watch {
    uint64_t variables[POSTGRES_VARIABLE_COUNT];
    uint64_t start_time;           /* The server's, which its children share. 0 until it is up. */
    enum postgres_variable wanted; /* Which of the switches suits this server. */
    bool is_looked_up, is_switched_by_us, is_refused;
    char *dump_directory;
};

/* Once a round. */
void postgres_poll(struct recorded_process *process);

void postgres_inherit(struct recorded_process *child);

/* Whether the process is a server's. If so, says whether its jitdump exists only for us. */
bool postgres_judge_dump(struct recorded_process *process, const char *path, bool *is_for_us);

/* The recording is ending, and the process may live on. */
void postgres_switch_back(struct recorded_process *process);

void postgres_finish(struct recorded_process *process);
