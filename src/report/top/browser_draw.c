#include "report/fields.h"
#include "report/top/browser.h"

/* With fewer rows, the summary gives way to the functions. */
enum { ROWS_FOR_A_SUMMARY = 10, SUMMARY_ROWS = 4, ROWS_FOR_A_TITLE = 4 };

void browser_print_help(const struct browser *browser, const struct terminal *out)
{
    static const struct column columns[] = {{"Key", COLUMN_WORD, false},
                                            {"What it does", COLUMN_PROSE, false}};
    const char *const keys[][2] = {
        {"Up Down", "Select, or scroll; so do j, k, Page Up, Page Down, Home and End"},
        {"Enter", "Show the function's machine code; there, r reads it anew and Left and Right "
                  "scroll"},
        {"s", "Sort by self, total or name"},
        {"/", "Filter by a part of the name, or a pattern with * and ?; Esc clears it"},
        {"w", "Switch between the last few seconds and all the time since the start"},
        {"t", "Choose a thread"},
        {"p", "Pause the display; the recording goes on"},
        {"o", browser->has_command ? "Go to the command's own terminal, to read and type; Ctrl-T "
                                     "comes back"
                                   : NULL},
        {"Ctrl-Z", browser->has_command ? "Suspend, along with the command" : "Suspend"},
        {"q", browser->has_command ? "Go back, or quit and end the command with SIGTERM"
                                   : "Go back, or quit and leave the process running"},
    };
    TABLE(table, columns);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!keys[i][1])
            continue;
        table_add(&table, STYLE_CYAN, keys[i][0]);
        table_add(&table, STYLE_PLAIN, keys[i][1]);
    }
    table_print(&table, out);
    fputc('\n', out->stream);
    terminal_paragraph(out, STYLE_PLAIN, 0,
                       "Self is the share of samples in a function itself. Total includes what it "
                       "calls.");
    VEC_FOR (note, browser->monitor->profile->notes) {
        bool is_warning = note->level == NOTE_WARNING;
        fputc('\n', out->stream);
        terminal_paragraph(out, is_warning ? STYLE_YELLOW : STYLE_PLAIN, 0, "%s: %s",
                           is_warning ? "Warning" : "Note", note->text);
    }
}

static void put_printable(const struct terminal *out, const char *lead, const char *text)
{
    fputs(lead, out->stream);
    terminal_put_any(out, STYLE_PLAIN, text);
}

static void print_title(struct browser *browser, const struct terminal *out)
{
    const struct monitor *monitor = browser->monitor;
    const struct tally *tally = browser_tally(browser);
    fprintf(out->stream, " %s%s", figure_clock(tally->to_ns).text,
            browser->paused ? " PAUSED" : "");
    if (!browser->shows_whole)
        fprintf(out->stream, " | last %gs", (double)monitor->window_ns / 1e9);
    else
        fprintf(out->stream, " | since %s",
                tally->from_ns ? figure_clock(tally->from_ns).text : "the start");
    fprintf(out->stream, " | by %s", row_order_names[browser->order]);
    if (monitor->tid)
        fprintf(out->stream, " | thread %u", monitor->tid);
    if (browser->filter.count)
        put_printable(out, " | /", text_end(&browser->filter));
    put_printable(out, " | ", monitor->profile->command);
}

static void print_key(const struct terminal *out, const char *key, const char *meaning)
{
    terminal_put(out, STYLE_BOLD, key);
    fprintf(out->stream, " %s  ", meaning);
}

static void print_footer(struct browser *browser, const struct terminal *out)
{
    if (browser->notice) {
        terminal_put(out, STYLE_YELLOW, browser->notice);
    } else if (browser->is_typing) {
        put_printable(out, "Filter: ", text_end(&browser->filter));
        fputs("_  ", out->stream);
        terminal_put(out, STYLE_FAINT, "Enter keeps it, Esc clears it");
    } else if (browser->page == PAGE_FUNCTIONS) {
        print_key(out, "q", "quit");
        print_key(out, "?", "help");
        if (browser->unseen_lines)
            print_key(out, "o", figure_counted(browser->unseen_lines, "new line").text);
        print_key(out, "Enter", "code");
        print_key(out, "s", "sort");
        print_key(out, "/", "filter");
        print_key(out, "w", browser->shows_whole ? "recent" : "all time");
        print_key(out, "t", "thread");
        print_key(out, "p", browser->paused ? "resume" : "pause");
    } else if (browser->page == PAGE_THREADS) {
        print_key(out, "q", "back");
        print_key(out, "Enter", "choose");
    } else {
        print_key(out, "q", "back");
        print_key(out, "r", "refresh");
        print_key(out, "Arrows", "scroll");
        fprintf(out->stream, "line %zu of %zu", browser->in_page.first + 1, browser->lines.count);
    }
}

static void print_summary(struct browser *browser, const struct terminal *out)
{
    const struct profile *profile = browser->monitor->profile;
    snapshot_print_summary(browser_tally(browser), profile, out);
    const char *warning = NULL;
    VEC_FOR (note, profile->notes)
        warning = note->level == NOTE_WARNING ? note->text : warning;
    if (warning) {
        terminal_put(out, STYLE_YELLOW, "Warning (see ?):");
        put_printable(out, " ", warning);
    }
}

/* Scrolls so that the selection shows, and returns how many rows do. */
static size_t keep_in_view(struct cursor_place *place, size_t count, size_t room)
{
    place->selected = MIN(place->selected, count ? count - 1 : 0);
    place->first = MIN(place->first, MIN(place->selected, count - MIN(count, room)));
    if (place->selected >= place->first + room)
        place->first = place->selected + 1 - room;
    return MIN(room, count - place->first);
}

struct area {
    size_t top, height;
};

/* `highlighted` counts from the area's top. */
static void draw_lines(const char *text, struct area area, size_t highlighted)
{
    for (size_t i = 0; i < area.height && *text; i++) {
        const char *end = strchrnul(text, '\n');
        screen_draw(area.top + i, span_between(text, end), 0, i == highlighted);
        text = end + (*end != '\0');
    }
}

static void draw_part(struct browser *browser,
                      void (*print)(struct browser *browser, const struct terminal *out),
                      struct area area, size_t highlighted)
{
    AUTO(free) char *text = NULL;
    size_t size;
    struct terminal out = browser_open_text(browser, &text, &size);
    print(browser, &out);
    fclose(out.stream);
    draw_lines(text, area, highlighted);
}

static void print_threads(const struct browser *browser, size_t count, const struct terminal *out)
{
    static const struct column columns[] = {{"Recent", COLUMN_NUMBER, false},
                                            {"Thread", COLUMN_NUMBER, false},
                                            {"Process", COLUMN_NUMBER, true},
                                            {"Name", COLUMN_NAME, false}};
    TABLE(table, columns);
    uint64_t all = browser->threads.items[0].samples;
    for (size_t i = 0; i < count; i++) {
        const struct thread_choice *thread = &browser->threads.items[browser->in_page.first + i];
        table_add(&table, STYLE_PLAIN, all ? figure_percent(thread->samples, all).text : "");
        table_add(&table, STYLE_PLAIN, thread->tid ? figure_of("%u", thread->tid).text : "");
        table_add(&table, STYLE_PLAIN, thread->tid ? figure_of("%u", thread->pid).text : "");
        table_add(&table, STYLE_PLAIN, thread->name);
    }
    table_print(&table, out);
}

static void draw_table(struct browser *browser, struct area area)
{
    bool is_threads = browser->page == PAGE_THREADS, has_titles = area.height > 1;
    struct cursor_place *place = is_threads ? &browser->in_page : &browser->in_rows;
    size_t count = keep_in_view(place, is_threads ? browser->threads.count : browser->rows.count,
                                area.height - has_titles);
    if (!count) {
        draw_lines(browser_tally(browser)->counts.samples ? "No function matches the filter."
                                                          : "Nothing has run in this time.",
                   area, SIZE_MAX);
        return;
    }
    AUTO(free) char *text = NULL;
    size_t size;
    struct terminal out = browser_open_text(browser, &text, &size);
    if (is_threads)
        print_threads(browser, count, &out);
    else
        snapshot_print_rows(browser_tally(browser), browser->rows.items + place->first, count,
                            &out);
    fclose(out.stream);
    draw_lines(has_titles ? text : strchr(text, '\n') + 1, area,
               place->selected - place->first + has_titles);
}

static void draw_text_page(struct browser *browser, struct area area)
{
    size_t count = browser->lines.count, *first = &browser->in_page.first;
    *first = MIN(*first, count - MIN(count, area.height));
    for (size_t i = 0; i < area.height && *first + i < count; i++)
        screen_draw(area.top + i, browser->lines.items[*first + i], browser->skipped_columns,
                    false);
}

void browser_draw(struct browser *browser)
{
    browser->size = screen_size();
    struct area rest = {0, MAX(browser->size.rows, 1)};
    screen_begin();
    if (rest.height >= ROWS_FOR_A_TITLE) {
        draw_part(browser, print_title, (struct area){0, 1}, 0);
        rest = (struct area){1, rest.height - 2};
    }
    if (browser->page == PAGE_FUNCTIONS && browser->size.rows >= ROWS_FOR_A_SUMMARY) {
        draw_part(browser, print_summary, (struct area){rest.top, SUMMARY_ROWS}, SIZE_MAX);
        rest = (struct area){rest.top + SUMMARY_ROWS, rest.height - SUMMARY_ROWS};
    }
    (browser->page <= PAGE_THREADS ? draw_table : draw_text_page)(browser, rest);
    if (browser->size.rows >= ROWS_FOR_A_TITLE)
        draw_part(browser, print_footer, (struct area){browser->size.rows - 1, 1}, SIZE_MAX);
    screen_commit();
}
