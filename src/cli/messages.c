#include "cli/messages.h"

#include "base/progress.h"
#include "base/text.h"

#include <stdio.h>

static void print_line(const char *lead, const char *text)
{
    AUTO(free) char *printable = text_printable(text);
    progress_pause();
    fprintf(stderr, "%s%s\n", lead, printable);
    progress_resume();
}

void message_print(const char *format, ...)
{
    AUTO(free) char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    print_line("jitbeacon: ", text);
}

void print_detail(const char *format, ...)
{
    AUTO(free) char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    print_line("  ", text);
}

void error_print(const struct error *error)
{
    AUTO(free) char *message = error_message(error);
    message_print("%s", message);
    if (error_next_step(error))
        print_detail("%s", error_next_step(error));
}

void print_notes(const struct profile *profile, enum note_level level)
{
    VEC_FOR (note, profile->notes) {
        if (note->level == level)
            message_print("%s: %s", level == NOTE_WARNING ? "warning" : "note", note->text);
    }
}
