#include "lib/calls/binaries.h"

#include "lib/calls/names.h"
#include "lib/note.h"
#include "lib/registry/pool.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { MAX_BUILD_ID_BYTES = 64 };

#define FIRST_RESTING_ADDRESS (UINT64_C(1) << 55) /* No process has addresses from here on. */

struct binary {
    uint64_t start, end, fingerprint;
    const struct jbi_module_chunk *chunk;
    bool is_loaded;
};

static struct jbi_pool binaries;

static struct {
    struct jbi_store *store;
    uint32_t count;
    uint64_t resting_bytes;
    unsigned long long unload_count; /* The loader's, at the last check. */
} known;

static struct binary *binary_at(uint32_t index)
{
    return jbi_pool_item(&binaries, index, sizeof(struct binary));
}

void jbi_binaries_forget(void)
{
    memset(&known, 0, sizeof known);
}

static void write_build_id(const struct dl_phdr_info *module, const ElfW(Phdr) * segment, char *hex)
{
    struct cursor notes =
        cursor_over((const void *)(module->dlpi_addr + segment->p_vaddr), segment->p_filesz);
    struct cursor id = jbi_note_next(&notes, segment->p_align, ELF_NOTE_GNU, NT_GNU_BUILD_ID);
    for (size_t i = 0; i < MIN(id.len, MAX_BUILD_ID_BYTES); i++) {
        hex[2 * i] = "0123456789abcdef"[id.data[i] >> 4];
        hex[2 * i + 1] = "0123456789abcdef"[id.data[i] & 15];
    }
}

/* `build_id` starts out as zeros. */
static struct binary measure(const struct dl_phdr_info *module, char *build_id)
{
    struct binary binary = {.start = UINT64_MAX};
    for (const ElfW(Phdr) *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        if (segment->p_type == PT_NOTE)
            write_build_id(module, segment, build_id);
        /* What runs in a binary's data was generated, and may yet be announced. */
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        binary.start = MIN(binary.start, module->dlpi_addr + segment->p_vaddr);
        binary.end = MAX(binary.end, module->dlpi_addr + segment->p_vaddr + segment->p_memsz);
    }
    binary.fingerprint =
        jbi_hash_text(jbi_hash_text(module->dlpi_addr, module->dlpi_name), build_id);
    return binary;
}

/* The loader's name is empty for the program, and may be relative for a library. */
static const char *path_of(const struct dl_phdr_info *module)
{
    static char path[PATH_MAX];
    if (*module->dlpi_name == '/')
        return module->dlpi_name;
    if (*module->dlpi_name)
        return realpath(module->dlpi_name, path) ? path : module->dlpi_name;
    ssize_t length = readlink("/proc/self/exe", path, sizeof path - 1);
    path[MAX(length, 0)] = '\0';
    return path;
}

static const struct jbi_module_chunk *add_chunk(struct jbi_module_chunk place, const char *path,
                                                const char *build_id)
{
    struct jbi_module_chunk *chunk =
        jbi_store_add_with_texts(known.store, JBI_CHUNK_MODULE, sizeof *chunk, path, build_id);
    if (!chunk)
        return NULL;
    place.chunk = chunk->chunk;
    *chunk = place;
    jbi_store_publish(known.store);
    return chunk;
}

static int add_if_holder(struct dl_phdr_info *module, size_t size, void *address)
{
    (void)size;
    char build_id[2 * MAX_BUILD_ID_BYTES + 1] = "";
    struct binary binary = measure(module, build_id);
    if ((uintptr_t)address < binary.start || (uintptr_t)address >= binary.end)
        return 0;
    struct jbi_module_chunk place = {{0}, binary.start, binary.end, module->dlpi_addr};
    if (!jbi_pool_grow(&binaries, known.count + 1, sizeof binary) ||
        !(binary.chunk = add_chunk(place, path_of(module), build_id)))
        return -1;
    *binary_at(known.count++) = binary;
    return 1;
}

static void shift_keys(const struct binary *binary, uint64_t shift)
{
    char *base = (char *)known.store->header;
    for (uint64_t at = sizeof(struct jbi_calls_header), end; at < known.store->end; at = end) {
        const struct jbi_chunk *chunk = (void *)(base + at);
        end = at + MAX(chunk->size, sizeof *chunk);
        if (chunk->kind != JBI_CHUNK_NODES)
            continue;
        for (struct jbi_node *node = (void *)(base + jbi_first_node_offset(at));
             (char *)(node + 1) <= base + end; node++)
            if (JBI_LOAD(node->key) - JBI_KEY(JBI_KEY_ADDRESS, binary->start) <
                binary->end - binary->start)
                JBI_STORE(node->key, node->key + shift);
    }
}

static void lay_to_rest(const struct binary *binary)
{
    uint64_t shift = FIRST_RESTING_ADDRESS + known.resting_bytes - binary->start;
    known.resting_bytes += binary->end - binary->start;
    const char *path = (const char *)(binary->chunk + 1);
    struct jbi_module_chunk place = {
        {0}, binary->start + shift, binary->end + shift, binary->chunk->bias + shift};
    add_chunk(place, path, path + strlen(path) + 1);
    shift_keys(binary, shift);
}

static int read_unload_count(struct dl_phdr_info *module, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = module->dlpi_subs;
    return 1;
}

static int mark_as_loaded(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    char build_id[2 * MAX_BUILD_ID_BYTES + 1] = "";
    uint64_t fingerprint = measure(module, build_id).fingerprint;
    for (uint32_t i = 0; i < known.count; i++)
        binary_at(i)->is_loaded |= binary_at(i)->fingerprint == fingerprint;
    return 0;
}

void jbi_binaries_check(void)
{
    unsigned long long old_count = known.unload_count;
    dl_iterate_phdr(read_unload_count, &known.unload_count);
    if (known.unload_count == old_count || !known.count)
        return;
    for (uint32_t i = 0; i < known.count; i++)
        binary_at(i)->is_loaded = false;
    dl_iterate_phdr(mark_as_loaded, NULL);
    for (uint32_t i = known.count; i-- > 0;) {
        if (binary_at(i)->is_loaded)
            continue;
        lay_to_rest(binary_at(i));
        *binary_at(i) = *binary_at(--known.count);
    }
}

int jbi_binaries_describe(struct jbi_store *store, uint64_t address)
{
    known.store = store;
    jbi_binaries_check();
    for (uint32_t i = known.count; i-- > 0;)
        if (address >= binary_at(i)->start && address < binary_at(i)->end)
            return 1;
    return dl_iterate_phdr(add_if_holder, (void *)(uintptr_t)address);
}
