/* A sample's stack: the kernel's chain of frame pointers, or what our unwinder makes of the copy of
 * the user's stack. */
#include "base/span.h"
#include "record/arch.h"
#include "record/replay/jit.h"

/* What a process's `addresses` hold, below the version of the mappings for which it is so. */
enum { IS_MAPPED = 1, WAS_OUTERMOST = 2, STARTS_THREAD = 4, FACT_BITS = 3 };

static uint64_t learn_user_address(struct replay *replay, struct replayed_process *process,
                                   uint64_t address, uint64_t time_ns)
{
    const struct mapping *mapping = replay_mapping_at(replay, process, address);
    bool is_binary = mapping && mapping->binary->kind != MODULE_MEMORY;
    VEC_PUSH(replay->sampled, (struct sampled_address){address, is_binary ? UINT64_MAX : time_ns});
    if (!mapping)
        return 0;
    replay_report_mapping(replay, process, mapping);
    session_add_address(&replay->session, mapping->binary,
                        mapping_module_address(mapping, address));
    for (; !is_binary && process && !process->ran_generated_code; process = process->forked_from)
        process->ran_generated_code = true;
    return IS_MAPPED;
}

/* Makes sure that the profile can name an address, and returns whether any code was there. */
static bool report_address(struct replay *replay, struct replayed_process *process,
                           uint64_t address, bool is_kernel, uint64_t time_ns)
{
    uint64_t version = 1 + process->mapping_version + replay->kernel.extras.version;
    uint64_t known = u64map_get(&process->addresses, address);
    if (known >> FACT_BITS != version) {
        if (is_kernel)
            replay_report_kernel(replay, process, address);
        known = version << FACT_BITS |
                (is_kernel ? IS_MAPPED : learn_user_address(replay, process, address, time_ns));
        *u64map_slot(&process->addresses, address) = known;
    }
    return known & IS_MAPPED;
}

static bool has_c_library(const struct binary *binary)
{
    const char *name = file_name_of(binary->path);
    struct elf_code_section dynamic;
    return starts_with(name, "libc.") || starts_with(name, "libc-") ||
           starts_with(name, "libpthread") || starts_with(name, "ld-") ||
           !elf_file_find_section(binary->elf, ".dynamic", &dynamic);
}

/* Frame pointers end in the C library's first function, or just above it. */
static bool is_in_first_function(struct replay *replay, struct replayed_process *process,
                                 uint64_t address)
{
    static const char *const starts[] = {"_start",
                                         "_dl_start_user",
                                         "__libc_start_main",
                                         "__libc_start_call_main",
                                         "start_thread",
                                         "__clone",
                                         "clone",
                                         "__clone3",
                                         "clone3",
                                         "runtime.goexit.abi0"};
    const struct mapping *mapping = replay_mapping_at(replay, process, address);
    struct native_symbol symbol;
    if (!mapping || !mapping->binary->elf || !has_c_library(mapping->binary) ||
        !elf_file_find_symbol(mapping->binary->elf, mapping_module_address(mapping, address),
                              &symbol))
        return false;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strcmp(symbol.name, starts[i]) == 0)
            return true;
    return false;
}

static bool is_thread_start(struct replay *replay, struct replayed_process *process,
                            uint64_t address)
{
    uint64_t *known = u64map_slot(&process->addresses, address);
    if (!(*known & WAS_OUTERMOST))
        *known |=
            WAS_OUTERMOST | (is_in_first_function(replay, process, address) ? STARTS_THREAD : 0);
    return *known & STARTS_THREAD;
}

struct taken_stack {
    struct replay *replay;
    struct replayed_thread *thread;
    const struct perf_record *record;
    size_t kernel_count; /* Of the replay's frames. */
    enum stack_root root;
    size_t inferred_count;
};

/* Adds the part of the chain that follows the mark `context`. `ip`, unless 0, is its innermost
 * address, which a precise event knows better than the chain does. */
static void add_chain(struct taken_stack *stack, uint64_t context, uint64_t ip)
{
    struct replay *replay = stack->replay;
    struct replayed_process *process = stack->thread->process;
    bool is_kernel = context == PERF_CONTEXT_KERNEL;
    uint64_t time_ns = stack->record->time_ns, current = 0;
    size_t depth = 0;
    if (ip) {
        report_address(replay, process, ip, is_kernel, time_ns);
        VEC_PUSH(replay->frames, ip);
    }
    for (struct cursor chain = stack->record->sample.chain; cursor_left(&chain);) {
        uint64_t entry = cursor_u64(&chain);
        current = entry >= PERF_CONTEXT_MAX ? entry : current;
        if (current != context || entry == context || (!depth++ && ip))
            continue;
        uint64_t address = entry - (depth > 1);
        /* Code that uses the frame pointer for something else sends the kernel's walk astray. */
        if (!entry || (!report_address(replay, process, address, is_kernel, time_ns) && depth > 1))
            return;
        VEC_PUSH(replay->frames, address);
    }
}

static bool unwind(struct taken_stack *stack, const struct perf_data_event *event, uint64_t ip)
{
    struct replay *replay = stack->replay;
    struct replayed_process *process = stack->thread->process;
    const struct perf_sample *sample = &stack->record->sample;
    struct thread_snapshot snapshot = {.stack = sample->stack.data,
                                       .stack_size = sample->stack.len,
                                       .time_ns = stack->record->time_ns};
    if (!replay->unwinds || !event->lacks_user_chains || !sample->register_abi)
        return false;
    arch_take_perf_registers(sample, event->layout.user_register_mask, &snapshot.registers);
    /* In the midst of an exec or an exit, the kernel's frames are all that a thread has. */
    if (!(snapshot.registers.known & JBI_BIT(JBI_PC)) ||
        !address_space_mapping_at(&process->space, snapshot.registers.value[JBI_PC]))
        return false;
    jit_catch_up(replay, process, snapshot.time_ns);
    if (!process->unwinder)
        process->unwinder = unwinder_new(&process->space, &process->memory, NULL);
    struct unwound_stack unwound =
        unwinder_walk(process->unwinder, &stack->thread->history, &snapshot);
    for (size_t i = unwound.count; i-- > 0; ip = 0) {
        uint64_t address = ip ? ip : unwound_frame_at(&unwound, i)->address;
        report_address(replay, process, address, false, snapshot.time_ns);
        VEC_PUSH(replay->frames, address);
    }
    stack->root = unwound.root;
    stack->inferred_count = unwound.inferred_count;
    return true;
}

static void add_user_frames(struct taken_stack *stack, const struct perf_data_event *event,
                            uint64_t ip)
{
    struct replay *replay = stack->replay;
    if (unwind(stack, event, ip))
        return;
    add_chain(stack, PERF_CONTEXT_USER, ip);
    const struct perf_sample *sample = &stack->record->sample;
    bool is_whole = replay->frames.count > stack->kernel_count
                        ? is_thread_start(replay, stack->thread->process,
                                          replay->frames.items[replay->frames.count - 1])
                        : sample->chain.len && (!event->lacks_user_chains || replay->unwinds);
    stack->root = is_whole ? ROOT_THREAD : ROOT_CUT;
}

static void count_as_running(struct replay *replay, struct replayed_process *process, uint64_t ip)
{
    const struct mapping *mapping = address_space_mapping_at(&process->space, ip);
    if (mapping && mapping->binary->elf)
        session_count_native(&replay->session, mapping->binary, mapping_module_address(mapping, ip),
                             1);
}

/* The outer frames are mostly those of the thread's last sample, and need no looking up. */
static uint32_t number_stack(struct replay *replay, struct replayed_thread *thread,
                             enum stack_root root)
{
    uint32_t number = stack_table_add(
        &replay->stacks, (struct stack_event){.root = root, .address = thread->process->id});
    VEC_GROW_TO(thread->last_frames, replay->frames.count);
    struct numbered_frame *last = thread->last_frames.items;
    for (size_t i = replay->frames.count; i-- > 0; number = last++->number) {
        struct stack_event frame = {.parent = number, .address = replay->frames.items[i]};
        if (last->address != frame.address || last->parent != number)
            *last = (struct numbered_frame){frame.address, number,
                                            stack_table_add(&replay->stacks, frame)};
    }
    return number;
}

void replay_take_sample(struct replay *replay, const struct perf_data_event *event,
                        const struct perf_record *record)
{
    struct taken_stack stack = {replay, replay_thread(replay, record), record, .root = ROOT_CUT};
    struct replayed_process *process = stack.thread->process;
    uint32_t thread = replay_thread_id(replay, stack.thread);
    uint16_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    uint64_t ip = record->sample.ip;
    replay->frames.count = 0;
    /* A guest's addresses mean nothing in the host. */
    if (mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_USER) {
        bool is_kernel = mode == PERF_RECORD_MISC_KERNEL;
        if (is_kernel)
            add_chain(&stack, PERF_CONTEXT_KERNEL, ip);
        stack.kernel_count = replay->frames.count;
        add_user_frames(&stack, event, is_kernel ? 0 : ip);
        count_as_running(replay, process, ip);
    }
    if (!replay->frames.count)
        VEC_PUSH(replay->frames, 0);
    if (replay->labels_events)
        VEC_PUSH(replay->frames, replay_event_frame(replay, process, event));

    uint32_t number = number_stack(replay, stack.thread, stack.root);
    EMIT(replay->session.sink, EVENT_SAMPLE, record->time_ns,
         .sample = {thread, number, .inferred_frames = (uint32_t)stack.inferred_count});
    replay->session.sample_count++;
    replay_weigh_sample(replay, event, record->sample.period);
}
