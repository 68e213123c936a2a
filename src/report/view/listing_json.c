#include "report/view/listing_json.h"

#include "report/annotate/arrows.h"
#include "report/annotate/print.h"
#include "report/view/section.h"

/* Adds `value` to the array under `key`, which its first value starts. */
static void add(json_t *object, const char *key, json_t *value)
{
    if (!json_object_get(object, key))
        json_put(object, key, json_array());
    json_array_append_new(json_object_get(object, key), must_allocate(value));
}

static json_int_t index_or_none(uint32_t index)
{
    return index == NO_ID ? -1 : (json_int_t)index;
}

static void add_change(json_t *object, const struct annotator *annotator,
                       const struct listing *listing, const struct row *row)
{
    json_t *before = json_array();
    for (uint32_t i = 0; i < row->emitted_count; i++) {
        const struct row *old = &listing->emitted.items[row->first_emitted + i];
        json_array_append_new(before, json_pack("[s o]", old->text, view_json_text(old->target)));
    }
    uint64_t time_ns = listing_changed_ns(annotator, listing, row);
    add(object, "changes",
        json_pack("[i o o]", (int)(row - listing->rows.items), before,
                  json_count_if(time_ns, elapsed_ns(annotator->profile, time_ns))));
}

static void put_rows(json_t *object, const struct annotator *annotator,
                     const struct listing *listing)
{
    AUTO(vec) text_buffer texts = {0}, bytes = {0}, margins = {0};
    CLEANUP(arrows_free) struct arrows arrows = arrows_draw(&listing->rows);
    VEC_FOR (row, listing->rows) {
        int index = (int)(row - listing->rows.items);
        text_append(&texts, span_of(index ? "\n" : ""));
        text_append(&texts, span_of(row->text));
        text_append(&margins, span_of(index ? "\n" : ""));
        arrows_append(&arrows, index, false, true, &margins);
        text_append(&bytes, span_of(index ? " " : ""));
        text_append(&bytes, span_of(hex_bytes_of(&listing->shown.image, row).text));
        if (row->place != (index ? row[-1].place : NO_ID))
            add(object, "placeRuns", json_pack("[i I]", index, index_or_none(row->place)));
        if (row->target)
            add(object, "targets", json_pack("[i o]", index, view_json_text(row->target)));
        if (row->target_row != NO_ID)
            add(object, "jumps", json_pack("[i i b]", index, row->target_row, row->closes_loop));
        if (row->call)
            add(object, "callees", json_pack("[i i]", index, row->call->callee));
        if (row->is_changed)
            add_change(object, annotator, listing, row);
    }
    json_put(object, "texts", json_text(text_end(&texts)));
    json_put(object, "arrows", json_text(text_end(&margins)));
    json_put(object, "bytes", view_json_text(text_end(&bytes)));
}

static void put_sites(json_t *object, const struct bodies *bodies, const struct listing *listing)
{
    const struct body *body = &bodies->all.items[listing->id];
    for (uint32_t i = 0; i < body->site_count; i++) {
        const struct site *site = &bodies->sites.items[body->first_site + i];
        uint32_t row = rows_find(&listing->rows, site->offset);
        add(object, "sites",
            json_pack("[i i i o o]", site->number, row,
                      site->in_kernel ? listing_row_of_kernel_entry(listing, site) : row,
                      json_count(site->self), json_count(site->in_calls + site->in_kernel)));
    }
}

static int indentation_of(const struct source_text *source, uint32_t line)
{
    enum { TAB_COLUMNS = 4, MOST_COLUMNS = 200 };
    int columns = 0;
    for (const char *at = source->text + source->line_starts.items[line - 1];
         columns < MOST_COLUMNS && (*at == ' ' || *at == '\t'); at++)
        columns += *at == ' ' ? 1 : TAB_COLUMNS;
    return columns;
}

static void add_place(json_t *object, const struct place *place, struct source_texts *sources)
{
    const struct source_text *source = sources ? source_text_of(sources, place->file) : NULL;
    AUTO(free) char *line = source ? source_text_line(source, place->line) : NULL;
    AUTO(free)
    char *text = line ? xformat("%*s%s", indentation_of(source, place->line), "", line) : NULL;
    add(object, "places",
        json_pack("{s:o s:I s:o s:I s:o s:b}", "file", view_json_text(place->file), "line",
                  (json_int_t)place->line, "inlined", view_json_text(place->function), "caller",
                  index_or_none(place->caller), "text", view_json_text(text), "isNewer",
                  text && source->is_newer));
}

static void add_remark(json_t *object, uint32_t row, const struct remark *remark)
{
    for (const char *start = remark->text; *start;) {
        AUTO(free) char *line = must_allocate(strndup(start, strcspn(start, "\n")));
        add(object, remark->is_event ? "events" : "notes",
            json_pack("[i o]", row, view_json_text(line)));
        start += strlen(line);
        start += *start == '\n';
    }
}

json_t *view_listing_json(const struct annotator *annotator, const struct listing *listing,
                          struct source_texts *sources)
{
    const struct code_image *image = &listing->shown.image;
    const char *caveat = image->bytes ? image->caveat : why_no_bytes(image);
    json_t *object = json_object();
    json_put(object, "address", json_address(image->address));
    json_put(object, "caveat", view_json_text(caveat));
    if (!listing->rows.count)
        return object;
    put_rows(object, annotator, listing);
    put_sites(object, &annotator->bodies, listing);
    VEC_FOR (place, listing->places)
        add_place(object, place, sources);
    VEC_FOR (remark, listing->remarks)
        add_remark(object, rows_find(&listing->rows, remark->offset), remark);
    if (annotator->bodies.all.items[listing->id].kind != BODY_GENERATED)
        return object;
    struct code_patches patches = code_bytes_changes(annotator->profile, listing->id);
    uint64_t last_ns = patches.count ? patches.items[patches.count - 1].time_ns : 0;
    json_put(
        object, "changedLaterNs",
        json_count_if(last_ns > listing->shown.time_ns, elapsed_ns(annotator->profile, last_ns)));
    return object;
}
