#include "report/top/console.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <sys/eventfd.h>

enum { MAX_BACKLOG_BYTES = 1 << 20, CHUNK_BYTES = 4096 };

struct console {
    int our_end, commands_end, stop_fd;
    pthread_t collector;
    bool is_collecting;
    text_buffer input; /* Typed, and not taken yet. */

    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t has_room;
    text_buffer output;
    size_t ended_lines;
    bool is_stopping;
};

struct error *console_open(int model_fd, struct console **result)
{
    struct termios modes;
    int our_end, commands_end;
    if (tcgetattr(model_fd, &modes) < 0 || openpty(&our_end, &commands_end, NULL, &modes, NULL) < 0)
        return error_suggest(error_os(errno, "cannot make a terminal for the command"),
                             "use --plain, or start the command yourself and give -p PID");
    fcntl(our_end, F_SETFD, FD_CLOEXEC);
    fcntl(commands_end, F_SETFD, FD_CLOEXEC);
    fcntl(our_end, F_SETFL, O_NONBLOCK);
    struct console *console = *result = xmalloc(sizeof *console);
    *console =
        (struct console){our_end, commands_end, eventfd(0, EFD_CLOEXEC),
                         .lock = PTHREAD_MUTEX_INITIALIZER, .has_room = PTHREAD_COND_INITIALIZER};
    console_copy_size(console, model_fd);
    return NULL;
}

void console_close(struct console *console)
{
    close(console->our_end);
    close(console->commands_end);
    close(console->stop_fd);
    VEC_FREE(console->input);
    VEC_FREE(console->output);
    free(console);
}

void console_adopt(const struct console *console)
{
    bool is_terminal[STDERR_FILENO + 1];
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        is_terminal[fd] = isatty(fd);
    setsid();
    ioctl(console->commands_end, TIOCSCTTY, 0);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (is_terminal[fd])
            dup2(console->commands_end, fd);
}

void console_copy_size(const struct console *console, int model_fd)
{
    struct winsize size;
    if (ioctl(model_fd, TIOCGWINSZ, &size) == 0)
        ioctl(console->our_end, TIOCSWINSZ, &size);
}

static void add_output(struct console *console, struct span text)
{
    pthread_mutex_lock(&console->lock);
    text_append(&console->output, text);
    for (size_t i = 0; i < text.length; i++)
        console->ended_lines += text.text[i] == '\n';
    pthread_mutex_unlock(&console->lock);
}

static bool collect_chunk(struct console *console)
{
    char chunk[CHUNK_BYTES];
    ssize_t size = read(console->our_end, chunk, sizeof chunk);
    if (size > 0)
        add_output(console, (struct span){chunk, (size_t)size});
    return size > 0;
}

static bool wait_for_room(struct console *console)
{
    pthread_mutex_lock(&console->lock);
    while (console->output.count >= MAX_BACKLOG_BYTES && !console->is_stopping)
        pthread_cond_wait(&console->has_room, &console->lock);
    bool goes_on = !console->is_stopping;
    pthread_mutex_unlock(&console->lock);
    return goes_on;
}

/* A terminal holds only a few KiB, so the recorder's rounds would slow a command down. */
static void *collect(void *argument)
{
    struct console *console = argument;
    struct pollfd watched[] = {{.fd = console->our_end, .events = POLLIN},
                               {.fd = console->stop_fd, .events = POLLIN}};
    while (wait_for_room(console)) {
        poll(watched, COUNT_OF(watched), -1);
        if (!collect_chunk(console) && watched[0].revents & (POLLHUP | POLLERR))
            break;
    }
    return NULL;
}

void console_start(struct console *console)
{
    if (!console->is_collecting)
        console->is_collecting = pthread_create(&console->collector, NULL, collect, console) == 0;
    if (!console->is_collecting)
        collect_chunk(console);
}

void console_finish(struct console *console, int out_fd)
{
    pthread_mutex_lock(&console->lock);
    console->is_stopping = true;
    pthread_cond_signal(&console->has_room);
    pthread_mutex_unlock(&console->lock);
    eventfd_write(console->stop_fd, 1);
    if (console->is_collecting)
        pthread_join(console->collector, NULL);
    console->is_collecting = false;
    /* A child that outlives the command could go on for ever. */
    for (size_t i = 0; i < MAX_BACKLOG_BYTES / CHUNK_BYTES && collect_chunk(console); i++)
        continue;
    console_pass_output(console, out_fd);
}

struct console_backlog console_backlog(struct console *console)
{
    pthread_mutex_lock(&console->lock);
    const text_buffer *output = &console->output;
    struct console_backlog backlog = {
        console->ended_lines + (output->count && output->items[output->count - 1] != '\n'),
        output->count >= MAX_BACKLOG_BYTES};
    pthread_mutex_unlock(&console->lock);
    return backlog;
}

void console_pass_output(struct console *console, int out_fd)
{
    pthread_mutex_lock(&console->lock);
    AUTO(vec) text_buffer output = console->output;
    console->output = (text_buffer){0};
    console->ended_lines = 0;
    pthread_cond_signal(&console->has_room);
    pthread_mutex_unlock(&console->lock);
    if (output.count)
        file_write_all(out_fd, output.items, output.count);
}

bool console_pass_input(struct console *console, int in_fd, char stop_key)
{
    text_buffer *input = &console->input;
    char chunk[CHUNK_BYTES];
    bool has_typed = poll(&(struct pollfd){.fd = in_fd, .events = POLLIN}, 1, 0) > 0;
    ssize_t size =
        has_typed && input->count < MAX_BACKLOG_BYTES ? read(in_fd, chunk, sizeof chunk) : 0;
    const char *stop = size > 0 ? memchr(chunk, stop_key, (size_t)size) : NULL;
    if (size > 0)
        text_append(input, span_between(chunk, stop ? stop : chunk + size));
    ssize_t taken = input->count ? write(console->our_end, input->items, input->count) : 0;
    if (taken > 0) {
        input->count -= (size_t)taken;
        memmove(input->items, input->items + taken, input->count);
    }
    return !stop;
}
