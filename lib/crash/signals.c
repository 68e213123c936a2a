#include "lib/crash/signals.h"

#include <stddef.h>

const struct jbi_crash_signal jbi_crash_signals[JBI_CRASH_SIGNAL_COUNT] = {
    {SIGSEGV, "SIGSEGV", {[SEGV_MAPERR] = "address not mapped", [SEGV_ACCERR] = "access denied"}},
    {SIGBUS, "SIGBUS", {[BUS_ADRALN] = "misaligned address", [BUS_ADRERR] = "no page behind it"}},
    {SIGILL,
     "SIGILL",
     {[ILL_ILLOPC] = "illegal instruction", [ILL_ILLOPN] = "illegal instruction"}},
    {SIGFPE, "SIGFPE", {[FPE_INTDIV] = "integer division", [FPE_FLTDIV] = "division by zero"}},
    {SIGABRT, "SIGABRT", {0}},
    {SIGTRAP, "SIGTRAP", {0}},
    {SIGSYS, "SIGSYS", {[1] = "refused by seccomp"}},
};

unsigned jbi_crash_signal_index(int number)
{
    unsigned index = 0;
    while (index + 1 < JBI_CRASH_SIGNAL_COUNT && jbi_crash_signals[index].number != number)
        index++;
    return index;
}

void jbi_block_other_signals(int how, sigset_t *old)
{
    sigset_t others;
    sigfillset(&others);
    for (size_t i = 0; i < JBI_CRASH_SIGNAL_COUNT; i++)
        sigdelset(&others, jbi_crash_signals[i].number);
    pthread_sigmask(how, &others, old);
}
