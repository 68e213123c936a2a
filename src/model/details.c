#include "model/details.h"

#include "base/sort.h"

static void *copy_table(struct profile *profile, const void *rows, size_t count, size_t row_size)
{
    return rows && count ? arena_copy(&profile->storage, rows, count * row_size) : NULL;
}

const struct code_details *details_copy(struct profile *profile, const struct code_load_event *load)
{
    static const struct code_details bare = {.tier = "", .file = ""};
    const struct code_details *given = load->details;
    if (!given || code_details_are_bare(given))
        return given ? &bare : NULL;
    struct inlined_call *inlines =
        copy_table(profile, given->inlines, given->inline_count, sizeof *inlines);
    for (size_t i = 0; inlines && i < given->inline_count; i++) {
        inlines[i].name = profile_string(profile, inlines[i].name);
        inlines[i].file = profile_string(profile, inlines[i].file);
        inlines[i].call_file = profile_string(profile, inlines[i].call_file);
    }
    struct code_note *notes = copy_table(profile, given->notes, given->note_count, sizeof *notes);
    for (size_t i = 0; notes && i < given->note_count; i++)
        notes[i].text = arena_string(&profile->storage, notes[i].text, strlen(notes[i].text));
    struct code_details copy = {
        .tier = profile_string(profile, given->tier),
        .file = profile_string(profile, given->file),
        .line = given->line,
        .inlines = inlines,
        .inline_count = given->inline_count,
        .line_inlines = copy_table(profile, given->line_inlines, inlines ? load->line_count : 0,
                                   sizeof *given->line_inlines),
        .notes = notes,
        .note_count = given->note_count,
    };
    return arena_copy(&profile->storage, &copy, sizeof copy);
}

static void add_move(struct profile *profile, const struct event *event)
{
    struct code_place place =
        code_map_find(profile->code_map, event->move.process, event->move.to, event->time_ns);
    if (place.code != NO_ID)
        VEC_PUSH(profile->moves, (struct code_move){event->time_ns, event->move.to, place.code});
}

static void add_patch(struct profile *profile, const struct event *event)
{
    const struct code_bytes_event *patch = &event->patch;
    struct code_place place =
        code_map_find(profile->code_map, patch->process, patch->address, event->time_ns);
    if (place.code != NO_ID && patch->size <= profile->codes.items[place.code].size - place.offset)
        VEC_PUSH(profile->patches,
                 (struct code_patch){event->time_ns, place.offset, patch->size, patch->bytes,
                                     place.code, false, event->time_ns});
}

void details_find_history(struct profile *profile, const struct code_changes *changes)
{
    VEC_FOR (event, changes->events)
        if (event->kind == EVENT_CODE_MOVE)
            add_move(profile, event);
    VEC_FOR (event, changes->patches)
        add_patch(profile, event);
    VEC_SORT_BY(profile->moves, .time_ns);
    VEC_SORT_BY(profile->moves, .code);
    VEC_SORT_BY(profile->patches, .time_ns);
    VEC_SORT_BY(profile->patches, .code);
}
