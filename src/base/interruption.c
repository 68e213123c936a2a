#include "base/interruption.h"

#include "base/memory.h"

#include <signal.h>

static const int interruptions[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
static void (*volatile tidiers[4])(void);
static sigset_t mask_before_hold;

void tidy_up_now(void)
{
    for (size_t i = 0; i < COUNT_OF(tidiers) && tidiers[i]; i++)
        tidiers[i]();
}

static void tidy_up_and_die(int signal_number)
{
    tidy_up_now();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

void tidy_up_if_interrupted(void (*tidy)(void))
{
    size_t place = 0;
    while (tidiers[place] && tidiers[place] != tidy)
        if (++place == COUNT_OF(tidiers))
            abort();
    tidiers[place] = tidy;
    for (size_t i = 0; i < COUNT_OF(interruptions); i++) {
        struct sigaction before;
        if (sigaction(interruptions[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(interruptions[i], &(struct sigaction){.sa_handler = tidy_up_and_die}, NULL);
    }
}

void interruptions_hold(void)
{
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(interruptions); i++)
        sigaddset(&held, interruptions[i]);
    pthread_sigmask(SIG_BLOCK, &held, &mask_before_hold);
}

void interruptions_release(void)
{
    pthread_sigmask(SIG_SETMASK, &mask_before_hold, NULL);
}
