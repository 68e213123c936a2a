/* A binary names frames only if it is the very one that ran. Most mapped files are in no stack, so
 * each is sought when it is first needed. */
#include "base/clock.h"
#include "base/span.h"
#include "base/text.h"
#include "record/replay/jit.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <xxhash.h>

struct replayed_file {
    struct binary stand_in; /* In mappings until they are needed. Its id is NO_ID. */
    struct perf_mapping identity;
    struct binary *found;
};

char *replay_cached_path(const char *build_id, const char *name)
{
    const char *cache = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    const char *base = cache ? cache : home ? home : ".";
    return xformat("%s%s/.build-id/%.2s/%s%s", base, cache ? "" : "/.debug", build_id,
                   build_id + strnlen(build_id, 2), name);
}

static struct binary *find_by_build_id(struct replay *replay, const char *path, const char *id)
{
    char *places[] = {
        xstrdup(path[0] == '/' ? path : ""),
        replay_cached_path(id, path[0] == '/' ? "/elf" : "/vdso"),
        replay_cached_path(id, ""), /* Before perf 4.8. */
        xformat("%s%s", replay->directory, file_name_of(path)),
    };
    struct mapped_file file = {path, .build_id = id};
    struct binary *found = NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        found = found ? found : binaries_get_at(&replay->session.binaries, &file, places[i], "");
        free(places[i]);
    }
    return found;
}

/* A linker's new file often gets the inode number that its old one had. */
static bool is_of_other_generation(const char *path, uint64_t generation)
{
    AUTO(close) int fd = generation ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    long present = 0;
    return fd >= 0 && ioctl(fd, FS_IOC_GETVERSION, &present) == 0 &&
           (uint32_t)present != (uint32_t)generation;
}

static struct binary *find_unchanged(struct replay *replay, const struct replayed_file *file)
{
    const char *path = file->stand_in.path;
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        (replay->is_of_other_host && !file->identity.inode) ||
        timespec_ns(status.st_mtim) > replay->end_calendar_ns ||
        is_of_other_generation(path, file->identity.generation))
        return NULL;
    return binaries_get_at(&replay->session.binaries,
                           &(struct mapped_file){path, file->identity.inode, .build_id = ""}, path,
                           "");
}

static struct binary *find_vdso(struct replay *replay, const struct replayed_file *file,
                                const char *id)
{
    if (file->identity.address <= UINT32_MAX) /* A 32-bit program has another. */
        return NULL;
    struct binary *ours = binaries_get(&replay->session.binaries,
                                       &(struct mapped_file){"[vdso]", .build_id = ""}, "", 0);
    bool is_same = *id ? ours->elf && strcmp(elf_file_build_id(ours->elf), id) == 0
                       : replay_is_of_running_kernel(replay);
    return is_same ? ours : *id ? find_by_build_id(replay, "[vdso]", id) : NULL;
}

static struct binary *find_binary(struct replay *replay, const struct replayed_file *file)
{
    const char *path = file->stand_in.path;
    const char *id = perf_data_build_id(&replay->data, path, &file->identity);
    struct binary *found = strcmp(path, "[vdso]") == 0 ? find_vdso(replay, file, id)
                           : *id                       ? find_by_build_id(replay, path, id)
                           : path[0] == '/'            ? find_unchanged(replay, file)
                                                       : NULL;
    bool is_memory = !*id && binary_path_is_of_memory(path);
    return found ? found
                 : binaries_get_absent(&replay->session.binaries, path,
                                       is_memory ? MODULE_MEMORY : MODULE_NATIVE);
}

static struct binary *plain_memory(struct replay *replay)
{
    return binaries_get_absent(&replay->session.binaries, "//anon", MODULE_MEMORY);
}

static void open_mapping(struct replay *replay, struct mapping *mapping)
{
    struct replayed_file *file = (struct replayed_file *)mapping->binary;
    file->found = file->found ? file->found : find_binary(replay, file);
    mapping->binary = file->found;
    /* What has been appended to a binary, such as a Lisp heap, is no part of it. */
    if (file->found->elf && !elf_file_address_of_offset(file->found->elf, mapping->module_address,
                                                        &mapping->module_address))
        mapping->binary = plain_memory(replay);
}

const struct mapping *replay_mapping_at(struct replay *replay, struct replayed_process *process,
                                        uint64_t address)
{
    struct mapping *mapping = address_space_mapping_at(&process->space, address);
    if (mapping && mapping->binary->id == NO_ID)
        open_mapping(replay, mapping);
    return mapping;
}

static struct replayed_file *file_of(struct replay *replay, const struct perf_record *record)
{
    const struct perf_mapping *mapping = &record->mapping;
    uint64_t version = XXH3_64bits(mapping->build_id.hex, strlen(mapping->build_id.hex)) +
                       hash_u64(mapping->inode) + 2 * mapping->generation +
                       (mapping->address > UINT32_MAX);
    uint64_t *slot = u64map_slot(&replay->files,
                                 XXH3_64bits_withSeed(record->name, strlen(record->name), version));
    if (!*slot) {
        struct replayed_file file = {{NO_ID, MODULE_NATIVE, .path = xstrdup(record->name)},
                                     .identity = *mapping};
        *slot = (uintptr_t)xmemdup(&file, sizeof file);
    }
    return (struct replayed_file *)*slot;
}

void replay_take_mapping(struct replay *replay, const struct perf_record *record)
{
    struct replayed_process *process = replay_thread(replay, record)->process;
    if (jit_take_marker(replay, process, record) || record->misc & PERF_RECORD_MISC_MMAP_DATA)
        return;
    bool is_injected = jit_take_injected(replay, process, record);
    struct mapping mapping = {
        .binary = is_injected ? plain_memory(replay) : &file_of(replay, record)->stand_in,
        .address = record->mapping.address,
        .size = record->mapping.size,
        .module_address = record->mapping.file_offset,
        .time_ns = record->time_ns,
        .is_shared = record->mapping.is_shared,
    };
    /* The unwinder looks at mappings without asking. */
    if (!is_injected && (replay->unwinds || binary_path_is_of_memory(record->name)))
        open_mapping(replay, &mapping);
    process->has_generated_code |= mapping.binary->kind == MODULE_MEMORY;
    uint64_t version = process->space.version;
    address_space_map(&process->space, mapping);
    process->mapping_version += process->space.version != version;
}

static void note_missing(struct replay *replay)
{
    enum { MAX_LISTED = 3 };
    const struct session *session = &replay->session;
    AUTO(vec) text_buffer list = {0};
    size_t count = 0;
    for (size_t id = 0; id < session->modules.count; id++) {
        const struct binary *binary = session->binaries.all.items[id];
        if (session->modules.items[id].is_reported && binary->kind == MODULE_NATIVE &&
            !binary->elf && binary->path[0] == '/' && count++ < MAX_LISTED) {
            text_append(&list, span_of(count > 1 ? ", " : ""));
            text_append(&list, span_of(binary->path));
        }
    }
    AUTO(free) char *more = xformat(" and %zu more", count - MIN(count, MAX_LISTED));
    if (count)
        emit_note(session->sink, NOTE_WARNING,
                  "frames in %s%s have no names: what ran is missing here, or has changed since; "
                  "run 'perf archive' where it was recorded, and unpack the result in ~/.debug",
                  text_end(&list), count > MAX_LISTED ? more : "");
}

void replay_finish_files(struct replay *replay)
{
    note_missing(replay);
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&replay->files, &at));) {
        struct replayed_file *file = (struct replayed_file *)entry->value;
        free(file->stand_in.path);
        free(file);
    }
    u64map_free(&replay->files);
}
