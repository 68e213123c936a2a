#include "base/span.h"
#include "record/arch.h"
#include "record/proc.h"
#include "record/ptrace/tracer.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

/* A process has only one tracer, and these want to be that of their children. */
static bool is_debugger(const char *name)
{
    static const char *const names[] = {
        "gdb", "gdbserver", "gdb-multiarch", "lldb-server", "ltrace", "strace", "rr", "dlv"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

static bool has_leak_sanitizer(const char *program)
{
    static const char *const marks[] = {"__asan_init", "__lsan_init", "liblsan.so"};
    AUTO(close) int fd = open(program, O_RDONLY | O_CLOEXEC);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    bool is_found = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        const Elf_Data *names = elf_rawdata(elf_getscn(elf, header.sh_link), NULL);
        for (size_t i = 0; names && names->d_buf && i < COUNT_OF(marks); i++)
            is_found = is_found || memmem(names->d_buf, names->d_size, marks[i], strlen(marks[i]));
    }
    elf_end(elf);
    return is_found;
}

/* LeakSanitizer attaches to its own process at exit, and fails the program if it cannot. */
static bool checks_for_leaks(int pid, const char *program)
{
    if (!has_leak_sanitizer(program))
        return false;
    AUTO(free) char **environment = proc_read_strings(pid, "environ");
    for (char **entry = environment; entry && *entry; entry++)
        if ((starts_with(*entry, "ASAN_OPTIONS=") || starts_with(*entry, "LSAN_OPTIONS=")) &&
            (strstr(*entry, "detect_leaks=0") || strstr(*entry, "detect_leaks=false")))
            return false;
    return true;
}

static uint64_t auxiliary_value(int pid, uint64_t type)
{
    size_t size = 0;
    AUTO(free) Elf64_auxv_t *entries = (Elf64_auxv_t *)proc_read(pid, "auxv", &size);
    for (size_t i = 0; entries && i < size / sizeof *entries; i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

/* The kernel withholds them from a process whose tracer could not have got them itself. */
static bool has_lost_privileges(int pid, const char *program, const struct stat *file)
{
    bool sets_user = file->st_mode & S_ISUID;
    bool sets_group = (file->st_mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP);
    bool has_capabilities = getxattr(program, "security.capability", NULL, 0) > 0;
    return ((sets_user && file->st_uid != auxiliary_value(pid, AT_EUID)) ||
            (sets_group && file->st_gid != auxiliary_value(pid, AT_EGID)) ||
            (has_capabilities && !task_read_field(pid, "status", "\nCapPrm:", 16))) &&
           !task_read_field(pid, "status", "\nNoNewPrivs:", 10);
}

/* Not so for a script, or for a program that was started through a descriptor. */
static bool leads_to(const struct task *task, uint64_t path_address, const struct stat *file)
{
    char path[PATH_MAX] = "";
    task_read_memory(task, path_address, path, sizeof path - 1);
    AUTO(free)
    char *location = xformat("/proc/%d/%s/%s", task->pid, path[0] == '/' ? "root" : "cwd", path);
    struct stat found;
    return stat(location, &found) == 0 && found.st_ino == file->st_ino &&
           found.st_dev == file->st_dev;
}

/* Has the process make the same exec again, as its first instruction. The path, the arguments and
 * the environment are all on its new stack. */
static bool repeat_exec(const struct task *task, struct user_regs_struct user,
                        const struct stat *file)
{
    struct jbi_registers registers;
    arch_take_user_registers(&user, &registers);
    uint64_t sp = registers.value[JBI_SP], count = 0, path = auxiliary_value(task->pid, AT_EXECFN);
    if (!task_read_memory(task, sp, &count, sizeof count) || !leads_to(task, path, file))
        return false;
    uint64_t arguments = sp + sizeof count, environment = arguments + (count + 1) * sizeof count;
    uint64_t code = arch_prepare_exec(&user, path, arguments, environment);
    return code && ptrace(PTRACE_POKETEXT, task->tid, registers.value[JBI_PC], code) == 0 &&
           ptrace(PTRACE_SETREGS, task->tid, NULL, &user) == 0;
}

bool program_must_go_free(struct tracee *tracee, struct user_regs_struct user)
{
    const char *name = tracee->name;
    if (is_debugger(name)) {
        tracer_tell(tracee->tracer,
                    "%s needs ptrace for itself, so it and its children are not sampled", name);
        return true;
    }
    AUTO(free) char *program = xformat("/proc/%d/exe", tracee->task.pid);
    if (checks_for_leaks(tracee->task.pid, program)) {
        tracer_tell(tracee->tracer,
                    "%s is not sampled, because its leak check needs ptrace for itself; to sample "
                    "it, set LSAN_OPTIONS=detect_leaks=0",
                    name);
        return true;
    }
    struct stat file;
    if (stat(program, &file) < 0 || !has_lost_privileges(tracee->task.pid, program, &file))
        return false;
    bool is_repeated = repeat_exec(&tracee->task, user, &file);
    if (is_repeated)
        tracer_tell(tracee->tracer,
                    "%s has privileges of its own, so it and its children are not sampled", name);
    else
        tracer_tell(tracee->tracer,
                    "%s runs without its own privileges, because it is traced; if it fails, record "
                    "as root",
                    name);
    return is_repeated;
}
