/* One part of the page's data, which the page inflates when a view first asks for it. It has small
 * facts as JSON, and tables as named columns. web/data/section.js reads it. */
#pragma once

#include "base/span.h"
#include "base/text.h"
#include "report/json.h"

struct view_section;
struct view_column;

NEVER_NULL struct view_section *view_section_new(void);
void view_section_free(struct view_section *section);
DEFINE_AUTO(struct view_section *, view_section_free)

/* Takes `value` over. */
void view_fact(struct view_section *section, const char *key, json_t *value);

/* A JSON string in which controls and invalid bytes are spelled out. */
json_t *view_json_text(const char *text);

/* A new column, called "table.column" by a literal. All its values must be of one kind. */
NEVER_NULL struct view_column *view_column(struct view_section *section, const char *name);

/* For section.numbers(): a Float64Array. Values are cut down to 2^51. */
void view_add_number(struct view_column *column, uint64_t value);

/* For section.ids(): an Int32Array, in which NO_ID is -1. */
void view_add_id(struct view_column *column, uint32_t id);

/* For section.texts(). It is copied and made printable; equal texts are stored once. NULL is "". */
void view_add_text(struct view_column *column, const char *text);

/* For section.bytes(): a Uint8Array of all that was added. */
void view_add_bytes(struct view_column *column, const void *bytes, size_t size);

/* A column with a value for each item of a VEC:
 *     VIEW_COLUMN(section, "threads.tid", id, thread, profile->threads, thread->tid); */
#define VIEW_COLUMN(section, name, kind, item, vec, value)                                         \
    do {                                                                                           \
        struct view_column *column_ = view_column(section, name);                                  \
        VEC_FOR (item, vec)                                                                        \
            view_add_##kind(column_, value);                                                       \
    } while (0)

bool view_section_is_empty(const struct view_section *section);

/* In zlib's format. The caller frees it. */
text_buffer view_section_pack(const struct view_section *section);
