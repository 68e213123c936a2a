#include "base/progress.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/interruption.h"
#include "base/text.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define ERASE "\r\033[K"
#define FIRST_DELAY_NS (500 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)

/* A line that wraps cannot be erased, so a label leaves room for all that follows it. */
enum { USUAL_COLUMNS = 80, FIGURES_COLUMNS = 16 };

_Atomic uint64_t progress_done, progress_total;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t was_disabled = PTHREAD_COND_INITIALIZER;
static pthread_t drawer;
static bool is_enabled, was_ever_enabled;
static char *label;
static atomic_bool is_on_screen, is_dying;

static void erase(void)
{
    if (atomic_exchange(&is_on_screen, false))
        file_write_all(STDERR_FILENO, ERASE, strlen(ERASE));
}

static void erase_and_stop(void)
{
    is_dying = true;
    erase();
}

/* A terminal that is not ours to control has no background. */
static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void draw(uint64_t elapsed_ns)
{
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    size_t columns = size.ws_col ? size.ws_col : USUAL_COLUMNS;
    if (columns <= FIGURES_COLUMNS || is_in_background() || is_dying)
        return;
    uint64_t done = progress_done, total = progress_total;
    char share[sizeof " 100%"] = "";
    if (total)
        snprintf(share, sizeof share, " %d%%",
                 (int)(100 * (double)MIN(done, total) / (double)total));
    struct span shown = text_head(label, columns - FIGURES_COLUMNS);
    AUTO(free)
    char *line = xformat("\r%.*s...%s %.1fs\033[K", (int)shown.length, shown.text, share,
                         (double)elapsed_ns / (double)NS_PER_S);
    is_on_screen = true;
    file_write_all(STDERR_FILENO, line, strlen(line));
}

static void *keep_drawing(void *unused)
{
    uint64_t start_ns = now_ns();
    pthread_mutex_lock(&lock);
    for (uint64_t delay_ns = FIRST_DELAY_NS; is_enabled; delay_ns = REDRAW_NS) {
        struct timespec deadline = timespec_of_ns(now_ns() + delay_ns);
        if (pthread_cond_clockwait(&was_disabled, &lock, CLOCK_MONOTONIC, &deadline) && label)
            draw(now_ns() - start_ns);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

void progress_enable(void)
{
    const char *terminal = getenv("TERM");
    if (was_ever_enabled || !isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return;
    is_enabled = was_ever_enabled = true;
    tidy_up_if_interrupted(erase_and_stop);
    interruptions_hold(); /* The new thread keeps them held. */
    if (pthread_create(&drawer, NULL, keep_drawing, NULL))
        is_enabled = false;
    interruptions_release();
}

void progress_disable(void)
{
    if (!is_enabled)
        return;
    progress_pause();
    is_enabled = false;
    pthread_cond_signal(&was_disabled);
    progress_resume();
    pthread_join(drawer, NULL);
}

void progress_pause(void)
{
    pthread_mutex_lock(&lock);
    erase();
}

void progress_resume(void)
{
    pthread_mutex_unlock(&lock);
}

struct progress_task progress_begin(const char *format, ...)
{
    AUTO(free) char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    pthread_mutex_lock(&lock);
    struct progress_task task = {label, progress_done, progress_total};
    label = text_printable(text);
    progress_at(0, 0);
    pthread_mutex_unlock(&lock);
    return task;
}

void progress_end(struct progress_task *task)
{
    pthread_mutex_lock(&lock);
    free(label);
    label = task->outer_label;
    progress_at(task->outer_done, task->outer_total);
    if (!label)
        erase();
    pthread_mutex_unlock(&lock);
}
