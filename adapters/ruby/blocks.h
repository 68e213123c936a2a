/* Turns the lines that YJIT and ZJIT write for perf into announcements. */
#pragma once

#include <stdint.h>

/* The JIT has asked for the label of this method or block. Its line for perf has less to say. */
void blocks_note_method(const char *label, const char *path, uint32_t first_line);

/* One line, without its end. It is changed. Calls must not overlap. */
void blocks_announce(char *line);

/* ZJIT has made the code by which C enters it before we can ask for a map. */
void blocks_announce_zjit_entry(const void *entry);
