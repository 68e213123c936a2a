#include "model/activities.h"

#include "base/sort.h"
#include "model/code_map.h"

static uint32_t code_at(const struct profile *profile, const struct event *event, uint64_t address)
{
    return address
               ? code_map_find(profile->code_map, event->jit.process, address, event->time_ns).code
               : NO_ID;
}

static uint32_t named_function(struct profile *profile, const struct jit_event *jit)
{
    return profile_add_function(profile, &(struct function){
                                             .name = jit->name,
                                             .file = jit->file,
                                             .library = profile_string(profile, LIBRARY_GENERATED),
                                             .line = jit->line,
                                             .is_named = true,
                                             .is_generated = true,
                                         });
}

void activities_resolve(struct profile *profile, const struct event *events, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];
        const struct jit_event *jit = &event->jit;
        uint32_t index = code_at(profile, event, jit->address);
        if (!jit->kind || jit->kind > JB_JIT_EXECUTED || jit->unit > JB_UNIT_PART ||
            (index == NO_ID && !*jit->name))
            continue;
        const struct code *code = index == NO_ID ? NULL : profile_describe_code(profile, index);
        VEC_PUSH(
            profile->activities,
            (struct activity){
                .time_ns = event->time_ns,
                .kind = jit->kind,
                .unit = jit->unit,
                .process = jit->process,
                .code = index,
                .parent = code_at(profile, event, jit->parent_address),
                .function = code && !*jit->name ? code->function : named_function(profile, jit),
                .offset = jit->offset,
                .guard_count = jit->guard_count,
                .operation_count = jit->operation_count,
                .number = jit->number,
                .guard = jit->guard,
                .duration_ns = jit->duration_ns,
                .count = jit->kind == JB_JIT_EXECUTED ? jit->count : MAX(jit->count, 1),
                .tier = code && !*jit->tier ? code->tier : jit->tier,
                .reason = jit->reason,
            });
    }
    VEC_SORT_BY(profile->activities, .time_ns);
}
