#include "formats/event.h"

void emit_note(struct event_sink *sink, enum note_level level, const char *format, ...)
{
    AUTO(free) char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    EMIT(sink, EVENT_NOTE, 0, .note = {level, text});
}
