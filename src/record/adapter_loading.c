#include "record/adapter_loading.h"

#include "base/clock.h"

/* A runtime that was started a moment ago needs this long to load its binary and get ready. */
#define START_UP_NS (500 * NS_PER_MS)

struct search {
    struct running_runtime found;
    struct process_memory memory;
    const struct runtime *runtime;
    struct binaries binaries;
    struct proc_root *root;
};

static bool read_memory(const struct running_runtime *runtime, uint64_t address, void *bytes,
                        size_t size)
{
    struct target_memory *memory = &CONTAINER_OF(runtime, struct search, found)->memory.memory;
    return memory->read(memory, address, bytes, size) == size;
}

static void consider(void *context, const struct observed_mapping *mapping)
{
    struct search *search = context;
    AUTO(free) char *path = proc_path_before_deletion(mapping->file.path);
    const struct runtime *runtime = search->runtime ? NULL : runtime_of_binary(path);
    if (!runtime || !runtime->attach)
        return;
    struct elf_file *elf = binaries_get(&search->binaries, &mapping->file,
                                        proc_root_path(search->root), search->memory.pid)
                               ->elf;
    uint64_t own_address;
    if (!elf || !elf_file_address_of_offset(elf, mapping->file_offset, &own_address))
        return;
    search->runtime = runtime;
    search->found.binary = elf;
    search->found.load_bias = mapping->address - own_address;
}

static void await_start_up(const struct running_process *target)
{
    struct timespec ready = timespec_of_ns(target->start_ns + START_UP_NS);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &ready, NULL);
}

static bool has_name_of_runtime(const struct running_process *target)
{
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->attach && starts_with(target->name, (*runtime)->command))
            return true;
    return false;
}

static void load(struct running_process *target, struct search *search)
{
    await_start_up(target);
    const char *remark = NULL;
    AUTO(error_free) struct error *error = search->runtime->attach(&search->found, &remark);
    AUTO(free) char *reason = error ? error_message(error) : NULL;
    if (error && search->memory.was_refused)
        target->adapter_note =
            xformat("cannot load our adapter into %s: its memory cannot be read; %s", target->name,
                    proc_advice_on_refusal());
    else if (error)
        target->adapter_note = xformat("cannot load our adapter into %s: %s", target->name, reason);
    else if (remark)
        target->adapter_note = xformat("loaded our adapter into %s. %s", target->name, remark);
}

void adapter_load_into(struct running_process *target)
{
    if (has_name_of_runtime(target))
        await_start_up(target);
    struct proc_identity identity = {.inner_pid = target->pid};
    proc_read_identity(target->live_tid, &identity);
    struct search search = {
        .found = {target->pid, target->pid_fd, identity.inner_pid, .read = read_memory},
        .memory = process_memory_of(target->live_tid)};
    proc_update_root(target->live_tid, &search.root);
    proc_list_mappings(target->live_tid, consider, &search);
    if (search.runtime)
        load(target, &search);
    binaries_free(&search.binaries);
    shared_release((struct shared *)search.root);
}
