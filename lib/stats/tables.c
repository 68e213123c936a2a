#include "lib/stats/tables.h"

#include "lib/clock.h"
#include "lib/registry/pool.h"
#include "lib/stats/mirror.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
    /* An event makes at most a function, a reason, "[others]", and a unit or an event. */
    EVENT_BYTES = 12 * JBI_STATS_MAX_TEXT_BYTES,
    STEP_BYTES = 128 << 10,
    SIZE_CLASSES = 64, /* Up to 64 KiB. */
};

struct jbi_stats_tables *jbi_tables;
static size_t capacity;
static uint32_t free_records[SIZE_CLASSES]; /* Linked through `older`. */

static void publish(const void *place, size_t size)
{
    jbi_mirror_update((const void *)jbi_tables, jbi_record_offset(place), size);
}

void jbi_tables_mirror_again(void)
{
    jbi_mirror_fit((const void *)jbi_tables, jbi_tables->size, capacity);
}

bool jbi_tables_open(void)
{
    capacity = STEP_BYTES;
    jbi_tables = jbi_map_memory(capacity);
    if (!jbi_tables)
        return false;
    *jbi_tables = (struct jbi_stats_tables){.size = sizeof *jbi_tables, .since_ns = jbi_now_ns()};
    memset(free_records, 0, sizeof free_records);
    jbi_tables_mirror_again();
    return true;
}

void jbi_tables_close(void)
{
    jbi_mirror_close();
    if (jbi_tables)
        munmap(jbi_tables, capacity);
    jbi_tables = NULL;
}

static bool grow(void)
{
    size_t larger = MIN(roundup(capacity + capacity / 4, STEP_BYTES), (size_t)JBI_STATS_MAX_BYTES);
    void *moved =
        larger > capacity ? mremap(jbi_tables, capacity, larger, MREMAP_MAYMOVE) : MAP_FAILED;
    if (moved == MAP_FAILED)
        return false;
    jbi_tables = moved;
    capacity = larger;
    jbi_tables_mirror_again();
    return true;
}

bool jbi_tables_begin(void)
{
    if (capacity - jbi_tables->size < EVENT_BYTES && !grow())
        return false;
    jbi_tables->stamp++;
    return true;
}

void jbi_tables_commit(void)
{
    publish(jbi_tables, sizeof *jbi_tables);
    jbi_mirror_commit(jbi_tables->size);
}

static void set_link(uint32_t *link, uint32_t offset)
{
    *link = offset;
    publish(link, sizeof *link);
}

static struct jbi_stats_record *record_at(uint32_t offset)
{
    return jbi_record_at(offset);
}

static void append(struct jbi_stats_list *list, struct jbi_stats_record *record)
{
    uint32_t offset = jbi_record_offset(record);
    record->older = list->newest;
    record->newer = 0;
    set_link(list->newest ? &record_at(list->newest)->newer : &list->oldest, offset);
    list->newest = offset;
    list->count++;
}

static void take_out(struct jbi_stats_list *list, const struct jbi_stats_record *record)
{
    set_link(record->older ? &record_at(record->older)->newer : &list->oldest, record->newer);
    set_link(record->newer ? &record_at(record->newer)->older : &list->newest, record->older);
    list->count--;
}

static unsigned class_of(size_t size)
{
    unsigned size_class = (unsigned)MIN(howmany(size, JBI_STEP_BYTES), (size_t)JBI_SMALL_CLASSES);
    while (jbi_class_size(size_class) < size)
        size_class++;
    return size_class;
}

/* A long string is cut between characters. */
static size_t kept_length(const char *text)
{
    size_t length = text ? strnlen(text, JBI_STATS_MAX_TEXT_BYTES - 1) : 0;
    for (int step = 0; step < 3 && length && (text[length] & 0xc0) == 0x80; step++)
        length--;
    return length;
}

void *jbi_record_new(struct jbi_stats_list *list, size_t size, const struct jbi_stats_texts *texts)
{
    size_t lengths[JBI_TEXTS], whole = size;
    for (int i = 0; i < JBI_TEXTS; i++)
        whole += (lengths[i] = kept_length(texts->of[i])) + 1;
    unsigned size_class = class_of(whole);
    uint32_t *first_free = &free_records[size_class];
    struct jbi_stats_record *record = jbi_record_at(*first_free ? *first_free : jbi_tables->size);
    if (*first_free)
        *first_free = record->older;
    else
        jbi_tables->size += jbi_class_size(size_class);

    memset(record, 0, whole);
    record->size = (uint32_t)whole;
    record->line = texts->line;
    record->stamp = jbi_tables->stamp;
    for (int i = 0; i < JBI_TEXTS; size += lengths[i++] + 1) {
        record->texts[i] = (uint16_t)size;
        if (lengths[i])
            memcpy((char *)record + size, texts->of[i], lengths[i]);
    }
    if (list)
        append(list, record);
    publish(record, whole);
    return record;
}

void jbi_record_free(struct jbi_stats_list *list, struct jbi_stats_record *record)
{
    if (list)
        take_out(list, record);
    uint32_t *first_free = &free_records[class_of(record->size)];
    record->older = *first_free;
    *first_free = jbi_record_offset(record);
}

void jbi_record_changed(struct jbi_stats_list *list, struct jbi_stats_record *record, size_t size)
{
    if (record->newer) {
        take_out(list, record);
        append(list, record);
    }
    record->stamp = jbi_tables->stamp;
    publish(record, size);
}
