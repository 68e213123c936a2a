/* The words and values of SQL, as MoarVM and `sqlite3 .dump` write them. */
#pragma once

#include "base/text.h"

struct sql {
    const char *at, *end;
    const char *resident; /* The pages before this have been given back. */
};

/* What stands for a value that is no number. */
#define SQL_NULL INT64_MIN
#define SQL_TEXT (INT64_MIN + 1)

struct sql_value {
    int64_t number; /* Quoted or not. One that is out of range is the nearest that is not. */
    struct span source;
};

static inline struct sql sql_over(struct span text)
{
    return (struct sql){text.text, text.text + text.length, text.text};
}

/* Each of these first passes over blanks and comments. Those that fail take nothing else. */
bool sql_is_at_end(struct sql *sql);
bool sql_is_at_statement_end(struct sql *sql); /* Or at the next INSERT, if the end was lost. */
bool sql_take(struct sql *sql, char mark);
bool sql_take_keyword(struct sql *sql, const char *keyword);
struct span sql_take_name(struct sql *sql); /* Without its quotes. Empty if there is none. */

bool sql_name_is(struct span name, const char *wanted);

/* Takes "(VALUE, ...)". Returns how many values it has, or 0 if it is malformed or has too many. */
size_t sql_take_row(struct sql *sql, struct sql_value *values, size_t capacity);

/* Stops before the ',' or ')' that ends an item of a list, before a ';', or at the end. */
void sql_skip_item(struct sql *sql);
void sql_skip_statement(struct sql *sql);
void sql_skip_line(struct sql *sql);

/* Like sql_skip_statement, for rows of numbers. It is fast, and a stray quote cannot mislead it. */
void sql_skip_numbers(struct sql *sql);

/* From within a malformed row. Returns whether the statement has another. */
bool sql_find_next_row(struct sql *sql);

/* Lets go of the file's pages that have been read, once there are enough of them. */
void sql_release_pages(struct sql *sql);

/* What a value from sql_take_row stands for, as text. NULL gives "". */
void sql_decode_text(struct span source, text_buffer *text);
