#include "report/top/browser.h"

#include "base/clock.h"

enum { MAX_FILTER_BYTES = 200, COLUMNS_PER_STEP = 8, LINES_AROUND_A_PAGE = 7 };

struct terminal browser_open_text(const struct browser *browser, char **text, size_t *size)
{
    return (struct terminal){must_allocate(open_memstream(text, size)),
                             MAX(browser->size.columns, 1), true, browser->has_unicode};
}

static void list_rows(struct browser *browser)
{
    VEC_FREE(browser->rows);
    browser->rows =
        snapshot_rows(browser_tally(browser), browser->order, text_end(&browser->filter));
    for (size_t i = 0; browser->selected_key && i < browser->rows.count; i++)
        if (browser->rows.items[i]->key == browser->selected_key)
            browser->in_rows.selected = i;
}

static void list_from_top(struct browser *browser)
{
    browser->selected_key = 0;
    browser->in_rows = (struct cursor_place){0};
    list_rows(browser);
}

static void copy_tallies(struct browser *browser, bool needs_whole)
{
    tally_clear(&browser->window);
    tally_clear(&browser->whole);
    browser->window.from_ns = browser->monitor->window.from_ns;
    tally_add(&browser->window, &browser->monitor->window);
    if (needs_whole)
        browser->whole = monitor_whole(browser->monitor);
    list_rows(browser);
}

void browser_update(struct browser *browser)
{
    if (!browser->paused && browser->page == PAGE_FUNCTIONS)
        copy_tallies(browser, browser->shows_whole);
}

static void resume(struct browser *browser)
{
    profile_close(TAKE(browser->paused));
}

static void toggle_pause(struct browser *browser)
{
    if (browser->paused) {
        resume(browser);
        browser_update(browser);
        return;
    }
    browser->paused = history_profile(browser->monitor->history, now_ns(), true);
    copy_tallies(browser, true);
}

static void print_annotation(const struct browser *browser, const struct terminal *out)
{
    const struct monitor *monitor = browser->monitor;
    AUTO(profile_close) struct profile *fresh = history_profile(monitor->history, now_ns(), true);
    AUTO(error_free)
    struct error *error = monitor_annotate(fresh, true, browser->selected_key, monitor->tid, out);
    if (error && browser->paused) {
        error_free(error);
        error = monitor_annotate(browser->paused, false, browser->selected_key, monitor->tid, out);
    }
    if (!error)
        return;
    AUTO(free) char *message = error_message(error);
    terminal_paragraph(out, STYLE_YELLOW, 0, "No listing: %s.", message);
    if (error_next_step(error))
        terminal_paragraph(out, STYLE_PLAIN, 0, "%s", error_next_step(error));
}

static void open_text_page(struct browser *browser, enum page page)
{
    free(TAKE(browser->text));
    size_t size;
    struct terminal out = browser_open_text(browser, &browser->text, &size);
    (page == PAGE_HELP ? browser_print_help : print_annotation)(browser, &out);
    fclose(out.stream);
    browser->lines.count = 0;
    for (const char *line = browser->text, *end; (end = strchr(line, '\n')); line = end + 1)
        VEC_PUSH(browser->lines, span_between(line, end));
    browser->page = page;
    browser->in_page = (struct cursor_place){0};
    browser->skipped_columns = 0;
}

static int busiest_first(const void *left, const void *right)
{
    const struct thread_choice *a = left, *b = right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : COMPARE(a->tid, b->tid);
}

static void open_threads(struct browser *browser)
{
    const struct profile *profile = browser->monitor->profile;
    browser->threads.count = 0;
    VEC_PUSH(browser->threads,
             (struct thread_choice){.samples = profile->samples.count, .name = "all threads"});
    VEC_FOR (thread, profile->threads) {
        struct thread_choice choice = {thread->tid,
                                       .pid = profile->processes.items[thread->process].pid};
        snprintf(choice.name, sizeof choice.name, "%s", thread->name);
        VEC_PUSH(browser->threads, choice);
    }
    VEC_FOR (sample, profile->samples)
        browser->threads.items[sample->thread + 1].samples++;
    VEC_SORT(browser->threads, busiest_first);
    browser->page = PAGE_THREADS;
    browser->in_page = (struct cursor_place){0};
    for (size_t i = 0; i < browser->threads.count; i++)
        if (browser->threads.items[i].tid == browser->monitor->tid)
            browser->in_page.selected = i;
}

/* Returns whether the key is one that moves. */
static bool move_within(const struct browser *browser, int key, size_t count, size_t *place)
{
    size_t page = MAX(browser->size.rows, LINES_AROUND_A_PAGE + 1) - LINES_AROUND_A_PAGE;
    size_t up = key == PRESSED_UP || key == 'k'     ? 1
                : key == PRESSED_PAGE_UP            ? page
                : key == PRESSED_HOME || key == 'g' ? SIZE_MAX
                                                    : 0;
    size_t down = key == PRESSED_DOWN || key == 'j'        ? 1
                  : key == PRESSED_PAGE_DOWN || key == ' ' ? page
                  : key == PRESSED_END || key == 'G'       ? count + 1
                                                           : 0;
    size_t last = count ? count - 1 : 0;
    *place = MIN(*place, last);
    *place = MIN(*place - MIN(*place, up) + down, last);
    return up || down;
}

static void edit_filter(struct browser *browser, int key)
{
    text_buffer *filter = &browser->filter;
    if (key == PRESSED_ESCAPE || key == CONTROL_KEY('U'))
        filter->count = 0;
    while (key == PRESSED_BACKSPACE && filter->count &&
           (filter->items[--filter->count] & 0xc0) == 0x80)
        continue;
    if (key >= ' ' && key <= UINT8_MAX && filter->count < MAX_FILTER_BYTES)
        VEC_PUSH(*filter, (char)key);
    browser->is_typing = key != PRESSED_ESCAPE && key != PRESSED_ENTER;
    list_from_top(browser);
}

static enum request press_in_functions(struct browser *browser, int key)
{
    size_t *selected = &browser->in_rows.selected;
    bool has_moved = move_within(browser, key, browser->rows.count, selected);
    if (browser->rows.count && (has_moved || key == PRESSED_ENTER))
        browser->selected_key = browser->rows.items[*selected]->key;
    if (key == PRESSED_ENTER && browser->rows.count)
        open_text_page(browser, PAGE_ANNOTATION);
    if (!*selected && has_moved)
        browser->selected_key = 0;
    switch (key) {
    case 's':
        browser->order = (browser->order + 1) % ORDER_COUNT;
        list_from_top(browser);
        break;
    case 'w':
        browser->shows_whole = !browser->shows_whole;
        browser_update(browser);
        list_rows(browser);
        break;
    case '/':
        browser->is_typing = true;
        break;
    case PRESSED_ESCAPE:
        edit_filter(browser, key);
        break;
    case 'p':
        toggle_pause(browser);
        break;
    case 't':
        open_threads(browser);
        break;
    default:
        break;
    }
    return key == 'q' ? REQUEST_QUIT : REQUEST_NOTHING;
}

static enum request press_in_page(struct browser *browser, int key)
{
    if (key == 'q' || key == PRESSED_ESCAPE || key == PRESSED_BACKSPACE) {
        browser->page = PAGE_FUNCTIONS;
        browser_update(browser);
    } else if (browser->page != PAGE_THREADS) {
        move_within(browser, key, browser->lines.count, &browser->in_page.first);
        if (key == PRESSED_RIGHT)
            browser->skipped_columns += COLUMNS_PER_STEP;
        if (key == PRESSED_LEFT && browser->skipped_columns)
            browser->skipped_columns -= COLUMNS_PER_STEP;
        if (key == 'r') {
            struct cursor_place place = browser->in_page;
            open_text_page(browser, browser->page);
            browser->in_page = place;
        }
    } else if (!move_within(browser, key, browser->threads.count, &browser->in_page.selected) &&
               key == PRESSED_ENTER) {
        monitor_choose_thread(browser->monitor,
                              browser->threads.items[browser->in_page.selected].tid);
        browser->page = PAGE_FUNCTIONS;
        resume(browser);
        list_from_top(browser);
        return REQUEST_REFRESH;
    }
    return REQUEST_NOTHING;
}

enum request browser_press(struct browser *browser, int key)
{
    browser->notice = NULL;
    if (key == CONTROL_KEY('C') || key == CONTROL_KEY('\\'))
        return REQUEST_QUIT;
    if (key == CONTROL_KEY('Z'))
        return REQUEST_SUSPEND;
    if (key == CONTROL_KEY('L'))
        screen_forget();
    else if (browser->is_typing)
        edit_filter(browser, key);
    else if (key == 'o' && browser->has_command)
        return REQUEST_CONSOLE;
    else if (key == '?' || key == 'h')
        open_text_page(browser, PAGE_HELP);
    else
        return (browser->page == PAGE_FUNCTIONS ? press_in_functions : press_in_page)(browser, key);
    return REQUEST_NOTHING;
}

void browser_free(struct browser *browser)
{
    resume(browser);
    tally_clear(&browser->window);
    tally_clear(&browser->whole);
    VEC_FREE(browser->filter);
    VEC_FREE(browser->rows);
    VEC_FREE(browser->threads);
    VEC_FREE(browser->lines);
    free(browser->text);
}
