/* A listener that prints each function as it is announced, with its lines and notes. It knows
 * nothing of the JIT, so it works in any host. */
#pragma once

#include <jitbeacon/jitbeacon.h>
#include <stdio.h>

/* Returns what jb_listener_add does. */
int64_t disassembler_add(FILE *output);
