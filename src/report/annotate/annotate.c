#include "report/annotate/annotate.h"

#include "report/fields.h"
#include "report/figure.h"

enum { MOST_CANDIDATES = 20, MOST_HOLDERS = 3 };

struct error *annotate_find_bytes(struct annotator *annotator, const struct choice *choice,
                                  uint32_t *id, struct code_image *image)
{
    const char *why = NULL;
    VEC_FOR (match, choice->chosen) {
        code_image_free(image);
        *id = match->body;
        *image = annotator_image(annotator, *id).image;
        if (image->bytes)
            return NULL;
        why = why ? why : why_no_bytes(image);
    }
    uint32_t first = choice->chosen.items[0].body;
    struct error *error = error_new("cannot show the bytes of %s: %s",
                                    body_function(&annotator->bodies, first)->name, why);
    if (annotator->bodies.all.items[first].kind == BODY_NATIVE)
        return error_suggest(error, "a profile holds the bytes of its hottest native functions; "
                                    "the others need the binary that ran");
    return error_suggest(error, "'jitbeacon record' keeps the bytes of the code that it samples, "
                                "and 'jitbeacon annotate -p PID' reads them from a process");
}

static void print_holders(struct annotator *annotator, const matches *holders,
                          const struct terminal *out)
{
    if (!holders->count)
        return;
    AUTO(vec) text_buffer list = {0};
    for (size_t i = 0; i < MIN(holders->count, MOST_HOLDERS); i++) {
        const struct match *holder = &holders->items[i];
        AUTO(free)
        char *text = xformat("%s%s (body %u%s%s)", i ? ", " : "",
                             body_function(&annotator->bodies, holder->body)->name, holder->body,
                             holder->total ? ", " : "",
                             holder->total ? figure_counted(holder->total, "sample").text : "");
        text_append(&list, span_of(text));
    }
    terminal_paragraph(out, STYLE_YELLOW, 0, "%s is also inlined in %s%s.", holders->items[0].name,
                       text_end(&list), holders->count > MOST_HOLDERS ? " and others" : "");
    fputc('\n', out->stream);
}

static void print_listing(const struct printer *printer, const struct listing *listing,
                          const struct match *match)
{
    print_heading(printer, listing, match);
    if (listing->rows.count) {
        fputc('\n', printer->out->stream);
        print_rows(printer, listing);
    }
}

struct error *annotate_print(struct annotator *annotator, const struct choice *choice,
                             const struct annotate_options *options, const struct terminal *out)
{
    CLEANUP(code_image_free) struct code_image image = {0};
    uint32_t id = 0;
    TRY(annotate_find_bytes(annotator, choice, &id, &image));
    struct disassembler *disassembler = NULL;
    TRY(annotator_disassembler(annotator, id, &disassembler));
    CLEANUP(source_texts_free)
    struct source_texts sources = {annotator->root, options->source_directory,
                                   .recorded_ns = annotator->profile->realtime_ns};
    struct printer printer = {annotator, &sources, options->look, out};
    struct json_rows json = {0};
    if (options->is_json)
        json = json_rows_begin(out->stream, NULL, NULL);
    else
        print_holders(annotator, &choice->inlined, out);

    struct error *error = NULL;
    size_t count = MIN(choice->chosen.count, options->limit);
    for (size_t i = 0; i < count && !ferror(out->stream); i++) {
        const struct match *match = &choice->chosen.items[i];
        CLEANUP(listing_free) struct listing listing = {0};
        error = listing_make(annotator, match->body, &listing);
        if (error)
            break;
        if (i && !options->is_json)
            fputc('\n', out->stream);
        if (options->is_json)
            json_rows_add(&json, listing_as_json(&printer, &listing, match));
        else
            print_listing(&printer, &listing, match);
    }
    if (options->is_json)
        json_rows_end(&json);
    else if (!error)
        print_rows_left_out(out, count, choice->chosen.count, "colder listing");
    return error;
}

void annotate_print_candidates(struct annotator *annotator, const struct choice *choice,
                               const struct terminal *out)
{
    static const struct column columns[] = {
        {"Body", COLUMN_NUMBER, false},   {"Samples", COLUMN_NUMBER, false},
        {"Function", COLUMN_NAME, false}, {"Address", COLUMN_NUMBER, true},
        {"Place", COLUMN_PATH, false},
    };
    TABLE(table, columns);
    size_t count = MIN(choice->candidates.count, MOST_CANDIDATES);
    for (size_t i = 0; i < count; i++) {
        const struct match *match = &choice->candidates.items[i];
        struct function function = *body_function(&annotator->bodies, match->body);
        function.file = match->file;
        function.line = match->line;
        AUTO(free) char *id = xformat("%u", match->body);
        const struct body *body = &annotator->bodies.all.items[match->body];
        table_add(&table, STYLE_PLAIN, body_has_id(body) ? id : "");
        table_add(&table, STYLE_PLAIN, match->self ? figure_count(match->self).text : "");
        table_add(&table, STYLE_PLAIN, match->name);
        add_address_cell(&table, body->address);
        add_place_cell(&table, &function);
    }
    table_print(&table, out);
    if (count < choice->candidates.count)
        terminal_paragraph(out, STYLE_FAINT, 0, "and %s more",
                           figure_count(choice->candidates.count - count).text);
}
