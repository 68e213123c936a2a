#include "cli/top_terminal.h"

#include "cli/messages.h"

#include <poll.h>

struct error *top_terminal_open(struct top_terminal *terminal, bool has_command)
{
    if (!isatty(STDOUT_FILENO))
        return NULL;
    if (!screen_is_possible()) {
        const char *kind = getenv("TERM");
        message_print("printing snapshots: terminfo knows no way to move the cursor for TERM=%s",
                      kind ? kind : "");
        return NULL;
    }
    terminal->keys = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    terminal->wanted = HOLDER_BROWSER;
    return terminal->keys && has_command ? console_open(STDOUT_FILENO, &terminal->console) : NULL;
}

void top_terminal_release(struct top_terminal *terminal)
{
    screen_hide();
    if (terminal->holder == HOLDER_COMMAND)
        tcsetattr(fileno(terminal->keys), TCSADRAIN, &terminal->users_modes);
    terminal->holder = HOLDER_NOBODY;
}

static void hand_over(struct top_terminal *terminal, enum terminal_holder holder)
{
    if (holder == terminal->holder)
        return;
    top_terminal_release(terminal);
    if (holder == HOLDER_BROWSER && !screen_show(terminal->keys)) {
        terminal->is_lost = true;
        return;
    }
    if (holder == HOLDER_COMMAND) {
        message_print("this is the command's terminal; Ctrl-T goes back");
        tcgetattr(fileno(terminal->keys), &terminal->users_modes);
        struct termios modes = terminal->users_modes;
        cfmakeraw(&modes);
        tcsetattr(fileno(terminal->keys), TCSADRAIN, &modes);
    }
    terminal->holder = holder;
    terminal->needs_drawing = true;
}

static bool is_in_background(const struct top_terminal *terminal)
{
    int foreground = tcgetpgrp(fileno(terminal->keys));
    return foreground > 0 && foreground != getpgrp();
}

static void serve_console(struct top_terminal *terminal)
{
    struct console *console = terminal->console;
    console_start(console);
    if (terminal->holder == HOLDER_COMMAND &&
        !console_pass_input(console, fileno(terminal->keys), CONTROL_KEY('T')))
        terminal->wanted = HOLDER_BROWSER;
    struct console_backlog backlog = console_backlog(console);
    terminal->browser.unseen_lines = backlog.lines;
    if (terminal->holder == HOLDER_BROWSER && !backlog.is_full)
        return;
    /* Behind the view it goes into the scrollback, as it would have without us. */
    enum terminal_holder holder = terminal->holder;
    if (holder == HOLDER_BROWSER)
        top_terminal_release(terminal);
    console_pass_output(console, STDOUT_FILENO);
    hand_over(terminal, holder);
}

static enum request take_keys(struct top_terminal *terminal)
{
    for (int key; (key = screen_read_key()) != PRESSED_NOTHING;) {
        terminal->needs_drawing = true;
        enum request request = browser_press(&terminal->browser, key);
        if (request == REQUEST_CONSOLE)
            terminal->wanted = HOLDER_COMMAND;
        if (request != REQUEST_NOTHING)
            return request;
    }
    return REQUEST_NOTHING;
}

enum request top_terminal_serve(struct top_terminal *terminal)
{
    struct pollfd keys = {.fd = fileno(terminal->keys)};
    terminal->is_lost = terminal->is_lost || poll(&keys, 1, 0) > 0;
    hand_over(terminal,
              terminal->is_lost || is_in_background(terminal) ? HOLDER_NOBODY : terminal->wanted);
    if (terminal->console)
        serve_console(terminal);
    if (terminal->holder != HOLDER_BROWSER)
        return REQUEST_NOTHING;
    enum request request = take_keys(terminal);
    if (terminal->needs_drawing && request == REQUEST_NOTHING) {
        browser_draw(&terminal->browser);
        terminal->needs_drawing = false;
    }
    return request;
}

void top_terminal_leave(struct top_terminal *terminal)
{
    top_terminal_release(terminal);
    screen_close();
    if (terminal->console)
        console_finish(terminal->console, STDOUT_FILENO);
}

void top_terminal_close(struct top_terminal *terminal)
{
    top_terminal_leave(terminal);
    if (terminal->console)
        console_close(TAKE(terminal->console));
    if (terminal->keys && terminal->keys != stdin)
        fclose(terminal->keys);
    browser_free(&terminal->browser);
}
