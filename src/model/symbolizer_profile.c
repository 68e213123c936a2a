/* What a profile, a jitdump, a perf map or a journal has at an address, in a process, at a time. */
#include "model/code_map.h"
#include "model/naming.h"
#include "model/symbolizer.h"

#include <inttypes.h>

struct generated {
    struct symbolizer symbolizer;
    struct profile *profile;
    struct code_query query;
    VEC(struct source_frame) frames;
    struct error *doubt; /* The first reason to give no answer. */
};

struct body_place {
    const struct code *code; /* May be NULL. */
    uint64_t offset;
};

static struct body_place body_at(struct profile *profile, const struct code_place *place)
{
    if (place->code != NO_ID)
        return (struct body_place){profile_describe_code(profile, place->code), place->offset};
    uint32_t native =
        place->module == NO_ID ? NO_ID : profile_find_native(profile, place->module, place->offset);
    if (native == NO_ID)
        return (struct body_place){0};
    const struct code *code = &profile_describe_native(profile, native)->code;
    return (struct body_place){code, place->offset - code->address};
}

static struct body_place find_in_process(struct generated *generated, uint32_t process,
                                         uint64_t address)
{
    struct profile *profile = generated->profile;
    bool wants_last = generated->query.elapsed_ns == LAST_LOADED;
    uint64_t time_ns = wants_last ? INT64_MAX : profile->start_ns + generated->query.elapsed_ns;
    for (;;) {
        struct code_place place = code_map_find(profile->code_map, process, address, time_ns);
        struct body_place body = body_at(profile, &place);
        if (body.code || !wants_last || !place.from_ns || place.from_ns > time_ns)
            return body;
        time_ns = place.from_ns - 1;
    }
}

static struct body_place find_in_processes(struct generated *generated, uint64_t address)
{
    const struct profile *profile = generated->profile;
    const struct code_query *query = &generated->query;
    struct body_place found = {0};
    uint32_t found_pid = 0;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        const struct process *process = &profile->processes.items[i];
        bool is_unborn = query->elapsed_ns != LAST_LOADED &&
                         process->start_ns > profile->start_ns + query->elapsed_ns;
        if ((query->pid && process->pid != query->pid) || is_unborn)
            continue;
        struct body_place body = find_in_process(generated, i, address);
        if (!body.code)
            continue;
        /* With the same pid it is a later program of that process, which wins. */
        if (found.code && process->pid != found_pid &&
            (body.code->name != found.code->name || body.offset != found.offset)) {
            if (!generated->doubt)
                generated->doubt =
                    error_suggest(error_new("processes %u and %u have different code at 0x%" PRIx64,
                                            found_pid, process->pid, address),
                                  "choose one with --pid");
            return (struct body_place){0};
        }
        found = body;
        found_pid = process->pid;
    }
    return found;
}

static void add_frame(struct generated *generated, const char *name, struct source_line at)
{
    VEC_PUSH(generated->frames, {.function = *name ? name : NULL,
                                 .file = at.file && *at.file ? at.file : NULL,
                                 .line = at.line});
}

static struct source_frames find(struct symbolizer *symbolizer, uint64_t address)
{
    struct generated *generated = CONTAINER_OF(symbolizer, struct generated, symbolizer);
    struct body_place body = find_in_processes(generated, address);
    const struct code *code = body.code;
    if (!code)
        return (struct source_frames){0};
    const struct function *function = &generated->profile->functions.items[code->function];
    generated->frames.count = 0;
    struct inline_walk walk = inline_walk_start(generated->profile, code, body.offset);
    for (; walk.call; inline_walk_outward(&walk))
        add_frame(generated, walk.call->name, walk.at);
    struct source_line at = walk.at;
    at.file = at.line ? at.file : function->file;
    add_frame(generated, generated->query.wants_function_names ? function->name : code->name, at);
    return (struct source_frames){generated->frames.items, generated->frames.count};
}

static bool find_name(struct symbolizer *symbolizer, const char *name, uint64_t *address)
{
    (void)symbolizer, (void)name;
    *address = 0;
    return false; /* One name has many bodies. */
}

static struct error *shortfall(struct symbolizer *symbolizer)
{
    return TAKE(CONTAINER_OF(symbolizer, struct generated, symbolizer)->doubt);
}

static void close_generated(struct symbolizer *symbolizer)
{
    struct generated *generated = CONTAINER_OF(symbolizer, struct generated, symbolizer);
    auto_error_free(&generated->doubt);
    VEC_FREE(generated->frames);
    free(generated);
}

struct error *symbolizer_of_profile(struct profile *profile, struct code_query query,
                                    struct symbolizer **symbolizer)
{
    bool has_process = !query.pid, has_times = query.elapsed_ns == LAST_LOADED || profile->end_ns;
    VEC_FOR (process, profile->processes)
        has_process |= process->pid == query.pid;
    if (!has_process)
        return error_suggest(error_new("it has no process %u", query.pid),
                             "'jitbeacon code --json' shows the process of each load");
    if (!has_times)
        return error_suggest(error_new("it does not say when code was loaded"),
                             "leave out --at, and get the last code at each address");
    struct generated *generated = xmalloc(sizeof *generated);
    *generated = (struct generated){.symbolizer = {find, find_name, shortfall, close_generated, 64},
                                    .profile = profile,
                                    .query = query};
    *symbolizer = &generated->symbolizer;
    return NULL;
}
