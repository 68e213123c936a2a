#include "unwind/binary.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/sort.h"
#include "base/span.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <xxhash.h>

struct listed_fde {
    uint64_t start;
    size_t offset;
};

/* A table that has no search header of its own. */
struct listed_table {
    struct jbi_table frames;
    VEC(struct listed_fde) entries;
    bool is_listed;
};

struct binary_tables {
    struct jbi_table header, frames;
    struct listed_table eh_frame, debug_frame;
};

static struct jbi_table table_of(struct elf_bytes bytes)
{
    return (struct jbi_table){.data = bytes.data, .size = bytes.size, .address = bytes.address};
}

static bool search_section(struct binary *binary, const char *name, struct listed_table *table,
                           uint64_t address, struct jbi_fde *fde)
{
    if (!table->is_listed) {
        table->is_listed = true;
        table->frames = table_of(elf_file_section(binary->elf, name));
        table->frames.is_debug_frame = table == &binary->tables->debug_frame;
        for (size_t at = 0, next = 0; jbi_cfi_next(&table->frames, &next, fde); at = next)
            VEC_PUSH(table->entries, (struct listed_fde){fde->start, at});
        VEC_SORT_BY(table->entries, .start);
    }
    size_t below = COUNT_UP_TO(table->entries.items, table->entries.count, .start, address);
    size_t offset = below ? table->entries.items[below - 1].offset : SIZE_MAX;
    return jbi_cfi_next(&table->frames, &offset, fde) && address < fde->end;
}

bool binary_find_fde(struct binary *binary, uint64_t address, struct jbi_fde *fde)
{
    if (!binary->elf || elf_file_machine(binary->elf) != JBI_MACHINE)
        return false;
    struct binary_tables *tables = binary->tables;
    if (!tables) {
        tables = binary->tables = xcalloc(1, sizeof *tables);
        tables->header = table_of(elf_file_eh_frame_hdr(binary->elf));
        uint64_t frames_address = jbi_cfi_frames_address(&tables->header);
        if (frames_address)
            tables->frames = table_of(elf_file_bytes_at(binary->elf, frames_address));
    }
    if (tables->frames.data ? jbi_cfi_search(&tables->header, &tables->frames, address, fde)
                            : search_section(binary, ".eh_frame", &tables->eh_frame, address, fde))
        return true;
    return search_section(binary, ".debug_frame", &tables->debug_frame, address, fde);
}

/* `version` tells apart files that had the same path. */
static struct binary **slot_of(struct binaries *binaries, const char *path, uint64_t version)
{
    uint64_t key = XXH3_64bits_withSeed(path, strlen(path), version);
    uint64_t *index = u64map_slot(&binaries->by_identity, key);
    if (!*index) {
        VEC_PUSH(binaries->all, NULL);
        *index = binaries->all.count;
    }
    return &binaries->all.items[*index - 1];
}

static struct binary *fill_slot(struct binaries *binaries, struct binary **slot, const char *path,
                                enum module_kind kind, struct elf_file *elf)
{
    *slot = xmalloc(sizeof **slot);
    **slot =
        (struct binary){(uint32_t)(slot - binaries->all.items), kind, xstrdup(path), .elf = elf};
    return *slot;
}

static struct binary *without_file(struct binaries *binaries, const char *path,
                                   enum module_kind kind)
{
    struct binary **slot = slot_of(binaries, path, kind);
    if (*slot)
        return *slot;
    return fill_slot(binaries, slot, path, kind,
                     strcmp(path, "[vdso]") == 0 ? elf_file_open_vdso() : NULL);
}

struct binary *binaries_get_absent(struct binaries *binaries, const char *path,
                                   enum module_kind kind)
{
    struct binary **slot = slot_of(binaries, path, ~(uint64_t)kind);
    return *slot ? *slot : fill_slot(binaries, slot, path, kind, NULL);
}

/* Then the inode's number proves nothing: the file was written over, or a new one got the number.
 * A time that is yet to come is from another machine's clock. */
static bool has_changed_since(const struct stat *status, uint64_t time_ns)
{
    uint64_t present_ns = now_ns();
    uint64_t calendar_ns = clock_ns(CLOCK_REALTIME), changed_ns = timespec_ns(status->st_ctim);
    return time_ns && changed_ns <= calendar_ns &&
           time_ns + (calendar_ns - changed_ns) < present_ns;
}

struct binary *binaries_get_at(struct binaries *binaries, const struct mapped_file *file,
                               const char *location, const char *root)
{
    struct stat status;
    if (stat(location, &status) < 0 || !S_ISREG(status.st_mode) ||
        (file->inode && file->inode != status.st_ino))
        return NULL;
    uint64_t version = hash_u64(hash_u64(status.st_ino) + (uint64_t)status.st_size) +
                       timespec_ns(status.st_mtim) + status.st_dev;
    struct binary **slot = slot_of(binaries, file->path, version);
    if (!*slot || (*slot)->is_put_away) {
        int fd = open(location, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct elf_file *elf = fd < 0 ? NULL : elf_file_open(fd, file->path, root);
        if (!*slot)
            fill_slot(binaries, slot, file->path, elf || fd < 0 ? MODULE_NATIVE : MODULE_MEMORY,
                      elf);
        (*slot)->elf = elf;
        (*slot)->is_put_away &= !elf;
    }
    if ((*slot)->elf && has_changed_since(&status, file->mapped_ns))
        return NULL;
    const char *build_id = (*slot)->elf ? elf_file_build_id((*slot)->elf) : "";
    return !*file->build_id || strcmp(file->build_id, build_id) == 0 ? *slot : NULL;
}

static bool is_kernels_image(const char *path)
{
    return strcmp(path, "[vdso]") == 0 || strcmp(path, "[vsyscall]") == 0;
}

bool binary_path_is_of_memory(const char *path)
{
    static const char *const prefixes[] = {"//anon",    "/anon_hugepage", "/dev/zero",
                                           "/dev/shm/", "/memfd:",        "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return path[0] != '/' && !is_kernels_image(path);
}

static bool is_on_overlay(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

struct binary *binaries_get(struct binaries *binaries, const struct mapped_file *file,
                            const char *root, int pid)
{
    if (is_kernels_image(file->path))
        return without_file(binaries, file->path, MODULE_NATIVE);
    if (file->path[0] != '/' || starts_with(file->path, "//"))
        return without_file(binaries, file->path, MODULE_MEMORY);

    AUTO(held) struct held_file in_root = file_hold(root, file->path);
    struct binary *binary = binaries_get_at(binaries, file, in_root.path, root);
    if (binary)
        return binary;
    /* After a chroot the kernel's path can still be ours. A deleted program is at "exe", and root
     * may reach any mapped file through "map_files". */
    AUTO(free) char *program = xformat("/proc/%d/exe", pid);
    AUTO(free)
    char *mapped = xformat("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, file->start, file->end);
    struct mapped_file held = *file, of_any_inode = *file;
    held.mapped_ns = 0; /* While the process holds it, no other file can have its number. */
    of_any_inode.inode = 0;
    bool is_identified = file->inode || *file->build_id;
    if (is_identified && ((binary = binaries_get_at(binaries, file, file->path, "")) ||
                          (binary = binaries_get_at(binaries, &held, program, root)) ||
                          (binary = binaries_get_at(binaries, &held, mapped, root))))
        return binary;
    /* There the kernel may give the number of the layer's own inode, which stat does not. */
    if (is_on_overlay(in_root.path) &&
        (binary = binaries_get_at(binaries, &of_any_inode, in_root.path, root)))
        return binary;
    bool is_memory = binary_path_is_of_memory(file->path) && !*file->build_id;
    return without_file(binaries, file->path, is_memory ? MODULE_MEMORY : MODULE_NATIVE);
}

struct binary *binaries_get_kernel(struct binaries *binaries)
{
    return without_file(binaries, "[kernel]", MODULE_KERNEL);
}

void binaries_set_vdso(struct binaries *binaries, struct elf_file *elf)
{
    fill_slot(binaries, slot_of(binaries, "[vdso]", MODULE_NATIVE), "[vdso]", MODULE_NATIVE, elf);
}

static void close_file(struct binary *binary)
{
    if (binary->tables) {
        VEC_FREE(binary->tables->eh_frame.entries);
        VEC_FREE(binary->tables->debug_frame.entries);
    }
    free(TAKE(binary->tables));
    elf_file_close(TAKE(binary->elf));
}

void binary_put_away(struct binary *binary)
{
    if (!binary->elf || is_kernels_image(binary->path))
        return;
    close_file(binary);
    binary->is_put_away = true;
}

void binaries_free(struct binaries *binaries)
{
    VEC_FOR (slot, binaries->all) {
        struct binary *binary = *slot;
        if (!binary)
            continue;
        close_file(binary);
        free(binary->path);
        free(binary);
    }
    VEC_FREE(binaries->all);
    u64map_free(&binaries->by_identity);
}
