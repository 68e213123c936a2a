#include "formats/moarvm.h"
#include "formats/moarvm/events.h"
#include "formats/moarvm/tables.h"

enum { BYTES_TO_JUDGE = 4096 };

static bool head_has(struct span text, const char *wanted, size_t size)
{
    return memmem(text.text, MIN(text.length, (size_t)BYTES_TO_JUDGE), wanted, size) != NULL;
}

/* A literal may hold NULs. */
#define HEAD_HAS(text, literal) head_has(text, literal, sizeof(literal) - 1)

static bool is_database(struct span text)
{
    static const char magic[] = "SQLite format 3";
    return text.length >= sizeof magic && !memcmp(text.text, magic, sizeof magic);
}

static bool is_html(struct span text)
{
    return HEAD_HAS(text, "<title>MoarVM Profiler");
}

/* It starts with an object of routines and types by their numbers. */
static bool is_json(struct span text)
{
    struct sql start = sql_over(text);
    if (!sql_take(&start, '[') || !sql_take(&start, '{'))
        return false;
    struct span key = sql_take_name(&start);
    return key.length && *key.text <= '9' && sql_take(&start, ':') && HEAD_HAS(text, "\"file\"") &&
           HEAD_HAS(text, "\"line\"");
}

/* As PowerShell saves the output of a command. */
static bool is_utf16(struct span text)
{
    return HEAD_HAS(text, "T\0A\0B\0L\0E\0 \0t\0y\0p\0e\0s\0(");
}

static bool recognises(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    return is_database(text) || is_html(text) || is_json(text) || is_utf16(text) ||
           moar_script_is_recognised(text);
}

static struct error *read_file(const struct source_file *file, struct event_sink *sink)
{
    struct span text = {(const char *)file->data, file->size};
    AUTO(free) char *word = text_shell_word(file->path);
    if (is_database(text))
        return error_suggest(error_new("%s is a SQLite database", file->path),
                             "if it holds a MoarVM profile, give its SQL: "
                             "sqlite3 %s .dump > profile.sql",
                             word);
    if (moar_script_is_recognised(text))
        return moar_emit_profile(file, sink);
    if (is_utf16(text))
        return error_suggest(error_new("%s is in UTF-16", file->path),
                             "convert it: iconv -f UTF-16 -t UTF-8 %s > profile.sql", word);
    return error_suggest(error_new("%s is a MoarVM profile in %s, and jitbeacon reads only SQL",
                                   file->path, is_html(text) ? "HTML" : "JSON"),
                         "profile the program again with 'raku --profile=profile.sql'");
}

const struct source_format moarvm_format = {"MoarVM SQL", recognises, read_file};
