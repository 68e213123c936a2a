/* The whole terminal on standard output, through curses. There is only one. */
#pragma once

#include "base/span.h"
#include "report/terminal.h"

/* A key is a byte or one of these. */
enum key {
    PRESSED_NOTHING = -1,
    PRESSED_ESCAPE = 27,
    PRESSED_UP = 256,
    PRESSED_DOWN,
    PRESSED_LEFT,
    PRESSED_RIGHT,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_HOME,
    PRESSED_END,
    PRESSED_ENTER,
    PRESSED_BACKSPACE,
};

#define CONTROL_KEY(letter) ((letter)&0x1f)

struct screen_size {
    size_t rows, columns;
};

/* Whether terminfo knows $TERM as a terminal whose cursor can be moved. */
bool screen_is_possible(void);

/* Takes the terminal over, or gives it back as it was. It is also given back if we crash. Returns
 * false if it cannot be taken. While we have it, Ctrl-C and Ctrl-Z are keys. */
bool screen_show(FILE *keys);
void screen_hide(void);
void screen_close(void);

struct screen_size screen_size(void);
int screen_read_key(void);

void screen_begin(void);

/* Draws a line as terminal_put writes it, without its first `skipped` columns, and cut off at the
 * edge. A highlighted line has no colours. */
void screen_draw(size_t row, struct span line, size_t skipped, bool is_highlighted);
void screen_commit(void);

/* The next commit draws everything. */
void screen_forget(void);
