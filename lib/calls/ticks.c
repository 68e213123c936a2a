#include "lib/calls/ticks.h"

#include "lib/registry/layout.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { ROUNDS = 9, CALLS_PER_ROUND = JBI_COST_UNITS_PER_TICK, MOMENT_TRIES = 3 };

bool jbi_ticks_are_cycles;

/* The kernel checks that the counter keeps one rate and agrees between processors, and stops
 * offering it when it does not. */
static bool is_counter_stable(void)
{
#if defined(__x86_64__)
    int access = PR_TSC_ENABLE;
    prctl(PR_GET_TSC, &access);
    char list[256] = " ";
    int fd = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_offered = read(fd, list + 1, sizeof list - 2) > 0 && strstr(list, " tsc ");
    close(fd);
    return is_offered && access == PR_TSC_ENABLE;
#elif defined(__aarch64__)
    return true; /* The architecture demands it. */
#else
    return false;
#endif
}

/* The reading that was least disturbed. */
static struct jbi_calls_moment take_moment(void)
{
    struct jbi_calls_moment best = {0};
    uint64_t best_width = UINT64_MAX;
    for (int i = 0; i < MOMENT_TRIES; i++) {
        uint64_t before = jbi_ticks(), time_ns = jbi_now_ns(), width = jbi_ticks() - before;
        if (width < best_width) {
            best_width = width;
            best = (struct jbi_calls_moment){before + width / 2, time_ns};
        }
    }
    return best;
}

void jbi_ticks_update(struct jbi_calls_header *header)
{
    uint32_t next = !header->latest_index;
    header->latest[next] = take_moment();
    JBI_STORE(header->latest_index, next);
}

/* So that the compiler knows no more than it does in a host. */
static struct jb_calls *hidden(struct jb_calls *calls)
{
    __asm__ volatile("" : "+r"(calls) : : "memory");
    return calls;
}

/* Empty calls through the real sequence, in a tree of two nodes. */
static void time_empty_calls(uint64_t *callee_ticks, uint64_t *caller_ticks)
{
    enum { KEY = 1 };
    struct jb_call_node caller = {0}, callee = {.key = KEY, .parent = &caller}, *table[1];
    struct jb_call_frame frames[2] = {{.node = &caller}};
    struct jb_call_position position = {&caller, jb_calls_ticks()};
    struct jb_calls calls = {.mode = JB_CALLS_TIMED,

                             .limit = sizeof *frames,
                             .frames = (char *)frames,
                             .table = (char *)table,
                             .position = &position};
    table[0] = &callee; /* With a mask of 0, every search starts there. */
    for (int i = 0; i < CALLS_PER_ROUND; i++) {
        jb_token token = jb_calls_push(hidden(&calls), JB_CALLS_TIMED, KEY, JB_INTERPRETED);
        jb_calls_pop(hidden(&calls), JB_CALLS_TIMED, token);
    }
    *callee_ticks = callee.ticks;
    *caller_ticks = caller.ticks;
}

/* Without the counter, all but one reading of the clock is left out of the times as they are taken.
 */
static void time_clock_reads(uint64_t *callee_ticks, uint64_t *caller_ticks)
{
    uint64_t start = jbi_now_ns(), end = start;
    for (int i = 0; i < CALLS_PER_ROUND; i++)
        end = jbi_now_ns();
    *callee_ticks = *caller_ticks = end - start;
}

void jbi_ticks_calibrate(struct jbi_calls_header *header)
{
    static bool has_chosen;
    if (!has_chosen)
        jbi_ticks_are_cycles = is_counter_stable();
    has_chosen = true;
    header->first = take_moment();
    header->realtime_ns = jbi_clock_ns(CLOCK_REALTIME);
    uint64_t least = UINT32_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t callee, caller;
        (jbi_ticks_are_cycles ? time_empty_calls : time_clock_reads)(&callee, &caller);
        if (callee < least && caller < least - callee) {
            least = callee + caller;
            header->callee_cost = (uint32_t)callee;
            header->caller_cost = (uint32_t)caller;
        }
    }
    jbi_ticks_update(header);
}
