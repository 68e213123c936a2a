/* A Ruby extension that announces the code of YJIT and ZJIT.
 *
 * They tell of their code only in a perf map, and the switch for that will not do: it turns the JIT
 * on, YJIT prints the map's name on standard output, and it aborts the program whenever the map
 * cannot be opened or written. So we set the option once the JIT has started, and stand in for the
 * file. Both take a few of Ruby's calls to libc, which are otherwise passed on. */
#include "adapters/excuse.h"
#include "adapters/imports.h"
#include "adapters/ruby/blocks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <jitbeacon/jitbeacon.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Ruby's headers are not needed for these, and would tie us to one version. */
typedef uintptr_t VALUE;
enum { RUBY_NIL = 4 };
char *rb_string_value_ptr(volatile VALUE *string);

/* No header has these, and a build may lack any of them. */
#define WEAK __attribute__((weak))
WEAK extern bool rb_yjit_enabled_p;
WEAK extern void *rb_zjit_entry;
WEAK bool rb_yjit_parse_option(const char *option);
WEAK bool rb_zjit_parse_option(const char *option);
WEAK VALUE rb_iseq_label(const void *iseq);
WEAK VALUE rb_iseq_path(const void *iseq);
WEAK VALUE rb_iseq_realpath(const void *iseq);
WEAK VALUE rb_iseq_first_lineno(const void *iseq);

enum { NO_MAP = INT_MIN, MAP_WITHOUT_FILE = INT_MAX, HIGH_FD = 200, MAX_LINE_BYTES = 4096 };

static atomic_bool has_asked, is_users_map;
/* The JITs open and close the map for each piece of code, while they hold the VM's lock. */
static _Thread_local int map_fd = NO_MAP;
static char line[MAX_LINE_BYTES];
static size_t line_length;

static void ask_for_map_once_started(void)
{
    bool is_yjit = rb_yjit_parse_option && &rb_yjit_enabled_p && rb_yjit_enabled_p;
    bool is_zjit = rb_zjit_parse_option && &rb_zjit_entry && rb_zjit_entry;
    if ((!is_yjit && !is_zjit) || atomic_exchange(&has_asked, true))
        return;
    /* Ruby 3.3 says "map" for what later ones call "iseq". */
    if (is_yjit ? !rb_yjit_parse_option("perf=iseq") && !rb_yjit_parse_option("perf=map")
                : !rb_zjit_parse_option("perf"))
        adapter_excuse("its JIT does not know the option that makes it name its code");
    if (is_zjit)
        blocks_announce_zjit_entry(rb_zjit_entry);
}

/* A JIT that has started calls this before it writes its first method. */
static int on_mprotect(void *address, size_t size, int protection)
{
    if (!has_asked && !is_users_map)
        ask_for_map_once_started();
    return mprotect(address, size, protection);
}

static bool is_map(const char *path, int flags)
{
    return has_asked && (flags & O_APPEND) && fnmatch("/tmp/perf-*.map", path, 0) == 0;
}

/* Nothing reaches this file. It is there so that a call that we do not stand in for succeeds, and
 * its number is out of the program's way. */
static int placeholder(void)
{
    static int fd;
    if (!fd) {
        int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
        fd = fcntl(null, F_DUPFD_CLOEXEC, HIGH_FD);
        if (null >= 0)
            close(null);
    }
    return fd > 0 ? fd : MAP_WITHOUT_FILE;
}

/* Ruby's own files are opened by open(). Only the JITs, which are in Rust, use this. */
static int on_open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    if (!is_map(path, flags))
        return open64(path, flags, mode);
    line_length = 0;
    return map_fd = placeholder();
}

static ssize_t on_write(int fd, const void *bytes, size_t size)
{
    /* A script's #! line has the switch. YJIT says this as it starts. */
    static const char notice[] = "YJIT perf map: ";
    if (!has_asked && fd == STDOUT_FILENO && size > strlen(notice) &&
        memcmp(bytes, notice, strlen(notice)) == 0)
        is_users_map = true;
    if (fd != map_fd)
        return write(fd, bytes, size);
    for (const char *at = bytes; at < (const char *)bytes + size; at++) {
        if (*at == '\n') {
            line[line_length] = '\0';
            line_length = 0;
            blocks_announce(line);
        } else if (line_length < sizeof line - 1) {
            line[line_length++] = *at;
        }
    }
    return (ssize_t)size;
}

static int on_close(int fd)
{
    if (fd != map_fd)
        return close(fd);
    map_fd = NO_MAP;
    return 0;
}

static const char *text_of(VALUE string)
{
    return string && string != RUBY_NIL ? rb_string_value_ptr(&string) : "";
}

static VALUE on_iseq_label(const void *iseq)
{
    VALUE label = rb_iseq_label(iseq);
    if (has_asked && rb_iseq_path && rb_iseq_realpath && rb_iseq_first_lineno) {
        const char *path = text_of(rb_iseq_realpath(iseq));
        intptr_t first_line = (intptr_t)rb_iseq_first_lineno(iseq) >> 1;
        blocks_note_method(text_of(label), path[0] ? path : text_of(rb_iseq_path(iseq)),
                           first_line > 0 ? (uint32_t)first_line : 0);
    }
    return label;
}

static bool has_map_switch(const char *text)
{
    for (const char *at = text; at && (at = strstr(at, "jit-perf")); at++)
        if (at - text >= 3 && strncmp(at - 3, "--", 2) == 0 &&
            strncmp(at, "jit-perf=fp", strlen("jit-perf=fp")) != 0)
            return true;
    return false;
}

/* Then the file is the user's, and a recorder reads it. */
static bool user_asked_for_map(void)
{
    bool is_found = has_map_switch(getenv("RUBYOPT"));
    FILE *arguments = fopen("/proc/self/cmdline", "re");
    if (!arguments)
        return is_found;
    char *argument = NULL;
    size_t capacity = 0;
    while (!is_found && getdelim(&argument, &capacity, '\0', arguments) > 0)
        is_found = argument[0] == '-' && has_map_switch(argument);
    free(argument);
    fclose(arguments);
    return is_found;
}

JB_API void Init_jitbeacon(void);

void Init_jitbeacon(void)
{
    static const struct import imports[] = {
        {"mprotect", (void (*)(void))on_mprotect, false},
        {"open64", (void (*)(void))on_open64, false},
        {"write", (void (*)(void))on_write, false},
        {"close", (void (*)(void))on_close, false},
        {"rb_iseq_label", (void (*)(void))on_iseq_label, true},
    };
    const void *jit =
        dlsym(RTLD_DEFAULT, rb_yjit_parse_option ? "rb_yjit_parse_option" : "rb_zjit_parse_option");
    if (jit && !user_asked_for_map())
        imports_replace(jit, imports, sizeof imports / sizeof *imports);
}
