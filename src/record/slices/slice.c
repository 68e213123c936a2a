#include "record/slices/slice.h"

#include "base/clock.h"
#include "formats/jbp.h"
#include "model/live/replay.h"
#include "record/arch.h"
#include "record/native/sources.h"

/* The innermost frame of a stack. */
struct frame_address {
    uint64_t address;
    uint32_t process, parent;
    uint64_t layout; /* The slice's, when the frame was last looked up. */
};

struct slice {
    struct event_sink sink; /* Takes the replay's events. */
    struct tracker *tracker;
    struct replay *replay;
    struct late_names *late;
    struct jbp_writer *writer;
    uint64_t begin_ns;
    /* For its modules, symbols and native code. Its binaries are twins of the recorder's. */
    struct session session;
    VEC(struct frame_address) leaves; /* Of each stack. */
    uint64_t layout; /* Counts mappings of binaries, which can give a known stack other names. */
};

static void take_twin(struct slice *slice, const struct binary *binary)
{
    struct binaries *twins = &slice->session.binaries;
    VEC_GROW_TO(twins->all, binary->id + 1);
    if (twins->all.items[binary->id])
        return;
    struct binary twin = {binary->id, binary->kind, xstrdup(binary->path),
                          .elf = elf_file_twin(binary->elf)};
    twins->all.items[binary->id] = xmemdup(&twin, sizeof twin);
}

static void report_native(struct slice *slice, struct binary *binary, uint64_t address)
{
    session_report_native(&slice->session, binary, address);
    if (binary->elf)
        take_twin(slice, binary);
}

static struct binary *binary_numbered(const struct slice *slice, uint32_t id)
{
    return tracker_session(slice->tracker)->binaries.all.items[id];
}

void slice_take_symbol(struct slice *slice, const struct symbol_event *symbol)
{
    report_native(slice, binary_numbered(slice, symbol->module), symbol->address);
}

/* NULL if no user code is there. */
static const struct mapping *mapping_of(const struct slice *slice, struct frame_address frame,
                                        bool *is_announced)
{
    const struct recorded_process *process =
        tracker_process(slice->tracker, late_names_pid_of(slice->late, frame.process));
    if (!process || process->id != frame.process)
        return NULL;
    const struct live_code *code = address_space_code_at(&process->space, frame.address);
    *is_announced = code && !code->is_nameless;
    return address_space_mapping_at(&process->space, frame.address);
}

static void look_up_frame(struct slice *slice, struct frame_address frame)
{
    bool is_announced;
    const struct mapping *mapping = mapping_of(slice, frame, &is_announced);
    if (!mapping && frame.address >= arch_kernel_start)
        report_native(slice, binaries_get_kernel(&tracker_session(slice->tracker)->binaries),
                      frame.address);
    else if (mapping && mapping->binary->kind != MODULE_MEMORY)
        report_native(slice, mapping->binary, mapping_module_address(mapping, frame.address));
    else if (mapping && !is_announced)
        late_names_miss(slice->late, frame.process, frame.address);
}

static void take_stack(struct slice *slice, const struct stack_event *stack)
{
    uint32_t process =
        stack->parent ? slice->leaves.items[stack->parent - 1].process : (uint32_t)stack->address;
    VEC_PUSH(slice->leaves, (struct frame_address){stack->address, process, stack->parent, 0});
}

static void look_up_stack(struct slice *slice, uint32_t stack)
{
    for (struct frame_address *frame = &slice->leaves.items[stack - 1];
         frame->parent && frame->layout != slice->layout;
         frame = &slice->leaves.items[frame->parent - 1]) {
        frame->layout = slice->layout;
        look_up_frame(slice, *frame);
    }
}

static void take_mapping(struct slice *slice, const struct mapping_event *mapping)
{
    const struct binary *binary = binary_numbered(slice, mapping->module);
    session_report_module(&slice->session, binary);
    slice->layout += binary->kind != MODULE_MEMORY;
}

static void take_sample(struct slice *slice, const struct sample_event *sample)
{
    slice->session.sample_count++;
    look_up_stack(slice, sample->stack);
    struct frame_address leaf = slice->leaves.items[sample->stack - 1];
    bool is_announced;
    const struct mapping *mapping = mapping_of(slice, leaf, &is_announced);
    if (!mapping || !mapping->binary->elf || is_announced || sample->is_waiting)
        return;
    uint64_t address = mapping_module_address(mapping, leaf.address);
    report_native(slice, mapping->binary, address);
    session_count_native(&slice->session, mapping->binary, address, 1);
}

static void take_event(struct event_sink *sink, const struct event *event)
{
    struct slice *slice = (struct slice *)sink;
    late_names_hear(slice->late, event);
    if (event->kind == EVENT_MAPPING)
        take_mapping(slice, &event->mapping);
    else if (event->kind == EVENT_STACK)
        take_stack(slice, &event->stack);
    else if (event->kind == EVENT_FORGET_STACKS)
        slice->leaves.count = 0;
    else if (event->kind == EVENT_SAMPLE)
        take_sample(slice, &event->sample);
    slice->session.sink->emit(slice->session.sink, event);
}

struct slice *slice_begin(const struct slice_source *source, int fd, uint64_t time_ns,
                          bool is_whole, struct late_names *late)
{
    struct slice *slice = xmalloc(sizeof *slice);
    *slice = (struct slice){{take_event},        source->tracker,
                            .late = late,        .writer = jbp_writer_new(fd),
                            .begin_ns = time_ns, .layout = 1};
    slice->session =
        (struct session){.sink = jbp_writer_sink(slice->writer),
                         .kernel_symbols = tracker_session(source->tracker)->kernel_symbols,
                         .is_recording = true,
                         .keeps_no_bytes = !is_whole,
                         .debug_info = source->debug_info,
                         .period_ns = source->recording.period_ns};
    struct recording_event recording = source->recording;
    recording.realtime_ns = clock_ns(CLOCK_REALTIME) - now_ns() + time_ns;
    EMIT(slice->session.sink, EVENT_RECORDING, time_ns, .recording = recording);
    slice->replay = replay_open(source->history, &slice->sink, time_ns, is_whole);
    return slice;
}

int slice_flush(struct slice *slice)
{
    return jbp_writer_flush(slice->writer);
}

void slice_end(struct slice *slice, uint64_t time_ns)
{
    replay_close(slice->replay);
    VEC_FREE(slice->leaves);
    slice->late->end_ns = time_ns;
    slice->session.kernel_symbols = NULL;
    slice->session.duration_ns = time_ns - MIN(time_ns, slice->begin_ns);
    EMIT(slice->session.sink, EVENT_END, time_ns, );
}

int slice_finish(struct slice *slice, kept_events *late, bool is_in_haste)
{
    kept_events_emit(late, slice->session.sink);
    if (is_in_haste)
        slice->session.debug_info = DEBUG_INFO_NONE;
    native_sources_report(&slice->session);
    session_close(&slice->session);
    int os_errno = jbp_writer_finish(slice->writer);
    free(slice);
    return os_errno;
}

void slice_drop(struct slice *slice)
{
    session_close(&slice->session);
    jbp_writer_free(slice->writer);
    free(slice);
}
