/* Tells what the figures lack, and why. */
#include "formats/calls/internal.h"

#include <inttypes.h>

#define RAISE_BUDGET "set " JBI_BUDGET_VARIABLE " to more MiB"

/* The arguments for "%" PRIu64 " noun%s". */
#define COUNTED(count) (uint64_t)(count), (count) == 1 ? "" : "s"

static bool is_cut_short(const struct calls_reader *reader)
{
    return reader->header.end != reader->scanned_to;
}

bool calls_file_is_damaged(const struct calls_reader *reader)
{
    return is_cut_short(reader) || reader->damage.skipped_bytes || reader->damage.skipped_nodes;
}

static void note_damage(struct calls_reader *reader)
{
    struct event_sink *sink = reader->sink;
    const char *label = reader->label;
    const struct calls_damage *damage = &reader->damage;
    if (is_cut_short(reader))
        emit_note(sink, NOTE_WARNING,
                  "%s is cut short, or grew while it was read: it has %zu bytes, and its header "
                  "says %" PRIu64,
                  label, reader->size, reader->header.end);
    if (damage->skipped_bytes)
        emit_note(sink, NOTE_WARNING,
                  "%s is damaged: skipped %" PRIu64 " bytes, the first at offset %" PRIu64, label,
                  damage->skipped_bytes, damage->first_offset);
    if (damage->skipped_nodes)
        emit_note(sink, NOTE_WARNING,
                  "%s is damaged: skipped %" PRIu64 " call path%s with no way to a thread's root",
                  label, COUNTED(damage->skipped_nodes));
    if (damage->bad_figures)
        emit_note(sink, NOTE_WARNING,
                  "%s is damaged: left out impossible figures in %" PRIu64 " place%s", label,
                  COUNTED(damage->bad_figures));
    if (damage->missing_names)
        emit_note(sink, NOTE_WARNING, "%s lacks %" PRIu64 " name%s of functions or types", label,
                  COUNTED(damage->missing_names));
}

static void note_addresses(struct calls_reader *reader)
{
    /* In a damaged file, what named them may be among the loss. */
    if (reader->homeless.count && !calls_file_is_damaged(reader))
        emit_note(reader->sink, NOTE_WARNING,
                  "%s: [unknown] stands for %zu address%s in no binary and no announced code; "
                  "announce generated code with jb_code_load",
                  reader->label, reader->homeless.count, reader->homeless.count == 1 ? "" : "es");
}

static void note_limits(struct calls_reader *reader)
{
    struct event_sink *sink = reader->sink;
    const char *label = reader->label;
    uint64_t recursions = 0, lost = 0, sharers = 0;
    VEC_FOR (thread, reader->threads) {
        recursions += thread->told.folded_recursions;
        lost += thread->told.lost_calls;
        sharers += thread->told.sharer_count;
    }
    double budget_mib = (double)reader->header.budget_bytes / (1 << 20);
    if (reader->header.error)
        emit_note(sink, NOTE_WARNING, "%s could not grow: %s", label,
                  strerror(reader->header.error));
    if (recursions)
        emit_note(sink, NOTE_INFO,
                  "%s: past half the budget of %g MiB, %" PRIu64
                  " recursive call%s went to an outer call of the same function; for whole "
                  "paths, " RAISE_BUDGET,
                  label, budget_mib, COUNTED(recursions));
    if (reader->folded_calls && reader->header.error)
        emit_note(sink, NOTE_WARNING,
                  "%s: [folded] holds %" PRIu64
                  " call%s whose path had no room; each function's own figures include them",
                  label, COUNTED(reader->folded_calls));
    else if (reader->folded_calls)
        emit_note(sink, NOTE_WARNING,
                  "%s: the budget of %g MiB was reached, so [folded] holds %" PRIu64
                  " call%s without a path; each function's own figures include them. For whole "
                  "paths, " RAISE_BUDGET,
                  label, budget_mib, COUNTED(reader->folded_calls));
    if (sharers)
        emit_note(sink, NOTE_INFO,
                  "%s: for lack of room, %" PRIu64
                  " thread%s shared trees with others; to see each, " RAISE_BUDGET,
                  label, COUNTED(sharers));
    if (lost)
        emit_note(sink, NOTE_WARNING,
                  "%s: %" PRIu64 " call%s went uncounted, for lack of memory or disk space", label,
                  COUNTED(lost));
}

static void note_timing(struct calls_reader *reader, enum calls_ending ending)
{
    struct event_sink *sink = reader->sink;
    const char *label = reader->label;
    bool has_timed = false, has_untimed = false;
    VEC_FOR (tree, reader->trees)
        *(tree->is_timed ? &has_timed : &has_untimed) = true;
    if (has_timed && !reader->ns_per_tick)
        emit_note(sink, NOTE_WARNING,
                  "%s does not say how fast its clock ran, so it gives no times", label);
    else if (has_timed && has_untimed && !reader->owner->samples_time)
        emit_note(sink, NOTE_INFO,
                  "%s: counts are for the whole run, but times only for the part in mode 'timed'",
                  label);
    if (reader->header.late_starts)
        emit_note(sink, NOTE_INFO,
                  "%s: tracing came on while the program ran, so paths lack the calls that had "
                  "already begun",
                  label);
    if (!reader->header.has_exited && ending == CALLS_END_UNKNOWN)
        emit_note(
            sink, has_timed ? NOTE_WARNING : NOTE_INFO,
            "%s: the process is still running, was killed, crashed, or called exec or _exit; %s",
            label,
            has_timed ? "open calls are timed up to its last traced event"
                      : "its calls are counted up to then");
}

void calls_emit_notes(struct calls_reader *reader, enum calls_ending ending)
{
    note_damage(reader);
    note_addresses(reader);
    note_limits(reader);
    note_timing(reader, ending);
}
