#include "model/moments.h"

#include "base/sort.h"

const char *const activity_names[] = {
    [JB_JIT_COMPILED] = "compiled",
    [JB_JIT_ABORTED] = "aborted",
    [JB_JIT_GUARD_FAILED] = "guard_failed",
    [JB_JIT_BRIDGE_ATTACHED] = "bridge_attached",
    [JB_JIT_DEOPTIMIZED] = "deoptimized",
    [JB_JIT_OSR] = "osr",
    [JB_JIT_INLINED] = "inlined",
    [JB_JIT_FREED] = "freed",
    [JB_JIT_EXECUTED] = "executed",
    [JB_JIT_KNOB_SET] = "knob_set",
    [JB_JIT_BARRED] = "barred",
    [JB_JIT_ALLOWED] = "allowed",
    [JB_JIT_ENABLED] = "enabled",
    [JB_JIT_DISABLED] = "disabled",
};

const char *const changer_names[] = {
    [JB_BY_HOST] = "host", [JB_BY_REQUEST] = "request", [JB_BY_ENVIRONMENT] = "environment"};

static void add_events(const struct compiles *compiles, bool with_compiles, moment_list *moments)
{
    const struct profile *profile = compiles->profile;
    for (uint32_t i = 0; i < profile->activities.count; i++) {
        const struct activity *activity = &profile->activities.items[i];
        bool is_of_compile =
            activity->kind == JB_JIT_COMPILED || activity->kind == JB_JIT_BRIDGE_ATTACHED;
        if ((with_compiles || !is_of_compile) && compiles_include(compiles, activity->process))
            VEC_PUSH(*moments, (struct moment){activity->time_ns, MOMENT_EVENT, i});
    }
    for (uint32_t i = 0; i < profile->steerings.count; i++) {
        const struct steering *change = &profile->steerings.items[i];
        if (compiles_include(compiles, change->process))
            VEC_PUSH(*moments, (struct moment){change->time_ns, MOMENT_CHANGE, i});
    }
}

moment_list moments_reported(const struct compiles *compiles)
{
    moment_list moments = {0};
    add_events(compiles, true, &moments);
    VEC_SORT_BY(moments, .time_ns);
    return moments;
}

moment_list moments_of(const struct compiles *compiles)
{
    const struct profile *profile = compiles->profile;
    const struct code *codes = profile->codes.items;
    moment_list moments = {0};
    /* Of two at the same time, the one that is added first stays first. */
    for (uint32_t i = 0; i < profile->codes.count; i++) {
        if (!compiles_include(compiles, codes[i].process))
            continue;
        VEC_PUSH(moments, (struct moment){codes[i].time_ns, MOMENT_LOAD, i});
        const struct load_events *events = compiles->loads.items[i].events;
        uint64_t end_ns = profile_code_end_ns(profile, i);
        if (end_ns && !(events && events->freed))
            VEC_PUSH(moments, (struct moment){end_ns, MOMENT_END, i});
    }
    for (uint32_t i = 0; i < profile->moves.count; i++) {
        const struct code_move *move = &profile->moves.items[i];
        if (compiles_include(compiles, codes[move->code].process))
            VEC_PUSH(moments, (struct moment){move->time_ns, MOMENT_MOVE, i});
    }
    add_events(compiles, false, &moments);
    VEC_SORT_BY(moments, .time_ns);
    return moments;
}

uint32_t moment_code(const struct profile *profile, const struct moment *moment)
{
    return moment->kind == MOMENT_CHANGE  ? NO_ID
           : moment->kind == MOMENT_EVENT ? profile->activities.items[moment->index].code
           : moment->kind == MOMENT_MOVE  ? profile->moves.items[moment->index].code
                                          : moment->index;
}
