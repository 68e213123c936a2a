/* A terminal of its own for a command whose real one we draw on. What it prints waits here until it
 * can be passed on. */
#pragma once

#include "base/error.h"

struct console;

/* It starts with the modes and the size of the terminal `model_fd`. */
struct error *console_open(int model_fd, struct console **result);
void console_close(struct console *console);

/* In the command's process: makes it the controlling terminal of a new session, and puts it in the
 * place of each standard stream that is a terminal. */
void console_adopt(const struct console *console);

/* Starts to collect output, on a thread that inherits the caller's signal mask. */
void console_start(struct console *console);

/* Stops, when all that has been printed until now has been collected. */
void console_finish(struct console *console, int out_fd);

void console_copy_size(const struct console *console, int model_fd);

struct console_backlog {
    size_t lines; /* One that has not ended counts too. */
    bool is_full; /* The command has to wait until it is passed on. */
};

struct console_backlog console_backlog(struct console *console);
void console_pass_output(struct console *console, int out_fd);

/* Passes on what has been typed, as far as the command takes it. Returns false at `stop_key`. */
bool console_pass_input(struct console *console, int in_fd, char stop_key);
