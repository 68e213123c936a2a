/* The formats in which other tools read a profile. */
#pragma once

#include "report/destination.h"
#include "report/selection.h"

#include <stdio.h>

struct export_options {
    /* How many of a stack's outermost frames to keep, or NO_LIMIT. With 0 all are, unless deep
     * stacks would make the output huge. */
    size_t depth;
    PRINTF_LIKE(1) void (*warn)(const char *format, ...);
    struct sample_filter filter; /* The one that made the selection, */
    struct profile *profile;     /* and its profile, for formats that describe more of its code. */
};

struct export_format {
    const char *name, *summary;
    struct error *(*write)(const struct selection *selection, const struct export_options *options,
                           FILE *out);
    /* In its place, for a format that holds code and no samples. A `pid` of 0 is the only one. */
    struct error *(*write_code)(const struct profile *profile, uint32_t pid, FILE *out);
    /* Or for one that holds the files' events, before anything is named. */
    struct error *(*write_sources)(const char *const *paths, const struct export_options *options,
                                   struct destination *out);
    bool is_binary;
};

extern const struct export_format export_formats[]; /* Ended by one with no name. */

struct error *export_folded(const struct selection *selection, const struct export_options *options,
                            FILE *out);
struct error *export_pprof(const struct selection *selection, const struct export_options *options,
                           FILE *out);
struct error *export_speedscope(const struct selection *selection,
                                const struct export_options *options, FILE *out);
struct error *export_firefox(const struct selection *selection,
                             const struct export_options *options, FILE *out);
struct error *export_chrome(const struct selection *selection, const struct export_options *options,
                            FILE *out);
struct error *export_callgrind(const struct selection *selection,
                               const struct export_options *options, FILE *out);
struct error *export_sqlite(const struct selection *selection, const struct export_options *options,
                            FILE *out);
struct error *export_jbp(const char *const *paths, const struct export_options *options,
                         struct destination *out);
struct error *export_svg(const struct selection *selection, const struct export_options *options,
                         FILE *out);
struct error *export_elf(const struct profile *profile, uint32_t pid, FILE *out);
