#include "model/builder.h"

#include "base/progress.h"
#include "model/activities.h"
#include "model/calls_draft.h"
#include "model/code_bytes.h"
#include "model/code_map.h"
#include "model/code_readings.h"
#include "model/details.h"
#include "model/loads.h"
#include "model/naming.h"
#include "model/natives.h"

#include <inttypes.h>

struct profile_builder {
    struct event_sink sink;
    struct profile *profile;
    struct numbering numbering;
    struct calls_draft calls;
    size_t stacks_forgotten;
    struct naming_input naming;
    native_codes described_natives;
    struct code_changes changes;
    VEC(struct event) code_bytes, code_reads, jit_events;
    VEC(uint64_t) last_load_ns; /* For each process. */
    bool has_start;
};

static void add_recording(struct profile_builder *builder, const struct event *event)
{
    struct profile *profile = builder->profile;
    profile->command = profile_string(profile, event->recording.command);
    profile->sampler = profile_string(profile, event->recording.sampler);
    profile->period_ns = event->recording.period_ns;
    profile->realtime_ns = event->recording.realtime_ns;
    profile->counts_waiting = event->recording.counts_waiting;
    profile->omits_idle_code = event->recording.omits_idle_code;
    profile->start_ns = event->time_ns;
    builder->has_start = true;
}

static void add_process(struct profile_builder *builder, const struct event *event)
{
    struct profile *profile = builder->profile;
    const struct process_event *process = &event->process;
    uint32_t parent = process->forked_from == NO_ID
                          ? NO_ID
                          : numbering_process(&builder->numbering, process->forked_from);
    uint32_t index = numbering_process(&builder->numbering, process->id);
    profile->processes.items[index] = (struct process){
        .name = profile_string(profile, process->name),
        .start_ns = event->time_ns,
        .pid = process->pid,
        .forked_from = parent < index ? parent : NO_ID, /* So ancestry can never loop. */
        .machine = process->machine,
    };
}

static void add_thread(struct profile_builder *builder, const struct thread_event *thread)
{
    struct profile *profile = builder->profile;
    uint32_t process = numbering_process(&builder->numbering, thread->process);
    uint32_t index = numbering_thread(&builder->numbering, thread->id, process);
    profile->threads.items[index] =
        (struct thread){profile_string(profile, thread->name), thread->tid, process};
}

static void add_module(struct profile_builder *builder, const struct module_event *module)
{
    struct profile *profile = builder->profile;
    uint32_t index = numbering_module(&builder->numbering, module->id);
    profile->modules.items[index] =
        (struct module){profile_string(profile, module->path),
                        profile_string(profile, module->build_id), module->kind};
}

static void add_symbol(struct profile_builder *builder, const struct symbol_event *symbol)
{
    struct code code = {.name = profile_string(builder->profile, symbol->name),
                        .address = symbol->address,
                        .size = symbol->size,
                        .process = NO_ID,
                        .function = NO_ID};
    VEC_PUSH(builder->profile->natives,
             (struct native_code){code, numbering_module(&builder->numbering, symbol->module)});
}

static const struct source_line *copy_lines(struct profile *profile,
                                            const struct code_load_event *load)
{
    if (!load->line_count)
        return NULL;
    struct source_line *lines =
        arena_copy(&profile->storage, load->lines, load->line_count * sizeof *lines);
    for (size_t i = 0; i < load->line_count; i++) {
        bool is_same_file = i && load->lines[i].file == load->lines[i - 1].file;
        lines[i].file = is_same_file ? lines[i - 1].file : profile_string(profile, lines[i].file);
    }
    return lines;
}

static const struct code_unwind_table *copy_unwind_table(struct profile *profile,
                                                         struct code_unwind_table table)
{
    if (!table.size)
        return NULL;
    table.eh_frame = arena_copy(&profile->storage, table.eh_frame, table.size);
    return arena_copy(&profile->storage, &table, sizeof table);
}

static void add_load(struct profile_builder *builder, const struct event *event)
{
    struct profile *profile = builder->profile;
    const struct code_load_event *load = &event->load;
    uint32_t process = numbering_process(&builder->numbering, load->process);
    VEC_PUSH(
        profile->codes,
        (struct code){
            .name = arena_string(&profile->storage, load->name, strlen(load->name)),
            .address = load->address,
            .size = load->size,
            .time_ns = event->time_ns,
            .earliest_ns = load->earliest_ns,
            .bytes = load->bytes ? arena_copy(&profile->storage, load->bytes, load->size) : NULL,
            .lines = copy_lines(profile, load),
            .details = details_copy(profile, load),
            .unwind_table = copy_unwind_table(profile, load->unwind_table),
            .line_count = (uint32_t)load->line_count,
            .process = process,
            .function = NO_ID,
            .is_undated = load->is_undated,
        });
    VEC_GROW_TO(builder->last_load_ns, process + 1);
    builder->last_load_ns.items[process] =
        MAX(builder->last_load_ns.items[process], event->time_ns);
}

static void add_native_code(struct profile_builder *builder, const struct native_code_event *native)
{
    struct profile *profile = builder->profile;
    const struct code_load_event *body = &native->body;
    struct code code = {
        .name = profile_string(profile, body->name),
        .address = body->address,
        .size = body->size,
        .bytes = body->bytes ? arena_copy(&profile->storage, body->bytes, body->size) : NULL,
        .lines = copy_lines(profile, body),
        .details = details_copy(profile, body),
        .line_count = (uint32_t)body->line_count,
        .process = NO_ID,
        .function = NO_ID,
    };
    VEC_PUSH(builder->described_natives,
             (struct native_code){code, numbering_module(&builder->numbering, native->module)});
}

static void add_change(struct profile_builder *builder, struct event event)
{
    if (event.kind == EVENT_MAPPING) {
        event.mapping.process = numbering_process(&builder->numbering, event.mapping.process);
        event.mapping.module = numbering_module(&builder->numbering, event.mapping.module);
    } else if (event.kind == EVENT_CODE_MOVE) {
        event.move.process = numbering_process(&builder->numbering, event.move.process);
    } else {
        event.unload.process = numbering_process(&builder->numbering, event.unload.process);
    }
    VEC_PUSH(builder->changes.events, event);
}

/* The missing loads may have replaced anything, so no earlier name can be trusted from here on. */
static void add_code_lost(struct profile_builder *builder, uint32_t id)
{
    uint32_t first = id == NO_ID ? 0 : numbering_process(&builder->numbering, id);
    size_t end = MIN(builder->last_load_ns.count, id == NO_ID ? SIZE_MAX : first + 1);
    for (uint32_t process = first; process < end; process++) {
        uint64_t *last_ns = &builder->last_load_ns.items[process];
        if (*last_ns)
            VEC_PUSH(builder->changes.events, (struct event){EVENT_CODE_UNLOAD, *last_ns + 1,
                                                             .unload = {process, 0, UINT64_MAX}});
        *last_ns = 0;
    }
}

static void add_code_bytes(struct profile_builder *builder, struct event event)
{
    event.bytes.process = numbering_process(&builder->numbering, event.bytes.process);
    event.bytes.bytes = arena_copy(&builder->profile->storage, event.bytes.bytes, event.bytes.size);
    VEC_PUSH(builder->code_bytes, event);
}

static void add_code_read(struct profile_builder *builder, struct event event)
{
    event.read.process = numbering_process(&builder->numbering, event.read.process);
    event.read.bytes = arena_copy(&builder->profile->storage, event.read.bytes, event.read.size);
    VEC_PUSH(builder->code_reads, event);
}

static void add_window(struct profile_builder *builder, const struct event *event)
{
    struct profile *profile = builder->profile;
    const struct code_bytes_event *window = &event->bytes;
    if (window->address + window->size > window->address)
        VEC_PUSH(profile->windows,
                 (struct code_window){event->time_ns, window->address, window->size,
                                      arena_copy(&profile->storage, window->bytes, window->size),
                                      numbering_process(&builder->numbering, window->process)});
}

static void add_patch(struct profile_builder *builder, struct event event)
{
    struct code_bytes_event *patch = &event.patch;
    patch->process = numbering_process(&builder->numbering, patch->process);
    if (patch->bytes)
        patch->bytes = arena_copy(&builder->profile->storage, patch->bytes, patch->size);
    VEC_PUSH(builder->changes.patches, event);
}

static void add_jit_event(struct profile_builder *builder, struct event event)
{
    struct jit_event *jit = &event.jit;
    jit->process = numbering_process(&builder->numbering, jit->process);
    const char **texts[] = {&jit->name, &jit->file, &jit->tier, &jit->reason};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = profile_string(builder->profile, *texts[i]);
    VEC_PUSH(builder->jit_events, event);
}

static uint32_t stack_index(const struct profile_builder *builder, uint32_t id)
{
    size_t index = builder->stacks_forgotten + id - 1;
    return id && index < builder->naming.stacks.count ? (uint32_t)index : NO_ID;
}

static void add_stack(struct profile_builder *builder, const struct stack_event *stack)
{
    struct address_stack node = {
        .address = stack->address,
        .parent = stack_index(builder, stack->parent),
        .root = (uint8_t)MIN(stack->root, ROOT_OWN_STACK),
    };
    node.process = node.parent == NO_ID
                       ? numbering_process(&builder->numbering, (uint32_t)stack->address)
                       : builder->naming.stacks.items[node.parent].process;
    VEC_PUSH(builder->naming.stacks, node);
}

static void add_sample(struct profile_builder *builder, const struct event *event)
{
    struct profile *profile = builder->profile;
    uint32_t stack = stack_index(builder, event->sample.stack);
    if (stack == NO_ID || event->time_ns == UINT64_MAX) {
        profile->lost_samples++;
        return;
    }
    /* The stack is seldom in a cache, so it is read only for a thread that is new. */
    uint32_t thread = (uint32_t)u64map_get(&builder->numbering.threads, event->sample.thread) - 1;
    if (thread == NO_ID)
        thread = numbering_thread(&builder->numbering, event->sample.thread,
                                  builder->naming.stacks.items[stack].process);
    VEC_PUSH(profile->samples,
             (struct sample){event->time_ns, stack, thread, event->sample.is_waiting});
    if (event->sample.inferred_frames) {
        VEC_GROW_TO(profile->inferred_frames, profile->samples.count);
        profile->inferred_frames.items[profile->samples.count - 1] = event->sample.inferred_frames;
    }
}

static void add_event(struct event_sink *sink, const struct event *event)
{
    struct profile_builder *builder = (struct profile_builder *)sink;
    struct profile *profile = builder->profile;
    if (event->kind != EVENT_CODE_READ && event->kind != EVENT_CODE_WINDOW) /* Those can be late. */
        profile->end_ns = MAX(profile->end_ns, event->time_ns);
    if (!builder->has_start && event->time_ns && event->kind != EVENT_PROCESS)
        profile->start_ns = MIN(profile->start_ns, event->time_ns);
    switch (event->kind) {
    case EVENT_RECORDING:
        add_recording(builder, event);
        break;
    case EVENT_PROCESS:
        add_process(builder, event);
        break;
    case EVENT_THREAD:
        add_thread(builder, &event->thread);
        break;
    case EVENT_MODULE:
        add_module(builder, &event->module);
        break;
    case EVENT_SYMBOL:
        add_symbol(builder, &event->symbol);
        break;
    case EVENT_NATIVE_CODE:
        add_native_code(builder, &event->native);
        break;
    case EVENT_CODE_LOAD:
        add_load(builder, event);
        break;
    case EVENT_MAPPING:
    case EVENT_CODE_MOVE:
    case EVENT_CODE_UNLOAD:
        add_change(builder, *event);
        break;
    case EVENT_CODE_PATCH:
        add_patch(builder, *event);
        break;
    case EVENT_CODE_BYTES:
        add_code_bytes(builder, *event);
        break;
    case EVENT_CODE_READ:
        add_code_read(builder, *event);
        break;
    case EVENT_CODE_WINDOW:
        add_window(builder, event);
        break;
    case EVENT_CODE_LOST:
        add_code_lost(builder, event->lost_process);
        break;
    case EVENT_JIT:
        add_jit_event(builder, *event);
        break;
    case EVENT_STACK:
        add_stack(builder, &event->stack);
        break;
    case EVENT_FORGET_STACKS:
        builder->stacks_forgotten = builder->naming.stacks.count;
        break;
    case EVENT_SAMPLE:
        add_sample(builder, event);
        break;
    case EVENT_SAMPLES_LOST:
        profile->lost_samples += event->lost_count;
        break;
    case EVENT_NOTE:
        VEC_PUSH(profile->notes,
                 (struct note){event->note.level, profile_string(profile, event->note.text)});
        break;
    default:
        calls_draft_add(&builder->calls, event);
        break;
    }
}

struct profile_builder *profile_builder_new(void)
{
    struct profile_builder *builder = xcalloc(1, sizeof *builder);
    builder->sink.emit = add_event;
    builder->profile = xmalloc(sizeof *builder->profile);
    *builder->profile =
        (struct profile){.format = "", .command = "", .sampler = "", .start_ns = UINT64_MAX};
    builder->numbering.profile = builder->profile;
    builder->calls.numbering = &builder->numbering;
    return builder;
}

struct event_sink *profile_builder_sink(struct profile_builder *builder)
{
    return &builder->sink;
}

static void attach_code_bytes(struct profile_builder *builder)
{
    struct profile *profile = builder->profile;
    VEC_FOR (event, builder->code_bytes) {
        const struct code_bytes_event *bytes = &event->bytes;
        struct code_place place =
            code_map_find(profile->code_map, bytes->process, bytes->address, event->time_ns);
        struct code *code = place.code == NO_ID ? NULL : &profile->codes.items[place.code];
        if (!code || code->bytes || place.offset || code->size != bytes->size)
            continue;
        /* libjitbeacon's jitdump repeats a load after a patch, and those are not its first bytes.
         */
        struct code_patches patches = code_bytes_changes(profile, place.code);
        if (!patches.count || event->time_ns == code->time_ns ||
            event->time_ns < patches.items->time_ns)
            code->bytes = bytes->bytes;
    }
}

struct profile *profile_builder_finish(struct profile_builder *builder)
{
    PROGRESS("naming the code");
    struct profile *profile = builder->profile;
    profile->start_ns = MIN(profile->start_ns, profile->end_ns);
    loads_settle(profile, &builder->changes);
    profile->code_map = code_map_new(profile, &builder->changes);
    details_find_history(profile, &builder->changes);
    attach_code_bytes(builder);
    activities_find_runtimes(profile, &builder->changes);
    activities_resolve(profile, builder->jit_events.items, builder->jit_events.count);

    size_t overridden = loads_count_overridden(profile);
    if (overridden)
        emit_note(&builder->sink, NOTE_WARNING,
                  "later lines overlap %zu of the perf map's entries; a map has no times, so the "
                  "later line wins",
                  overridden);
    natives_settle(profile, &builder->described_natives);
    uint64_t ambiguous = name_samples(profile, &builder->naming);
    if (ambiguous)
        emit_note(&builder->sink, NOTE_INFO,
                  "%" PRIu64 " samples are shown as [replaced code]: their "
                  "address was reused at about that moment, and a perf map has no times to say "
                  "which code ran; a jitdump on the samples' clock has",
                  ambiguous);
    code_readings_apply(profile, builder->code_reads.items, builder->code_reads.count);
    calls_draft_finish(&builder->calls);
    if (builder->calls.skipped_calls)
        emit_note(&builder->sink, NOTE_WARNING,
                  "skipped %" PRIu64 " more traced calls, whose paths were in the damaged part",
                  builder->calls.skipped_calls);

    calls_draft_free(&builder->calls);
    numbering_free(&builder->numbering);
    VEC_FREE(builder->naming.stacks);
    VEC_FREE(builder->described_natives);
    VEC_FREE(builder->changes.events);
    VEC_FREE(builder->changes.patches);
    VEC_FREE(builder->code_bytes);
    VEC_FREE(builder->code_reads);
    VEC_FREE(builder->jit_events);
    VEC_FREE(builder->last_load_ns);
    free(builder);
    return profile;
}
