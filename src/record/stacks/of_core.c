#include "base/clock.h"
#include "base/file.h"
#include "formats/core_file.h"
#include "record/announced/announcements.h"
#include "record/arch.h"
#include "record/stacks.h"
#include "record/stacks/stack_taker.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

/* A core is of the moment after everything that its process announced, on whatever clock. */
#define CORE_TIME_NS (UINT64_C(1) << 62)

/* No file has this inode, so no file is taken for the mapped one. */
#define NO_SUCH_INODE UINT64_MAX

/* Code that the core leaves out is read from its binary, by the unwinder. */
struct core_memory {
    struct target_memory memory;
    const struct core_file *core;
    const struct recorded_process *process;
};

/* Returns -1 unless it is a regular file that was last changed before the core was written. */
static int open_if_older(const struct recorded_process *process, const char *path)
{
    AUTO(held) struct held_file held = file_hold(proc_root_path(process->root), path);
    struct stat status;
    if (stat(held.path, &status) < 0 || !S_ISREG(status.st_mode) ||
        timespec_ns(status.st_mtim) > process->end_realtime_ns)
        return -1;
    return open(held.path, O_RDONLY | O_CLOEXEC);
}

/* A file that is no binary, such as a Lisp image. */
static int open_data_file(const struct recorded_process *process, const char *path)
{
    char magic[SELFMAG];
    int fd = open_if_older(process, path);
    if (pread(fd, magic, sizeof magic, 0) == sizeof magic && memcmp(magic, ELFMAG, SELFMAG) != 0)
        return fd;
    auto_close(&fd);
    return -1;
}

static size_t read_left_out(const struct core_memory *memory, uint64_t address, void *to,
                            size_t size)
{
    const struct core_mapped_file *mapped = core_mapped_file_at(memory->core, address);
    const struct core_segment *segment = core_segment_at(memory->core, address);
    if (segment && (segment->data_size || memory->core->missing_bytes))
        return 0; /* It was cut off, and may have differed from the file. */
    AUTO(close) int fd = mapped ? open_data_file(memory->process, mapped->path) : -1;
    if (fd < 0)
        return 0;
    uint64_t offset = address - mapped->address;
    ssize_t done =
        pread(fd, to, MIN(size, mapped->size - offset), (off_t)(mapped->file_offset + offset));
    return done > 0 ? (size_t)done : 0;
}

static size_t read_core(struct target_memory *target, uint64_t address, void *to, size_t size)
{
    const struct core_memory *memory = (const struct core_memory *)target;
    size_t done = 0;
    for (size_t length = 1; done < size && length; done += length) {
        struct elf_bytes bytes = core_bytes_at(memory->core, address + done);
        length = bytes.data
                     ? MIN(bytes.size, size - done)
                     : read_left_out(memory, address + done, (uint8_t *)to + done, size - done);
        if (bytes.data)
            memcpy((uint8_t *)to + done, bytes.data, length);
    }
    return done;
}

/* One load of a file: a run of mappings with its path. */
struct loaded_file {
    char *path;
    struct elf_file *in_core; /* Its headers: the kernel and gcore keep a binary's first page. */
    struct elf_file *on_disk; /* Only if there is no build id, and it seems to be the same. */
    struct mapped_file identity;
};

static void free_loaded_file(struct loaded_file *file)
{
    elf_file_close(file->in_core);
    elf_file_close(file->on_disk);
    free(file->path);
    *file = (struct loaded_file){0};
}

/* With no build id to go by, it must be older than the core and start with the same bytes. */
static struct elf_file *open_if_unchanged(const struct recorded_process *process, const char *path,
                                          struct elf_bytes first_page)
{
    int fd = open_if_older(process, path);
    if (fd < 0)
        return NULL;
    AUTO(free) uint8_t *start = xcalloc(1, first_page.size);
    if (first_page.data && (pread(fd, start, first_page.size, 0) < 0 ||
                            memcmp(start, first_page.data, first_page.size) != 0)) {
        auto_close(&fd);
        return NULL;
    }
    return elf_file_open(fd, path, proc_root_path(process->root));
}

static void identify(struct loaded_file *file, const struct recorded_process *process,
                     const struct core_file *core, const struct core_mapped_file *first)
{
    free_loaded_file(file);
    struct elf_bytes page = {0};
    if (first->file_offset == 0)
        page = core_bytes_at(core, first->address);
    page.size = MIN(page.size, (size_t)getpagesize());
    file->in_core = elf_file_open_image(page.data, page.size, first->path);
    const char *build_id = file->in_core ? elf_file_build_id(file->in_core) : "";
    /* The build id finds a file that was deleted and has been put back. */
    file->path = *build_id ? proc_path_before_deletion(first->path) : xstrdup(first->path);
    file->identity = (struct mapped_file){.path = file->path, .build_id = build_id};
    if (*build_id || announcements_is_marker(first->path))
        return;
    file->on_disk = open_if_unchanged(process, first->path, page);
    AUTO(close)
    int data_fd = file->on_disk || file->in_core ? -1 : open_data_file(process, first->path);
    file->identity.inode = file->on_disk || data_fd >= 0 ? 0 : NO_SUCH_INODE;
}

static bool is_executable(const struct core_file *core, const struct loaded_file *file,
                          const struct core_mapped_file *mapped)
{
    const struct core_segment *segment = core_segment_at(core, mapped->address);
    if (segment)
        return segment->is_executable;
    const struct elf_file *headers = file->in_core ? file->in_core : file->on_disk;
    return headers ? elf_file_has_code_at(headers, mapped->file_offset, mapped->size)
                   : announcements_is_marker(mapped->path);
}

static void map_files(struct recorded_process *process, const struct core_file *core)
{
    CLEANUP(free_loaded_file) struct loaded_file file = {0};
    const struct core_mapped_file *first = NULL;
    VEC_FOR (mapped, core->files) {
        if (!first || mapped->file_offset == 0 || strcmp(first->path, mapped->path) != 0)
            identify(&file, process, core, first = mapped);
        struct observed_mapping mapping = {mapped->address, mapped->size, mapped->file_offset,
                                           .file = file.identity};
        if (is_executable(core, &file, mapped))
            process_map(process, &mapping, CORE_TIME_NS);
    }
}

static void map_memory(struct recorded_process *process, const struct core_file *core)
{
    /* The vDSO is that of the kernel that wrote the core, which need not be ours. */
    struct elf_bytes vdso = core_bytes_at(core, core->vdso_address);
    binaries_set_vdso(&process->session->binaries,
                      elf_file_open_image(vdso.data, vdso.size, "[vdso]"));
    VEC_FOR (segment, core->segments) {
        const char *path = segment->address == core->vdso_address ? "[vdso]" : "//anon";
        struct observed_mapping mapping = {segment->address, segment->size,
                                           .file = {.path = path, .build_id = ""}};
        if (segment->is_executable && !core_mapped_file_at(core, segment->address))
            process_map(process, &mapping, CORE_TIME_NS);
    }
}

static void take_threads(struct stack_taker *taker, const struct core_file *core,
                         struct stack_dump *dump)
{
    VEC_FOR (found, core->threads) {
        struct dumped_thread thread = {.tid = (uint32_t)found->tid,
                                       .state = "",
                                       .signal = found->signal,
                                       .has_fault_address = found->has_fault_address,
                                       .fault_address = found->fault_address};
        struct jbi_registers registers;
        arch_take_user_registers(&found->registers, &registers);
        stack_taker_take(taker, &thread, &registers, CORE_TIME_NS);
        VEC_PUSH(dump->threads, thread);
    }
}

struct error *stacks_of_core(const char *path, const char *root, enum debug_info_choice debug_info,
                             struct stack_dump *dump)
{
    CLEANUP(core_file_close) struct core_file core = {0};
    TRY(core_file_open(path, &core));
    int root_fd = root ? open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (root && root_fd < 0)
        return error_suggest(error_os(errno, "cannot use %s as the root", root),
                             "name a directory that has the process's files at their old paths");

    struct core_memory memory = {{read_core, .is_frozen = true}, .core = &core};
    struct adoption adoption = {.pid = core.pid,
                                .name = core.name,
                                .memory = &memory.memory,
                                .root = root ? proc_root_new(root_fd, -1) : NULL,
                                .uid = core.uid,
                                .end_realtime_ns = core.written_realtime_ns};
    struct stack_taker taker = stack_taker_open();
    tracker_read_debug_info(taker.tracker, debug_info, 0);
    memory.process = taker.process = tracker_adopt(taker.tracker, &adoption);
    shared_release((struct shared *)adoption.root);
    if (core.missing_bytes)
        session_note(taker.process->session, NOTE_WARNING,
                     "%s is cut short by %" PRIu64 " bytes, so stacks may be cut too", path,
                     core.missing_bytes);
    if (!core.files.count)
        session_note(taker.process->session, NOTE_WARNING,
                     "%s does not list the files that were mapped, so native code has no names",
                     path);
    map_memory(taker.process, &core);
    map_files(taker.process, &core);
    VEC_FOR (segment, core.segments)
        registry_find_in_module(&memory.memory, segment->address,
                                &taker.process->announcements.library.copies);
    library_look(taker.process, CORE_TIME_NS);
    announcements_catch_up(taker.process);
    take_threads(&taker, &core, dump);
    dump->profile = stack_taker_finish(&taker, core.command);
    return NULL;
}
