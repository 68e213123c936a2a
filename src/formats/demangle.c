/* libiberty does the demangling. Names come from untrusted files, and a short one can keep it busy
 * for ever or print without end, so it runs under limits of input, output and processor time. */
#include "formats/demangle.h"

#include "base/clock.h"
#include "base/span.h"
#include "base/vec.h"

#include <ctype.h>
#include <setjmp.h>
#include <signal.h>

/* Keeps out libiberty.h, whose allocators have the names of ours. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

/* The D demangler calls this and xmalloc(). libiberty's own would bring a second xmalloc(). */
void *xrealloc(void *old, size_t size)
{
    return xreallocarray(old, size, 1);
}

enum {
    MAX_CXX_BYTES = DEMANGLE_RECURSION_LIMIT / 2, /* libiberty refuses more. */
    MAX_MANGLED_BYTES = 4096,
    MAX_READABLE_BYTES = 16384,
    MAX_CPU_MS = 50,
    TIMEOUT_SIGNAL = SIGVTALRM,
};

struct job {
    char mangled[MAX_MANGLED_BYTES + 1];
    char readable[MAX_READABLE_BYTES + 1];
    size_t length;
    bool keeps_parameters;
    sigjmp_buf give_up;
    volatile sig_atomic_t may_jump, timed_out;
};

static _Thread_local struct job *volatile running_job;

static void append(const char *text, size_t length, void *context)
{
    struct job *job = context;
    if (length > MAX_READABLE_BYTES - job->length)
        siglongjmp(job->give_up, 1);
    memcpy(job->readable + job->length, text, length);
    job->length += length;
}

static void on_timeout(int number)
{
    (void)number;
    struct job *job = running_job;
    if (!job)
        return;
    job->timed_out = true;
    if (job->may_jump)
        siglongjmp(job->give_up, 1);
    /* The D demangler may be inside malloc(). It stops by itself when its input is gone. */
    memset(job->mangled, 0, sizeof job->mangled);
}

/* Cuts a final "(...)", and qualifiers such as " const" after it. */
static void cut_parameters(struct job *job)
{
    size_t at = job->keeps_parameters ? 0 : job->length;
    while (at && strchr("abcdefghijklmnopqrstuvwxyz &", job->readable[at - 1]))
        at--;
    if (!at || job->readable[at - 1] != ')')
        return;
    for (int depth = 0; at-- > 0;) {
        depth += (job->readable[at] == ')') - (job->readable[at] == '(');
        if (depth == 0) {
            job->length = at;
            return;
        }
    }
}

static bool demangle_d(struct job *job)
{
    AUTO(free) char *readable = dlang_demangle(job->mangled, DMGL_DLANG);
    if (!readable || strlen(readable) > MAX_READABLE_BYTES)
        return false;
    append(readable, strlen(readable), job);
    cut_parameters(job);
    return true;
}

static bool demangle_cxx_or_rust(struct job *job)
{
    /* Rust goes first, since its older names are valid C++ too. */
    if (rust_demangle_callback(job->mangled, DMGL_NO_OPTS, append, job))
        return true;
    job->length = 0;
    if (job->keeps_parameters &&
        cplus_demangle_v3_callback(job->mangled, DMGL_ANSI | DMGL_PARAMS, append, job))
        return true;
    job->length = 0;
    /* What makes a name long is mostly its parameters, which come last and are not read. */
    job->mangled[MAX_CXX_BYTES] = '\0';
    if (!cplus_demangle_v3_callback(job->mangled, DMGL_ANSI, append, job))
        return false;
    if (starts_with(job->mangled, "_ZT") || starts_with(job->mangled, "_ZGT"))
        cut_parameters(job); /* libiberty prints them for the target of a thunk. */
    return true;
}

static bool run(struct job *job)
{
    if (job->mangled[1] == 'D')
        return demangle_d(job);
    bool succeeded = false;
    if (sigsetjmp(job->give_up, 0) == 0) {
        job->may_jump = true;
        succeeded = demangle_cxx_or_rust(job);
    } else {
        succeeded = false;
    }
    job->may_jump = false;
    return succeeded;
}

static bool run_with_time_limit(struct job *job)
{
    sigaction(TIMEOUT_SIGNAL, &(struct sigaction){.sa_handler = on_timeout}, NULL);
    sigset_t timeout, saved_mask;
    sigemptyset(&timeout);
    sigaddset(&timeout, TIMEOUT_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &timeout, &saved_mask);

    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMEOUT_SIGNAL};
    event._sigev_un._tid = gettid();
    struct timespec limit = timespec_of_ns(MAX_CPU_MS * NS_PER_MS);
    timer_t timer;
    bool has_timer = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0;
    if (has_timer)
        timer_settime(timer, 0, &(struct itimerspec){limit, limit}, NULL);
    running_job = job;
    bool succeeded = run(job) && !job->timed_out;
    running_job = NULL;
    if (has_timer)
        timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &saved_mask, NULL);
    return succeeded;
}

/* Up to a clone suffix. Rust's older names have dots of their own, and end with their hash. */
static size_t length_before_clone_suffix(const char *symbol, size_t length)
{
    static const size_t hash_length = sizeof "17h0123456789abcdef" - 1;
    const char *dot = memchr(symbol, '.', length);
    if (symbol[1] != 'Z')
        return dot ? (size_t)(dot - symbol) : length;
    for (; dot; dot = memchr(dot + 1, '.', length - (size_t)(dot + 1 - symbol))) {
        size_t before = (size_t)(dot - symbol);
        if (before > hash_length && dot[-1] == 'E' && starts_with(dot - 1 - hash_length, "17h"))
            return before;
    }
    return length; /* For C++, libiberty stops before the suffix. */
}

/* Of a C name. Only the known suffixes count, since Go and OCaml have dots in their names. */
static char *without_clone_suffix(const char *symbol)
{
    static const char *const words[] = {".cold", ".constprop", ".isra",
                                        ".llvm", ".lto_priv",  ".part"};
    const char *dot = strchr(symbol, '.');
    for (size_t i = 0; dot && dot > symbol && i < COUNT_OF(words); i++) {
        const char *rest = starts_with(dot, words[i]) ? dot + strlen(words[i]) : NULL;
        if (rest && (rest[0] == '.' ? isdigit((unsigned char)rest[1]) : !rest[0] && i == 0))
            return xformat("%.*s", (int)(dot - symbol), symbol);
    }
    return NULL;
}

static char *demangle(const char *symbol, bool is_in_full)
{
    if (symbol[0] != '_' || !symbol[1] || !strchr("ZRD", symbol[1]))
        return is_in_full ? NULL : without_clone_suffix(symbol);
    const char *suffix = strchrnul(symbol, '@');
    size_t length = length_before_clone_suffix(symbol, (size_t)(suffix - symbol));
    if (length > MAX_MANGLED_BYTES && symbol[1] != 'Z')
        return NULL;
    struct job job = {.keeps_parameters = is_in_full};
    memcpy(job.mangled, symbol, MIN(length, MAX_MANGLED_BYTES));
    if (!run_with_time_limit(&job) || job.length == 0)
        return NULL;
    return xformat("%.*s%s", (int)job.length, job.readable, suffix);
}

char *demangle_symbol(const char *symbol)
{
    return demangle(symbol, false);
}

char *demangle_signature(const char *symbol)
{
    return demangle(symbol, true);
}
