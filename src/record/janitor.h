/* A process that tidies up after the recorder, however that ends. It removes the private directory,
 * and keeps the files that runtimes go on writing for us from filling the disk. It lasts only as
 * long as the command or one of those writers. A recorder has at most one. */
#pragma once

#include "runtimes/hints.h"

/* `arguments` is the end of our own command line. */
void janitor_start(const struct hints *hints, int command_pid, char *const *arguments);

/* `fd` is open for writing on a file that we have unlinked and that its writer only appends to. */
void janitor_entrust(int fd);

/* Call it once the command has ended and our own descriptors of those files are closed. */
void janitor_dismiss(void);
