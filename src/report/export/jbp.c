/* The events of any files, as one .jbp file. Nothing is named, so nothing is lost. */
#include "report/export/export.h"

#include "formats/jbp.h"
#include "formats/merge.h"

struct copier {
    struct event_sink sink, *writer;
    VEC(char *) warnings; /* Of no use beside an error. */
};

static void copy_event(struct event_sink *sink, const struct event *event)
{
    struct copier *copier = (struct copier *)sink;
    if (event->kind == EVENT_NOTE && event->note.level == NOTE_WARNING)
        VEC_PUSH(copier->warnings, xstrdup(event->note.text));
    copier->writer->emit(copier->writer, event);
}

struct error *export_jbp(const char *const *paths, const struct export_options *options,
                         struct destination *out)
{
    struct jbp_writer *writer = jbp_writer_new(destination_fd(out));
    struct copier copier = {{copy_event}, .writer = jbp_writer_sink(writer)};
    const char *format = NULL;
    struct error *error = sources_read(paths, &copier.sink, &format);
    if (error)
        jbp_writer_free(writer);
    else
        destination_wrote(out, jbp_writer_finish(writer));
    VEC_FOR (warning, copier.warnings) {
        if (!error)
            options->warn("warning: %s", *warning);
        free(*warning);
    }
    VEC_FREE(copier.warnings);
    return error;
}
