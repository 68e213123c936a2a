/* A unit's part of .debug_info and .debug_ranges: the function, and the calls inlined into it. */
#include "lib/elf/dwarf.h"

#include <stdlib.h>

enum {
    DW_TAG_COMPILE_UNIT = 0x11,
    DW_TAG_INLINED_SUBROUTINE = 0x1d,
    DW_TAG_SUBPROGRAM = 0x2e,
    DW_AT_NAME = 0x03,
    DW_AT_STMT_LIST = 0x10,
    DW_AT_LOW_PC = 0x11,
    DW_AT_HIGH_PC = 0x12,
    DW_AT_LANGUAGE = 0x13,
    DW_AT_INLINE = 0x20,
    DW_AT_ABSTRACT_ORIGIN = 0x31,
    DW_AT_DECL_FILE = 0x3a,
    DW_AT_DECL_LINE = 0x3b,
    DW_AT_EXTERNAL = 0x3f,
    DW_AT_RANGES = 0x55,
    DW_AT_CALL_FILE = 0x58,
    DW_AT_CALL_LINE = 0x59,
    DW_FORM_ADDR = 0x01,
    DW_FORM_STRING = 0x08,
    DW_FORM_DATA1 = 0x0b,
    DW_FORM_UDATA = 0x0f,
    DW_FORM_REF4 = 0x13,
    DW_FORM_SEC_OFFSET = 0x17,
    DW_FORM_FLAG_PRESENT = 0x19,
    DW_INL_INLINED = 1,
    DW_LANG_C99 = 0x0c, /* The language whose names the debuggers leave alone. */
};

enum entry { END_OF_CHILDREN, UNIT, FUNCTION, CALLEE, CALL };

/* Debuggers read nested calls by recursion. Deeper ones count as part of their callers. */
enum { MAX_INLINE_DEPTH = 256 };

void jbi_dwarf_put_abbreviations(struct jbi_buffer *section)
{
    /* clang-format off */
    static const uint8_t abbreviations[] = {
        UNIT, DW_TAG_COMPILE_UNIT, true,
            DW_AT_NAME, DW_FORM_STRING,
            DW_AT_LOW_PC, DW_FORM_ADDR,
            DW_AT_HIGH_PC, DW_FORM_UDATA,
            DW_AT_LANGUAGE, DW_FORM_DATA1,
            DW_AT_STMT_LIST, DW_FORM_SEC_OFFSET, 0, 0,
        FUNCTION, DW_TAG_SUBPROGRAM, true,
            DW_AT_NAME, DW_FORM_STRING,
            DW_AT_DECL_FILE, DW_FORM_UDATA,
            DW_AT_DECL_LINE, DW_FORM_UDATA,
            DW_AT_LOW_PC, DW_FORM_ADDR,
            DW_AT_HIGH_PC, DW_FORM_UDATA,
            DW_AT_EXTERNAL, DW_FORM_FLAG_PRESENT, 0, 0,
        CALLEE, DW_TAG_SUBPROGRAM, false,
            DW_AT_NAME, DW_FORM_STRING,
            DW_AT_DECL_FILE, DW_FORM_UDATA,
            DW_AT_DECL_LINE, DW_FORM_UDATA,
            DW_AT_INLINE, DW_FORM_DATA1, 0, 0,
        CALL, DW_TAG_INLINED_SUBROUTINE, true,
            DW_AT_ABSTRACT_ORIGIN, DW_FORM_REF4,
            DW_AT_RANGES, DW_FORM_SEC_OFFSET,
            DW_AT_CALL_FILE, DW_FORM_UDATA,
            DW_AT_CALL_LINE, DW_FORM_UDATA, 0, 0,
        0,
    };
    /* clang-format on */
    jbi_buffer_put(section, abbreviations, sizeof abbreviations);
}

/* Numbered as in `inlined`, so the first is the function itself; as a link, 0 is none. */
struct call {
    uint32_t caller, first_callee, next_sibling, depth;
    uint32_t origin;          /* The callee's entry, from the start of the unit. */
    struct jbi_buffer ranges; /* As in .debug_ranges. Empty if no code is left of the call. */
};

static struct jbi_inline inline_of(const struct jbi_dwarf_unit *unit, uint32_t number)
{
    return jbi_description_inline(unit->function->description, unit->details.inlines, number);
}

static void add_range(struct jbi_buffer *ranges, uint64_t start, uint64_t end)
{
    uint8_t *last_end = ranges->size ? ranges->data + ranges->size - sizeof end : NULL;
    if (last_end && memcmp(last_end, &start, sizeof start) == 0)
        memcpy(last_end, &end, sizeof end);
    else
        jbi_buffer_put(ranges, (const uint64_t[]){start, end}, 2 * sizeof end);
}

static void find_calls(const struct jbi_dwarf_unit *unit, struct call *calls)
{
    uint32_t count = unit->details.inlines.count;
    for (uint32_t number = 1; number <= count; number++) {
        uint32_t caller = inline_of(unit, number).caller;
        if (calls[caller].depth > MAX_INLINE_DEPTH)
            caller = calls[caller].caller;
        calls[number] = (struct call){.caller = caller, .depth = calls[caller].depth + 1};
    }
    for (uint32_t i = 0; i <= unit->details.lines.count; i++) {
        struct jbi_line row;
        uint32_t end = jbi_dwarf_stretch(unit, i, &row);
        for (uint32_t at = row.inlined; at && end > row.offset; at = calls[at].caller)
            if (calls[at].depth <= MAX_INLINE_DEPTH)
                add_range(&calls[at].ranges, row.offset, end);
    }
    for (uint32_t number = count; number; number--) {
        if (!calls[number].ranges.size)
            continue;
        calls[number].next_sibling = calls[calls[number].caller].first_callee;
        calls[calls[number].caller].first_callee = number;
    }
}

static void put_declaration(struct jbi_buffer *info, struct jbi_dwarf_unit *unit, enum entry entry,
                            struct jbi_inline declared)
{
    jbi_buffer_put_uleb(info, entry);
    jbi_dwarf_put_string(info, jbi_description_string(unit->function->description, declared.name));
    jbi_buffer_put_uleb(info, jbi_dwarf_file_number(unit, declared.file));
    jbi_buffer_put_uleb(info, declared.line);
}

static void put_extent(struct jbi_buffer *info, const struct jbi_elf_function *function)
{
    jbi_dwarf_put_number(info, function->start, sizeof(uint64_t));
    jbi_buffer_put_uleb(info, function->size);
}

static void put_call(struct jbi_dwarf *dwarf, struct jbi_dwarf_unit *unit, const struct call *call,
                     uint32_t call_line)
{
    uint32_t file = call->caller ? inline_of(unit, call->caller).file : unit->details.file;
    jbi_buffer_put_uleb(&dwarf->info, CALL);
    jbi_dwarf_put_number(&dwarf->info, call->origin, sizeof(uint32_t));
    jbi_dwarf_put_number(&dwarf->info, dwarf->ranges.size, sizeof(uint32_t));
    jbi_buffer_put_uleb(&dwarf->info, jbi_dwarf_file_number(unit, file));
    jbi_buffer_put_uleb(&dwarf->info, call_line);
    jbi_buffer_put(&dwarf->ranges, call->ranges.data, call->ranges.size);
    jbi_buffer_put(&dwarf->ranges, (const uint64_t[2]){0}, 2 * sizeof(uint64_t));
}

/* The function's children, depth first, and their end. */
static void put_calls(struct jbi_dwarf *dwarf, struct jbi_dwarf_unit *unit, struct call *calls)
{
    for (uint32_t at = 0;;) {
        uint32_t callee = calls[at].first_callee;
        if (callee) {
            calls[at].first_callee = calls[callee].next_sibling;
            put_call(dwarf, unit, &calls[callee], inline_of(unit, callee).call_line);
            at = callee;
            continue;
        }
        jbi_buffer_put_uleb(&dwarf->info, END_OF_CHILDREN);
        if (!at)
            return;
        at = calls[at].caller;
    }
}

static void put_unit(struct jbi_dwarf *dwarf, struct jbi_dwarf_unit *unit, struct call *calls)
{
    struct jbi_buffer *info = &dwarf->info;
    size_t unit_start = info->size, begin = jbi_dwarf_begin_length(info);
    jbi_dwarf_put_number(info, 4, 2);                /* The version. */
    jbi_dwarf_put_number(info, 0, sizeof(uint32_t)); /* All share the abbreviations. */
    jbi_buffer_put_byte(info, sizeof(uint64_t));

    jbi_buffer_put_uleb(info, UNIT);
    jbi_dwarf_put_string(info, jbi_dwarf_file_name(unit, unit->details.file));
    put_extent(info, unit->function);
    jbi_buffer_put_byte(info, DW_LANG_C99);
    jbi_dwarf_put_number(info, dwarf->line.size, sizeof(uint32_t));

    for (uint32_t number = 1; number <= unit->details.inlines.count; number++) {
        if (!calls[number].ranges.size)
            continue;
        calls[number].origin = (uint32_t)(info->size - unit_start);
        put_declaration(info, unit, CALLEE, inline_of(unit, number));
        jbi_buffer_put_byte(info, DW_INL_INLINED);
    }
    put_declaration(info, unit, FUNCTION,
                    (struct jbi_inline){.name = JBI_AT_NAME,
                                        .file = unit->details.file,
                                        .line = unit->details.line});
    put_extent(info, unit->function);
    put_calls(dwarf, unit, calls);
    jbi_buffer_put_uleb(info, END_OF_CHILDREN);
    jbi_dwarf_end_length(info, begin);
}

void jbi_dwarf_add(struct jbi_dwarf *dwarf, const struct jbi_elf_function *function)
{
    struct jbi_dwarf_unit unit = {.function = function,
                                  .details = jbi_description_details(function->description)};
    if (!unit.details.file && unit.details.lines.count)
        unit.details.file = jbi_description_line(function->description, unit.details.lines, 0).file;
    size_t count = (size_t)unit.details.inlines.count + 1;
    struct call *calls = calloc(count, sizeof *calls);
    if (!calls) {
        dwarf->info.failed = true;
        return;
    }
    find_calls(&unit, calls);
    put_unit(dwarf, &unit, calls);
    jbi_dwarf_put_lines(&dwarf->line, &unit);
    for (size_t i = 0; i < count; i++) {
        dwarf->info.failed = dwarf->info.failed || calls[i].ranges.failed;
        jbi_buffer_free(&calls[i].ranges);
    }
    free(calls);
    jbi_buffer_free(&unit.files.names);
}
