#include "report/check/check.h"

#include "formats/jitdump.h"
#include "formats/perf_map.h"

#include <ctype.h>

struct span check_name_of(const struct source_file *file)
{
    const char *compressed = ".zst";
    if (strcmp(file->path, "/dev/stdin") == 0 || strstr(file->path, "/fd/"))
        return span_of("");
    struct span name = span_of(file_name_of(file->path));
    if (ends_with(name.text, compressed))
        name.length -= strlen(compressed);
    return name;
}

uint32_t check_pid_in_name(struct span name, const char *prefix, const char *suffix)
{
    if (!starts_with(name.text, prefix) || !isdigit((uint8_t)name.text[strlen(prefix)]))
        return 0;
    char *end;
    unsigned long pid = strtoul(name.text + strlen(prefix), &end, 10);
    bool is_exact = starts_with(end, suffix) && end + strlen(suffix) == name.text + name.length;
    return is_exact && pid <= INT32_MAX ? (uint32_t)pid : 0;
}

/* perf goes by the name, so a file that is too wrong to be recognised is still checked. */
static const struct source_format *format_for_perf(const struct opened_source *source)
{
    struct span name = check_name_of(&source->file);
    if (source->format)
        return source->format;
    if (check_pid_in_name(name, "jit-", ".dump"))
        return &jitdump_format;
    return check_pid_in_name(name, "perf-", ".map") ? &perf_map_format : NULL;
}

struct error *check_file(const char *path, struct faults *faults)
{
    CLEANUP(source_close) struct opened_source source;
    TRY(source_open(path, &source));
    if (source.damage || !source.file.size)
        return source_refusal(&source);
    const struct source_format *format = format_for_perf(&source);
    if (!format)
        return error_suggest(
            error_new("%s is neither a jitdump nor a perf map", path),
            "a jitdump starts with \"DTiJ\", and a map has lines of START SIZE NAME in hex; "
            "either may be compressed with zstd");
    if (format != &jitdump_format && format != &perf_map_format)
        return error_suggest(
            error_new("%s is a %s file, not a jitdump or a perf map", path, format->name),
            "perf does not read it; 'jitbeacon report' and 'jitbeacon code' do, and tell of any "
            "damage");
    faults->format = format->name;
    faults->is_map = format == &perf_map_format;
    (faults->is_map ? check_map : check_dump)(&source.file, faults);
    return NULL;
}
