/* The pieces of a large text file. There can be a hundred million, so printf is too slow. */
#pragma once

#include "base/intern.h"
#include "report/json.h"

static inline void put_text(FILE *out, const char *text)
{
    fputs_unlocked(text, out);
}

static inline void put_char(FILE *out, char c)
{
    putc_unlocked(c, out);
}

/* `number` divided by 10 to the power of `decimals`, exactly. */
void put_decimal(FILE *out, uint64_t number, unsigned decimals);

static inline void put_number(FILE *out, uint64_t number)
{
    put_decimal(out, number, 0);
}

/* Before an item of a JSON array. */
static inline void put_comma(FILE *out, bool is_first)
{
    if (!is_first)
        put_char(out, ',');
}

/* Like json_text, but "" stays a string. */
json_t *json_any_text(const char *text);

/* These take `value` over. The flags are Jansson's. The caller frees the text. */
char *json_spelled(json_t *value, size_t flags);
void put_json(FILE *out, json_t *value, size_t flags);

/* Numbers strings from 0, in the order in which they are first seen. A zeroed table is empty. */
struct string_table {
    VEC(const char *) strings;
    struct string_pool pool;
    struct u64map numbers;
};

uint32_t string_table_add(struct string_table *table, const char *text);
void string_table_free(struct string_table *table);
