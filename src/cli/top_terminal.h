/* Shares the user's terminal between the live view, the command and the shell. */
#pragma once

#include "report/top/browser.h"
#include "report/top/console.h"

#include <termios.h>

enum terminal_holder {
    HOLDER_NOBODY, /* It is as we found it. */
    HOLDER_BROWSER,
    HOLDER_COMMAND, /* Its bytes pass through, both ways. */
};

struct top_terminal {
    FILE *keys;
    struct browser browser;
    struct console *console; /* NULL unless we start a command. */
    enum terminal_holder holder, wanted;
    struct termios users_modes;
    bool needs_drawing, is_lost;
};

/* Leaves `keys` NULL if there can be no live view. The browser is the caller's to set up. */
struct error *top_terminal_open(struct top_terminal *terminal, bool has_command);

/* Gives it to who is wanted, passes on output, takes the keys and draws. Returns the first request
 * that it cannot meet itself. */
enum request top_terminal_serve(struct top_terminal *terminal);

/* Until the next call of the above. */
void top_terminal_release(struct top_terminal *terminal);

/* For good, after the last of the command's output. */
void top_terminal_leave(struct top_terminal *terminal);

void top_terminal_close(struct top_terminal *terminal);
