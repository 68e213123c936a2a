/* Finding a place for jit-PID.dump, and showing it to perf. */
#pragma once

#include "lib/sinks/appender.h"

struct jbi_jitdump {
    struct jbi_appender out;
    uint64_t last_index; /* Of a load. perf makes a file's name of each. */
    /* perf finds the file by this mapping. It stays while the sink is off, for a later attach. */
    void *marker;
};

/* Leaves the file with a header and ready for records. Returns 1 if the marker is new, 0 if this is
 * the file from before the sink was switched off, or an error. */
int jbi_jitdump_open(struct jbi_jitdump *dump);

void jbi_jitdump_close(struct jbi_jitdump *dump, bool is_inherited);
