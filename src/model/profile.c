#include "model/profile.h"

#include "formats/demangle.h"
#include "model/code_map.h"
#include "runtimes/runtime.h"

static void free_calls(struct calls *calls)
{
    VEC_FREE(calls->paths);
    VEC_FREE(calls->threads);
    VEC_FREE(calls->types);
    VEC_FREE(calls->allocations);
    VEC_FREE(calls->deallocations);
    VEC_FREE(calls->gc_runs);
    VEC_FREE(calls->folded_totals);
    VEC_FREE(calls->moments);
}

void profile_close(struct profile *profile)
{
    if (!profile)
        return;
    code_map_free(profile->code_map);
    VEC_FREE(profile->processes);
    VEC_FREE(profile->threads);
    VEC_FREE(profile->modules);
    VEC_FREE(profile->codes);
    VEC_FREE(profile->moves);
    VEC_FREE(profile->patches);
    VEC_FREE(profile->windows);
    VEC_FREE(profile->activities);
    VEC_FREE(profile->steerings);
    VEC_FREE(profile->natives);
    VEC_FREE(profile->functions);
    VEC_FREE(profile->frames);
    VEC_FREE(profile->stacks);
    VEC_FREE(profile->samples);
    VEC_FREE(profile->inferred_frames);
    VEC_FREE(profile->notes);
    free_calls(&profile->calls);
    string_pool_free(&profile->strings);
    u64map_free(&profile->function_index);
    u64map_free(&profile->readable_names);
    u64map_free(&profile->readable_symbols);
    u64map_free(&profile->native_functions);
    arena_free(&profile->storage);
    free(profile);
}

static const char *string_of_span(struct profile *profile, struct span span)
{
    return string_pool_add(&profile->strings, span.length ? span.text : "", span.length);
}

const char *profile_string(struct profile *profile, const char *text)
{
    return string_of_span(profile, span_of(text ? text : ""));
}

uint32_t profile_add_function(struct profile *profile, const struct function *function)
{
    return VEC_INTERN(profile->functions, &profile->function_index, function);
}

const char *profile_readable_name(struct profile *profile, const char *name)
{
    if (!starts_with(name, "_Z") && !starts_with(name, "_R"))
        return name;
    uint64_t *known = u64map_slot(&profile->readable_names, (uintptr_t)name);
    if (!*known) {
        AUTO(free) char *demangled = demangle_symbol(name);
        *known = (uintptr_t)(demangled ? profile_string(profile, demangled) : name);
    }
    return (const char *)*known;
}

static const char *library_of(struct profile *profile, const struct runtime *runtime)
{
    return profile_string(profile, runtime ? runtime->name : LIBRARY_GENERATED);
}

uint32_t profile_library_function(struct profile *profile, const char *library, const char *name,
                                  const char *file, uint32_t line)
{
    return profile_add_function(profile,
                                &(struct function){
                                    .name = *name ? profile_readable_name(profile, name)
                                                  : profile_string(profile, "[unnamed code]"),
                                    .file = file,
                                    .library = library,
                                    .line = line,
                                    .is_named = *name != 0,
                                    .is_generated = true,
                                });
}

uint32_t profile_announced_function(struct profile *profile, uint32_t process, const char *name,
                                    const char *file, uint32_t line)
{
    const struct runtime *runtime = profile->processes.items[process].sole_announcer;
    return profile_library_function(profile, library_of(profile, runtime), name, file, line);
}

static const struct runtime *read_name(struct profile *profile, const struct code *code,
                                       struct code_name *name)
{
    const struct code_details *details = code->details;
    if (!details)
        return runtime_parse_name(code->name, name);
    *name = (struct code_name){span_of(profile_readable_name(profile, code->name)),
                               span_of(details->file), details->line,
                               .tier = *details->tier ? details->tier : NULL};
    return profile->processes.items[code->process].sole_announcer;
}

static const struct source_line *first_own_line(const struct code *code)
{
    const uint32_t *inlined = code->details ? code->details->line_inlines : NULL;
    for (uint32_t i = 0; i < code->line_count; i++)
        if (code->lines[i].line && !(inlined && inlined[i]))
            return &code->lines[i];
    return NULL;
}

const struct code *profile_describe_code(struct profile *profile, uint32_t index)
{
    struct code *code = &profile->codes.items[index];
    if (code->tier)
        return code;
    struct code_name name = {0};
    const struct runtime *runtime = read_name(profile, code, &name);
    bool is_named = name.function.length > 0;
    struct function function = {
        .name = string_of_span(profile, is_named ? name.function : span_of("[unnamed code]")),
        .file = string_of_span(profile, name.file),
        .library = library_of(profile, runtime),
        .line = name.line,
        .column = name.column,
        .is_named = is_named,
        .is_generated = true,
    };
    /* Where the name gives no place, the function starts on the line of its first instruction. */
    const struct source_line *first = name.file.length ? NULL : first_own_line(code);
    if (first && (!function.line || code->details)) {
        function.file = first->file;
        function.line = function.line ? function.line : first->line;
    }
    code->function = profile_add_function(profile, &function);
    code->marks = name.marks;
    code->tier = profile_string(profile, name.tier ? name.tier : TIER_JIT);
    return code;
}

void profile_split_by_line(struct profile *profile)
{
    profile->is_split_by_line = true;
    for (size_t i = 0; i < profile->calls.first_frame; i++) {
        struct frame *frame = &profile->frames.items[i];
        struct function on_line = profile->functions.items[frame->function];
        on_line.file = frame->file;
        on_line.line = frame->line;
        on_line.column = 0;
        frame->function = profile_add_function(profile, &on_line);
    }
}

void profile_drop_inlined(struct profile *profile)
{
    AUTO(free) struct stack *old = profile->stacks.items;
    size_t count = profile->stacks.count;
    memset(&profile->stacks, 0, sizeof profile->stacks);
    AUTO(free) uint32_t *moved_to = xcalloc(count, sizeof *moved_to);
    for (size_t i = 0; i < count; i++) {
        struct stack node = old[i];
        if (i >= STACK_ROOT_COUNT) {
            moved_to[i] = node.parent = moved_to[node.parent];
            if (profile->frames.items[node.frame].inlined)
                continue;
            node.depth = profile->stacks.items[node.parent].depth + 1;
        }
        moved_to[i] = (uint32_t)profile->stacks.count;
        VEC_PUSH(profile->stacks, node);
    }
    for (size_t i = 0; i < profile->inferred_frames.count; i++) {
        uint32_t *inferred = &profile->inferred_frames.items[i];
        uint32_t at = *inferred ? profile->samples.items[i].stack : ROOT_THREAD;
        while (old[at].depth > *inferred)
            at = old[at].parent;
        *inferred = profile->stacks.items[moved_to[at]].depth;
    }
    VEC_FOR (sample, profile->samples)
        sample->stack = moved_to[sample->stack];
    VEC_FOR (path, profile->calls.paths)
        path->stack = moved_to[path->stack];
}

uint64_t profile_code_end_ns(const struct profile *profile, uint32_t code)
{
    uint64_t time_ns;
    return code_map_was_replaced(profile->code_map, code, &time_ns) ? time_ns : 0;
}

const char *stack_root_label(enum stack_root root)
{
    static const char *const labels[STACK_ROOT_COUNT] = {
        [ROOT_CUT] = "[cut]",
        [ROOT_OWN_STACK] = "[own stack]",
    };
    return labels[root];
}
