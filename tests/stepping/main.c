/* Single-steps programs, unwinds at every instruction, and compares each stack with the truth.
 * usage: stepping_test [-v] [PATTERN]    (-v shows each distinct miss; the pattern picks subjects)
 */
#include "judge.h"

#include "base/span.h"

#include <fnmatch.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>

#define HOST SUBJECTS_DIR "/host"

/* A warm unwinder and its history see every step. A cold one sees a single step. */
enum { WARM, COLD, MODE_COUNT };
static const char *const mode_names[] = {"warm", "cold"};

static bool is_verbose;
static const char *pattern = "*";

struct run {
    bool is_generated, is_interrupted;
    struct tracee tracee;
    struct shadow_stack truth;
    struct unwinder *unwinder;
    struct thread_history history;
    struct judge judges[MODE_COUNT];
    struct u64map visits, steps, known_returns;
    VEC(uint64_t) return_addresses;
    uint64_t random_count;
};

static uint64_t random_below(struct run *run, uint64_t limit)
{
    return hash_u64(++run->random_count) % limit;
}

/* Chance depends on the place and the visit, not on the steps before: how many of those the C
 * library takes varies with the path of the build. */
static void seed_by_place(struct run *run)
{
    uint64_t pc = run->tracee.registers.rip;
    run->random_count = hash_u64(key_of_pair(pc % 4096, ++*u64map_slot(&run->steps, pc)));
}

static bool is_anonymous(const struct run *run, uint64_t address)
{
    const struct mapping *mapping = address_space_mapping_at(&run->tracee.process.space, address);
    return mapping && mapping->binary->kind == MODULE_MEMORY;
}

static bool has_native_table(const struct run *run, uint64_t address)
{
    const struct mapping *mapping = address_space_mapping_at(&run->tracee.process.space, address);
    struct jbi_fde fde;
    return mapping &&
           binary_find_fde(mapping->binary, mapping_module_address(mapping, address), &fde);
}

static bool has_generated_frame(const struct run *run)
{
    VEC_FOR (caller, run->truth.callers)
        if (is_anonymous(run, caller->address))
            return true;
    return is_anonymous(run, run->tracee.registers.rip);
}

/* Fills what will be the callee's frame with return addresses of earlier calls. */
static void litter(struct run *run)
{
    uint64_t words[64];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = run->return_addresses.items[random_below(run, run->return_addresses.count)];
    tracee_write(&run->tracee, run->tracee.registers.rsp - sizeof words, words, sizeof words);
}

/* Cold walks are most of this test's time, so they go where they can show most. */
static bool wants_cold_walk(struct run *run)
{
    enum { MANY_ADDRESSES = 1500 }; /* Only the C library has more. */
    uint64_t pc = run->tracee.registers.rip;
    bool is_new = !has_native_table(run, pc) && !(*u64map_slot(&run->visits, pc))++;
    if (!is_new)
        return !random_below(run, 32);
    return run->visits.count < MANY_ADDRESSES || !random_below(run, 8);
}

static void unwind(struct run *run)
{
    struct thread_snapshot snapshot = tracee_snapshot(&run->tracee);
    struct unwound_stack stack = unwinder_walk(run->unwinder, &run->history, &snapshot);
    judge_stack(&run->judges[WARM], &run->truth, &stack);

    if (!wants_cold_walk(run))
        return;
    struct unwinder *fresh = live_process_new_unwinder(&run->tracee.process);
    struct thread_history history = {0};
    stack = unwinder_walk(fresh, &history, &snapshot);
    judge_stack(&run->judges[COLD], &run->truth, &stack);
    thread_history_free(&history);
    unwinder_free(fresh);
}

static void announce_tables(struct run *run, struct elf_file *program)
{
    struct elf_bytes section = elf_file_section(program, ".announced");
    struct jbi_table table = {
        .data = section.data, .size = section.size, .address = section.address};
    struct jbi_fde fde;
    size_t count = 0;
    for (size_t offset = 0; jbi_cfi_next(&table, &offset, &fde); count++) {
        struct event event = {EVENT_CODE_LOAD,
                              .load = {.address = fde.start,
                                       .size = fde.end - fde.start,
                                       .unwind_table = {table.data, table.size, table.address}}};
        address_space_change_code(&run->tracee.process.space, &event);
    }
    if (count != 100)
        give_up("the host has %zu tables to announce", count);
}

static void prepare_tables(struct run *run)
{
    uint64_t entry = run->tracee.registers.rip;
    const struct mapping *mapping = address_space_mapping_at(&run->tracee.process.space, entry);
    if (run->is_generated)
        announce_tables(run, mapping->binary->elf);
    else if (has_native_table(run, entry))
        give_up("the tables of %s are not hidden", mapping->binary->path);
}

static void step_to_exit(struct run *run)
{
    for (enum transfer transfer = TRANSFER_NONE; transfer != TRANSFER_EXIT;) {
        struct tracee *tracee = &run->tracee;
        seed_by_place(run);
        if (!run->is_generated || has_generated_frame(run))
            unwind(run);
        if (run->is_interrupted && is_anonymous(run, tracee->registers.rip) &&
            !random_below(run, 8))
            tracee->pending_signal = SIGUSR1;
        transfer = shadow_stack_step(&run->truth, tracee);
        for (int mode = 0; mode < MODE_COUNT; mode++)
            judge_transfer(&run->judges[mode], &run->truth, transfer);
        if (transfer == TRANSFER_CALL) {
            uint64_t pc = run->truth.callers.items[run->truth.callers.count - 1].resume_pc;
            if (!(*u64map_slot(&run->known_returns, pc))++)
                VEC_PUSH(run->return_addresses, pc);
            if (!random_below(run, 4))
                litter(run);
        }
    }
}

static void print_scores(const char *name, const struct score scores[MODE_COUNT])
{
    printf("%-40s", name);
    for (const struct score *score = scores; score < scores + MODE_COUNT; score++)
        printf(" | %7zu %7.2f%% %7.2f%% %5zu %5zu", score->stacks,
               100.0 * score->exact / score->stacks, 100.0 * score->inferred / score->stacks,
               score->cut, score->wrong);
    putchar('\n');
}

static void add_score(struct score *total, const struct score *score)
{
    total->stacks += score->stacks;
    total->exact += score->exact;
    total->inferred += score->inferred;
    total->cut += score->cut;
    total->wrong += score->wrong;
}

static void try_subject(const char *name, char *const *argv, struct score totals[MODE_COUNT])
{
    if (fnmatch(pattern, name, 0))
        return;
    struct run run = {.is_generated = !strcmp(argv[0], HOST),
                      .is_interrupted = starts_with(name, "interrupted")};
    tracee_start(&run.tracee, argv);
    prepare_tables(&run);
    run.unwinder = live_process_new_unwinder(&run.tracee.process);
    for (int mode = 0; mode < MODE_COUNT; mode++)
        run.judges[mode] = (struct judge){mode_names[mode], &run.tracee, .is_verbose = is_verbose};

    step_to_exit(&run);

    struct score scores[MODE_COUNT];
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        scores[mode] = run.judges[mode].score;
        if (!scores[mode].stacks)
            give_up("%s gave no stack to judge", name);
        add_score(&totals[mode], &scores[mode]);
        judge_free(&run.judges[mode]);
    }
    print_scores(name, scores);
    unwinder_free(run.unwinder);
    thread_history_free(&run.history);
    u64map_free(&run.visits);
    u64map_free(&run.steps);
    u64map_free(&run.known_returns);
    VEC_FREE(run.return_addresses);
    VEC_FREE(run.truth.callers);
    live_process_free(&run.tracee.process);
}

static void try_generated_code(struct score totals[MODE_COUNT])
{
    FILE *names = popen("'" HOST "'", "r"); /* NOLINT(cert-env33-c): the command is fixed. */
    char name[64];
    for (int index = 0; names && fscanf(names, "%63s", name) == 1; index++) {
        AUTO(free) char *argument = xformat("%d", index);
        try_subject(name, (char *[]){HOST, argument, NULL}, totals);
    }
    if (!names || pclose(names))
        give_up("cannot list the shapes of " HOST);
}

static void try_compiled_code(struct score totals[MODE_COUNT])
{
    char names[] = COMPILED_SUBJECTS;
    for (char *rest = names, *name; (name = strsep(&rest, " "));) {
        AUTO(free) char *path = xformat(SUBJECTS_DIR "/%s", name);
        try_subject(name, (char *[]){path, NULL}, totals);
    }
}

static bool passes(const char *group, const struct score totals[MODE_COUNT])
{
    bool is_good = true;
    if (totals[WARM].stacks)
        print_scores(group, totals);
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        const struct score *total = &totals[mode];
        if (total->wrong || 1000 * total->exact < 999 * total->stacks) {
            printf("FAILED: %s, %s: needs 99.9%% exact and none wrong\n", group, mode_names[mode]);
            is_good = false;
        }
    }
    return is_good;
}

/* A step is several times quicker when it need not wake another processor. */
static void stay_on_this_processor(void)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    sched_setaffinity(0, sizeof set, &set);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "-v") == 0)
            is_verbose = true;
        else
            pattern = argv[i];
    }
    stay_on_this_processor();
    printf("%-40s", "subject");
    for (int mode = 0; mode < MODE_COUNT; mode++)
        printf(" | %7s %8s %8s %5s %5s", mode_names[mode], "exact", "inferred", "cut", "wrong");
    putchar('\n');

    struct score generated[MODE_COUNT] = {0}, compiled[MODE_COUNT] = {0};
    try_generated_code(generated);
    try_compiled_code(compiled);
    if (!generated[WARM].stacks && !compiled[WARM].stacks)
        give_up("no subject matches %s", pattern);
    bool generated_passes = passes("all generated code", generated);
    return passes("all compiled code", compiled) && generated_passes ? 0 : 1;
}
