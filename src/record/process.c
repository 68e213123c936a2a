#include "record/process.h"

#include "record/announcements.h"
#include "record/arch.h"

#include <stdio.h>

enum {
    GRANULE_BYTES = 256,
    MAX_SAVED_CODE_BYTES = 16 << 20, /* A larger "function" is a label for a whole region. */
};

static void report_mapping(struct recorded_process *process, const struct mapping *mapping)
{
    uint64_t key = hash_u64(hash_u64(mapping->address) + mapping->time_ns) + mapping->binary->id;
    if ((*u64map_slot(&process->reported_mappings, key))++)
        return;
    EMIT(process->session->sink, EVENT_MAPPING, mapping->time_ns,
         .mapping = {process->id, mapping->binary->id, mapping->address, mapping->size,
                     mapping->module_address, mapping->is_shared});
}

/* The profile keeps the bytes of sampled code only: as announced if we have those. */
static void save_code(struct recorded_process *process, struct live_code *code,
                      const uint8_t *bytes, uint64_t time_ns)
{
    AUTO(free) uint8_t *copy = NULL;
    code->was_sampled = true;
    if (!bytes && code->size <= MAX_SAVED_CODE_BYTES) {
        struct target_memory *memory = &process->memory.memory;
        copy = xmalloc(code->size);
        if (memory->read(memory, code->address, copy, code->size) == code->size)
            bytes = copy;
    }
    if (bytes && code->size <= MAX_SAVED_CODE_BYTES)
        EMIT(process->session->sink, EVENT_CODE_BYTES, MAX(time_ns, code->time_ns),
             .bytes = {process->id, code->address, code->size, bytes});
    live_code_drop_bytes(code);
}

static void on_new_address(struct unwind_listener *listener, uint64_t address, uint64_t time_ns)
{
    struct recorded_process *process = CONTAINER_OF(listener, struct recorded_process, listener);
    const struct mapping *mapping = address_space_mapping_at(&process->space, address);
    if (!mapping)
        return;
    session_report_native(process->session, mapping->binary,
                          mapping_module_address(mapping, address));
    report_mapping(process, mapping);

    struct live_code *code = address_space_code_at(&process->space, address);
    if (code && !code->was_sampled)
        save_code(process, code, code->bytes, time_ns);
    if (!code && mapping->binary->kind == MODULE_MEMORY) {
        process->was_sampled_in_generated_code = true;
        *u64map_slot(&process->sampled_granules, address / GRANULE_BYTES) = time_ns;
    }
}

/* A buffered announcement can come after the last sample in its code. */
static bool was_sampled_unannounced(const struct recorded_process *process,
                                    const struct live_code *code, uint64_t since_ns)
{
    if (!process->sampled_granules.count || code->size > MAX_SAVED_CODE_BYTES)
        return false;
    uint64_t last = (code->address + code->size - 1) / GRANULE_BYTES;
    for (uint64_t granule = code->address / GRANULE_BYTES; granule <= last; granule++)
        if (u64map_get(&process->sampled_granules, granule) > since_ns)
            return true;
    return false;
}

void process_change_code(struct recorded_process *process, const struct event *event)
{
    struct live_code *code = address_space_change_code(&process->space, event);
    if (code && code->has_replaced_code && !code->is_dated)
        process->session->haste_ns = event->time_ns;
    struct event without_bytes = *event;
    if (event->kind == EVENT_CODE_LOAD)
        without_bytes.load.bytes = NULL;
    process->session->sink->emit(process->session->sink, &without_bytes);
    if (event->kind == EVENT_CODE_LOAD && code &&
        was_sampled_unannounced(process, code, event->load.is_undated ? 0 : event->time_ns))
        save_code(process, code, event->load.bytes, event->time_ns);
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

void process_map(struct recorded_process *process, const struct observation *seen)
{
    const struct observed_mapping *observed = &seen->mapping;
    if (announcements_take_marker(process, observed))
        return;
    struct mapping mapping = {
        .binary = binaries_get(&process->session->binaries, &observed->file,
                               proc_root_path(process->root), process->pid),
        .address = observed->address,
        .size = observed->size,
        .module_address = observed->file_offset,
        .time_ns = seen->time_ns,
        .is_shared = observed->is_shared,
    };
    if (mapping.binary->elf)
        elf_file_address_of_offset(mapping.binary->elf, observed->file_offset,
                                   &mapping.module_address);
    if (mapping.binary->kind == MODULE_MEMORY)
        process->has_generated_code = true;
    else if (!process->runtime)
        process->runtime = runtime_of_binary(observed->file.path);
    address_space_map(&process->space, mapping);
}

static void free_process(struct shared *shared)
{
    /* A loop, since a line of forks can be long. */
    for (struct recorded_process *process = (struct recorded_process *)shared; process;) {
        struct recorded_process *parent = process->forked_from;
        announcements_finish(process);
        unwinder_free(process->unwinder);
        address_space_free(&process->space);
        shared_release((struct shared *)process->root);
        u64map_free(&process->reported_mappings);
        u64map_free(&process->sampled_granules);
        free(process);
        process = parent && --parent->shared.holders == 0 ? parent : NULL;
    }
}

struct recorded_process *process_new(struct session *session, const struct observation *birth,
                                     struct recorded_process *before)
{
    struct recorded_process *process = xmalloc(sizeof *process);
    *process = (struct recorded_process){
        .shared = {1, free_process},
        .session = session,
        .id = session->process_count++,
        .pid = birth->pid,
        .start_ns = birth->time_ns,
        .identity = {birth->pid, before ? before->identity.uid : geteuid()},
        .root = before ? (struct proc_root *)shared_hold((struct shared *)before->root) : NULL,
        .memory = process_memory_of(birth->pid),
        .listener = {on_new_address},
    };
    process->unwinder = unwinder_new(&process->space, &process->memory.memory, &process->listener);
    if (before && birth->kind == OBSERVED_FORK) {
        process->forked_from = (struct recorded_process *)shared_hold(&before->shared);
        process->runtime = before->runtime;
        process->has_generated_code = before->has_generated_code;
        address_space_fork(&process->space, &before->space);
        memcpy(process->name, before->name, sizeof process->name);
    } else if (birth->kind == OBSERVED_EXEC) {
        memcpy(process->name, birth->name, sizeof process->name);
        process->identity = before ? before->identity : process->identity;
    }
    if (birth->kind == OBSERVED_EXEC || process->has_generated_code) {
        proc_update_root(process->pid, &process->root);
        proc_read_identity(process->pid, &process->identity);
    }
    announcements_init(process);
    EMIT(session->sink, EVENT_PROCESS, birth->time_ns,
         .process = {process->id, (uint32_t)process->pid, process->forked_from ? before->id : NO_ID,
                     JBI_MACHINE, process->name});
    return process;
}
