/* The jitdump that V8 writes under --perf-prof. */
#pragma once

#include <stdio.h>

/* V8's stream, which it exports no way to flush; NULL if it has none. */
FILE *v8_dump_find(void);
