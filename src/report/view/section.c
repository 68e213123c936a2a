/* Inflated, a section is a line of JSON, {facts, columns: [[name, count, size]]}, and then each
 * column's bytes. A number is the zigzag LEB128 of its difference from the one before; the zeros
 * that would end a column are left out. A text is a number too: its place in the first column,
 * which has the distinct texts, each ended by NUL. */
#include "report/view/section.h"

#include "base/intern.h"

#include <zlib.h>

static const uint64_t MAX_NUMBER = 1ULL << 51; /* So that a double holds any step exactly. */

struct view_column {
    struct view_section *section;
    const char *name;
    text_buffer bytes;
    size_t count;
    int64_t previous;
    size_t repeats; /* Of `previous`, and not yet in `bytes`. */
};

struct view_section {
    json_t *facts;
    VEC(struct view_column *) columns;
    struct string_pool texts;
    struct u64map text_numbers; /* From 1, by the pool's pointer. */
};

struct view_section *view_section_new(void)
{
    struct view_section *section = xcalloc(1, sizeof *section);
    section->facts = must_allocate(json_object());
    view_column(section, "texts");
    return section;
}

void view_section_free(struct view_section *section)
{
    VEC_FOR (column, section->columns) {
        VEC_FREE((*column)->bytes);
        free(*column);
    }
    VEC_FREE(section->columns);
    json_decref(section->facts);
    string_pool_free(&section->texts);
    u64map_free(&section->text_numbers);
    free(section);
}

void view_fact(struct view_section *section, const char *key, json_t *value)
{
    json_put(section->facts, key, value);
}

json_t *view_json_text(const char *text)
{
    AUTO(free) char *printable = text_printable(text ? text : "");
    return json_string_nocheck(printable);
}

struct view_column *view_column(struct view_section *section, const char *name)
{
    struct view_column *column = xmalloc(sizeof *column);
    *column = (struct view_column){.section = section, .name = name};
    VEC_PUSH(section->columns, column);
    return column;
}

static void add_step_to(struct view_column *column, int64_t value)
{
    int64_t step = value - column->previous;
    column->count++;
    if (!step) {
        column->repeats++;
        return;
    }
    uint64_t rest = step < 0 ? 2 * (uint64_t)-step - 1 : 2 * (uint64_t)step;
    VEC_RESERVE(column->bytes, column->repeats + sizeof rest);
    for (; column->repeats; column->repeats--)
        column->bytes.items[column->bytes.count++] = 0;
    for (; rest > 0x7f; rest >>= 7)
        column->bytes.items[column->bytes.count++] = (char)(rest | 0x80);
    column->bytes.items[column->bytes.count++] = (char)rest;
    column->previous = value;
}

void view_add_number(struct view_column *column, uint64_t value)
{
    add_step_to(column, (int64_t)MIN(value, MAX_NUMBER));
}

void view_add_id(struct view_column *column, uint32_t id)
{
    add_step_to(column, (int32_t)id);
}

void view_add_text(struct view_column *column, const char *text)
{
    struct view_section *section = column->section;
    struct view_column *texts = section->columns.items[0];
    text = string_pool_add(&section->texts, text ? text : "", text ? strlen(text) : 0);
    uint64_t *number = u64map_slot(&section->text_numbers, (uintptr_t)text);
    if (!*number) {
        AUTO(free) char *printable = text_printable(text);
        view_add_bytes(texts, printable, strlen(printable) + 1);
        *number = section->text_numbers.count;
    }
    add_step_to(column, (int64_t)*number - 1);
}

void view_add_bytes(struct view_column *column, const void *bytes, size_t size)
{
    if (size)
        text_append(&column->bytes, (struct span){bytes, size});
    column->count += size;
}

bool view_section_is_empty(const struct view_section *section)
{
    return section->columns.count == 1 && !json_object_size(section->facts);
}

static text_buffer inflated_form(const struct view_section *section)
{
    json_t *columns = json_array();
    VEC_FOR (column, section->columns)
        json_array_append_new(columns,
                              json_pack("[soo]", (*column)->name, json_count((*column)->count),
                                        json_count((*column)->bytes.count)));
    json_t *header = json_pack("{sOso}", "facts", section->facts, "columns", columns);
    AUTO(free) char *line = must_allocate(json_dumps(header, JSON_COMPACT));
    json_decref(header);
    text_buffer whole = {0};
    text_append(&whole, span_of(line));
    VEC_PUSH(whole, '\n');
    VEC_FOR (column, section->columns)
        if ((*column)->bytes.count)
            text_append(&whole, (struct span){(*column)->bytes.items, (*column)->bytes.count});
    return whole;
}

text_buffer view_section_pack(const struct view_section *section)
{
    enum { LEVEL = 3 }; /* Higher ones take much longer on columns, and gain little. */
    AUTO(vec) text_buffer whole = inflated_form(section);
    text_buffer packed = {0};
    uLongf size = compressBound(whole.count);
    VEC_RESERVE(packed, size);
    if (compress2((Bytef *)packed.items, &size, (Bytef *)whole.items, whole.count, LEVEL) != Z_OK)
        must_allocate(NULL);
    packed.count = size;
    return packed;
}
