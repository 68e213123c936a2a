/* libjitbeacon(3): the public headers' declarations, each with the comment above it. Every function
 * also gets a page that points there. */
#include "base/span.h"
#include "manual/manual.h"
#include "manual/roff.h"

#include <ctype.h>

#define EXPORT_MARK "JB_API "
#define HEADING_MARK "/* ---- "

static const char *const headers[] = {"jitbeacon.h", "calls.h", "knobs.h", "stats.h"};

static bool follows_heading;

static void write_heading(FILE *out, const char *request, const char *text, size_t length)
{
    roff(out, request, "%.*s", (int)length, text);
    follows_heading = true;
}

static void begin_paragraph(FILE *out)
{
    fputs(follows_heading ? "" : ".PP\n", out);
    follows_heading = false;
}

static void write_alias(const char *declaration)
{
    const char *end = declaration + strcspn(declaration, "(;"), *start = end;
    while (isalnum(start[-1]) || start[-1] == '_')
        start--;
    CLEANUP(manual_close) FILE *out = manual_create("man/man3/%.*s.3", (int)(end - start), start);
    fputs(".so man3/libjitbeacon.3\n", out);
}

/* A line that starts with "Word:", or is indented, starts a line in the page too. */
static void write_comment(FILE *out, char *comment)
{
    bool is_first = true;
    for (char *line; (line = strsep(&comment, "\n")); is_first = false) {
        line += MIN(strlen(line), strlen(" * "));
        size_t indent = strspn(line, " "), word = strcspn(line, " ");
        if (*line) {
            bool breaks = !is_first && (indent || (isupper(*line) && line[word - 1] == ':'));
            roff(out, breaks ? ".br\n" : "", "%s", line + indent);
        }
    }
}

static void write_declarations(FILE *out, char *text)
{
    begin_paragraph(out);
    fputs(".nf\n.ft B\n", out);
    for (char *line; (line = strsep(&text, "\n"));) {
        if (starts_with(line, EXPORT_MARK)) {
            line += strlen(EXPORT_MARK);
            write_alias(line);
        } else if (strspn(line, " ") > 2 * strlen(EXPORT_MARK)) {
            line += strlen(EXPORT_MARK);
        }
        roff(out, "", "%s", line);
    }
    fputs(".ft\n.fi\n", out);
}

/* A block is what lies between empty lines: a comment, declarations, or the two. */
static void write_block(FILE *out, char *block)
{
    if (starts_with(block, HEADING_MARK)) {
        block += strlen(HEADING_MARK);
        write_heading(out, ".SS ", block, (size_t)(strstr(block, " ----") - block));
        return;
    }
    char *comment = NULL;
    if (starts_with(block, "/*")) {
        comment = block;
        char *end = strstr(block, " */");
        *end = '\0';
        block = end + strlen(" */");
        block += *block == '\n';
    }
    bool has_declarations = *block && (*block != '#' || starts_with(block, "#define"));
    if (has_declarations)
        write_declarations(out, block);
    else if (comment)
        begin_paragraph(out);
    if (comment) {
        fputs(has_declarations ? ".RS 4\n" : "", out);
        write_comment(out, comment);
        fputs(has_declarations ? ".RE\n" : "", out);
    }
}

static void write_header(FILE *out, const char *name)
{
    AUTO(free) char *path = xformat("include/jitbeacon/%s", name);
    AUTO(free) char *text = manual_source(path);
    write_heading(out, ".SH ", name, strlen(name));
    for (char *block = text, *end; (end = strstr(block, "\n\n")); block = end + 2) {
        *end = '\0';
        write_block(out, block);
    }
}

void write_library_pages(void)
{
    CLEANUP(manual_close) FILE *out = manual_create("man/man3/libjitbeacon.3");
    roff_begin(out, "libjitbeacon", 3, "Announce generated code to profilers and debuggers");
    manual_copy(out, "src/manual/libjitbeacon.3.in");
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        write_header(out, headers[i]);
    fputs(".SH SEE ALSO\n.BR jitbeacon (1)\n", out);
}
