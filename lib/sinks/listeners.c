/* The host's own listeners. Each gets the public form of an event, with the tables that it wants
 * unpacked: a call, and a copy of those tables. */
#include "lib/sinks/listeners.h"

#include "lib/eh_frame.h"

#include <errno.h>
#include <stdlib.h>

struct listener {
    struct listener *next;
    int64_t id;
    jb_listener *function;
    void *context;
    unsigned wants;
};

static struct listener *listeners, *newcomer;
static int64_t last_id;
static struct jbi_buffer lines, inlines, notes, rules;

static const char *string_or_null(struct jbi_description description, uint32_t offset)
{
    return offset ? jbi_description_string(description, offset) : NULL;
}

/* A table for which there is no memory is left out, and the listener still hears of the code. */

static void unpack_lines(struct jbi_description description, struct jbi_rows rows, bool has_inlines,
                         struct jb_code_opts *opts)
{
    struct jb_line *table = jbi_buffer_extend(&lines, rows.count * sizeof *table);
    for (uint32_t i = 0; table && i < rows.count; i++) {
        struct jbi_line row = jbi_description_line(description, rows, i);
        table[opts->line_count++] =
            (struct jb_line){row.offset, row.line, string_or_null(description, row.file),
                             has_inlines ? row.inlined : 0};
        opts->lines = table;
    }
}

static void unpack_inlines(struct jbi_description description, struct jbi_rows rows,
                           struct jb_code_opts *opts)
{
    struct jb_inline *table = jbi_buffer_extend(&inlines, rows.count * sizeof *table);
    for (uint32_t i = 0; table && i < rows.count; i++) {
        struct jbi_inline row = jbi_description_inline(description, rows, i + 1);
        table[opts->inline_count++] = (struct jb_inline){
            jbi_description_string(description, row.name), string_or_null(description, row.file),
            row.line, row.caller, row.call_line};
        opts->inlines = table;
    }
}

static void unpack_notes(struct jbi_description description, struct jbi_rows rows,
                         struct jb_code_opts *opts)
{
    struct jb_note *table = jbi_buffer_extend(&notes, rows.count * sizeof *table);
    for (uint32_t i = 0; table && i < rows.count; i++) {
        struct jbi_note row = jbi_description_note(description, rows, i);
        table[opts->note_count++] =
            (struct jb_note){row.offset, jbi_description_string(description, row.text)};
        opts->notes = table;
    }
}

static void unpack_rules(const struct jbi_event *event, struct jb_code_opts *opts)
{
    jbi_eh_frame_place(&rules, event->description,
                       &(struct jbi_eh_frame_placement){.code_address = event->start});
    if (rules.size && !rules.failed) {
        opts->eh_frame = rules.data;
        opts->eh_frame_size = rules.size;
    }
}

static void tell_one(const struct listener *listener, const struct jbi_event *event)
{
    if (!event->id) {
        listener->function(
            &(struct jb_event){event->kind, .time_ns = event->time_ns, .name = "",
                               .details =
                                   &(struct jb_code_opts){.size = sizeof(struct jb_code_opts)},
                               .jit = event->jit},
            listener->context);
        return;
    }
    struct jbi_description description = event->description;
    struct jbi_details details = jbi_description_details(description);
    struct jb_code_opts opts = {.size = sizeof opts,
                                .tier = string_or_null(description, details.tier),
                                .file = string_or_null(description, details.file),
                                .line = details.line};
    if (listener->wants & JB_WANT_INLINES)
        unpack_inlines(description, details.inlines, &opts);
    if (listener->wants & (JB_WANT_LINES | JB_WANT_INLINES))
        unpack_lines(description, details.lines, opts.inlines != NULL, &opts);
    if (listener->wants & JB_WANT_NOTES)
        unpack_notes(description, details.notes, &opts);
    if (listener->wants & JB_WANT_UNWIND)
        unpack_rules(event, &opts);
    listener->function(&(struct jb_event){.kind = event->kind,
                                          .id = event->id,
                                          .time_ns = event->time_ns,
                                          .name = jbi_description_name(description),
                                          .start = (const void *)(uintptr_t)event->start,
                                          .size = event->size,
                                          .old_start = (const void *)(uintptr_t)event->old_start,
                                          .patch_offset = event->patch_offset,
                                          .patch_size = event->patch_size,
                                          .bytes = event->bytes,
                                          .details = &opts,
                                          .jit = event->jit},
                       listener->context);
    jbi_buffer_reset(&lines);
    jbi_buffer_reset(&inlines);
    jbi_buffer_reset(&notes);
    jbi_buffer_reset(&rules);
}

static int tell_newcomer(const struct jbi_event *event)
{
    tell_one(newcomer, event);
    return 0;
}

int64_t jbi_listeners_add(jb_listener *function, void *context, unsigned wants,
                          jbi_replayer *replay)
{
    if (!function)
        return -EINVAL;
    if (!(newcomer = malloc(sizeof *newcomer)))
        return -ENOMEM;
    *newcomer = (struct listener){NULL, ++last_id, function, context, wants};
    int rc = replay(tell_newcomer);
    if (rc < 0) {
        free(newcomer);
        return rc;
    }
    struct listener **end = &listeners;
    while (*end)
        end = &(*end)->next;
    *end = newcomer;
    return last_id;
}

int jbi_listeners_remove(int64_t id)
{
    for (struct listener **place = &listeners; *place; place = &(*place)->next) {
        struct listener *listener = *place;
        if (listener->id == id) {
            *place = listener->next;
            free(listener);
            return 0;
        }
    }
    return -ENOENT;
}

unsigned jbi_listeners_wanted(void)
{
    unsigned wanted = 0;
    for (const struct listener *listener = listeners; listener; listener = listener->next)
        wanted |= listener->wants;
    return wanted & (2 * JB_WANT_COUNTS - 1);
}

static int open_sink(bool is_after_fork)
{
    (void)is_after_fork;
    return JBI_NEEDS_NO_REPLAY; /* Each listener has had its own. */
}

static void close_sink(bool is_inherited)
{
    (void)is_inherited;
    jbi_buffer_free(&lines);
    jbi_buffer_free(&inlines);
    jbi_buffer_free(&notes);
    jbi_buffer_free(&rules);
}

static int tell_all(const struct jbi_event *event)
{
    for (const struct listener *listener = listeners; listener; listener = listener->next)
        if (jbi_event_is_wanted(event, listener->wants))
            tell_one(listener, event);
    return 0;
}

static uint32_t demand(void)
{
    return listeners != NULL;
}

const struct jbi_sink jbi_listener_sink = {
    .wants = JB_WANT_PATCHES | JB_WANT_EVENTS,
    .open = open_sink,
    .close = close_sink,
    .event = tell_all,
    .demand = demand,
};
