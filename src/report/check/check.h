/* What perf will do wrong with a jitdump or a perf map. */
#pragma once

#include "formats/source.h"
#include "report/check/faults.h"
#include "report/terminal.h"

/* `faults` is zeroed but for its place_limit. The caller frees it, after an error too. */
struct error *check_file(const char *path, struct faults *faults);

void check_dump(const struct source_file *file, struct faults *faults);
void check_map(const struct source_file *file, struct faults *faults);

void check_print_text(const char *path, const struct faults *faults, const struct terminal *out);
void check_print_json(const char *path, const struct faults *faults, FILE *stream);

/* The file's name without the ending that compression adds. Empty if it came through a pipe. */
struct span check_name_of(const struct source_file *file);

/* The PID of a name that is exactly `prefix`, PID and `suffix`; or 0. */
uint32_t check_pid_in_name(struct span name, const char *prefix, const char *suffix);
