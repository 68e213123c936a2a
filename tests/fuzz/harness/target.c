#include "harness/target.h"

#include "harness/confinement.h"
#include "harness/seeds.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

/* A hundred times what the largest seed takes under the sanitizers. */
enum { MAX_PROCESSOR_SECONDS = 5 };

static const struct target *const targets[] = {
    &announced_target, &calls_target,        &core_target,   &elf_target,       &jbp_target,
    &logs_target,      &machine_code_target, &memory_target, &perf_data_target, &text_target,
};

void requirement_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

const struct target *target_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        if (strcmp(targets[i]->name, name) == 0)
            return targets[i];
    fputs("name one of these targets:", stderr);
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        fprintf(stderr, " %s", targets[i]->name);
    fputc('\n', stderr);
    exit(2);
}

struct gathering {
    struct seeds seeds;
    input_list inputs;
    uint8_t parser;
};

static void gather(struct seeds *seeds, const void *data, size_t size)
{
    struct gathering *gathering = (struct gathering *)seeds;
    byte_list input = {0};
    PUT(&input, uint8_t, gathering->parser, (uint8_t)gathering->inputs.count);
    put(&input, data, size);
    VEC_PUSH(gathering->inputs, input);
}

input_list target_seeds(const struct target *target)
{
    struct gathering gathering = {.seeds = {gather}};
    for (; gathering.parser < target->parser_count; gathering.parser++) {
        size_t before = gathering.inputs.count;
        target->parsers[gathering.parser].make_seeds(&gathering.seeds);
        REQUIRE(gathering.inputs.count > before);
    }
    return gathering.inputs;
}

void input_list_free(input_list *inputs)
{
    VEC_FOR (input, *inputs)
        VEC_FREE(*input);
    VEC_FREE(*inputs);
}

static void run_out_of_time(int number)
{
    static const char message[] = "ERROR: the input takes too much processor time\n";
    (void)number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}

/* Elapsed time would say more about the machine than about the input. */
static void limit_processor_time(time_t seconds)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

static int lowest_free_descriptor(void)
{
    AUTO(close) int fd = fcntl(STDERR_FILENO, F_DUPFD, 0);
    return fd;
}

bool target_run(const struct target *target, const uint8_t *data, size_t size)
{
    if (size <= INPUT_PREFIX_BYTES)
        return false;
    AUTO(free) uint8_t *copy = xmemdup(data + INPUT_PREFIX_BYTES, size - INPUT_PREFIX_BYTES);
    struct input input = {copy, size - INPUT_PREFIX_BYTES, .variant = data[1]};
    confinement_begin(input);
    int free_descriptor = lowest_free_descriptor();
    signal(SIGPROF, run_out_of_time);
    limit_processor_time(MAX_PROCESSOR_SECONDS);
    bool is_read = target->parsers[data[0] % target->parser_count].read(input);
    limit_processor_time(0);
    REQUIRE(lowest_free_descriptor() == free_descriptor);
    confinement_end();
    return is_read;
}
