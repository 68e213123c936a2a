/* A row has only the members that apply to it, since a listing can have millions of rows. */
#include "report/annotate/print.h"
#include "report/fields.h"

static void append(json_t *array, json_t *value)
{
    json_array_append_new(must_allocate(array), must_allocate(value));
}

static json_t *instruction_of(const struct code_image *image, const struct row *row)
{
    json_t *object = json_object();
    json_put(object, "address", json_address(image->address + row->offset));
    json_put(object, "offset", json_count(row->offset));
    json_put(object, "size", json_count(row->decoded.length));
    json_put(object, "bytes", json_string_nocheck(hex_bytes_of(image, row).text));
    json_put(object, "text", json_string_nocheck(row->text));
    if (row->is_data)
        json_put(object, "is_data", json_true());
    if (row->decoded.kind == REFERS_TO_TARGET)
        json_put(object, "target", json_address(row->decoded.reference));
    if (row->target)
        json_put(object, "target_name", json_text(row->target));
    return object;
}

static void put_change(json_t *object, const struct printer *printer, const struct listing *listing,
                       const struct row *row)
{
    json_t *before = json_array();
    for (uint32_t i = 0; i < row->emitted_count; i++)
        append(before,
               instruction_of(&listing->before, &listing->emitted.items[row->first_emitted + i]));
    json_put(object, "before", before);
    uint64_t time_ns = listing_changed_ns(printer->annotator, listing, row);
    json_put(object, "changed_ns",
             json_count_if(time_ns, elapsed_ns(printer->annotator->profile, time_ns)));
}

static void put_remark(json_t *object, const struct remark *remark)
{
    const char *key = remark->is_event ? "events" : "notes";
    if (!json_object_get(object, key))
        json_put(object, key, json_array());
    append(json_object_get(object, key), json_text(remark->text));
}

static json_t *instructions_of(const struct printer *printer, const struct listing *listing)
{
    const struct profile *profile = printer->annotator->profile;
    json_t *array = json_array();
    size_t remark = 0;
    VEC_FOR (row, listing->rows) {
        json_t *object = instruction_of(&listing->shown.image, row);
        json_put(object, "self_samples", json_count(row->self));
        json_put(object, "call_samples", json_count(row->in_calls));
        if (row->call)
            json_put(object, "callee", json_text(profile->functions.items[row->call->callee].name));
        if (row->place != NO_ID)
            json_put(object, "place", json_count(row->place));
        if (row->closes_loop)
            json_put(object, "loop_samples", json_count(row->loop_samples));
        if (row->is_changed)
            put_change(object, printer, listing, row);
        for (; remark < listing->remarks.count &&
               listing->remarks.items[remark].offset < row->offset + row->decoded.length;
             remark++)
            put_remark(object, &listing->remarks.items[remark]);
        append(array, object);
    }
    return array;
}

static json_t *places_of(const struct printer *printer, const struct listing *listing)
{
    json_t *array = json_array();
    VEC_FOR (place, listing->places) {
        AUTO(free)
        char *source = source_text_line(source_text_of(printer->sources, place->file), place->line);
        json_t *object = json_object();
        json_put(object, "file", json_text(place->file));
        json_put(object, "line", json_count_if(place->line, place->line));
        json_put(object, "source", json_text(source ? source : ""));
        json_put(object, "inlined", json_text(place->function));
        json_put(object, "caller", json_count_if(place->caller != NO_ID, place->caller));
        append(array, object);
    }
    return array;
}

static const char *origin_of(const struct listing *listing, const struct body *body)
{
    static const char *const words[] = {[CODE_ABSENT] = "absent",
                                        [CODE_FAKED] = "faked",
                                        [CODE_ANNOUNCED] = "announced",
                                        [CODE_READ] = "read"};
    const struct code_image *image = &listing->shown.image;
    return image->bytes && body->kind == BODY_NATIVE ? "binary" : words[image->trust];
}

json_t *listing_as_json(const struct printer *printer, const struct listing *listing,
                        const struct match *match)
{
    struct bodies *bodies = &printer->annotator->bodies;
    const struct profile *profile = bodies->profile;
    const struct body *body = &bodies->all.items[listing->id];
    const struct code *code = body_code(bodies, listing->id);
    const struct code_image *image = &listing->shown.image;
    uint32_t pid = body->kind == BODY_NATIVE ? 0 : profile->processes.items[body->process].pid;
    uint64_t time_ns = code ? code->time_ns : 0;
    const char *caveat = image->bytes ? image->caveat : why_no_bytes(image);
    json_t *object = json_object();
    json_put(object, "id", json_count_if(body_has_id(body), listing->id));
    put_function(object, "name", body_function(bodies, listing->id));
    json_put(object, "tier", json_text(body_tier(bodies, listing->id)));
    json_put(object, "address", json_address(image->address));
    json_put(object, "size", json_count(image->size));
    json_put(object, "pid", json_count_if(pid, pid));
    json_put(object, "time_ns", json_count_if(time_ns, elapsed_ns(profile, time_ns)));
    json_put(object, "self_samples", json_count(body->self));
    json_put(object, "total_samples", json_count(body->total));
    json_put(object, "holds_inlined", json_text(match->is_inlined ? match->name : ""));
    json_put(object, "bytes_are", json_string(origin_of(listing, body)));
    json_put(object, "caveat", json_text(caveat ? caveat : ""));
    json_put(object, "places", places_of(printer, listing));
    json_put(object, "instructions", instructions_of(printer, listing));
    return object;
}
