#include "lib/unwinders/search.h"

#include "lib/buffer.h"
#include "lib/loader.h"

#include <link.h>

#define DECLARE(id, name)                                                                          \
    extern char linked_##id[] __asm__(name) __attribute__((weak, visibility("default")));
#define ADDRESS(id, name) linked_##id,
#define NAME(id, name) name,

JBI_UNWINDER_SYMBOLS(DECLARE)

struct jbi_symbols jbi_linked_symbols(void)
{
    return (struct jbi_symbols){{JBI_UNWINDER_SYMBOLS(ADDRESS)}};
}

static int read_generation(struct dl_phdr_info *module, size_t size, void *generation)
{
    (void)size;
    *(uint64_t *)generation += module->dlpi_adds;
    return 1;
}

uint64_t jbi_library_generation(void)
{
    uint64_t generation = 1;
    dl_iterate_phdr(read_generation, &generation);
    return generation;
}

struct candidates {
    struct jbi_buffer paths; /* Each with its NUL. */
    bool has_loader;
};

static int note_candidate(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    static const char *const prefixes[] = {"libgcc_s", "libunwind", "libc++"};
    struct candidates *candidates = context;
    for (unsigned i = 0; i < module->dlpi_phnum; i++)
        candidates->has_loader |= module->dlpi_phdr[i].p_type == PT_INTERP;
    const char *path = module->dlpi_name ? module->dlpi_name : "", *slash = strrchr(path, '/');
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(slash ? slash + 1 : path, prefixes[i], strlen(prefixes[i])) == 0)
            jbi_buffer_put(&candidates->paths, path, strlen(path) + 1);
    return 0;
}

static bool look_in(const char *path, int flags, struct jbi_symbols *symbols)
{
    static const char *const names[] = {JBI_UNWINDER_SYMBOLS(NAME)};
    void *library = jbi_dlopen(path, RTLD_LAZY | flags);
    for (size_t i = 0; library && i < JBI_SYMBOL_COUNT; i++)
        symbols->at[i] = jbi_dlsym(library, names[i]);
    return library != NULL;
}

size_t jbi_search_libraries(struct jbi_symbols found[JBI_MAX_UNWINDERS])
{
    struct candidates candidates = {0};
    dl_iterate_phdr(note_candidate, &candidates);
    size_t count = 0;
    if (candidates.has_loader && jbi_dlsym && jbi_dlerror) {
        /* glibc loads it for the first backtrace or cancellation, and uses it at once. */
        count += look_in("libgcc_s.so.1", 0, &found[count]);
        const char *paths = (const char *)candidates.paths.data;
        for (size_t at = 0; at < candidates.paths.size && count < JBI_MAX_UNWINDERS;
             at += strlen(paths + at) + 1)
            count += look_in(paths + at, RTLD_NOLOAD, &found[count]);
        jbi_dlerror(); /* Our misses are not the host's errors. */
    }
    jbi_buffer_free(&candidates.paths);
    return count;
}
