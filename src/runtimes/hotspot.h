/* What the files of HotSpot's row share. */
#pragma once

#include "runtimes/row.h"

#define HOTSPOT_AGENT_NAME "jitbeacon-jvm"
#define HOTSPOT_AGENT "jvm/" HOTSPOT_AGENT_NAME ".so"
#define HOTSPOT_NO_AGENT                                                                           \
    "this jitbeacon was built without its JVM agent; install a JDK, or set JAVA_HOME, and build "  \
    "it again"

/* hotspot_hints.c */
void hotspot_add_hints(struct hints *hints);
const char *hotspot_obstacle(const struct hints *hints);

/* hotspot_attach.c */
struct error *hotspot_attach(const struct running_runtime *target, const char **remark);

/* Creates `name` in `directory_fd`, readable by all. Returns 0 or an errno value. */
int hotspot_write_file(int directory_fd, const char *name, struct span contents);
