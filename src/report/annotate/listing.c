#include "report/annotate/listing.h"

#include "base/sort.h"
#include "report/annotate/layout.h"

#include <inttypes.h>
#include <stdio.h>

enum { DATA_BYTES_A_ROW = 8 };

uint32_t rows_find(const row_list *rows, uint64_t offset)
{
    return (uint32_t)COUNT_UP_TO(rows->items, rows->count, .offset, offset) - 1;
}

static struct layout_hints gather_hints(const struct annotator *annotator, uint32_t id,
                                        bool ever_changed)
{
    struct layout_hints hints = {0};
    const struct body *body = &annotator->bodies.all.items[id];
    for (uint32_t i = 0; i < body->site_count; i++) {
        const struct site *site = &annotator->bodies.sites.items[body->first_site + i];
        bool was_running = site->self || site->in_kernel;
        if (was_running && !ever_changed)
            VEC_PUSH(hints.sure, site->offset);
        else
            VEC_PUSH(hints.likely, site->offset + !was_running);
    }
    const struct code *code = body_code(&annotator->bodies, id);
    for (size_t i = 0; code && code->details && i < code->details->note_count; i++)
        VEC_PUSH(hints.likely, code->details->notes[i].offset);
    return hints;
}

static void describe_data(const struct code_image *image, const uint8_t *roles, struct row *row,
                          char text[INSTRUCTION_TEXT_BYTES])
{
    const uint8_t *bytes = image->bytes + row->offset;
    uint8_t length = 1;
    while (length < DATA_BYTES_A_ROW && (roles[length] & BYTE_ROLE) == BYTE_WITHIN)
        length++;
    row->is_data = true;
    row->decoded = (struct decoded){.flow = FLOW_STOP, .length = length};
    if ((*roles & BYTE_ROLE) == BYTE_POINTER) {
        row->decoded.kind = REFERS_TO_TARGET;
        memcpy(&row->decoded.reference, bytes, sizeof row->decoded.reference);
        snprintf(text, INSTRUCTION_TEXT_BYTES, ".quad 0x%" PRIx64, row->decoded.reference);
        return;
    }
    for (size_t i = 0, used = 0; i < length; i++)
        used += (size_t)snprintf(text + used, INSTRUCTION_TEXT_BYTES - used, "%s 0x%02x",
                                 i ? "," : ".byte", bytes[i]);
}

static void hide_unknown_bytes(const struct code_image *image, struct row *row,
                               char text[INSTRUCTION_TEXT_BYTES])
{
    const bool *flags = image->is_unknown + row->offset;
    row->is_unknown = memchr(flags, true, row->decoded.length);
    if (!row->is_unknown)
        return;
    size_t kept = *flags || row->is_data ? 0 : strcspn(text, " ");
    snprintf(text + kept, INSTRUCTION_TEXT_BYTES - kept, "%s?", kept ? " " : "");
    row->decoded.kind = REFERS_TO_NOTHING;
}

static void make_rows(struct disassembler *disassembler, const struct code_image *image,
                      const struct layout_hints *hints, struct arena *storage, row_list *rows)
{
    AUTO(free)
    uint8_t *roles = layout_find(
        disassembler, (struct machine_code){image->bytes, image->size, image->address}, hints);
    struct constants constants = {0};
    for (uint32_t offset = 0; offset < image->size;) {
        struct row row = {.offset = offset,
                          .place = NO_ID,
                          .target_row = NO_ID,
                          .is_target = roles[offset] & BYTE_IS_TARGET};
        struct machine_code rest = {image->bytes + offset, image->size - offset,
                                    image->address + offset};
        char text[INSTRUCTION_TEXT_BYTES];
        if (row.is_target)
            constants_forget(&constants, UINT32_MAX);
        if ((roles[offset] & BYTE_ROLE) != BYTE_INSTRUCTION ||
            !disassembler->describe(disassembler, rest, &constants, &row.decoded, text))
            describe_data(image, roles + offset, &row, text);
        if (image->is_unknown)
            hide_unknown_bytes(image, &row, text);
        if (row.is_unknown || (row.decoded.flow != FLOW_NEXT && row.decoded.flow != FLOW_BRANCH))
            constants_forget(&constants, UINT32_MAX);
        row.text = arena_string(storage, text, strlen(text));
        VEC_PUSH(*rows, row);
        offset += row.decoded.length;
    }
}

static void link_jumps(struct listing *listing)
{
    const struct code_image *image = &listing->shown.image;
    VEC_FOR (row, listing->rows) {
        uint64_t offset = row->decoded.reference - image->address;
        if (row->decoded.kind == REFERS_TO_TARGET && row->decoded.flow != FLOW_CALL &&
            offset < image->size)
            row->target_row = rows_find(&listing->rows, offset);
    }
}

uint32_t listing_row_of_kernel_entry(const struct listing *listing, const struct site *site)
{
    uint32_t index = rows_find(&listing->rows, site->offset);
    const struct row *row = &listing->rows.items[index];
    return index - (index && row->offset == site->offset && row[-1].decoded.is_system_call);
}

static void add_samples(const struct bodies *bodies, struct listing *listing)
{
    const struct body *body = &bodies->all.items[listing->id];
    for (uint32_t i = 0; i < body->site_count; i++) {
        const struct site *site = &bodies->sites.items[body->first_site + i];
        struct row *row = &listing->rows.items[rows_find(&listing->rows, site->offset)];
        row->self += site->self;
        row->in_calls += site->in_calls;
        if (site->in_calls && (!row->call || site->in_calls > row->call->in_calls))
            row->call = site;
        listing->rows.items[listing_row_of_kernel_entry(listing, site)].in_calls += site->in_kernel;
    }
}

static bool differs(const struct listing *listing, const struct row *row)
{
    const struct code_image *now = &listing->shown.image, *before = &listing->before;
    for (size_t i = row->offset; i < row->offset + row->decoded.length; i++) {
        if (before->is_unknown && before->is_unknown[i])
            continue;
        if (now->bytes[i] != before->bytes[i] || (now->is_unknown && now->is_unknown[i]))
            return true;
    }
    return false;
}

static void mark_changes(struct listing *listing)
{
    VEC_FOR (row, listing->rows) {
        row->is_changed = differs(listing, row);
        listing->changed_count += row->is_changed;
    }
    for (uint32_t i = 0; i < listing->emitted.count; i++) {
        const struct row *old = &listing->emitted.items[i];
        if (!differs(listing, old))
            continue;
        struct row *row = &listing->rows.items[rows_find(&listing->rows, old->offset)];
        while (!row->is_changed)
            row++;
        row->first_emitted = row->emitted_count ? row->first_emitted : i;
        row->emitted_count = i + 1 - row->first_emitted;
    }
}

uint64_t listing_changed_ns(const struct annotator *annotator, const struct listing *listing,
                            const struct row *row)
{
    struct code_patches patches = code_bytes_changes(annotator->profile, listing->id);
    size_t count = COUNT_UP_TO(patches.items, patches.count, .time_ns, listing->shown.time_ns);
    while (count-- > 0) {
        const struct code_patch *patch = &patches.items[count];
        if (patch->offset < row->offset + row->decoded.length &&
            row->offset < patch->offset + patch->size)
            return patch->time_ns;
    }
    return 0;
}

struct error *listing_make(struct annotator *annotator, uint32_t id, struct listing *listing)
{
    *listing = (struct listing){id, .shown = annotator_image(annotator, id)};
    const struct code_image *image = &listing->shown.image;
    if (!image->bytes || !image->size)
        return NULL;
    struct disassembler *disassembler = NULL;
    TRY(annotator_disassembler(annotator, id, &disassembler));
    bool ever_changed = annotator->bodies.all.items[id].kind == BODY_GENERATED &&
                        code_bytes_changes(annotator->profile, id).count;
    struct layout_hints hints = gather_hints(annotator, id, ever_changed);
    make_rows(disassembler, image, &hints, &listing->storage, &listing->rows);
    if (ever_changed && !annotator->options.as_emitted)
        listing->before = code_bytes_emitted(annotator->profile, id);
    if (listing->before.bytes) {
        make_rows(disassembler, &listing->before, &hints, &listing->storage, &listing->emitted);
        listing_name_targets(annotator, listing, &listing->before, &listing->emitted);
        mark_changes(listing);
    }
    VEC_FREE(hints.sure);
    VEC_FREE(hints.likely);
    link_jumps(listing);
    add_samples(&annotator->bodies, listing);
    listing_name_targets(annotator, listing, image, &listing->rows);
    listing_find_places(annotator, listing);
    listing_add_remarks(annotator, listing);
    listing_find_loops(listing);
    return NULL;
}

void listing_free(struct listing *listing)
{
    code_image_free(&listing->shown.image);
    code_image_free(&listing->before);
    VEC_FREE(listing->rows);
    VEC_FREE(listing->emitted);
    VEC_FREE(listing->places);
    VEC_FREE(listing->remarks);
    u64map_free(&listing->place_index);
    arena_free(&listing->storage);
}
