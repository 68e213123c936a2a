#include "formats/jitdump/clock.h"

/* A record may be written between the recorder's look at the clock and its read. */
#define MAX_LEAD_NS NS_PER_S

static uint64_t calendar_at_boot_ns(void)
{
    /* Being preempted between the two readings can only make a difference smaller. */
    uint64_t best = 0;
    for (int i = 0; i < 3; i++) {
        uint64_t calendar_ns = clock_ns(CLOCK_REALTIME), difference = calendar_ns - now_ns();
        best = MAX(best, difference);
    }
    return best;
}

static bool is_believable(uint64_t time_ns, uint64_t arrival_ns)
{
    return time_ns && (!arrival_ns || time_ns <= arrival_ns + MAX_LEAD_NS);
}

static uint64_t from_calendar(const struct jitdump_clock *clock, uint64_t time)
{
    return time * clock->calendar_unit_ns - clock->calendar_at_boot_ns;
}

static uint64_t from_monotonic(const struct jitdump_clock *clock, uint64_t time)
{
    /* A process that was restored from a checkpoint has code from before our clock began. */
    bool is_before_boot = (int64_t)clock->lead_ns > 0 && time <= clock->lead_ns;
    return is_before_boot ? 1 : time - clock->lead_ns;
}

static bool fits_calendar(struct jitdump_clock *clock, uint64_t time, uint64_t arrival_ns)
{
    static const uint64_t units_ns[] = {1, NS_PER_US, NS_PER_MS};
    clock->calendar_at_boot_ns = calendar_at_boot_ns();
    for (size_t i = 0; i < COUNT_OF(units_ns); i++) {
        clock->calendar_unit_ns = units_ns[i];
        if (is_believable(from_calendar(clock, time), arrival_ns))
            return true;
    }
    return false;
}

static void note_once(struct jitdump_clock *clock, enum note_level level, const char *problem,
                      const char *outcome)
{
    if (!clock->has_noted)
        emit_note(clock->sink, level, "%s: records %s, not CLOCK_MONOTONIC; %s", clock->path,
                  problem, outcome);
    clock->has_noted = true;
}

static void note_unusable(struct jitdump_clock *clock, const char *problem, uint64_t arrival_ns)
{
    note_once(clock, clock->stands_alone ? NOTE_INFO : NOTE_WARNING, problem,
              arrival_ns ? "their code is dated by when it arrived"
                         : "their code is taken in the order of the file");
}

static enum jitdump_clock_kind decide(struct jitdump_clock *clock, uint64_t time,
                                      uint64_t arrival_ns)
{
    const char *on_calendar = "are stamped with the wall clock";
    if (clock->counts_cycles) {
        note_unusable(clock, "are stamped with the cycle counter", arrival_ns);
        return JITDUMP_CLOCK_UNUSABLE;
    }
    if (time < JITDUMP_MIN_CALENDAR_NS && is_believable(from_monotonic(clock, time), arrival_ns))
        return JITDUMP_CLOCK_MONOTONIC;
    if (arrival_ns && fits_calendar(clock, time, arrival_ns)) {
        note_once(clock, NOTE_INFO, on_calendar, "their times were converted");
        return JITDUMP_CLOCK_CALENDAR;
    }
    if (clock->stands_alone) {
        note_once(clock, NOTE_INFO, on_calendar, "their times will not match a profiler's samples");
        return JITDUMP_CLOCK_MONOTONIC;
    }
    note_unusable(clock, arrival_ns ? "are stamped with a clock that runs ahead" : on_calendar,
                  arrival_ns);
    return JITDUMP_CLOCK_UNUSABLE;
}

uint64_t jitdump_clock_convert(struct jitdump_clock *clock, uint64_t time, uint64_t arrival_ns)
{
    if (!time) {
        if (arrival_ns)
            note_unusable(clock, "are stamped with zero", arrival_ns);
        return 0;
    }
    if (clock->kind == JITDUMP_CLOCK_UNDECIDED)
        clock->kind = decide(clock, time, arrival_ns);
    if (clock->kind == JITDUMP_CLOCK_UNUSABLE)
        return 0;
    uint64_t time_ns = clock->kind == JITDUMP_CLOCK_CALENDAR ? from_calendar(clock, time)
                                                             : from_monotonic(clock, time);
    if (is_believable(time_ns, arrival_ns))
        return time_ns;
    note_unusable(clock, "are stamped with times that lie ahead", arrival_ns);
    return 0;
}
