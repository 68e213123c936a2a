/* A perf map. Our reader is lenient, so what it makes of a line is what the writer meant. perf ends
 * a line only at \n, and reads two numbers with strtoull, passing over one byte after each. */
#include "base/sort.h"
#include "formats/perf_map.h"
#include "report/check/check.h"

#include <ctype.h>

enum { SHORTEST_NAME = 3, SHORTEST_ADDRESS = 5, LONGEST_NUMBERS = 127 };

struct map_check {
    struct faults *faults;
    uint64_t line_number;
    VEC(struct announced_code) entries;
    bool has_hex_size;
};

/* The address as it is written, from its first digit that is not 0. */
static struct span address_digits(struct span line)
{
    const char *at = line.text, *end = at + line.length;
    while (at < end && (isblank((uint8_t)*at) || *at == '0' || *at == 'x' || *at == 'X'))
        at++;
    const char *first = at;
    while (at < end && isxdigit((uint8_t)*at))
        at++;
    return span_between(first, at);
}

/* Whether the name holds an entry for an address like the line's own. */
static bool holds_another_entry(struct span line, const struct map_entry *entry)
{
    struct span digits = address_digits(line);
    const char *end = entry->name.text + entry->name.length;
    if (digits.length < SHORTEST_ADDRESS)
        return false;
    const char *last_space = memrchr(entry->name.text, ' ', entry->name.length);
    for (const char *at = entry->name.text; last_space && (size_t)(end - at) > digits.length;
         at++) {
        at = memchr(at, digits.text[0], (size_t)(end - at) - digits.length);
        if (!at)
            return false;
        struct map_entry other;
        struct span rest = {at, MIN((size_t)(end - at), LONGEST_NUMBERS)};
        if (at[digits.length] == ' ' && !memcmp(at, digits.text, digits.length / 3) &&
            perf_map_parse_line(rest, &other) == MAP_LINE_ENTRY &&
            address_digits(rest).length == digits.length)
            return true;
    }
    return false;
}

static bool has_single_spaces(struct span line, const struct map_entry *entry)
{
    const char *size = entry->size_text.text, *after_size = size + entry->size_text.length;
    return !isblank((uint8_t)line.text[0]) && size[-1] == ' ' && !isblank((uint8_t)size[-2]) &&
           *after_size == ' ' && entry->name.text == after_size + 1;
}

/* `line_end` is where perf cuts the line. */
static void check_entry(struct map_check *check, struct span line, const char *line_end,
                        const struct map_entry *entry)
{
    struct faults *faults = check->faults;
    uint64_t number = check->line_number;
    if (!has_single_spaces(line, entry))
        FAULT(faults, RULE_SEPARATOR, number, "%s", quoted(line).text);
    if (line_end - (entry->size_text.text + entry->size_text.length + 1) < SHORTEST_NAME)
        FAULT(faults, RULE_SHORT_NAME, number, "%s", quoted(line).text);
    struct announced_code code = {number, entry->address, entry->size, entry->name};
    if (holds_another_entry(line, entry)) {
        const char *carriage_return = memchr(code.name.text, '\r', code.name.length);
        FAULT(faults, RULE_JOINED_LINES, number, "%s%s", quoted(line).text,
              carriage_return ? "; a CR alone ends no line" : "");
        if (carriage_return)
            code.name = span_between(code.name.text, carriage_return);
    }
    if (faults_add_code(faults, &code))
        VEC_PUSH(check->entries, code);
    for (size_t i = 0; i < entry->size_text.length && !check->has_hex_size; i++)
        check->has_hex_size = !isdigit((uint8_t)entry->size_text.text[i]);
    const char *name = code.name.text;
    if (code.name.length > 4 && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') &&
        (name[2] == 'N' || (name[1] == 'Z' && isdigit((uint8_t)name[2]))))
        FAULT(faults, RULE_MANGLED, number, "%s", quoted(code.name).text);
}

/* As after a logger's prefix or a colour code. */
static bool ends_with_entry(struct span line)
{
    struct map_entry entry;
    for (size_t at = 1; line.text[0] != '#' && at < MIN(line.length, LONGEST_NUMBERS); at++) {
        struct span rest = {line.text + at, MIN(line.length - at, LONGEST_NUMBERS)};
        if (perf_map_parse_line(rest, &entry) == MAP_LINE_ENTRY &&
            address_digits(rest).length > SHORTEST_ADDRESS)
            return true;
    }
    return false;
}

/* A line that our reader skips. perf takes any one byte for a separator, so it may still cope. */
static void check_other_line(struct map_check *check, struct span line)
{
    char start[LONGEST_NUMBERS + 1], *after_address, *after_size = NULL;
    snprintf(start, sizeof start, "%.*s", (int)MIN(line.length, LONGEST_NUMBERS), line.text);
    struct announced_code code = {check->line_number,
                                  .address = strtoull(start, &after_address, 16)};
    bool has_address = after_address - start >= SHORTEST_ADDRESS;
    if (has_address && (ispunct((uint8_t)*after_address) || isblank((uint8_t)*after_address)))
        code.size = strtoull(after_address + 1, &after_size, 16);
    bool has_numbers = after_size && after_size > after_address + 1 && code.address != UINT64_MAX &&
                       code.size != UINT64_MAX;
    if (has_numbers && strlen(after_size) <= SHORTEST_NAME && !isalnum((uint8_t)*after_size)) {
        FAULT(check->faults, RULE_SHORT_NAME, code.position, "%s", quoted(line).text);
    } else if (has_numbers && (*after_size == *after_address || isblank((uint8_t)*after_size))) {
        FAULT(check->faults, RULE_SEPARATOR, code.position, "%s", quoted(line).text);
        code.name = span_between(line.text + (after_size - start) + 1, line.text + line.length);
        if (faults_add_code(check->faults, &code))
            VEC_PUSH(check->entries, code);
        check->has_hex_size = true;
    } else {
        enum rule_id rule = has_address || ends_with_entry(line) ? RULE_BAD_ENTRY : RULE_STRAY_TEXT;
        FAULT(check->faults, rule, code.position, "%s", quoted(line).text);
    }
}

static struct span without_prefix(struct map_check *check, struct span line)
{
    const char mark[] = "\xef\xbb\xbf", *at = line.text, *end = at + line.length;
    if (line.length >= strlen(mark) && !memcmp(at, mark, strlen(mark)))
        at += strlen(mark);
    while (at < end && !*at)
        at++;
    if (at > line.text && at < end)
        FAULT(check->faults, RULE_LINE_PREFIX, check->line_number, "%s before %s",
              *line.text ? "a byte order mark" : "NULs", quoted(span_between(at, end)).text);
    return span_between(at, end);
}

static void check_line(struct map_check *check, struct span line, bool has_newline)
{
    const char *line_end = line.text + line.length;
    line = without_prefix(check, line);
    bool has_return = line.length && line.text[line.length - 1] == '\r';
    line.length -= has_return;
    struct map_entry entry;
    enum map_line_kind kind = perf_map_parse_line(line, &entry);
    if (kind == MAP_LINE_TOO_LONG) /* perf has no limit. */
        kind = perf_map_parse_line((struct span){line.text, LONGEST_NUMBERS}, &entry);
    if (kind == MAP_LINE_ENTRY || kind == MAP_LINE_WRAPS) {
        if (has_return && has_newline)
            FAULT(check->faults, RULE_CRLF, check->line_number, "%s", quoted(entry.name).text);
        if (!has_newline && !has_return && !isblank((uint8_t)line_end[-1]))
            FAULT(check->faults, RULE_NO_NEWLINE, check->line_number, "%s", quoted(line).text);
        check_entry(check, line, line_end, &entry);
    } else if (kind != MAP_LINE_BLANK || memchr(line.text, '#', line.length)) {
        check_other_line(check, line);
    }
}

/* perf finds the right name for both of these. It can miss a range that holds a shorter one. */
static bool continues(const struct announced_code *code, const struct announced_code *before)
{
    return code->address + code->size >= before->address + before->size &&
           code->name.length == before->name.length &&
           !memcmp(code->name.text, before->name.text, code->name.length);
}

static uint64_t as_decimal(uint64_t digits)
{
    uint64_t value = 0;
    for (uint64_t weight = 1; digits; digits >>= 4, weight *= 10)
        value += (digits & 0xf) * weight;
    return value;
}

struct overlap {
    uint64_t line_number; /* The later of the two. */
    const struct announced_code *lower, *upper;
};

static void report_overlap(struct faults *faults, const struct overlap *overlap)
{
    const struct announced_code *lower = overlap->lower, *upper = overlap->upper;
    bool is_upper_later = upper->position > lower->position;
    const struct announced_code *later = is_upper_later ? upper : lower;
    const struct announced_code *earlier = is_upper_later ? lower : upper;
    enum rule_id rule = continues(upper, lower) ? RULE_REPEATED_ENTRY : RULE_OVERLAP;
    FAULT(faults, rule, later->position, "%s overlaps %s of line %" PRIu64 " at 0x%" PRIx64,
          quoted(later->name).text, quoted(earlier->name).text, earlier->position, upper->address);
}

static void check_overlaps(struct map_check *check)
{
    enum { ENOUGH_FOR_A_RULE = 8 };
    VEC_SORT_BY(check->entries, .address);
    AUTO(vec) VEC(struct overlap) overlaps = {0};
    const struct announced_code *farthest = NULL;
    bool fits_as_decimal = !check->has_hex_size;
    VEC_FOR (code, check->entries) {
        if (farthest && code->address - farthest->address < farthest->size) {
            VEC_PUSH(overlaps, {MAX(code->position, farthest->position), farthest, code});
            fits_as_decimal &= code->address - code[-1].address >= as_decimal(code[-1].size);
        }
        if (!farthest || code->address + code->size >= farthest->address + farthest->size)
            farthest = code;
    }
    if (fits_as_decimal && overlaps.count >= ENOUGH_FOR_A_RULE) {
        FAULT(check->faults, RULE_DECIMAL, WHOLE_FILE,
              "no size has a letter, and %zu entries overlap that in decimal would not",
              overlaps.count);
        return;
    }
    VEC_SORT_BY(overlaps, .line_number);
    VEC_FOR (overlap, overlaps)
        report_overlap(check->faults, overlap);
}

static void check_path(const struct source_file *file, struct faults *faults)
{
    struct span name = check_name_of(file);
    AUTO(free) char *path = realpath(file->path, NULL);
    if (name.length && !(path && check_pid_in_name(span_of(path), "/tmp/perf-", ".map")))
        FAULT(faults, RULE_MAP_RENAMED, WHOLE_FILE, "it is %s", path ? path : file->path);
}

void check_map(const struct source_file *file, struct faults *faults)
{
    struct map_check check = {.faults = faults};
    check_path(file, faults);
    const char *at = (const char *)file->data, *end = at + file->size;
    while (at < end) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        check.line_number++;
        check_line(&check, span_between(at, newline ? newline : end), newline != NULL);
        at = newline ? newline + 1 : end;
    }
    check_overlaps(&check);
    VEC_FREE(check.entries);
    if (faults->load_count)
        return;
    /* With nothing else in the file, these lines were meant as its entries. */
    faults_reclassify(faults, RULE_STRAY_TEXT, RULE_BAD_ENTRY);
    if (!faults_kinds(faults, FAULT_ERROR))
        FAULT(faults, RULE_NO_CODE, WHOLE_FILE, "there is no entry");
}
