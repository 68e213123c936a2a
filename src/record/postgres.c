#include "record/postgres.h"

#include "record/process.h"
#include "runtimes/files.h"

#include <errno.h>
#include <fcntl.h>

static const char *const variable_names[POSTGRES_VARIABLE_COUNT] = {
    [POSTGRES_JITDUMP_SWITCH] = "jit_profiling_support",
    [POSTGRES_GDB_SWITCH] = "jit_debugging_support",
    /* It is set once the configuration has been read, which would undo an earlier change. */
    [POSTGRES_START_TIME] = "PgStartTime",
};

static bool read_variable(int memory_fd, const struct postgres_watch *watch,
                          enum postgres_variable variable, void *to, size_t size)
{
    return pread(memory_fd, to, size, (off_t)watch->variables[variable]) == (ssize_t)size;
}

static bool is_on(int memory_fd, const struct postgres_watch *watch, enum postgres_variable which)
{
    uint8_t value = 0;
    return read_variable(memory_fd, watch, which, &value, sizeof value) && value;
}

static bool set_switch(int memory_fd, const struct postgres_watch *watch, uint8_t value)
{
    return pwrite(memory_fd, &value, 1, (off_t)watch->variables[watch->wanted]) == 1;
}

static bool runs_its_program(const struct recorded_process *process, int memory_fd)
{
    const struct mapping *program = &process->program;
    uint64_t entry = elf_file_entry_point(program->binary->elf);
    struct elf_bytes expected = elf_file_bytes_at(program->binary->elf, entry);
    uint8_t code[256];
    off_t address = (off_t)(program->address - program->module_address + entry);
    return expected.size >= sizeof code &&
           pread(memory_fd, code, sizeof code, address) == sizeof code &&
           memcmp(code, expected.data, sizeof code) == 0;
}

/* We hear of a process late, so by now its pid may be running another program. The descriptor stays
 * with the address space that it was opened on, so what is checked through it remains true. */
static int open_memory(struct recorded_process *process)
{
    struct postgres_watch *watch = &process->postgres;
    AUTO(free) char *path = xformat("/proc/%d/mem", process->live_tid);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    watch->is_refused |= fd < 0 && errno != ENOENT && errno != ESRCH;
    uint64_t start_time = 0;
    if (fd >= 0 && read_variable(fd, watch, POSTGRES_START_TIME, &start_time, sizeof start_time) &&
        start_time &&
        (watch->start_time ? start_time == watch->start_time : runs_its_program(process, fd))) {
        watch->start_time = start_time;
        return fd;
    }
    auto_close(&fd);
    return -1;
}

/* A jitdump loses nothing, but LLVM complains in the log if it cannot write one, and has to be told
 * where. The list for debuggers needs no file. */
static bool can_dump_for_us(const struct recorded_process *process)
{
    const struct hints *hints = process->session->hints;
    const char *ours = hints ? hints_our_value(hints, "JITDUMPDIR") : NULL;
    AUTO(free) char **environment = ours ? proc_read_strings(process->live_tid, "environ") : NULL;
    const char *theirs = environment_value(environment, "JITDUMPDIR");
    return ours && theirs && strcmp(ours, theirs) == 0 && !process->root &&
           process->identity.uid == geteuid();
}

static void switch_on(struct recorded_process *process)
{
    struct postgres_watch *watch = &process->postgres;
    bool is_new = !watch->start_time;
    AUTO(close) int fd = open_memory(process);
    if (fd < 0)
        return;
    if (is_new)
        watch->wanted = can_dump_for_us(process) ? POSTGRES_JITDUMP_SWITCH : POSTGRES_GDB_SWITCH;
    bool is_announcing =
        is_on(fd, watch, POSTGRES_JITDUMP_SWITCH) || is_on(fd, watch, POSTGRES_GDB_SWITCH);
    if (is_announcing || !set_switch(fd, watch, true))
        return;
    watch->is_switched_by_us = true;
    if (watch->wanted == POSTGRES_GDB_SWITCH)
        session_note(process->session, NOTE_INFO, "%s", process->runtime->side_effect);
}

static bool is_server(struct recorded_process *process)
{
    struct postgres_watch *watch = &process->postgres;
    if (!watch->is_looked_up && process->runtime &&
        strcmp(process->runtime->name, "PostgreSQL") == 0) {
        for (size_t i = 0; i < POSTGRES_VARIABLE_COUNT; i++)
            watch->variables[i] = process_find_export(process, variable_names[i]);
        watch->is_looked_up = true;
    }
    return watch->variables[POSTGRES_JITDUMP_SWITCH] && watch->variables[POSTGRES_GDB_SWITCH] &&
           watch->variables[POSTGRES_START_TIME];
}

void postgres_poll(struct recorded_process *process)
{
    if (process->session->gives_hints && process->thread_count && !process->postgres.start_time &&
        is_server(process))
        switch_on(process);
}

void postgres_inherit(struct recorded_process *child)
{
    struct recorded_process *parent = child->forked_from;
    if (!is_server(parent))
        return;
    /* Each time, since a reload of the configuration can undo it. */
    if (child->session->gives_hints)
        switch_on(parent);
    child->postgres = parent->postgres;
    child->postgres.dump_directory = NULL;
    if (child->session->gives_hints)
        switch_on(child); /* The fork may have come first. */
    else
        postgres_switch_back(child);
}

static bool is_dump_for_us(const struct recorded_process *process)
{
    const struct postgres_watch *watch = &process->postgres;
    if (!watch->is_switched_by_us || watch->wanted != POSTGRES_JITDUMP_SWITCH)
        return false;
    const char *options = hints_user_value(process->session->hints, "PGOPTIONS");
    return !options || !strstr(options, variable_names[POSTGRES_JITDUMP_SWITCH]);
}

bool postgres_judge_dump(struct recorded_process *process, const char *path, bool *is_for_us)
{
    if (!is_server(process))
        return false;
    *is_for_us = is_dump_for_us(process) && hints_own_path(process->session->hints, path);
    if (*is_for_us && !process->postgres.dump_directory)
        process->postgres.dump_directory = xformat("%.*s", (int)(file_name_of(path) - path), path);
    return true;
}

void postgres_switch_back(struct recorded_process *process)
{
    AUTO(close) int fd = process->postgres.is_switched_by_us ? open_memory(process) : -1;
    if (fd >= 0)
        set_switch(fd, &process->postgres, false);
}

void postgres_finish(struct recorded_process *process)
{
    struct postgres_watch *watch = &process->postgres;
    if (watch->dump_directory) {
        rmdir(watch->dump_directory);
    } else if (is_dump_for_us(process)) {
        /* A dump that we never heard of would be taken for the user's. */
        AUTO(free) char *pattern = xformat(".debug/jit/*/jit-%d.dump", process->identity.inner_pid);
        for_each_match(hints_our_value(process->session->hints, "JITDUMPDIR"), pattern,
                       remove_own_file);
    }
    free(watch->dump_directory);
    if (watch->is_refused && !watch->start_time && process->was_sampled_in_generated_code)
        session_note(process->session, NOTE_WARNING,
                     "could not make PostgreSQL announce its code, since writing to its memory was "
                     "refused; %s",
                     proc_advice_on_refusal());
}
