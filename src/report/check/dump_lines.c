/* A jitdump's line tables, each of which perf gives to the load that comes next. */
#include "report/check/dump.h"

struct table_flaws {
    const char *garbled; /* What is wrong with the first bad entry, or NULL. */
    uint64_t garbled_entry, unsorted_entry, ditto_entry; /* Counted from 1. */
    struct span checked_file;
};

static const char *why_garbled(const struct jitdump_record *record,
                               const struct jitdump_line_entry *entry, struct table_flaws *flaws)
{
    if (!jitdump_line_is_near(entry->address, record->address))
        return "an address far from the code";
    struct span file = entry->file, checked = flaws->checked_file;
    if (file.length == checked.length && !memcmp(file.text, checked.text, file.length))
        return NULL;
    flaws->checked_file = file;
    bool is_sound = jitdump_line_is_ditto(entry) || text_flaw_of(file) == TEXT_SOUND;
    return is_sound ? NULL : "garbage in its file name";
}

/* Returns how many whole entries there are. */
static uint64_t read_entries(const struct jitdump_record *record, struct cursor *bytes,
                             struct dump_lines *table, struct table_flaws *flaws)
{
    cursor_seek(bytes, JITDUMP_DEBUG_INFO_SIZE);
    for (uint64_t number = 1; number <= record->line_count; number++) {
        struct jitdump_line_entry entry = jitdump_line_entry_read(bytes);
        if (bytes->failed)
            return number - 1;
        if (!flaws->garbled && (flaws->garbled = why_garbled(record, &entry, flaws)))
            flaws->garbled_entry = number;
        if (!flaws->unsorted_entry && entry.address < table->last)
            flaws->unsorted_entry = number;
        if (!flaws->ditto_entry && jitdump_line_is_ditto(&entry))
            flaws->ditto_entry = number;
        table->lowest = MIN(table->lowest, entry.address);
        if (entry.address != table->highest)
            table->highest_but_one =
                MAX(table->highest_but_one, MIN(table->highest, entry.address));
        table->highest = MAX(table->highest, entry.address);
        table->last = entry.address;
    }
    return record->line_count;
}

uint64_t dump_check_lines(struct dump_check *check, const struct jitdump_record *record,
                          struct cursor bytes)
{
    struct faults *faults = check->faults;
    dump_attach_lines(check, NULL);
    faults->line_table_count++;
    struct dump_lines table = {record->offset, record->address, .lowest = UINT64_MAX};
    struct table_flaws flaws = {.checked_file = span_of("")};
    uint64_t count = read_entries(record, &bytes, &table, &flaws);
    if (flaws.garbled) {
        FAULT(faults, RULE_LINES_GARBLED, record->offset, "entry %" PRIu64 " of %" PRIu64 " has %s",
              flaws.garbled_entry, record->line_count, flaws.garbled);
        return 0;
    }
    bool is_cut = record->size > bytes.len;
    if (bytes.failed && !is_cut)
        FAULT(faults, RULE_LINES_COUNT, record->offset, "it counts %" PRIu64 " and holds %" PRIu64,
              record->line_count, count);
    if (bytes.failed)
        return 0;
    if (!is_cut && !jitdump_lines_are_all_read(record, &bytes)) {
        FAULT(faults, RULE_LINES_GARBLED, record->offset,
              "%zu bytes are left after the %" PRIu64 " entries that it counts",
              cursor_left(&bytes), count);
        return 0;
    }
    if (flaws.unsorted_entry)
        FAULT(faults, RULE_LINES_UNSORTED, record->offset,
              "entry %" PRIu64 " lies below the one before it", flaws.unsorted_entry);
    if (flaws.ditto_entry)
        FAULT(faults, RULE_LINES_DITTO, record->offset, "entry %" PRIu64, flaws.ditto_entry);
    if (count)
        check->lines = table;
    return bytes.pos;
}

static void check_addresses(struct dump_check *check, const struct dump_lines *table,
                            const struct dump_code *code)
{
    struct faults *faults = check->faults;
    int64_t first = (int64_t)(table->lowest - code->address);
    int64_t last = (int64_t)(table->highest - code->address), size = (int64_t)code->size;
    int64_t shift = jitdump_lines_shift(&check->shift_guess, first, last, code->size);
    if (shift)
        FAULT(faults, RULE_LINES_SHIFTED, table->offset,
              "%s has 0x%" PRIx64 " bytes, and entries from +0x%" PRIx64 " to +0x%" PRIx64,
              dump_code_name(code).text, size, first, last);
    /* One entry may lie before the code, and the one that ends the table after it. */
    bool has_two_after = table->highest_but_one > code->address + code->size + (uint64_t)shift;
    if (has_two_after || first - shift > size || last < 0)
        FAULT(faults, RULE_LINES_OUTSIDE, table->offset,
              "%s has %" PRId64 " bytes, and entries from %+" PRId64 " to %+" PRId64,
              dump_code_name(code).text, size, first - shift, last - shift);
    else if (last - shift < size)
        FAULT(faults, RULE_LINES_UNENDED, table->offset,
              "the last entry of %s leaves %" PRId64 " of its %" PRId64 " bytes",
              dump_code_name(code).text, MIN(size - (last - shift), size), size);
}

void dump_attach_lines(struct dump_check *check, const struct dump_code *code)
{
    struct dump_lines table = check->lines;
    check->lines.offset = 0;
    if (!table.offset)
        return;
    if (!code)
        FAULT(check->faults, RULE_LINES_MISPLACED, table.offset,
              "no load comes next after the table for 0x%" PRIx64, table.address);
    else if (table.address != code->address && table.lowest - code->address >= code->size)
        FAULT(check->faults, RULE_LINES_MISPLACED, table.offset,
              "the table for 0x%" PRIx64 " goes to %s at 0x%" PRIx64, table.address,
              dump_code_name(code).text, code->address);
    else if (code->size)
        check_addresses(check, &table, code);
}
