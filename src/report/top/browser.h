/* The pages of the live view, and what the keys do to them. */
#pragma once

#include "base/text.h"
#include "report/top/monitor.h"
#include "report/top/screen.h"
#include "report/top/snapshot.h"

enum page { PAGE_FUNCTIONS, PAGE_THREADS, PAGE_ANNOTATION, PAGE_HELP };

/* What a key asks of whoever runs the browser. */
enum request { REQUEST_NOTHING, REQUEST_REFRESH, REQUEST_QUIT, REQUEST_SUSPEND, REQUEST_CONSOLE };

struct cursor_place {
    size_t selected, first; /* The second is the first line that is shown. */
};

struct thread_choice {
    uint32_t tid, pid; /* The tid is 0 for all threads. */
    uint64_t samples;
    char name[32];
};

/* Set the first group, and zero the rest. */
struct browser {
    struct monitor *monitor;
    enum row_order order;
    bool shows_whole; /* As against the window. */
    bool has_command, has_unicode;
    text_buffer filter;

    enum page page;
    struct screen_size size;
    struct tally window, whole;
    tally_rows rows;
    uint64_t selected_key; /* 0 while the selection stays with the first row. */
    struct cursor_place in_rows, in_page;
    size_t skipped_columns;
    bool is_typing;
    struct profile *paused; /* As of the pause, or NULL. */
    VEC(struct thread_choice) threads;
    char *text; /* Of the help or an annotation. */
    VEC(struct span) lines;
    const char *notice;  /* Shown until the next key. */
    size_t unseen_lines; /* Of the command's output. */
};

/* Takes in the monitor's latest refresh. */
void browser_update(struct browser *browser);
enum request browser_press(struct browser *browser, int key);
void browser_draw(struct browser *browser);
void browser_free(struct browser *browser);

static inline const struct tally *browser_tally(const struct browser *browser)
{
    return browser->shows_whole ? &browser->whole : &browser->window;
}

/* A stream of styled text for the screen. It ends up in `*text`, which the caller frees. */
struct terminal browser_open_text(const struct browser *browser, char **text, size_t *size);

void browser_print_help(const struct browser *browser, const struct terminal *out);
