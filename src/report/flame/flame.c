#include "report/flame/flame.h"

#include "report/view/web_files.h"

#include <inttypes.h>

/* web/svg/flame.svg.js reads the layout from the picture, and repeats only how labels are fitted.
 */
enum { WIDTH = 1200, MARGIN = 12, INNER_WIDTH = WIDTH - 2 * MARGIN, TOP = 84, ROW = 18 };
enum { MAX_BOXES = 12000, NARROWEST_PART = 20000, MAX_TEXT_COLUMNS = 400 };
enum { LABEL_PADDING = 3, FEWEST_LABEL_COLUMNS = 3, HEADING_COLUMNS = 100, SUMMARY_COLUMNS = 160 };

#define COLUMN_WIDTH 6.7
#define ELLIPSIS "…"

static const char style[] =
    "text{font:11px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1c2128;white-space:pre}"
    "#heading{font:600 15px system-ui,sans-serif}"
    ".note{font:12px system-ui,sans-serif;fill:#57606a}"
    "#boxes rect{stroke:#fff;stroke-width:.6}#boxes .thin rect{stroke:none}"
    "#boxes text{pointer-events:none}.live #boxes g{cursor:pointer}"
    ".live #boxes g:hover rect{stroke:#1c2128;stroke-width:1}"
    "#boxes .above{opacity:.55}#boxes .hidden{display:none}"
    ".searching #boxes rect{fill-opacity:.35}"
    ".searching #boxes .match rect{fill:#e879f9;fill-opacity:1}";

/* `text` is printable, which leaves only two characters that XML forbids. */
static void put_escaped(struct span text, FILE *out)
{
    for (const char *at = text.text; at < text.text + text.length; at++) {
        if (starts_with(at, "\xef\xbf\xbe") || starts_with(at, "\xef\xbf\xbf")) {
            fputs("\xef\xbf\xbd", out);
            at += 2;
        } else if (*at == '<' || *at == '>' || *at == '&') {
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", out);
        } else {
            fputc(*at, out);
        }
    }
}

static void put_text(const char *raw, size_t columns, FILE *out)
{
    AUTO(free) char *text = text_printable(raw);
    /* Characters of no width would leave the number of bytes unbounded. */
    bool fits = text_width(text) <= columns && strlen(text) <= 4 * columns;
    struct span shown = fits ? span_of(text) : text_head(text, columns - 1);
    shown.length = MIN(shown.length, 4 * columns);
    while ((text[shown.length] & 0xc0) == 0x80)
        shown.length--;
    put_escaped(shown, out);
    fputs(fits ? "" : ELLIPSIS, out);
}

void flame_detail(struct flame_box *box, const char *format, ...)
{
    AUTO(free) char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    text_append(&box->details, span_of(box->details.count ? " · " : ""));
    text_append(&box->details, span_of(text));
}

void flame_arrange(struct call_tree *tree)
{
    uint64_t whole = tree->nodes.items[CALL_TREE_TOP].total;
    call_tree_arrange(tree, (struct call_tree_bounds){.min_total = whole / NARROWEST_PART},
                      MAX_BOXES);
}

static void write_box(const struct flame *flame, uint32_t index, uint64_t start, FILE *out)
{
    const struct call_node *node = &flame->tree->nodes.items[index];
    uint64_t whole = flame->tree->nodes.items[CALL_TREE_TOP].total;
    struct flame_box box = {.name = "all", .colour = 0xd8dee4};
    flame->describe(flame->context, index, &box);
    double x = MARGIN + INNER_WIDTH * (double)start / (double)whole;
    double width = INNER_WIDTH * (double)node->total / (double)whole;
    unsigned y = TOP + ROW * node->depth;

    fprintf(out, "<g data-start=\"%" PRIu64 "\" data-amount=\"%" PRIu64 "\"%s><title>", start,
            node->total, width < 2 ? " class=\"thin\"" : "");
    put_text(box.name, MAX_TEXT_COLUMNS, out);
    put_escaped(
        span_of(figure_of(" (%s, %s)%s", metric_figure(flame->metric, node->total).text,
                          figure_percent(node->total, whole).text, box.details.count ? "\n" : "")
                    .text),
        out);
    put_text(text_end(&box.details), MAX_TEXT_COLUMNS, out);
    fprintf(out, "</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>",
            x, y, width, ROW - 1, box.colour);
    double columns = (width - 2 * LABEL_PADDING) / COLUMN_WIDTH;
    if (columns >= FEWEST_LABEL_COLUMNS) {
        fprintf(out, "<text x=\"%.2f\" y=\"%u\">", x + LABEL_PADDING, y + ROW - 6);
        put_text(box.name, (size_t)columns, out);
        fputs("</text>", out);
    }
    fputs("</g>\n", out);
    VEC_FREE(box.details);
}

static void write_boxes(const struct flame *flame, FILE *out)
{
    AUTO(vec) VEC(uint64_t) next_start = {0}; /* By depth. */
    uint32_t at = CALL_TREE_TOP;
    do {
        const struct call_node *node = &flame->tree->nodes.items[at];
        VEC_GROW_TO(next_start, node->depth + 2);
        uint64_t start = next_start.items[node->depth + 1] = next_start.items[node->depth];
        next_start.items[node->depth] += node->total;
        write_box(flame, at, start, out);
    } while ((at = call_tree_next(flame->tree, at)));
}

static void write_heading(const struct flame *flame, FILE *out)
{
    fprintf(out, "<text id=\"heading\" x=\"%d\" y=\"26\">", MARGIN);
    put_text(flame->heading, HEADING_COLUMNS, out);
    fprintf(out, "</text>\n<text id=\"summary\" class=\"note\" x=\"%d\" y=\"47\">", MARGIN);
    put_text(flame->summary, SUMMARY_COLUMNS, out);
    fputs("</text>\n<g id=\"legend\">", out);
    size_t x = MARGIN;
    for (const struct flame_key *key = flame->legend; key < flame->legend + flame->legend_count;
         key++) {
        fprintf(out,
                "<rect x=\"%zu\" y=\"61\" width=\"11\" height=\"11\" rx=\"2\" fill=\"#%06x\"/>"
                "<text class=\"note\" x=\"%zu\" y=\"71\">",
                x, key->colour, x + 15);
        put_text(key->meaning, MAX_TEXT_COLUMNS, out);
        fputs("</text>", out);
        x += 28 + (size_t)(COLUMN_WIDTH * (double)strlen(key->meaning));
    }
    fputs("</g>\n", out);
}

void flame_write(const struct flame *flame, FILE *out)
{
    uint32_t deepest = 0;
    for (uint32_t at = CALL_TREE_TOP; (at = call_tree_next(flame->tree, at));)
        deepest = MAX(deepest, flame->tree->nodes.items[at].depth);
    unsigned height = TOP + ROW * (deepest + 1) + MARGIN;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 0 %d %u\">\n<title>",
            WIDTH, height, WIDTH, height);
    put_text(flame->heading, HEADING_COLUMNS, out);
    fprintf(out,
            "</title>\n<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            style);
    write_heading(flame, out);
    fputs("<g id=\"boxes\">\n", out);
    if (flame->tree->nodes.items[CALL_TREE_TOP].total)
        write_boxes(flame, out);
    const struct web_file *script = web_files;
    while (strcmp(script->name, "flame.svg.js") != 0)
        script++;
    fprintf(out, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", script->text);
}
