#include "../disassembler.h"
#include "steering.h"
#include "thread.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "usage: duo [OPTION...] FILE [NUMBER...]\n"
    "  --hot N         compile a function after N calls (default 100; 0: at once)\n"
    "  --no-jit        only interpret\n"
    "  --no-inline     inline no calls\n"
    "  --osr N         compile a running function after N rounds of a loop\n"
    "  --specialize    compile for a first argument that has not varied so far\n"
    "  --set KNOB=N    set one of the knobs that 'jitbeacon ctl' lists\n"
    "  --bar PATTERN   compile no function whose name fits; nojit_* is barred anyway\n"
    "  --allow PATTERN undo that\n"
    "  --counters      at the end, print calls, allocations and collections as JSON\n"
    "  --enable SINKS  switch on sinks of libjitbeacon or tracing, such as jitdump,timed\n"
    "  --crash-traces  print the stack at a crash\n"
    "  --events        print what happens to the code\n"
    "  --disassemble   print the code\n";

struct program program = {.top.name = "<top>"};

/* They wait until the knobs have been declared. */
static char **assignments;
static size_t assignment_count;

static void print_event(const struct jb_event *event, void *context)
{
    static const char *const kinds[] = {[JB_EVENT_LOAD] = "load",
                                        [JB_EVENT_MOVE] = "move",
                                        [JB_EVENT_PATCH] = "patch",
                                        [JB_EVENT_UNLOAD] = "unload"};
    if (event->kind <= JB_EVENT_UNLOAD)
        fprintf(context, "%s %s (%s) at %p\n", kinds[event->kind], event->name,
                event->details->tier, event->start);
}

static bool apply_option(int option)
{
    int64_t rc = 0;
    if (option == 'h' || option == 'o') {
        char *end;
        *(option == 'h' ? &settings.hot_calls : &settings.hot_rounds) = strtoull(optarg, &end, 10);
        if (option == 'o')
            settings.replaces_on_stack = true;
        return end != optarg && !*end;
    }
    if (option == 'j')
        settings.compiles = false;
    else if (option == 'i')
        settings.inline_depth = 0;
    else if (option == 'p')
        settings.specializes = true;
    else if (option == 'k')
        APPEND(assignments, assignment_count, optarg);
    else if (option == 'b')
        rc = jb_bar(optarg);
    else if (option == 'a')
        rc = jb_allow(optarg);
    else if (option == 'n')
        program.prints_counters = true;
    else if (option == 's')
        rc = jb_enable(optarg);
    else if (option == 'c')
        rc = jb_crash_handler_install(STDERR_FILENO);
    else if (option == 'e')
        rc = jb_listener_add(print_event, stdout, JB_WANT_PATCHES);
    else if (option == 'd')
        rc = disassembler_add(stdout);
    if (rc < 0)
        fail("cannot switch on %s: %s", optarg ? optarg : "that", strerror((int)-rc));
    return option != '?';
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"hot", required_argument, NULL, 'h'},    {"enable", required_argument, NULL, 's'},
        {"crash-traces", no_argument, NULL, 'c'}, {"events", no_argument, NULL, 'e'},
        {"disassemble", no_argument, NULL, 'd'},  {"no-jit", no_argument, NULL, 'j'},
        {"no-inline", no_argument, NULL, 'i'},    {"osr", required_argument, NULL, 'o'},
        {"specialize", no_argument, NULL, 'p'},   {"counters", no_argument, NULL, 'n'},
        {"set", required_argument, NULL, 'k'},    {"bar", required_argument, NULL, 'b'},
        {"allow", required_argument, NULL, 'a'},  {0}};
    bool is_valid = true;
    for (int option; is_valid && (option = getopt_long(argc, argv, "+", options, NULL)) != -1;)
        is_valid = apply_option(option);
    if (!is_valid || optind == argc) {
        fputs(usage, stderr);
        return 2;
    }
    /* Tools look for the source later, from elsewhere. */
    char *whole_path = realpath(argv[optind], NULL);
    program.file = whole_path ? whole_path : argv[optind];
    program.arguments = argv + optind + 1;
    steering_begin();
    for (size_t i = 0; i < assignment_count; i++)
        steering_set(assignments[i]);
    free(assignments);
    parse_program();
    run_program();
    if (program.prints_counters)
        counters_print(thread_totals());
    return 0;
}
