/* The memory of the statistics: records, and their lists. For the lock's holder. */
#pragma once

#include "lib/stats/layout.h"

/* NULL while there are none. It moves in jbi_tables_begin, and at no other time. */
extern struct jbi_stats_tables *jbi_tables __attribute__((visibility("hidden")));

/* NULL is "". */
struct jbi_stats_texts {
    const char *of[JBI_TEXTS];
    uint32_t line;
};

bool jbi_tables_open(void);
void jbi_tables_close(void);

/* In a forked child. */
void jbi_tables_mirror_again(void);

/* Around each event. The first takes all the memory that it can need, or returns false. */
bool jbi_tables_begin(void);
void jbi_tables_commit(void);

static inline void *jbi_record_at(uint64_t offset)
{
    return (char *)jbi_tables + offset;
}

static inline uint32_t jbi_record_offset(const void *record)
{
    return (uint32_t)((const char *)record - (const char *)jbi_tables);
}

static inline const char *jbi_record_text(const struct jbi_stats_record *record,
                                          enum jbi_stats_text text)
{
    return (const char *)record + record->texts[text];
}

/* `size` zeros and then the strings. It is the newest in `list`, unless that is NULL. */
void *jbi_record_new(struct jbi_stats_list *list, size_t size, const struct jbi_stats_texts *texts);
void jbi_record_free(struct jbi_stats_list *list, struct jbi_stats_record *record);

/* After a change to its first `size` bytes. It becomes the newest. */
void jbi_record_changed(struct jbi_stats_list *list, struct jbi_stats_record *record, size_t size);
