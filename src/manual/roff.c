#include "manual/roff.h"

#include <ctype.h>
#include <jitbeacon/jitbeacon.h>

void roff_begin(FILE *out, const char *name, int section, const char *summary)
{
    fputs(".TH ", out);
    for (const char *letter = name; *letter; letter++)
        fputc(toupper(*letter), out);
    /* It has no date, so that the same source gives the same page. */
    fprintf(out, " %d \"\" \"jitbeacon %s\" \"jitbeacon manual\"\n", section, jb_version());
    fprintf(out, ".nh\n.ad l\n.SH NAME\n%s \\- ", name);
    roff(out, "", "%c%s", tolower(*summary), summary + 1);
}

/* A formatter may otherwise print look-alikes, which cannot be pasted into a shell. */
static const char *const escapes[128] = {
    ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
    ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
};

void roff_escape(FILE *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", out);
        if (byte < COUNT_OF(escapes) && escapes[byte])
            fputs(escapes[byte], out);
        else
            fputc(byte, out);
    }
}

void roff(FILE *out, const char *request, const char *format, ...)
{
    AUTO(free) char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    fputs(request, out);
    roff_escape(out, text);
    fputc('\n', out);
}
