#include "base/clock.h"
#include "report/annotate/arrows.h"
#include "report/annotate/print.h"
#include "report/fields.h"
#include "report/figure.h"

#include <inttypes.h>

enum {
    SHARE_WIDTH = 7,
    BYTES_WIDTH = 22,
    TEXT_WIDTH = 34,
    HOT_CONTEXT_ROWS = 4,
    DEEPEST_INDENT = 12,
    HOT_PERCENT = 5,
};

typedef VEC(uint32_t) place_chain; /* From the innermost out. */

struct page {
    const struct printer *printer;
    const struct terminal *out;
    const struct listing *listing;
    const struct body *body;
    struct arrows arrows;
    uint64_t *samples_before; /* For each row, and for the end. */
    text_buffer line;
    place_chain shown, wanted;
    size_t share_columns, address_width, next_remark;
};

static const char hex_digits[] = "0123456789abcdef";

struct hex_bytes hex_bytes_of(const struct code_image *image, const struct row *row)
{
    struct hex_bytes hex = {0};
    for (size_t i = 0, at = row->offset; i < row->decoded.length; i++, at++) {
        bool is_unknown = image->is_unknown && image->is_unknown[at];
        hex.text[2 * i] = (char)(is_unknown ? '?' : hex_digits[image->bytes[at] >> 4]);
        hex.text[2 * i + 1] = (char)(is_unknown ? '?' : hex_digits[image->bytes[at] & 15]);
    }
    return hex;
}

static void add(struct page *page, const char *text)
{
    text_append(&page->line, span_of(text));
}

static void add_spaces(struct page *page, size_t count)
{
    VEC_RESERVE(page->line, count + 1);
    memset(page->line.items + page->line.count, ' ', count);
    page->line.count += count;
}

/* Without colour, a line goes out in one piece. */
static void end_style(struct page *page, enum style style)
{
    if (!page->out->has_colour)
        return;
    terminal_put(page->out, style, text_end(&page->line));
    page->line.count = 0;
}

static void end_line(struct page *page, enum style style)
{
    end_style(page, style);
    VEC_PUSH(page->line, '\n');
    fwrite(page->line.items, 1, page->line.count, page->out->stream);
    page->line.count = 0;
}

static size_t margin_width(const struct page *page)
{
    return page->share_columns * SHARE_WIDTH + 2 + page->address_width + 1 +
           (page->printer->look.shows_bytes ? BYTES_WIDTH : 0);
}

/* Adds any bytes as text. On a terminal it is cut at the edge, since a line that wraps would break
 * the arrows. Returns the column that it ends in. */
static size_t add_foreign(struct page *page, size_t column, const char *text)
{
    AUTO(free) char *printable = text_printable(text);
    size_t room = page->out->width - MIN(column, page->out->width), width = text_width(printable);
    if (room < SHARE_WIDTH || width <= room) {
        add(page, printable);
        return column + width;
    }
    const char *ellipsis = terminal_ellipsis(page->out);
    text_append(&page->line, text_head(printable, room - text_width(ellipsis)));
    add(page, ellipsis);
    return column + room;
}

/* Returns the column at which instructions start. */
static size_t add_arrows(struct page *page, uint32_t row, bool is_above)
{
    arrows_append(&page->arrows, row, is_above, page->out->has_unicode, &page->line);
    add(page, " ");
    end_style(page, STYLE_PLAIN);
    return margin_width(page) + arrows_width(&page->arrows) + 1;
}

static void print_above(struct page *page, uint32_t row, enum style style, const char *text)
{
    add_spaces(page, margin_width(page));
    add_foreign(page, add_arrows(page, row, true), text);
    end_line(page, style);
}

static void print_place(struct page *page, uint32_t row, const struct place *place, size_t depth)
{
    AUTO(free)
    char *source =
        source_text_line(source_text_of(page->printer->sources, place->file), place->line);
    AUTO(free) char *line = place->line ? xformat(":%u", place->line) : xstrdup("");
    AUTO(free)
    char *text = xformat("# %*s%s%s%s%s%s%s%s", 2 * (int)MIN(depth, DEEPEST_INDENT), "",
                         *place->function ? "inlined " : "", place->function,
                         *place->function && *place->file ? " " : "", file_name_of(place->file),
                         line, source && *source ? "  " : "", source ? source : "");
    print_above(page, row, STYLE_CYAN, text);
}

/* Prints the levels of inlining that differ from those of the row above. */
static void print_places(struct page *page, uint32_t row)
{
    const struct listing *listing = page->listing;
    uint32_t innermost = listing->rows.items[row].place;
    if (innermost == (page->shown.count ? page->shown.items[0] : NO_ID))
        return;
    page->wanted.count = 0;
    for (uint32_t at = innermost; at != NO_ID; at = listing->places.items[at].caller)
        VEC_PUSH(page->wanted, at);
    if (!page->wanted.count && !listing->rows.items[row].is_data)
        print_above(page, row, STYLE_FAINT, "# no line");
    for (size_t depth = 0; depth < page->wanted.count; depth++) {
        uint32_t place = page->wanted.items[page->wanted.count - 1 - depth];
        if (place == innermost || depth >= page->shown.count ||
            place != page->shown.items[page->shown.count - 1 - depth])
            print_place(page, row, &listing->places.items[place], depth);
    }
    place_chain last = page->shown;
    page->shown = page->wanted;
    page->wanted = last;
}

static void print_remark(struct page *page, uint32_t row, const struct remark *remark)
{
    for (const char *start = remark->text; *start;) {
        size_t length = strcspn(start, "\n");
        AUTO(free)
        char *text = xformat("%s %.*s", remark->is_event ? "!" : ";", (int)length, start);
        print_above(page, row, remark->is_event ? STYLE_MAGENTA : STYLE_BLUE, text);
        start += length + (start[length] != '\0');
    }
}

static void pass_remarks(struct page *page, uint32_t index, bool prints)
{
    const struct listing *listing = page->listing;
    const struct row *row = &listing->rows.items[index];
    for (; page->next_remark < listing->remarks.count; page->next_remark++) {
        const struct remark *remark = &listing->remarks.items[page->next_remark];
        if (remark->offset >= row->offset + row->decoded.length)
            break;
        if (prints)
            print_remark(page, index, remark);
    }
}

static struct figure share_of(const struct page *page, uint64_t samples)
{
    return page->printer->look.shows_counts
               ? figure_count(samples)
               : figure_percent(MIN(samples, page->body->total), page->body->total);
}

static enum style heat_of(const struct page *page, uint64_t samples)
{
    return !samples                                           ? STYLE_PLAIN
           : samples * 100 >= page->body->total * HOT_PERCENT ? STYLE_RED
                                                              : STYLE_GREEN;
}

static void add_share(struct page *page, uint64_t samples)
{
    struct figure share = samples ? share_of(page, samples) : (struct figure){""};
    add_spaces(page, SHARE_WIDTH - MIN(strlen(share.text), SHARE_WIDTH - 1));
    add(page, share.text);
    end_style(page, heat_of(page, samples));
}

static void add_address(struct page *page, uint64_t address)
{
    for (size_t digit = page->address_width; digit-- > 0;)
        VEC_PUSH(page->line, hex_digits[address >> 4 * digit & 15]);
}

static void add_bytes(struct page *page, const struct code_image *image, const struct row *row)
{
    add(page, " ");
    if (page->printer->look.shows_bytes) {
        add(page, hex_bytes_of(image, row).text);
        add_spaces(page, BYTES_WIDTH - MIN(2 * row->decoded.length, BYTES_WIDTH - 1));
    }
    end_style(page, STYLE_FAINT);
}

/* What the samples show a call to have reached, where its operand does not say so. */
static char *describe_callee(const struct page *page, const struct row *row)
{
    const char *name = page->printer->annotator->profile->functions.items[row->call->callee].name;
    if (row->target && strcmp(row->target, name) == 0)
        return NULL;
    bool is_only = row->call->callee_samples == row->call->in_calls;
    return xformat("%s%s%s %s", row->target ? row->target : "", row->target ? ", " : "",
                   is_only ? "reached" : "most often reached", name);
}

/* The caller frees the result, which may be NULL. */
static char *comment_on(const struct page *page, const struct row *row)
{
    const struct decoded *decoded = &row->decoded;
    char *callee = row->call ? describe_callee(page, row) : NULL;
    if (callee || row->target)
        return callee ? callee : xstrdup(row->target);
    if (row->is_unknown)
        return xstrdup("the bytes that ran here are not known");
    if (row->closes_loop) {
        uint64_t samples = row->loop_samples;
        return samples ? xformat("loop, %s", share_of(page, samples).text) : xstrdup("loop");
    }
    if (row->in_calls && !row->call)
        return xstrdup("in the kernel");
    if (decoded->kind && !decoded->is_direct && !decoded->is_immediate && !row->is_data)
        return xformat("0x%" PRIx64, decoded->reference);
    return NULL;
}

static void end_with_comment(struct page *page, size_t column, size_t used, const char *comment)
{
    if (comment) {
        size_t gap = 2 + TEXT_WIDTH - MIN(used, TEXT_WIDTH);
        if (page->out->width && column + used + gap + 2 + strlen(comment) > page->out->width)
            gap = 2;
        add_spaces(page, gap);
        add(page, "; ");
        add_foreign(page, column + used + gap + 2, comment);
    }
    end_line(page, STYLE_YELLOW);
}

static void print_emitted(struct page *page, uint32_t index)
{
    const struct listing *listing = page->listing;
    const struct annotator *annotator = page->printer->annotator;
    const struct row *row = &listing->rows.items[index];
    uint64_t time_ns =
        annotator->options.live_pid ? 0 : listing_changed_ns(annotator, listing, row);
    AUTO(free)
    char *until = xformat("changed by %s", figure_moment(annotator->profile, time_ns).text);
    for (uint32_t i = 0; i < row->emitted_count; i++) {
        const struct row *old = &listing->emitted.items[row->first_emitted + i];
        add_spaces(page, page->share_columns * SHARE_WIDTH + 2 + page->address_width);
        add_bytes(page, &listing->before, old);
        size_t column = add_arrows(page, index + 1, true);
        add(page, "was: ");
        add(page, old->text);
        end_style(page, STYLE_MAGENTA);
        bool is_dated = time_ns && !i;
        AUTO(free)
        char *comment = xformat("%s%s%s", old->target ? old->target : "",
                                old->target && is_dated ? ", " : "", is_dated ? until : "");
        end_with_comment(page, column, strlen("was: ") + strlen(old->text),
                         *comment ? comment : NULL);
    }
}

static void print_row(struct page *page, uint32_t index)
{
    const struct code_image *image = &page->listing->shown.image;
    const struct row *row = &page->listing->rows.items[index];
    if (page->share_columns)
        add_share(page, row->self);
    if (page->share_columns > 1)
        add_share(page, row->in_calls);
    add(page, row->is_changed ? " *" : "  ");
    end_style(page, STYLE_MAGENTA);
    add_address(page, image->address + row->offset);
    add_bytes(page, image, row);
    size_t column = add_arrows(page, index, false);
    add(page, row->text);
    end_style(page, row->is_data ? STYLE_FAINT : heat_of(page, row->self + row->in_calls));
    AUTO(free) char *comment = comment_on(page, row);
    end_with_comment(page, column, strlen(row->text), comment);
    if (row->emitted_count)
        print_emitted(page, index);
}

static bool is_near_samples(const struct page *page, uint32_t index)
{
    const row_list *rows = &page->listing->rows;
    return rows->items[index].is_changed ||
           page->samples_before[MIN(index + HOT_CONTEXT_ROWS + 1, rows->count)] >
               page->samples_before[index - MIN(index, HOT_CONTEXT_ROWS)];
}

static void print_titles(struct page *page)
{
    if (!page->share_columns)
        return;
    add(page, page->share_columns > 1 ? "   Self  Calls" : "   Self");
    end_line(page, STYLE_BOLD);
}

static void print_gap(struct page *page, uint32_t row, size_t count)
{
    AUTO(free)
    char *text =
        xformat("%s %s left out", terminal_ellipsis(page->out), figure_counted(count, "row").text);
    print_above(page, row, STYLE_FAINT, text);
}

void print_rows(const struct printer *printer, const struct listing *listing)
{
    const row_list *rows = &listing->rows;
    const struct body *body = &printer->annotator->bodies.all.items[listing->id];
    AUTO(free) uint64_t *samples_before = xcalloc(rows->count + 1, sizeof *samples_before);
    struct page page = {printer,
                        printer->out,
                        listing,
                        body,
                        arrows_draw(rows),
                        samples_before,
                        .share_columns = body->total > 0};
    for (size_t i = 0; i < rows->count; i++) {
        samples_before[i + 1] = samples_before[i] + rows->items[i].self + rows->items[i].in_calls;
        page.share_columns = rows->items[i].in_calls ? 2 : page.share_columns;
    }
    uint64_t last = listing->shown.image.address + (listing->shown.image.size - 1);
    page.address_width = (size_t)(67 - __builtin_clzll(last | 1)) / 4;
    print_titles(&page);
    size_t skipped = 0;
    for (uint32_t i = 0; i < rows->count; i++) {
        bool is_shown = !printer->look.is_hot_only || is_near_samples(&page, i);
        if (is_shown && skipped)
            print_gap(&page, i, skipped);
        skipped = is_shown ? 0 : skipped + 1;
        if (is_shown)
            print_places(&page, i);
        pass_remarks(&page, i, is_shown);
        if (is_shown)
            print_row(&page, i);
    }
    if (skipped)
        print_gap(&page, (uint32_t)rows->count, skipped);
    arrows_free(&page.arrows);
    VEC_FREE(page.line);
    VEC_FREE(page.shown);
    VEC_FREE(page.wanted);
}
