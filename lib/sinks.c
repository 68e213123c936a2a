#include "lib/sinks.h"

#include "lib/calls/addresses.h"
#include "lib/calls/switch.h"
#include "lib/journal_format.h"
#include "lib/knobs/page.h"
#include "lib/registry/registry.h"
#include "lib/sinks/listeners.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

/* The one that may refuse a load comes first. */
static const struct jbi_sink *const sinks[] = {
    &jbi_jitdump_sink, &jbi_perfmap_sink,  &jbi_vtune_sink, &jbi_oprofile_sink, &jbi_unwind_sink,
    &jbi_journal_sink, &jbi_recorder_sink, &jbi_gdb_sink,   &jbi_stats_sink,    &jbi_listener_sink,
};

enum { SINK_COUNT = sizeof sinks / sizeof sinks[0] };

/* A bit for each sink. */
static unsigned open_sinks, chosen_sinks, inherited_sinks, demanding_sinks, rule_needing_sinks;

static bool is_asked_to_count;
static int errors[SINK_COUNT];
static uint32_t demands[SINK_COUNT];

#define FOR_EACH_SINK(index, set)                                                                  \
    for (unsigned left_ = (set), index; left_ && (index = (unsigned)__builtin_ctz(left_), true);   \
         left_ &= left_ - 1)

struct jbi_event jbi_event_of(enum jb_event_kind kind, uint32_t index)
{
    const struct jbi_entry *entry = jbi_entry_at(index);
    return (struct jbi_event){.kind = kind,
                              .id = jbi_code_id(index, entry->generation),
                              .index = index,
                              .size = entry->size,
                              .start = entry->start,
                              .time_ns = entry->time_ns,
                              .description = jbi_block_description(entry->description)};
}

static int by_time(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint64_t a_ns = jbi_entry_at(a)->time_ns, b_ns = jbi_entry_at(b)->time_ns;
    return a_ns != b_ns ? (a_ns > b_ns) - (a_ns < b_ns) : (a > b) - (a < b);
}

int jbi_replay(int (*tell)(const struct jbi_event *event))
{
    uint32_t count = 0, *live = malloc((jbi_registry.entries.count + 1) * sizeof *live);
    if (!live)
        return -ENOMEM;
    for (uint32_t index = 0; index < jbi_registry.entries.count; index++)
        if (jbi_entry_at(index)->generation % 2)
            live[count++] = index;
    qsort(live, count, sizeof *live, by_time);
    int rc = 0;
    for (uint32_t i = 0; i < count && rc >= 0; i++) {
        struct jbi_event event = jbi_event_of(JB_EVENT_LOAD, live[i]);
        event.is_replayed = event.is_batched = true;
        rc = tell(&event);
    }
    free(live);
    return rc;
}

static void close_sink(unsigned index, int error)
{
    if (open_sinks & 1U << index)
        sinks[index]->close(false);
    open_sinks &= ~(1U << index);
    inherited_sinks &= ~(1U << index);
    errors[index] = error;
    jbi_page_has_stale_switches = true;
}

static int flush_sink(unsigned index)
{
    return sinks[index]->flush ? sinks[index]->flush() : 0;
}

static void stop_sink(unsigned index)
{
    close_sink(index, open_sinks & 1U << index ? flush_sink(index) : 0);
}

static int open_sink(unsigned index)
{
    if (open_sinks & 1U << index)
        return 0;
    int rc = sinks[index]->open(inherited_sinks & 1U << index);
    open_sinks |= rc >= 0 ? 1U << index : 0;
    inherited_sinks &= ~(1U << index);
    if (rc == 0 && (rc = jbi_replay(sinks[index]->event)) == 0)
        rc = flush_sink(index);
    errors[index] = 0;
    jbi_page_has_stale_switches = true;
    if (rc < 0)
        close_sink(index, rc);
    return errors[index];
}

struct choice {
    unsigned sinks, modes; /* A bit for each sink, and the modes of call tracing. */
    bool has_unknown;
};

static struct choice parse_names(const char *names)
{
    static const char separators[] = ", \t\r\n";
    struct choice choice = {.has_unknown = !names};
    for (size_t length; names && (length = strcspn(names += strspn(names, separators), separators));
         names += length) {
        unsigned found = 0, mode = jbi_switch_mode_named(names, length);
        for (unsigned index = 0; index < SINK_COUNT; index++) {
            const char *name = sinks[index]->name;
            if (name && strlen(name) == length && strncasecmp(name, names, length) == 0)
                found = 1U << index;
        }
        choice.sinks |= found;
        choice.modes |= mode;
        choice.has_unknown = choice.has_unknown || (!found && !mode);
    }
    return choice;
}

static int choose(unsigned set)
{
    int first_error = 0;
    chosen_sinks |= set;
    FOR_EACH_SINK (index, set) {
        int rc = open_sink(index);
        first_error = first_error ? first_error : rc;
    }
    return first_error;
}

void jbi_sinks_start(void)
{
    for (unsigned index = 0; index < SINK_COUNT; index++) {
        demanding_sinks |= sinks[index]->demand ? 1U << index : 0;
        rule_needing_sinks |= sinks[index]->needs_rules ? 1U << index : 0;
    }
    const char *counts = secure_getenv(JBI_COUNTS_VARIABLE);
    is_asked_to_count = counts && strcmp(counts, "1") == 0;
    /* A name that we do not know may be a later version's, so the others still count. */
    struct choice choice = parse_names(secure_getenv("JITBEACON"));
    choose(choice.sinks);
    jbi_switch_start(choice.modes, parse_names(secure_getenv(JBI_TRACE_VARIABLE)).modes);
}

void jbi_sinks_poll(void)
{
    FOR_EACH_SINK (index, demanding_sinks & ~chosen_sinks) {
        uint32_t demand = sinks[index]->demand();
        if (demand == demands[index])
            continue;
        demands[index] = demand;
        stop_sink(index);
        if (demand)
            open_sink(index);
    }
    FOR_EACH_SINK (index, inherited_sinks)
        open_sink(index);
}

void jbi_sinks_disinherit(void)
{
    FOR_EACH_SINK (index, open_sinks) {
        if (!sinks[index]->is_per_process)
            continue;
        sinks[index]->close(true);
        open_sinks &= ~(1U << index);
        inherited_sinks |= 1U << index;
    }
}

int jbi_sinks_tell(const struct jbi_event *event)
{
    FOR_EACH_SINK (index, open_sinks) {
        if (!jbi_event_is_wanted(event, sinks[index]->wants))
            continue;
        int rc = sinks[index]->event(event);
        if (rc == -EFAULT && index == 0 && event->kind == JB_EVENT_LOAD)
            return rc;
        if (rc < 0)
            close_sink(index, rc);
    }
    jbi_addresses_follow(event);
    return 0;
}

void jbi_sinks_flush(void)
{
    FOR_EACH_SINK (index, open_sinks) {
        int rc = flush_sink(index);
        if (rc < 0)
            close_sink(index, rc);
    }
}

int jbi_sinks_switch(const char *names, bool on)
{
    struct choice choice = parse_names(names);
    if (choice.has_unknown)
        return -EINVAL;
    int tracing_rc = choice.modes ? jbi_switch_set(choice.modes, on) : 0;
    if (on) {
        int rc = choose(choice.sinks);
        return rc ? rc : tracing_rc;
    }
    chosen_sinks &= ~choice.sinks;
    FOR_EACH_SINK (index, choice.sinks) {
        stop_sink(index);
        demands[index] = sinks[index]->demand ? sinks[index]->demand() : 0; /* So it stays off. */
    }
    return tracing_rc;
}

const char *jbi_sinks_name(unsigned index)
{
    for (unsigned i = 0; i < SINK_COUNT; i++)
        if (sinks[i]->name && index-- == 0)
            return sinks[i]->name;
    return jbi_switch_mode_name(index);
}

int jbi_sinks_status(const char *name)
{
    struct choice choice = parse_names(name);
    if (choice.has_unknown ||
        __builtin_popcount(choice.sinks) + __builtin_popcount(choice.modes) != 1)
        return -EINVAL;
    if (choice.modes)
        return jbi_switch_status(choice.modes);
    return choice.sinks & (open_sinks | inherited_sinks) ? 1 : errors[__builtin_ctz(choice.sinks)];
}

unsigned jbi_sinks_wanted(void)
{
    unsigned wanted = jbi_listeners_wanted();
    FOR_EACH_SINK (index, (open_sinks | inherited_sinks))
        if (sinks[index] != &jbi_listener_sink)
            wanted |= sinks[index]->wants;
    return wanted | (is_asked_to_count && wanted & JB_WANT_EVENTS ? JB_WANT_COUNTS : 0);
}

bool jbi_sinks_need_rules(void)
{
    return open_sinks & rule_needing_sinks;
}
