#include "record/process.h"

#include "base/clock.h"
#include "record/announced/announcements.h"
#include "record/arch.h"

#include <stdio.h>

enum { GRANULE_BYTES = 256 };

static void report_mapping(struct recorded_process *process, const struct mapping *mapping)
{
    session_report_mapping(process->session, &process->reported_mappings, process->id, mapping);
}

static void note_if_missing(struct recorded_process *process, const struct binary *binary)
{
    if (binary->elf || binary->kind != MODULE_NATIVE || binary->path[0] != '/')
        return;
    AUTO(free) char *path = proc_path_before_deletion(binary->path);
    /* A file that was deleted before it was mapped is a JIT's memory, and may yet get names. */
    if (!process->is_adopted && strcmp(path, binary->path) != 0)
        return;
    session_note(process->session, NOTE_WARNING,
                 "%s is missing, unreadable or was replaced, so its frames have no names; %s", path,
                 !process->is_adopted ? "keep it readable and unchanged until the recording ends"
                 : process->live_tid
                     ? "root can read the one that the process has"
                     : "put the one that the process had under a directory, at that path and with "
                       "its time of change, and name the directory with --root");
}

static struct live_code *named_code_at(const struct recorded_process *process, uint64_t address)
{
    struct live_code *code = address_space_code_at(&process->space, address);
    return code && !code->is_nameless ? code : NULL;
}

static void on_new_address(struct unwind_listener *listener, uint64_t address, uint64_t time_ns)
{
    struct recorded_process *process = CONTAINER_OF(listener, struct recorded_process, listener);
    const struct mapping *mapping = address_space_mapping_at(&process->space, address);
    if (!mapping)
        return;
    process->was_sampled = true;
    note_if_missing(process, mapping->binary);
    session_report_native(process->session, mapping->binary,
                          mapping_module_address(mapping, address));
    report_mapping(process, mapping);

    struct live_code *code = named_code_at(process, address);
    if (code)
        code_watch_start(process, code, code->bytes, time_ns);
    if (mapping->binary->kind == MODULE_MEMORY && (!code || code->time_ns > time_ns))
        code_watch_keep_departed(process, address, time_ns);
    if (!code && mapping->binary->kind == MODULE_MEMORY &&
        !address_space_ended_code_at(&process->space, address, time_ns)) {
        process->was_sampled_in_generated_code = process->has_new_unnamed_address = true;
        *u64map_slot(&process->sampled_granules, address / GRANULE_BYTES) = time_ns;
        code_windows_keep(process, address, time_ns);
    }
}

static bool is_unannounced(const struct recorded_process *process, uint64_t address)
{
    const struct mapping *mapping = address_space_mapping_at(&process->space, address);
    return mapping && mapping->binary->kind == MODULE_MEMORY && !named_code_at(process, address);
}

static const struct runtime *find_owner_of_unnamed(const struct recorded_process *process,
                                                   const struct unwound_stack *stack)
{
    enum { MAX_FRAMES = 8 };
    size_t caller = stack->count - 1;
    while (caller && stack->count - caller < MAX_FRAMES &&
           is_unannounced(process, unwound_frame_at(stack, caller)->address))
        caller--;
    const struct mapping *mapping =
        address_space_mapping_at(&process->space, unwound_frame_at(stack, caller)->address);
    return mapping && caller < stack->count - 1 ? runtime_that_owns_callees(mapping->binary->path)
                                                : NULL;
}

void process_count_sample(struct recorded_process *process, const struct unwound_stack *stack)
{
    if (stack->count == 0) /* During exec or exit, a sample may have only the kernel's frames. */
        return;
    uint64_t address = unwound_frame_at(stack, stack->count - 1)->address;
    if (process->has_new_unnamed_address && !process->owner_of_unnamed)
        process->owner_of_unnamed = find_owner_of_unnamed(process, stack);
    process->has_new_unnamed_address = false;
    if (!process->is_adopted)
        return;
    process->sample_count++;
    if (is_unannounced(process, address))
        ++*u64map_slot(&process->unnamed_samples, address);
}

void process_count_running(struct recorded_process *process, const struct unwound_stack *stack,
                           uint64_t count)
{
    uint64_t address = stack->count ? unwound_frame_at(stack, stack->count - 1)->address : 0;
    const struct mapping *mapping = address_space_mapping_at(&process->space, address);
    if (mapping && mapping->binary->elf && !named_code_at(process, address))
        session_count_native(process->session, mapping->binary,
                             mapping_module_address(mapping, address), count);
}

bool process_lacks_names(const struct recorded_process *process)
{
    enum { ONE_IN = 20 };
    uint64_t unnamed = 0;
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&process->unnamed_samples, &at));)
        unnamed += named_code_at(process, entry->key) ? 0 : entry->value;
    return unnamed * ONE_IN > process->sample_count;
}

/* A buffered announcement can come after the last sample in its code. */
static bool was_sampled_unannounced(const struct recorded_process *process,
                                    const struct live_code *code, uint64_t since_ns)
{
    if (!process->sampled_granules.count || code->size > MAX_KEPT_CODE_BYTES)
        return false;
    uint64_t last = (code->address + code->size - 1) / GRANULE_BYTES;
    for (uint64_t granule = code->address / GRANULE_BYTES; granule <= last; granule++)
        if (u64map_get(&process->sampled_granules, granule) > since_ns)
            return true;
    return false;
}

static uint64_t earliest_run_ns(const struct recorded_process *process, const struct event *load)
{
    bool is_late = process->runtime && process->runtime->announces_late;
    return load->load.is_undated ? 0 : load->time_ns - (is_late ? MIN(load->time_ns, NS_PER_S) : 0);
}

/* libjitbeacon may write a jitdump or a map too, which must not displace its own, fuller account.
 * The model weeds out the repeats that come too early or too late to be seen here. */
static bool take_if_echo(struct recorded_process *process, const struct event *event)
{
    if (event->library_id || event->kind != EVENT_CODE_LOAD)
        return false;
    const struct live_code *code = address_space_code_at(&process->space, event->load.address);
    if (!code || !code->is_from_library)
        return false;
    if (code->address != event->load.address || code->size != event->load.size)
        process->session->sink->emit(process->session->sink, event);
    return true;
}

void process_change_code(struct recorded_process *process, const struct event *event)
{
    if (take_if_echo(process, event))
        return;
    code_watch_note_departure(process, event);
    /* An image has the better unwind rules. */
    bool is_in_image = event->kind == EVENT_CODE_LOAD && gdb_watch_take_load(process, event);
    struct live_code *code = process->session->lists_only || is_in_image
                                 ? NULL
                                 : address_space_change_code(&process->space, event);
    if (code && !code->is_dated)
        process->session->stir_ns = event->time_ns;
    if (code && event->library_id)
        code->is_from_library = true;
    if (code && code->is_undated_replacement)
        process->session->haste_ns = event->time_ns;
    struct event without_bytes = *event;
    if (event->kind == EVENT_CODE_LOAD && !process->session->lists_only)
        without_bytes.load.bytes = NULL;
    if (event->kind != EVENT_CODE_LOAD || !image_loads_pass_on_reuse(process, without_bytes))
        process->session->sink->emit(process->session->sink, &without_bytes);
    if (event->kind != EVENT_CODE_LOAD || !code)
        return;
    code_watch_take_load(code, event->load.name);
    if (was_sampled_unannounced(process, code, earliest_run_ns(process, event)))
        code_watch_start(process, code, event->load.bytes, event->time_ns);
}

void process_report_kernel(struct recorded_process *process, uint64_t address)
{
    struct binary *kernel = binaries_get_kernel(&process->session->binaries);
    session_report_native(process->session, kernel, address);
    report_mapping(process, &(struct mapping){.binary = kernel,
                                              .address = arch_kernel_start,
                                              .size = UINT64_MAX - arch_kernel_start,
                                              .module_address = arch_kernel_start});
}

/* The kernel marks the path of a file that an upgrade has replaced. */
static const struct runtime *runtime_of_mapped_file(const char *path)
{
    AUTO(free) char *plain = proc_path_before_deletion(path);
    const struct runtime *runtime = runtime_of_binary(plain);
    return runtime && !runtime->is_library ? runtime : NULL;
}

void process_map(struct recorded_process *process, const struct observed_mapping *observed,
                 uint64_t time_ns)
{
    if (announcements_take_marker(process, observed))
        return;
    struct mapping mapping = {
        .binary = binaries_get(&process->session->binaries, &observed->file,
                               proc_root_path(process->root), process->live_tid),
        .address = observed->address,
        .size = observed->size,
        .module_address = observed->file_offset,
        .time_ns = time_ns,
        .is_shared = observed->is_shared,
    };
    /* What has been appended to a binary, such as a Lisp heap, is no part of it. */
    if (mapping.binary->elf &&
        !elf_file_address_of_offset(mapping.binary->elf, observed->file_offset,
                                    &mapping.module_address))
        mapping.binary = binaries_get(&process->session->binaries,
                                      &(struct mapped_file){.path = "//anon"}, "", 0);
    process->announcements.library.has_new_modules |= mapping.binary->kind != MODULE_MEMORY;
    if (mapping.binary->kind == MODULE_MEMORY) {
        if (!process->has_generated_code) /* A JIT's first moments are its most changeable. */
            process->session->haste_ns = mapping.time_ns;
        process->has_generated_code = true;
    } else if (!process->runtime || process->is_adopted) {
        const struct runtime *runtime = runtime_of_mapped_file(observed->file.path);
        if (mapping.binary->elf && (!process->program.binary || (runtime && !process->runtime)))
            process->program = mapping;
        process->runtime = process->runtime ? process->runtime : runtime;
        /* A library that we find may lie over code that was announced and freed long ago, so it
         * counts as new. But a runtime announces code in its own binary, as V8 does builtins. */
        if (runtime && process->is_adopted)
            mapping.time_ns = process->start_ns;
    }
    address_space_map(&process->space, mapping);
    /* The profile tells from these whose code is announced, so it needs them even unsampled. */
    if (mapping.binary->elf && binary_may_announce_code(mapping.binary->path)) {
        session_report_module(process->session, mapping.binary);
        report_mapping(process, &mapping);
    }
    gdb_watch_take_mapping(process, &mapping);
}

uint64_t process_find_export(const struct recorded_process *process, const char *name)
{
    const struct mapping *program = &process->program;
    uint64_t address =
        program->binary ? elf_file_find_variable(program->binary->elf, name, true) : 0;
    return address ? program->address - program->module_address + address : 0;
}

struct scan {
    struct recorded_process *process;
    uint64_t time_ns;
};

static void take_scanned(void *context, const struct observed_mapping *observed)
{
    const struct scan *scan = context;
    process_map(scan->process, observed, scan->time_ns);
}

void process_scan_mappings(struct recorded_process *process)
{
    proc_list_mappings(process->live_tid, take_scanned, &(struct scan){process, now_ns()});
}

void process_report_mappings(struct recorded_process *process)
{
    const struct range *range;
    for (uint64_t at = 0; (range = range_map_next(&process->space.mappings, at)); at = range->end) {
        const struct mapping *mapping = CONTAINER_OF(range->value, struct mapping, shared);
        session_report_module(process->session, mapping->binary);
        report_mapping(process, mapping);
    }
}

void process_list_binaries(const struct recorded_process *process, struct u64map *ids)
{
    if (process->program.binary)
        *u64map_slot(ids, process->program.binary->id) = true;
    const struct range *range;
    for (uint64_t at = 0; (range = range_map_next(&process->space.mappings, at)); at = range->end)
        *u64map_slot(ids, CONTAINER_OF(range->value, struct mapping, shared)->binary->id) = true;
}

void process_shed(struct recorded_process *process)
{
    enum { LARGE = 20000 };
    unwinder_shed(process->unwinder);
    if (process->reported_mappings.count > LARGE)
        u64map_free(&process->reported_mappings);
    if (process->sampled_granules.count > LARGE)
        u64map_free(&process->sampled_granules);
    if (process->unnamed_samples.count > LARGE) {
        u64map_free(&process->unnamed_samples);
        process->sample_count = 0;
    }
}

bool process_has_pid_namespace(const struct recorded_process *process)
{
    while (process->forked_from && process->identity.inner_pid == process->pid)
        process = process->forked_from; /* A forked child's identity is not always read. */
    return process->identity.inner_pid != process->pid;
}

void process_reach_through(struct recorded_process *process, int tid)
{
    process->live_tid = process->live_memory.pid = tid;
    process->has_lost_live_tid = false;
}

static void note_refusal(struct recorded_process *process)
{
    if (process->live_memory.was_refused)
        session_note(process->session, NOTE_WARNING,
                     "reading the memory of %s was refused, so stacks through generated code and "
                     "very deep ones may be cut or inferred; %s",
                     process->name, proc_advice_on_refusal());
}

static void free_process(struct shared *shared)
{
    /* A loop, since a line of forks can be long. */
    for (struct recorded_process *process = (struct recorded_process *)shared; process;) {
        struct recorded_process *parent = process->forked_from;
        announcements_finish(process);
        code_watch_finish(process);
        postgres_finish(process);
        sbcl_watch_free(process->sbcl);
        note_refusal(process);
        unwinder_free(process->unwinder);
        address_space_free(&process->space);
        shared_release((struct shared *)process->root);
        thread_rows_free(&process->thread_rows);
        u64map_free(&process->unnamed_samples);
        u64map_free(&process->reported_mappings);
        u64map_free(&process->sampled_granules);
        free(process);
        process = parent && --parent->shared.holders == 0 ? parent : NULL;
    }
}

/* `memory` is NULL for a live process. */
static struct recorded_process *allocate(struct session *session, int pid, uint64_t start_ns,
                                         struct target_memory *memory)
{
    struct recorded_process *process = xmalloc(sizeof *process);
    *process = (struct recorded_process){
        .shared = {1, free_process},
        .session = session,
        .id = session->process_count++,
        .pid = pid,
        .live_tid = pid,
        .start_ns = start_ns,
        .start_realtime_ns = clock_ns(CLOCK_REALTIME) - (now_ns() - start_ns),
        .identity = {pid, geteuid()},
        .memory = memory ? memory : &process->live_memory.memory,
        .live_memory = process_memory_of(pid),
        .listener = {on_new_address},
    };
    process->unwinder = unwinder_new(&process->space, process->memory, &process->listener);
    announcements_init(process);
    return process;
}

static void report_process(const struct recorded_process *process)
{
    uint32_t parent = process->forked_from ? process->forked_from->id : NO_ID;
    EMIT(process->session->sink, EVENT_PROCESS, process->start_ns,
         .process = {process->id, (uint32_t)process->pid, parent, JBI_MACHINE, process->name});
}

struct recorded_process *process_new(struct session *session, const struct observation *birth,
                                     struct recorded_process *before)
{
    struct recorded_process *process = allocate(session, birth->pid, birth->time_ns, NULL);
    if (before) {
        process->identity.uid = before->identity.uid;
        process->root = (struct proc_root *)shared_hold((struct shared *)before->root);
    }
    if (before && birth->kind == OBSERVED_FORK) {
        process->forked_from = (struct recorded_process *)shared_hold(&before->shared);
        process->runtime = before->runtime;
        process->has_generated_code = before->has_generated_code;
        address_space_fork(&process->space, &before->space);
        process->program = before->program;
        library_inherit(process);
        gdb_watch_inherit(process);
        postgres_inherit(process);
        sbcl_inherit(process);
        memcpy(process->name, before->name, sizeof process->name);
    } else if (birth->kind == OBSERVED_EXEC) {
        if (before)
            announcements_note_exec(before, birth->time_ns);
        memcpy(process->name, birth->name, sizeof process->name);
        process->identity = before ? before->identity : process->identity;
    }
    if (birth->kind == OBSERVED_EXEC || process->has_generated_code) {
        proc_update_root(process->pid, &process->root);
        proc_read_identity(process->pid, &process->identity);
    }
    report_process(process);
    heirs_join(process);
    return process;
}

struct recorded_process *process_adopt(struct session *session, const struct adoption *adoption)
{
    struct recorded_process *process =
        allocate(session, adoption->pid, adoption->start_ns, adoption->memory);
    process->is_adopted = true;
    process->start_realtime_ns = adoption->start_realtime_ns;
    process->end_realtime_ns = adoption->end_realtime_ns;
    process->identity.uid = adoption->uid;
    process->root = (struct proc_root *)shared_hold((struct shared *)adoption->root);
    snprintf(process->name, sizeof process->name, "%s", adoption->name);
    process_reach_through(process, adoption->live_tid);
    proc_update_root(process->live_tid, &process->root);
    proc_read_identity(process->live_tid, &process->identity);
    report_process(process);
    /* Before the mappings, so that they are newer than its lines. */
    announcements_read_old_map(process);
    return process;
}
