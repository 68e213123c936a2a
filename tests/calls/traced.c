#include "traced.h"

#include "lib/calls/file_format.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>

void check_between(const char *file, int line, const char *text, int64_t value, int64_t low,
                   int64_t high)
{
    char condition[256];
    if (value >= low && value <= high)
        return;
    snprintf(condition, sizeof condition, "%" PRId64 " <= (%s = %" PRId64 ") <= %" PRId64, low,
             text, value, high);
    check_failed(file, line, condition);
}

int run_traced(void (*body)(void))
{
    enter_scratch_directory();
    int status = run_in_child(body);
    leave_scratch_directory();
    return status;
}

void use_smallest_budget(void)
{
    CHECK(setenv(JBI_BUDGET_VARIABLE, "1", 1) == 0);
}

int64_t numbered_function(size_t number)
{
    char name[32];
    snprintf(name, sizeof name, "f%zu", number);
    return jb_function(name, "test.vm", 1);
}

static void call_both(int64_t left, int64_t right, unsigned depth)
{
    for (int i = 0; depth && i < 2; i++) {
        jb_token token = jb_enter(i ? right : left);
        call_both(left, right, depth - 1);
        jb_leave(token);
    }
}

void call_every_path(unsigned depth)
{
    call_both(numbered_function(0), numbered_function(1), depth);
}

void call(int64_t function)
{
    jb_leave(jb_enter(function));
}

void run_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static const char *calls_path(pid_t pid)
{
    static char path[64];
    snprintf(path, sizeof path, "jitbeacon-%d" JBI_CALLS_SUFFIX, pid);
    return path;
}

struct profile *open_calls_of(pid_t pid)
{
    struct profile *profile = NULL;
    struct error *error = profile_open(calls_path(pid), &profile);
    if (error)
        check_failed(__FILE__, __LINE__, error_message(error));
    return profile;
}

int64_t calls_file_bytes(void)
{
    struct stat status;
    CHECK(stat(calls_path(getpid()), &status) == 0);
    return status.st_size;
}

const char *stack_name(const struct profile *profile, uint32_t stack)
{
    if (stack < STACK_ROOT_COUNT)
        return "";
    return profile->functions.items[stack_function(profile, stack)].name;
}

const char *stack_text(const struct profile *profile, uint32_t stack)
{
    static char text[4096];
    char *end = text + sizeof text - 1, *start = end;
    for (; stack >= STACK_ROOT_COUNT; stack = profile->stacks.items[stack].parent) {
        const char *name = stack_name(profile, stack);
        size_t length = strlen(name);
        if (length >= (size_t)(start - text))
            break;
        start -= length + 1;
        char next = start[length + 1];
        *start = ';';
        *stpcpy(start + 1, name) = next;
    }
    return start + (start < end);
}

uint64_t entries_of(const struct traced_path *path)
{
    uint64_t sum = 0;
    for (size_t how = 0; how < CALL_HOW_COUNT; how++)
        sum += path->entries[how];
    return sum;
}

static uint64_t calls_where(const struct profile *profile,
                            const char *(*describe)(const struct profile *, uint32_t),
                            const char *wanted)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < profile->calls.paths.count; i++) {
        const struct traced_path *path = &profile->calls.paths.items[i];
        if (!wanted || strcmp(describe(profile, path->stack), wanted) == 0)
            sum += entries_of(path);
    }
    return sum;
}

uint64_t calls_of_path(const struct profile *profile, const char *text)
{
    return calls_where(profile, stack_text, text);
}

uint64_t calls_of_function(const struct profile *profile, const char *name)
{
    return calls_where(profile, stack_name, name);
}

struct call_thread_event sum_of_threads(const struct profile *profile)
{
    struct call_thread_event sum = {0};
    for (size_t i = 0; i < profile->calls.threads.count; i++) {
        const struct call_thread_event *facts = &profile->calls.threads.items[i].facts;
        sum.sharer_count += facts->sharer_count ? facts->sharer_count : 1;
        sum.skipped_leaves += facts->skipped_leaves;
        sum.stale_leaves += facts->stale_leaves;
        sum.folded_recursions += facts->folded_recursions;
        sum.lost_calls += facts->lost_calls;
    }
    return sum;
}

bool has_note(const struct profile *profile, const char *part)
{
    for (size_t i = 0; i < profile->notes.count; i++)
        if (strstr(profile->notes.items[i].text, part))
            return true;
    return false;
}
