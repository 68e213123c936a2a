#include "tokens.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

char token[MAX_TOKEN_BYTES];
uint32_t line = 1;
static FILE *source;

static bool is_word(int character)
{
    return isalnum(character) || character == '_';
}

void advance(void)
{
    int next = getc(source);
    for (bool in_comment = false; next != EOF && (in_comment || next == '#' || isspace(next));
         next = getc(source)) {
        in_comment = next != '\n' && (in_comment || next == '#');
        line += next == '\n';
    }
    size_t length = 0;
    for (bool goes_on = next != EOF; goes_on; length++) {
        if (length + 1 == sizeof token || !isgraph(next))
            REFUSE("a word is at most %d characters of ASCII", MAX_TOKEN_BYTES - 1);
        token[length] = (char)next;
        next = getc(source);
        goes_on = is_word(*token) ? is_word(next) : *token == '=' && next == '=' && !length;
        if (!goes_on)
            ungetc(next, source);
    }
    token[length] = '\0';
}

bool take(const char *text)
{
    bool is_there = strcmp(token, text) == 0;
    if (is_there)
        advance();
    return is_there;
}

void require(bool is_there, const char *what)
{
    if (!is_there)
        REFUSE("expected %s before %s", what, *token ? token : "the end of the file");
}

void take_name(char name[static MAX_TOKEN_BYTES])
{
    require(is_word(*token) && !isdigit(*token), "a name");
    memcpy(name, token, MAX_TOKEN_BYTES);
    advance();
}

void open_source(void)
{
    if (!(source = fopen(program.file, "re")))
        fail("cannot open %s: %s", program.file, strerror(errno));
    advance();
}

void close_source(void)
{
    if (ferror(source))
        fail("cannot read %s: %s", program.file, strerror(errno));
    fclose(source);
}
