/* A small process beside the recorder, to which it talks through a socket. */
#pragma once

struct companion {
    int pid; /* 0 if there is none. */
    int fd;
};

/* Forks, and returns only in the recorder; call it before any thread is started. `run` has the
 * socket as its standard input and no other descriptor. The socket ends when the recorder does.
 * `arguments` is the end of our own command line. */
struct companion companion_start(const char *name, char *const *arguments, void (*run)(void));
