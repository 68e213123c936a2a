/* Writing a trace as text, with neither stdio nor a way to block for ever. */
#pragma once

#include <jitbeacon/jitbeacon.h>

struct jbi_printer {
    int fd, error; /* After an error, nothing more is written. */
    size_t used;
    char line[512];
};

/* A line is written when `text` ends it. */
void jbi_print(struct jbi_printer *printer, const char *text);
void jbi_print_decimal(struct jbi_printer *printer, uint64_t number);
void jbi_print_hex(struct jbi_printer *printer, uint64_t number);

/* For text from the host: whatever a terminal could act on is escaped. */
void jbi_print_name(struct jbi_printer *printer, const char *name);

void jbi_print_frame(struct jbi_printer *printer, uint64_t number, const struct jb_frame *frame);

/* Says what the marks mean, and whether the stack is cut. `flags` are the last frame's. */
void jbi_print_ending(struct jbi_printer *printer, uint32_t flags);
