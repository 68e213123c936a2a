/* The files of web/, which web/embed.cmake turns into C. */
#pragma once

struct web_file {
    const char *name; /* Without its folder. Modules import each other by these. */
    const char *text;
};

extern const struct web_file web_files[]; /* In order of path, and ended by an empty one. */
