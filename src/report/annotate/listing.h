/* One body as rows of instructions and data, with all that is known of each. */
#pragma once

#include "report/annotate/annotator.h"

/* A line of source. Places are compared by their bytes, and their strings are the profile's. */
struct place {
    const char *function; /* "" unless it was inlined. */
    const char *file;
    uint32_t line;
    uint32_t caller; /* The place of the call that was inlined, or NO_ID. */
};

struct row {
    const char *text;
    const char *target;     /* The name of what it refers to, or NULL. */
    struct decoded decoded; /* Data has a length, and a pointer has a reference. */
    uint64_t self, in_calls;
    uint64_t loop_samples;   /* Of the whole loop, if it closes one. */
    const struct site *call; /* Or NULL. */
    uint32_t offset;
    uint32_t place;      /* Or NO_ID. */
    uint32_t target_row; /* Of a jump or a pointer within the body, or NO_ID. */
    /* If it was changed: the rows of `emitted` that it replaces. There are none if it continues the
     * change in the row above. */
    uint32_t first_emitted, emitted_count;
    bool is_data, is_target, is_changed;
    bool is_unknown;  /* Some of its bytes are not what ran, and its text leaves those out. */
    bool closes_loop; /* It jumps back, and can be reached again from there. */
};

typedef VEC(struct row) row_list;

struct remark {
    uint32_t offset;
    bool is_event; /* Something that happened there. Otherwise it is the JIT's note. */
    const char *text;
};

struct listing {
    uint32_t id;
    struct body_image shown;
    struct code_image before; /* As emitted, if it ever changed. */
    row_list rows;            /* None if there are no bytes. */
    row_list emitted;
    size_t changed_count;
    VEC(struct place) places;
    VEC(struct remark) remarks; /* By offset. */
    struct u64map place_index;
    struct arena storage;
};

/* The caller frees `listing`, after an error too. */
struct error *listing_make(struct annotator *annotator, uint32_t id, struct listing *listing);
void listing_free(struct listing *listing);

/* The row that holds a byte. There must be rows. */
uint32_t rows_find(const row_list *rows, uint64_t offset);

/* The row that a site's samples in the kernel count for: the system call before it, if any. */
uint32_t listing_row_of_kernel_entry(const struct listing *listing, const struct site *site);

/* When a changed row took the form that is shown, or 0. */
uint64_t listing_changed_ns(const struct annotator *annotator, const struct listing *listing,
                            const struct row *row);

/* The steps of listing_make that have files of their own. */
void listing_name_targets(struct annotator *annotator, struct listing *listing,
                          const struct code_image *image, row_list *rows);
void listing_find_places(struct annotator *annotator, struct listing *listing);
void listing_add_remarks(struct annotator *annotator, struct listing *listing);
void listing_find_loops(struct listing *listing);
