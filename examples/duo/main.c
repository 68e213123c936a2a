#include "../disassembler.h"
#include "duo.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "usage: duo [OPTION...] FILE [NUMBER...]\n"
    "  --hot N         compile a function after N calls (default 100; 0: at once)\n"
    "  --enable SINKS  switch on sinks of libjitbeacon, such as jitdump,unwind\n"
    "  --crash-traces  print the stack at a crash\n"
    "  --events        print what happens to the code\n"
    "  --disassemble   print the code\n";

struct program program = {.hot_calls = 100};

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
    if (option == 'h') {
        char *end;
        program.hot_calls = strtoull(optarg, &end, 10);
        return end != optarg && !*end;
    }
    if (option == 's')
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
        {"disassemble", no_argument, NULL, 'd'},  {0}};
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
    parse_program();
    run_program();
    return 0;
}
