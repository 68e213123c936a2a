#include "base/clock.h"
#include "report/annotate/print.h"
#include "report/fields.h"
#include "report/figure.h"

#include <inttypes.h>

const char *why_no_bytes(const struct code_image *image)
{
    return image->caveat                ? image->caveat
           : image->trust == CODE_FAKED ? "those that were announced are not those that ran"
                                        : "they were not recorded";
}

static void print_title(const struct printer *printer, uint32_t id)
{
    const struct terminal *out = printer->out;
    const struct function *function = body_function(&printer->annotator->bodies, id);
    terminal_put_any(out, STYLE_BOLD, function->name);
    fputs("  ", out->stream);
    AUTO(free) char *place = place_of(function);
    terminal_put_any(out, STYLE_FAINT, place);
    fputc('\n', out->stream);
}

static void print_facts(const struct printer *printer, const struct listing *listing)
{
    const struct profile *profile = printer->annotator->profile;
    struct bodies *bodies = &printer->annotator->bodies;
    const struct body *body = &bodies->all.items[listing->id];
    const struct code *code = body_code(bodies, listing->id);
    const struct terminal *out = printer->out;
    const char *tier = body_tier(bodies, listing->id);
    if (body_has_id(body))
        fprintf(out->stream, "Body %u, ", listing->id);
    terminal_put_any(out, tier_style(tier), tier);
    fprintf(out->stream, ", %s at 0x%" PRIx64, figure_counted(body->size, "byte").text,
            listing->shown.image.address);
    if (body->kind == BODY_NATIVE) {
        fputs(" in ", out->stream);
        terminal_put_any(out, STYLE_PLAIN, body_function(bodies, listing->id)->library);
    } else if (profile->processes.count > 1) {
        fprintf(out->stream, " in process %u", profile->processes.items[body->process].pid);
    }
    uint64_t end_ns = body_end_ns(bodies, listing->id);
    if (code && code->time_ns && !printer->annotator->options.live_pid)
        fprintf(out->stream, ", loaded at %s", figure_moment(profile, code->time_ns).text);
    if (end_ns != UINT64_MAX)
        fprintf(out->stream, ", %s", code_end_word(profile, listing->id));
    if (end_ns && end_ns != UINT64_MAX)
        fprintf(out->stream, " at %s", figure_moment(profile, end_ns).text);
    fputc('\n', out->stream);
}

static void print_samples(const struct printer *printer, const struct match *match)
{
    const struct bodies *bodies = &printer->annotator->bodies;
    const struct body *body = &bodies->all.items[match->body];
    const struct terminal *out = printer->out;
    if (body->total)
        terminal_paragraph(out, STYLE_PLAIN, 0, "%s (%s of all), %s in its own instructions",
                           figure_counted(body->total, "sample").text,
                           figure_percent(body->total, bodies->sample_count).text,
                           figure_count(body->self).text);
    else if (bodies->sample_count)
        terminal_paragraph(out, STYLE_PLAIN, 0, "No samples");
    if (match->is_inlined && body->total)
        terminal_paragraph(out, STYLE_PLAIN, 0, "%s is inlined here, and has %s of them",
                           match->name,
                           figure_percent(MIN(match->total, body->total), body->total).text);
    else if (match->is_inlined)
        terminal_paragraph(out, STYLE_PLAIN, 0, "%s is inlined here", match->name);
}

static void print_state(const struct printer *printer, const struct listing *listing)
{
    const struct annotator *annotator = printer->annotator;
    const struct code_image *image = &listing->shown.image;
    const struct terminal *out = printer->out;
    if (!image->bytes) {
        terminal_paragraph(out, STYLE_YELLOW, 0, "Its bytes cannot be shown: %s.",
                           why_no_bytes(image));
        return;
    }
    if (image->caveat)
        terminal_paragraph(out, STYLE_YELLOW, 0, "Note: %s.", image->caveat);
    if (annotator->bodies.all.items[listing->id].kind != BODY_GENERATED)
        return;
    uint64_t time_ns = listing->shown.time_ns;
    if (annotator->options.at_ns != NO_TIME &&
        (time_ns < annotator->profile->codes.items[listing->id].time_ns ||
         time_ns >= body_end_ns(&annotator->bodies, listing->id)))
        terminal_paragraph(out, STYLE_YELLOW, 0, "Note: this body was not there at %s.",
                           figure_moment(annotator->profile, time_ns).text);
    if (listing->changed_count)
        terminal_paragraph(out, STYLE_MAGENTA, 0, "Changed since it was emitted: %s, marked *",
                           figure_counted(listing->changed_count, "instruction").text);
    struct code_patches patches = code_bytes_changes(annotator->profile, listing->id);
    uint64_t last_ns = patches.count ? patches.items[patches.count - 1].time_ns : 0;
    if (last_ns > time_ns)
        terminal_paragraph(out, STYLE_MAGENTA, 0,
                           "It was changed later; --at %s shows its last state",
                           figure_moment(annotator->profile, last_ns + NS_PER_MS / 2).text);
}

static void warn_of_newer_sources(const struct printer *printer, const struct listing *listing)
{
    CLEANUP(u64map_free) struct u64map seen = {0};
    VEC_FOR (place, listing->places)
        if (!(*u64map_slot(&seen, (uintptr_t)place->file))++ &&
            source_text_of(printer->sources, place->file)->is_newer)
            terminal_paragraph(printer->out, STYLE_YELLOW, 0,
                               "Note: %s is newer than the recording, so its text may not fit.",
                               place->file);
}

void print_heading(const struct printer *printer, const struct listing *listing,
                   const struct match *match)
{
    print_title(printer, listing->id);
    print_facts(printer, listing);
    print_samples(printer, match);
    print_state(printer, listing);
    warn_of_newer_sources(printer, listing);
}
