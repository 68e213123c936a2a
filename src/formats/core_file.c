#include "formats/core_file.h"

#include "base/clock.h"
#include "base/sort.h"
#include "formats/elf/internal.h"
#include "lib/budget.h"
#include "lib/unwind/arch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <zstd.h>

#define NOTE_OWNER "CORE"

static void read_thread(struct core_file *core, struct cursor *c)
{
    struct elf_prstatus status;
    cursor_copy(c, &status, sizeof status);
    if (c->failed || status.pr_pid <= 0)
        return;
    /* The kernel gives every thread the first one's signal, and gcore's own is SIGSTOP. */
    bool has_signal = !core->threads.count && status.pr_cursig != SIGSTOP;
    struct core_thread thread = {.tid = status.pr_pid, .signal = has_signal ? status.pr_cursig : 0};
    memcpy(&thread.registers, status.pr_reg, sizeof thread.registers);
    VEC_PUSH(core->threads, thread);
}

/* It is of the thread before it. */
static void read_signal(struct core_file *core, struct cursor *c)
{
    siginfo_t info;
    cursor_copy(c, &info, sizeof info);
    struct core_thread *thread = core->threads.items;
    if (c->failed || core->threads.count != 1 || info.si_signo != thread->signal)
        return;
    bool is_fault = info.si_signo == SIGSEGV || info.si_signo == SIGBUS ||
                    info.si_signo == SIGILL || info.si_signo == SIGFPE;
    thread->has_fault_address = is_fault && info.si_code > 0 && info.si_code != SI_KERNEL;
    thread->fault_address = (uintptr_t)info.si_addr;
}

static void read_process(struct core_file *core, struct cursor *c)
{
    struct elf_prpsinfo info;
    cursor_copy(c, &info, sizeof info);
    if (c->failed)
        return;
    core->pid = info.pr_pid;
    core->uid = info.pr_uid;
    memcpy(core->name, info.pr_fname, sizeof core->name - 1);
    memcpy(core->command, info.pr_psargs, sizeof core->command - 1);
    if (ends_with(core->command, " "))
        core->command[strlen(core->command) - 1] = '\0';
}

static void read_auxiliary_vector(struct core_file *core, struct cursor *c)
{
    for (uint64_t type; (type = cursor_u64(c)) != AT_NULL;) {
        uint64_t value = cursor_u64(c);
        if (type == AT_SYSINFO_EHDR)
            core->vdso_address = value;
    }
}

/* A count and a unit for offsets, then the ranges, then their paths. */
static void read_files(struct core_file *core, struct cursor *c)
{
    enum { RANGE_BYTES = 24 };
    uint64_t count = cursor_u64(c), unit = cursor_u64(c);
    struct cursor ranges = cursor_slice(c, MIN(count, SIZE_MAX / RANGE_BYTES) * RANGE_BYTES);
    for (uint64_t i = 0; i < count && !c->failed; i++) {
        uint64_t start = cursor_u64(&ranges), end = cursor_u64(&ranges);
        uint64_t offset = cursor_u64(&ranges) * unit;
        const char *path = cursor_string(c);
        if (!c->failed && start < end)
            VEC_PUSH(core->files, (struct core_mapped_file){start, end - start, offset, path});
    }
}

static void read_notes(struct core_file *core, uint64_t offset, size_t size)
{
    static const struct {
        uint32_t type;
        void (*read)(struct core_file *core, struct cursor *c);
    } readers[] = {
        {NT_PRSTATUS, read_thread}, {NT_SIGINFO, read_signal},        {NT_PRPSINFO, read_process},
        {NT_FILE, read_files},      {NT_AUXV, read_auxiliary_vector},
    };
    Elf_Data *data = elf_getdata_rawchunk(core->elf->elf, (int64_t)offset, size, ELF_T_NHDR);
    GElf_Nhdr note;
    for (size_t at = 0, name_at, body_at;
         data && (at = gelf_getnote(data, at, &note, &name_at, &body_at));) {
        const uint8_t *bytes = data->d_buf;
        if (note.n_namesz != sizeof NOTE_OWNER ||
            memcmp(bytes + name_at, NOTE_OWNER, sizeof NOTE_OWNER) != 0)
            continue;
        struct cursor body = cursor_over(bytes + body_at, note.n_descsz);
        for (size_t i = 0; i < COUNT_OF(readers); i++)
            if (readers[i].type == note.n_type)
                readers[i].read(core, &body);
    }
}

static void read_segments(struct core_file *core)
{
    const struct elf_file *elf = core->elf;
    uint64_t note_budget = elf->image_size;
    VEC_FOR (segment, elf->segments) {
        uint64_t offset = MIN(segment->p_offset, elf->image_size);
        size_t size = MIN(segment->p_filesz, elf->image_size - offset);
        core->missing_bytes += segment->p_filesz - size;
        if (segment->p_type == PT_NOTE && budget_take(&note_budget, size))
            read_notes(core, offset, size);
        if (segment->p_type == PT_LOAD && segment->p_memsz <= UINT64_MAX - segment->p_vaddr)
            VEC_PUSH(core->segments,
                     (struct core_segment){segment->p_vaddr, segment->p_memsz,
                                           segment->p_flags & PF_X, elf->image + offset, size});
    }
    VEC_SORT_BY(core->segments, .address);
    VEC_SORT_BY(core->files, .address);
}

static struct error *explain_other_file(const char *path, int fd, const struct stat *status)
{
    uint32_t magic = 0;
    if (!S_ISREG(status->st_mode))
        return error_suggest(error_new("%s is not a regular file", path), "name a core file");
    if (pread(fd, &magic, sizeof magic, 0) == 0)
        return error_suggest(error_new("%s is empty", path),
                             "a core is left empty where 'ulimit -c' or the disk allows no more");
    if (magic == ZSTD_MAGICNUMBER)
        return error_suggest(error_new("%s is compressed", path),
                             "if it is a core, unpack it with 'zstd -d' or 'coredumpctl dump'");
    return error_suggest(error_new("%s is not a core file", path),
                         "for a running process use 'stack -p PID', and for a profile 'report'");
}

bool core_file_is_at(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    Elf64_Ehdr header;
    return fd >= 0 && pread(fd, &header, sizeof header, 0) == sizeof header &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_CORE;
}

struct error *core_file_open(const char *path, struct core_file *core)
{
    *core = (struct core_file){0};
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_os(errno, "cannot open %s", path);
    core->written_realtime_ns = MAX(timespec_ns(status.st_mtim), 1);
    core->elf = elf_file_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), path, "");
    if (!core->elf)
        return explain_other_file(path, fd, &status);
    const GElf_Ehdr *header = &core->elf->header;
    if (header->e_type != ET_CORE)
        return error_suggest(error_new("%s is a program or a library, not a core file", path),
                             "name just the core: it says which binaries it needs");
    if (header->e_machine != JBI_MACHINE || header->e_ident[EI_CLASS] != ELFCLASS64)
        return error_suggest(error_new("%s is a core of another processor or word size", path),
                             "read it with gdb");
    read_segments(core);
    if (!core->threads.count)
        return error_suggest(error_new("%s is cut short or damaged: it has no threads", path),
                             "make the core again, with room on the disk and no 'ulimit -c'");
    core->pid = core->pid > 0 ? core->pid : core->threads.items[0].tid;
    return NULL;
}

void core_file_close(struct core_file *core)
{
    elf_file_close(core->elf);
    VEC_FREE(core->threads);
    VEC_FREE(core->segments);
    VEC_FREE(core->files);
}

const struct core_segment *core_segment_at(const struct core_file *core, uint64_t address)
{
    size_t below = COUNT_UP_TO(core->segments.items, core->segments.count, .address, address);
    const struct core_segment *segment = below ? &core->segments.items[below - 1] : NULL;
    return segment && address - segment->address < segment->size ? segment : NULL;
}

const struct core_mapped_file *core_mapped_file_at(const struct core_file *core, uint64_t address)
{
    size_t below = COUNT_UP_TO(core->files.items, core->files.count, .address, address);
    const struct core_mapped_file *file = below ? &core->files.items[below - 1] : NULL;
    return file && address - file->address < file->size ? file : NULL;
}

struct elf_bytes core_bytes_at(const struct core_file *core, uint64_t address)
{
    const struct core_segment *segment = core_segment_at(core, address);
    uint64_t skip = segment ? address - segment->address : 0;
    if (!segment || skip >= segment->data_size)
        return (struct elf_bytes){0};
    return (struct elf_bytes){segment->data + skip, segment->data_size - skip, address};
}
