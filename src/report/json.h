/* JSON whose rows are written one at a time, each on a line. It is ASCII, so it is safe in a
 * terminal too. */
#pragma once

#include "base/text.h"

#include <jansson.h>
#include <stdio.h>

struct json_rows {
    FILE *stream;
    text_buffer line;
    bool has_header, has_rows;
};

/* Starts an array: alone if `header` is NULL, else as that object's last member, `key`. These take
 * their values over. */
struct json_rows json_rows_begin(FILE *stream, json_t *header, const char *key);
void json_rows_add(struct json_rows *rows, json_t *row);
void json_rows_end(struct json_rows *rows);

/* From any bytes. "" is null. */
json_t *json_text(const char *text);

/* A "0x" string, since many readers lose the low bits of a large number. */
json_t *json_address(uint64_t address);

static inline json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

static inline json_t *json_count_if(bool is_known, uint64_t count)
{
    return is_known ? json_count(count) : json_null();
}

/* Takes `value` over. */
static inline void json_put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(must_allocate(object), key, must_allocate(value));
}
