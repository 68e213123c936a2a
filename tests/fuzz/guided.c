/* libFuzzer's side of the targets. It owns the command line, so scripts/fuzz sets variables:
 * FUZZ_TARGET, FUZZ_SECONDS of processor time, and FUZZ_SEEDS, a directory to put the seeds in. */
#include "base/file.h"
#include "harness/target.h"

#include <fcntl.h>
#include <signal.h>
#include <time.h>

static const struct target *target;

static void write_seeds(const char *directory)
{
    CLEANUP(input_list_free) input_list seeds = target_seeds(target);
    VEC_FOR (seed, seeds) {
        AUTO(free) char *path = xformat("%s/seed-%td", directory, seed - seeds.items);
        AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
        REQUIRE(fd >= 0 && file_write_all(fd, seed->items, seed->count) == 0);
    }
}

/* libFuzzer takes this signal as a request to stop after the present input. */
static void stop_after(time_t processor_seconds)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    timer_t timer;
    REQUIRE(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0);
    struct itimerspec time = {.it_value.tv_sec = processor_seconds};
    REQUIRE(timer_settime(timer, 0, &time, NULL) == 0);
}

int LLVMFuzzerInitialize(void)
{
    const char *seeds = getenv("FUZZ_SEEDS"), *seconds = getenv("FUZZ_SECONDS");
    target = target_named(getenv("FUZZ_TARGET"));
    if (seeds)
        write_seeds(seeds);
    if (seconds)
        stop_after(strtol(seconds, NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target_run(target, data, size);
    return 0;
}
