/* A change to the live code: into the registry, then out to the sinks. For the lock's holder. */
#pragma once

#include <jitbeacon/jitbeacon.h>

int64_t jbi_code_load(const char *name, const void *start, size_t size,
                      const struct jb_code_opts *opts);
int jbi_code_unload(int64_t id);
int jbi_code_move(int64_t id, const void *start);
int jbi_code_patch(int64_t id, size_t offset, const void *bytes, size_t size);
int jbi_jit_report(const struct jb_jit_event *given);
