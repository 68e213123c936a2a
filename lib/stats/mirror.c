#include "lib/stats/mirror.h"

#include "lib/files.h"
#include "lib/registry/layout.h"
#include "lib/stats/layout.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct jbi_file file = {.fd = -1};
static struct jbi_stats_mirror *mirror;
static size_t mapped_bytes, committed_words;
static uint64_t written;

void jbi_mirror_close(void)
{
    if (mirror)
        munmap(mirror, mapped_bytes);
    mirror = NULL;
    jbi_file_close(&file);
}

bool jbi_mirror_is_lost(void)
{
    return mirror && !jbi_file_is_ours(&file);
}

static bool grow(size_t bytes)
{
    if (!mirror || jbi_file_allocate(&file, mapped_bytes, bytes - mapped_bytes) < 0)
        return false;
    void *moved = mremap(mirror, mapped_bytes, bytes, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED)
        return false;
    mirror = moved;
    mapped_bytes = bytes;
    return true;
}

static bool create(size_t bytes)
{
    int fd = memfd_create(JBI_STATS_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (jbi_file_adopt(&file, fd) < 0 || jbi_file_allocate(&file, 0, bytes) < 0 ||
        fcntl(file.fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        return false;
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, 0);
    if (mapped == MAP_FAILED)
        return false;
    madvise(mapped, bytes, MADV_DONTDUMP);
    mirror = mapped;
    mapped_bytes = bytes;
    return true;
}

void jbi_mirror_fit(const uint64_t *tables, size_t size, size_t capacity)
{
    size_t bytes = sizeof *mirror + capacity;
    if (grow(bytes))
        return;
    jbi_mirror_close(); /* The host may have closed the descriptor. */
    if (!create(bytes)) {
        jbi_mirror_close();
        return;
    }
    memcpy(mirror->words, tables, size);
    mirror->pid = (uint64_t)getpid();
    written = 0;
    jbi_mirror_commit(size);
    JBI_STORE(mirror->magic, JBI_STATS_MAGIC);
}

void jbi_mirror_update(const uint64_t *tables, size_t offset, size_t size)
{
    struct jbi_stats_mirror *to = mirror;
    if (!to)
        return;
    size_t word = offset / 8, end = (offset + size + 7) / 8;
    if (word >= committed_words) { /* No reader has a use for what was there. */
        memcpy(&to->words[word], &tables[word], (end - word) * 8);
        return;
    }
    uint64_t count = written;
    for (; word < end; word++) {
        uint64_t value, old_value = to->words[word];
        memcpy(&value, &tables[word], sizeof value);
        if (value == old_value)
            continue;
        struct jbi_stats_undo *undo = &to->ring[count++ % JBI_STATS_UNDO_WORDS];
        JBI_STORE(undo->word, word);
        JBI_STORE(undo->old_value, old_value);
        JBI_STORE(to->written, count);
        JBI_STORE(to->words[word], value);
    }
    written = count;
}

void jbi_mirror_commit(size_t size)
{
    committed_words = size / 8;
    if (mirror)
        JBI_STORE(mirror->committed, written);
}
