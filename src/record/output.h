/* The profile's file. An earlier one is set aside at first, and becomes FILE.old only once the
 * recording has really begun. */
#pragma once

#include "base/error.h"

struct output {
    int fd;
    char *path;
    char *set_aside; /* Where the earlier profile waits, or NULL. */
    bool is_provisional;
};

struct error *output_open(const char *path, struct output *output);

void output_commit(struct output *output);

/* If it was never committed, everything is put back as it was. Returns 0 or an errno value. */
int output_close(struct output *output);
