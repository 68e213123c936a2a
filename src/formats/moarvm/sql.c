#include "formats/moarvm/sql.h"

#include "base/file_view.h"
#include "lib/hex.h"

#include <strings.h>

enum {
    BYTES_BETWEEN_RELEASES = 1 << 20,
    SAFE_DIGITS = 18, /* So many cannot overflow. */
    MAX_NUMBER_LENGTH = 63,
    SKIPPED_AT_ONCE = 32,
    MAX_REPLACEMENTS = 4, /* Of replace() within replace(). A dump has at most 2. */
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_in_word(char c)
{
    return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static bool is_before(const struct sql *sql, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(sql->end - sql->at) >= length && !memcmp(sql->at, text, length);
}

void sql_release_pages(struct sql *sql)
{
    const size_t step = BYTES_BETWEEN_RELEASES;
    while (sql->at - sql->resident >= 2 * (ptrdiff_t)step) {
        const char *first = sql->resident + (-(uintptr_t)sql->resident & (step - 1));
        file_view_release_pages(first, step);
        sql->resident = first + step;
    }
}

void sql_skip_line(struct sql *sql)
{
    while (sql->at < sql->end && *sql->at != '\n' && *sql->at != '\r')
        sql->at++;
}

static void skip_blanks(struct sql *sql)
{
    while (sql->at < sql->end) {
        if ((uint8_t)*sql->at <= ' ') {
            sql->at++;
        } else if (*sql->at == '#' || is_before(sql, "--")) {
            sql_skip_line(sql);
        } else if (is_before(sql, "/*")) {
            const char *close = memmem(sql->at + 2, (size_t)(sql->end - sql->at) - 2, "*/", 2);
            sql->at = close ? close + 2 : sql->end;
        } else if (is_before(sql, "\xef\xbb\xbf")) {
            sql->at += 3;
        } else {
            return;
        }
    }
}

bool sql_is_at_end(struct sql *sql)
{
    skip_blanks(sql);
    return sql->at == sql->end;
}

static bool is_at(struct sql *sql, char mark)
{
    return !sql_is_at_end(sql) && *sql->at == mark;
}

bool sql_take(struct sql *sql, char mark)
{
    bool is_there = (sql->at < sql->end && *sql->at == mark) || is_at(sql, mark);
    sql->at += is_there;
    return is_there;
}

static struct span take_word(struct sql *sql)
{
    skip_blanks(sql);
    const char *start = sql->at;
    while (sql->at < sql->end && is_in_word(*sql->at))
        sql->at++;
    return span_between(start, sql->at);
}

bool sql_name_is(struct span name, const char *wanted)
{
    return name.length == strlen(wanted) && !strncasecmp(name.text, wanted, name.length);
}

bool sql_take_keyword(struct sql *sql, const char *keyword)
{
    struct span word = take_word(sql);
    if (sql_name_is(word, keyword))
        return true;
    sql->at = word.text;
    return false;
}

struct span sql_take_name(struct sql *sql)
{
    static const char quotes[][2] = {{'"', '"'}, {'`', '`'}, {'\'', '\''}, {'[', ']'}};
    struct span word = take_word(sql);
    for (size_t i = 0; !word.length && i < COUNT_OF(quotes); i++) {
        struct sql quoted = *sql;
        if (!sql_take(&quoted, quotes[i][0]))
            continue;
        struct span name = take_word(&quoted);
        if (sql_take(&quoted, quotes[i][1])) {
            *sql = quoted;
            return name;
        }
    }
    return word;
}

/* ---- Strings ---- */

/* MoarVM's strings are not all good SQL. */
enum quoting {
    QUOTES_DOUBLED,
    QUOTES_ESCAPED, /* Within json_object() it writes \' and \\. */
    QUOTES_BARE,    /* In a file's name it leaves a quote as it is. */
};

static bool is_at_value_end(struct sql sql)
{
    while (sql.at < sql.end && (uint8_t)*sql.at <= ' ')
        sql.at++;
    return sql.at == sql.end || *sql.at == ',' || *sql.at == ')' || is_before(&sql, "--") ||
           is_before(&sql, "/*");
}

/* From its opening quote. `text` may be NULL. */
static bool take_string(struct sql *sql, enum quoting quoting, text_buffer *text)
{
    const char quote = *sql->at++;
    while (sql->at < sql->end) {
        char c = *sql->at++;
        bool has_next = sql->at < sql->end;
        if (has_next && (c == quote ? *sql->at == quote : c == '\\' && quoting == QUOTES_ESCAPED))
            c = *sql->at++;
        else if (c == quote && (quoting != QUOTES_BARE || is_at_value_end(*sql)))
            return true;
        if (text && c)
            VEC_PUSH(*text, c);
        else if (text)
            text_append_character(text, 0);
    }
    return false;
}

static bool is_at_string(struct sql *sql)
{
    return is_at(sql, '\'') || is_at(sql, '"');
}

static void skip_item(struct sql *sql, enum quoting quoting)
{
    for (size_t depth = 0; !sql_is_at_end(sql);) {
        char c = *sql->at;
        if (c == ';' || (!depth && (c == ',' || c == ')')))
            return;
        depth += c == '(';
        depth -= c == ')';
        if (is_at_string(sql))
            take_string(sql, quoting, NULL);
        else
            sql->at++;
    }
}

void sql_skip_item(struct sql *sql)
{
    skip_item(sql, QUOTES_DOUBLED);
}

void sql_skip_statement(struct sql *sql)
{
    do {
        sql_skip_item(sql);
        sql_release_pages(sql);
    } while (sql_take(sql, ',') || sql_take(sql, ')'));
}

/* ---- Rows ---- */

static int64_t number_in(struct span text)
{
    char copy[MAX_NUMBER_LENGTH + 1] = "", *end;
    if (text.length > MAX_NUMBER_LENGTH)
        return SQL_TEXT;
    memcpy(copy, text.text, text.length);
    if (!text.length || strspn(copy, "0123456789+-.eE") != text.length)
        return SQL_TEXT;
    long double number = strtold(copy, &end);
    if (*end)
        return SQL_TEXT;
    return (int64_t)MAX(MIN(number, (long double)INT64_MAX), (long double)(SQL_TEXT + 1));
}

static bool take_any_value(struct sql *sql, struct sql_value *value)
{
    skip_blanks(sql);
    const char *start = sql->at;
    if (is_at_string(sql)) {
        if (!take_string(sql, QUOTES_BARE, NULL))
            return false;
        value->number = number_in(span_between(start + 1, sql->at - 1));
    } else {
        while (sql->at < sql->end && !is_before(sql, "--") &&
               (is_in_word(*sql->at) || *sql->at == '-' || *sql->at == '+' || *sql->at == '.'))
            sql->at++;
        struct span word = span_between(start, sql->at);
        value->number = !word.length || sql_name_is(word, "NULL") ? SQL_NULL : number_in(word);
        if (value->number == SQL_TEXT) {
            if (sql->at == sql->end || *sql->at != '(')
                return false;
            bool is_json = sql_name_is(word, "json_object") || sql_name_is(word, "json_array");
            skip_item(sql, is_json ? QUOTES_ESCAPED : QUOTES_DOUBLED);
        }
    }
    value->source = span_between(start, sql->at);
    return true;
}

size_t sql_take_row(struct sql *sql, struct sql_value *values, size_t capacity)
{
    if (!sql_take(sql, '('))
        return 0;
    const char *at = sql->at, *end = sql->end;
    for (size_t count = 0; count < capacity;) {
        /* Nearly all of a profile is a few digits and a comma. */
        const char *start = at;
        int64_t number = 0;
        if (end - at > SAFE_DIGITS)
            for (; at < start + SAFE_DIGITS && is_digit(*at); at++)
                number = 10 * number + (*at - '0');
        if (at > start && (*at == ',' || *at == ')')) {
            values[count++] = (struct sql_value){number, span_between(start, at)};
        } else {
            sql->at = start;
            if (!take_any_value(sql, &values[count++]) || !(is_at(sql, ',') || is_at(sql, ')')))
                return 0;
            at = sql->at;
        }
        if (*at++ == ')') {
            sql->at = at;
            return count;
        }
    }
    sql->at = at;
    return 0;
}

bool sql_is_at_statement_end(struct sql *sql)
{
    if (sql_is_at_end(sql) || *sql->at == ';')
        return true;
    struct sql ahead = *sql;
    return (*sql->at | 0x20) == 'i' && sql_take_keyword(&ahead, "INSERT");
}

/* Without branches, so that the compiler makes vector code of it. */
static bool are_plain_numbers(const char *text)
{
    uint8_t is_other = 0;
    for (size_t i = 0; i < SKIPPED_AT_ONCE; i++) {
        uint8_t c = (uint8_t)text[i];
        is_other |= (uint8_t)((c > '9') | (c == '-') | (c == '/') | (c == '#'));
    }
    return !is_other;
}

void sql_skip_numbers(struct sql *sql)
{
    for (;;) {
        const char *at = sql->at, *limit = at + MIN(sql->end - at, BYTES_BETWEEN_RELEASES);
        while (limit - at >= SKIPPED_AT_ONCE && are_plain_numbers(at))
            at += SKIPPED_AT_ONCE;
        while (at < limit &&
               (is_digit(*at) || *at == ',' || *at == '(' || *at == ')' || *at == ' '))
            at++;
        sql->at = at;
        sql_release_pages(sql);
        if (sql_is_at_statement_end(sql))
            return;
        sql->at++;
    }
}

bool sql_find_next_row(struct sql *sql)
{
    while (!sql_is_at_statement_end(sql))
        if (*sql->at++ == ',' && is_at(sql, '('))
            return true;
    return false;
}

/* ---- Text ---- */

/* Takes ",'FROM',char(TO))", with which a dump ends a string that has line ends. */
static void apply_replacement(struct sql *sql, text_buffer *text)
{
    AUTO(vec) text_buffer from = {0};
    struct sql_value to;
    if (!sql_take(sql, ',') || !is_at_string(sql) || !take_string(sql, QUOTES_DOUBLED, &from) ||
        !from.count || from.count > MAX_NUMBER_LENGTH || !sql_take(sql, ',') ||
        !sql_take_keyword(sql, "char") || !sql_take_row(sql, &to, 1) || !sql_take(sql, ')'))
        return;
    size_t kept = 0;
    for (size_t at = 0; at < text->count; kept++) {
        bool is_match =
            text->count - at >= from.count && !memcmp(text->items + at, from.items, from.count);
        text->items[kept] = (char)(is_match ? to.number : text->items[at]);
        at += is_match ? from.count : 1;
    }
    text->count = kept;
}

/* The \uXXXX and \\ of unistr(), which newer dumps have in place of replace(). */
static void append_unescaped(struct span escaped, text_buffer *text)
{
    enum { LENGTH = 6 };
    for (size_t at = 0; at < escaped.length;) {
        const char *here = escaped.text + at;
        size_t left = escaped.length - at, used = 0;
        uint32_t code_point = 0;
        if (left >= LENGTH && here[0] == '\\' && here[1] == 'u')
            for (used = 2; used < LENGTH && jbi_hex_value(here[used]) >= 0; used++)
                code_point = code_point << 4 | (uint32_t)jbi_hex_value(here[used]);
        if (used == LENGTH) {
            text_append_character(text, code_point);
            at += LENGTH;
        } else {
            VEC_PUSH(*text, *here);
            at += left > 1 && here[0] == '\\' && here[1] == '\\' ? 2 : 1;
        }
    }
}

void sql_decode_text(struct span source, text_buffer *text)
{
    struct sql sql = sql_over(source);
    size_t replacements = 0;
    text->count = 0;
    while (replacements < MAX_REPLACEMENTS && sql_take_keyword(&sql, "replace") &&
           sql_take(&sql, '('))
        replacements++;
    if (sql_take_keyword(&sql, "unistr") && sql_take(&sql, '(') && is_at_string(&sql)) {
        AUTO(vec) text_buffer escaped = {0};
        take_string(&sql, QUOTES_DOUBLED, &escaped);
        append_unescaped((struct span){escaped.items, escaped.count}, text);
    } else if (is_at_string(&sql)) {
        take_string(&sql, replacements ? QUOTES_DOUBLED : QUOTES_BARE, text);
    } else if (!sql_take_keyword(&sql, "NULL")) {
        text_append(text, source);
    }
    while (replacements--)
        apply_replacement(&sql, text);
    text_end(text);
}
