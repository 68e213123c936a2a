/* The text of a crash. One thread at a time may be in here. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* Takes all the memory that a report will need. */
bool jbi_report_reserve(void);

/* It needs next to none of the caller's stack. */
void jbi_report_write(int fd, int number, const siginfo_t *info, const ucontext_t *context);

/* For a signal that came while this thread was writing a report. The handler then returns. */
void jbi_report_rescue(int number, const siginfo_t *info, ucontext_t *context);
