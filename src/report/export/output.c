#include "report/export/output.h"

void put_decimal(FILE *out, uint64_t number, unsigned decimals)
{
    for (; decimals && number % 10 == 0; decimals--)
        number /= 10;
    char digits[32];
    unsigned count = 0;
    for (; number || count <= decimals; number /= 10)
        digits[count++] = (char)('0' + number % 10);
    while (count--) {
        put_char(out, digits[count]);
        if (count && count == decimals)
            put_char(out, '.');
    }
}

json_t *json_any_text(const char *text)
{
    return *text ? json_text(text) : json_string_nocheck("");
}

char *json_spelled(json_t *value, size_t flags)
{
    flags |= JSON_ENSURE_ASCII | JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(16);
    char *text = must_allocate(json_dumps(must_allocate(value), flags));
    json_decref(value);
    return text;
}

void put_json(FILE *out, json_t *value, size_t flags)
{
    AUTO(free) char *text = json_spelled(value, flags);
    put_text(out, text);
}

uint32_t string_table_add(struct string_table *table, const char *text)
{
    const char *copy = string_pool_add(&table->pool, text, strlen(text));
    uint64_t *number = u64map_slot(&table->numbers, (uintptr_t)copy);
    if (!*number) {
        VEC_PUSH(table->strings, copy);
        *number = table->strings.count;
    }
    return (uint32_t)*number - 1;
}

void string_table_free(struct string_table *table)
{
    VEC_FREE(table->strings);
    string_pool_free(&table->pool);
    u64map_free(&table->numbers);
}
