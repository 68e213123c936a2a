/* The source line of each row, with the calls that were inlined to get there. */
#include "report/annotate/listing.h"

static uint32_t add_place(struct listing *listing, struct place place)
{
    return VEC_INTERN(listing->places, &listing->place_index, &place);
}

static const char *name_of(struct profile *profile, const char *symbol)
{
    return profile_readable_name(profile,
                                 profile_string(profile, symbol && *symbol ? symbol : "?"));
}

static void places_from_binary(struct annotator *annotator, struct listing *listing)
{
    struct profile *profile = annotator->profile;
    uint32_t module = annotator->bodies.all.items[listing->id].module;
    struct debug_info *info = module_file_of(&annotator->files, module)->debug_info;
    VEC_FOR (row, listing->rows) {
        struct source_frames frames =
            debug_info_find(info, listing->shown.image.address + row->offset);
        for (size_t i = frames.count; i-- > 0;) {
            const struct source_frame *frame = &frames.items[i];
            const char *function = i + 1 == frames.count ? profile_string(profile, "")
                                                         : name_of(profile, frame->function);
            row->place =
                add_place(listing, (struct place){function, profile_string(profile, frame->file),
                                                  frame->line, row->place});
        }
    }
}

static void places_from_profile(struct profile *profile, const struct code *code,
                                struct listing *listing)
{
    const struct code_details *details = code->details;
    size_t inline_count = details ? details->inline_count : 0;
    /* For each function in the body, by its number: its name, its file and the place of its call.
     */
    AUTO(free) struct place *functions = xcalloc(1 + inline_count, sizeof *functions);
    functions[0] = (struct place){profile_string(profile, ""),
                                  profile->functions.items[code->function].file, 0, NO_ID};
    for (size_t i = 0; i < inline_count; i++) {
        const struct inlined_call *call = &details->inlines[i];
        struct place site = functions[call->caller];
        site.line = call->call_line;
        if (call->call_file && *call->call_file)
            site.file = call->call_file;
        functions[i + 1] =
            (struct place){name_of(profile, call->name), call->file, 0, add_place(listing, site)};
    }
    uint32_t last_entry = NO_ID, last_place = NO_ID;
    VEC_FOR (row, listing->rows) {
        uint32_t entry = code_line_at(code, row->offset);
        if (entry != last_entry) {
            struct place place =
                functions[details && details->line_inlines ? details->line_inlines[entry] : 0];
            place.line = code->lines[entry].line;
            place.file = place.line ? code->lines[entry].file : place.file;
            last_place = place.line || place.caller != NO_ID ? add_place(listing, place) : NO_ID;
            last_entry = entry;
        }
        row->place = row->is_data ? NO_ID : last_place;
    }
}

void listing_find_places(struct annotator *annotator, struct listing *listing)
{
    const struct code *code = body_code(&annotator->bodies, listing->id);
    if (listing->shown.is_from_binary)
        places_from_binary(annotator, listing);
    else if (code && code->line_count)
        places_from_profile(annotator->profile, code, listing);
}
