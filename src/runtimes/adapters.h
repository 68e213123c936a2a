#pragma once

/* The path of a readable adapter such as "node/preload.cjs", which the caller frees, or NULL.
 * Adapters lie at a fixed place relative to the running command, built or installed. */
char *adapter_find(const char *name);

struct adapter {
    const char *runtime;    /* The name of its row in `runtimes`, or of what else it serves. */
    const char *file;       /* For adapter_find. */
    const char *if_missing; /* Why, and what to do about it. */
};

extern const struct adapter adapters[]; /* Ended by an empty one. */

/* The `if_missing` of a runtime's adapter that is not there, or NULL. */
const char *adapter_obstacle(const char *runtime);

/* The versions of LLVM that have a compiled adapter, such as "14, 19", which the caller frees; or
 * NULL. */
char *adapter_llvm_versions(void);
