#include "model/activities.h"

#include "base/sort.h"
#include "lib/knobs/changes.h"
#include "runtimes/runtime.h"

static uint32_t code_at(const struct profile *profile, const struct event *event, uint64_t address)
{
    return address
               ? code_map_find(profile->code_map, event->jit.process, address, event->time_ns).code
               : NO_ID;
}

void activities_resolve(struct profile *profile, const struct event *events, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];
        const struct jit_event *jit = &event->jit;
        if (jbi_is_change(jit->kind) && jit->number <= JB_BY_ENVIRONMENT)
            VEC_PUSH(profile->steerings, (struct steering){event->time_ns, jit->kind, jit->number,
                                                           jit->process, jit->name, jit->reason});
        uint32_t index = code_at(profile, event, jit->address);
        if (!jit->kind || jit->kind > JB_JIT_EXECUTED || jit->unit > JB_UNIT_PART ||
            (index == NO_ID && !*jit->name))
            continue;
        const struct code *code = index == NO_ID ? NULL : profile_describe_code(profile, index);
        VEC_PUSH(profile->activities,
                 (struct activity){
                     .time_ns = event->time_ns,
                     .kind = jit->kind,
                     .unit = jit->unit,
                     .process = jit->process,
                     .code = index,
                     .parent = code_at(profile, event, jit->parent_address),
                     .function = code && !*jit->name
                                     ? code->function
                                     : profile_announced_function(profile, jit->process, jit->name,
                                                                  jit->file, jit->line),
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
    VEC_SORT_BY(profile->steerings, .time_ns);
}

static const struct runtime *adapted_runtime_of(const char *binary)
{
    const struct runtime *runtime = runtime_of_binary(binary);
    return runtime && runtime->compiler.announces_through_library ? runtime : NULL;
}

/* The JITs that a binary, or all those of a process, give away. */
struct announcers {
    const struct runtime *runtime;
    bool has_several;
    bool has_llvm; /* A graphics driver's, say, whose shaders are in the list for debuggers. */
};

static struct announcers announcers_in(const char *binary)
{
    const struct runtime *runtime = runtime_of_binary(binary);
    return (struct announcers){runtime_of_announcer(binary),
                               .has_llvm = runtime && runtime->compiles_with_llvm};
}

static void add_announcers(struct announcers *all, struct announcers more)
{
    all->has_several |=
        more.has_several || (all->runtime && more.runtime && all->runtime != more.runtime);
    all->has_llvm |= more.has_llvm;
    all->runtime = all->runtime ? all->runtime : more.runtime;
}

static void find_sole_announcers(struct profile *profile, const struct code_changes *changes)
{
    AUTO(vec) VEC(struct announcers) by_module = {0};
    VEC_FOR (module, profile->modules)
        VEC_PUSH(by_module, announcers_in(module->path));
    AUTO(free)
    struct announcers *by_process = xcalloc(profile->processes.count, sizeof *by_process);
    VEC_FOR (event, changes->events) {
        if (event->kind == EVENT_MAPPING && by_module.count)
            add_announcers(&by_process[event->mapping.process],
                           by_module.items[event->mapping.module]);
    }
    for (size_t i = 0; i < profile->processes.count; i++) {
        struct process *process = &profile->processes.items[i];
        struct announcers *all = &by_process[i];
        if (process->forked_from != NO_ID)
            add_announcers(all, by_process[process->forked_from]);
        if (all->runtime && !all->has_several &&
            (!all->has_llvm || all->runtime->compiles_with_llvm))
            process->sole_announcer = all->runtime;
    }
}

void activities_find_runtimes(struct profile *profile, const struct code_changes *changes)
{
    find_sole_announcers(profile, changes);
    AUTO(vec) VEC(const struct runtime *) by_module = {0};
    VEC_FOR (module, profile->modules)
        VEC_PUSH(by_module, adapted_runtime_of(module->path));
    /* A log has no mappings. */
    VEC_FOR (process, profile->processes)
        process->adapted_runtime = adapted_runtime_of(process->name);
    VEC_FOR (event, changes->events) {
        if (event->kind == EVENT_MAPPING && by_module.count &&
            by_module.items[event->mapping.module])
            profile->processes.items[event->mapping.process].adapted_runtime =
                by_module.items[event->mapping.module];
    }
    VEC_FOR (process, profile->processes) {
        if (!process->adapted_runtime && process->forked_from != NO_ID)
            process->adapted_runtime =
                profile->processes.items[process->forked_from].adapted_runtime;
    }
}
