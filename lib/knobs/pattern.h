/* A pattern of jb_bar or jb_allow: NAME, NAME@FILE or NAME@FILE:LINE. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It has less than JBI_REQUEST_TEXT_BYTES. */
struct jbi_pattern {
    const char *text;
    uint16_t length;
    uint16_t plain_length;       /* Every name that fits starts with this much of it. */
    uint16_t name_end, file_end; /* The first is `length` if it has no file. */
    int line;                    /* 0: any. */
};

struct jbi_pattern jbi_pattern_of(const char *text);
bool jbi_pattern_fits(const struct jbi_pattern *pattern, const char *name, const char *file,
                      int line);
