#pragma once

/* The path of a readable adapter such as "node/preload.cjs", which the caller frees, or NULL.
 * Adapters lie at a fixed place relative to the running command, built or installed. */
char *adapter_find(const char *name);
