/* Prints one figure about libjitbeacon, or about what a JIT would do without it. Times are
 * nanoseconds of processor time, the kernel's included, for each operation. */
#include "check.h"

#include <jitbeacon/jitbeacon.h>
#include <string.h>
#include <unistd.h>

enum { FUNCTIONS = 100000, MILLION = 1000000, CODE_BYTES = 256, NAME_BYTES = 24 };

/* Nothing reads the code, so none has to be there. */
#define BASE ((const char *)0x7e0000000000)

static char names[FUNCTIONS][NAME_BYTES];
static uint8_t code[CODE_BYTES];

static double resident_bytes(void)
{
    char line[256];
    double kib = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    check(file, "opening smaps_rollup");
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "Anonymous:", 10) == 0)
            kib = strtod(line + 10, NULL);
    fclose(file);
    return kib * 1024;
}

static double announce(size_t spacing)
{
    double started = processor_ns();
    struct jb_code_opts opts = {.size = sizeof opts, .bytes = code};
    for (size_t i = 0; i < FUNCTIONS; i++)
        check(jb_code_load(names[i], BASE + i * spacing, CODE_BYTES, &opts) > 0, "a load");
    return (processor_ns() - started) / FUNCTIONS;
}

static double announce_to_journal(size_t spacing)
{
    check(jb_enable("journal") == 0, "opening the journal");
    double ns = announce(spacing);
    check(jb_sink_status("journal") == 1, "the journal");
    return ns;
}

static double announce_with_stats(size_t spacing)
{
    check(jb_enable("stats") == 0, "switching the statistics on");
    double ns = announce(spacing);
    check(jb_sink_status("stats") == 1, "counting");
    return ns;
}

/* Before each snapshot, ten of the units are compiled again and reported. */
static double take_snapshots(size_t units, bool only_changes)
{
    enum { ROUNDS = 300, CHANGED_UNITS = 10 };
    for (size_t i = 0; i < units; i++)
        check(jb_code_load(names[i % FUNCTIONS], BASE + i * CODE_BYTES, 16, NULL) > 0, "a load");
    struct jb_snapshot *earlier, *later;
    check(units && jb_snapshot_take(NULL, &earlier) == 0, "a snapshot");
    double ns = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int n = 0; n < CHANGED_UNITS; n++) {
            size_t i = (size_t)random() % units;
            struct jb_jit_event event = {.size = sizeof event, .kind = JB_JIT_COMPILED};
            event.code = jb_code_load(names[i % FUNCTIONS], BASE + i * CODE_BYTES, 16, NULL);
            check(jb_jit_report(&event) == 0, "a report");
        }
        double started = processor_ns();
        check(jb_snapshot_take(only_changes ? earlier : NULL, &later) == 0, "a snapshot");
        jb_snapshot_free(earlier);
        ns += processor_ns() - started;
        earlier = later;
    }
    jb_snapshot_free(earlier);
    return ns / ROUNDS;
}

static double take_whole_snapshots(size_t units)
{
    return take_snapshots(units, false);
}

static double take_changes(size_t units)
{
    return take_snapshots(units, true);
}

static double write_jitdump_records(size_t spacing)
{
    FILE *file = fopen("peer.dump", "we");
    check(file, "creating peer.dump");
    uint32_t pid = (uint32_t)getpid();
    double started = processor_ns();
    for (size_t i = 0; i < FUNCTIONS; i++) {
        size_t name_size = strlen(names[i]) + 1;
        uint64_t address = (uintptr_t)BASE + i * spacing;
        uint64_t record[7] = {(sizeof record + name_size + CODE_BYTES) << 32,
                              (uint64_t)now_ns(CLOCK_MONOTONIC),
                              (uint64_t)pid << 32 | pid,
                              address,
                              address,
                              CODE_BYTES,
                              i};
        fwrite(record, sizeof record, 1, file);
        fwrite(names[i], name_size, 1, file);
        fwrite(code, CODE_BYTES, 1, file);
        check(fflush(file) == 0, "a write");
    }
    double ns = (processor_ns() - started) / FUNCTIONS;
    fclose(file);
    return ns;
}

/* With a spacing of 0, sizes are mixed: 16 to 1024 bytes. */
static size_t size_for(size_t spacing)
{
    return spacing ? spacing : 16 + (size_t)random() % 64 * 16;
}

static double look_up(size_t spacing)
{
    size_t end = 0;
    for (size_t i = 0, size; i < FUNCTIONS; i++, end += size)
        check(jb_code_load(names[i], BASE + end, size = size_for(spacing), NULL) > 0, "a load");
    static const char *addresses[MILLION];
    for (size_t i = 0; i < MILLION; i++)
        addresses[i] = BASE + (size_t)random() % end;
    struct jb_frame frame;
    char text[256];
    double started = processor_ns();
    for (size_t i = 0; i < MILLION; i++)
        check(jb_lookup(addresses[i], &frame, 1, text, sizeof text) == 1, "a lookup");
    return (processor_ns() - started) / MILLION;
}

/* Bytes for each of a million functions, beyond its name. */
static double hold(size_t spacing)
{
    double before = resident_bytes();
    for (size_t i = 0, end = 0; i < MILLION; i++, end += size_for(spacing)) {
        check(jb_code_load(names[i % FUNCTIONS], BASE + end, 16, NULL) > 0, "a load");
        before += (double)strlen(names[i % FUNCTIONS]);
    }
    return (resident_bytes() - before) / MILLION;
}

/* KiB gained over ten million loads and unloads, once 100,000 are live. They are at ever new
 * addresses, or with a spacing of 0 at the same ones. */
static double churn(size_t spacing)
{
    static int64_t ids[FUNCTIONS];
    double before = 0;
    for (size_t i = 0; i < 2 * FUNCTIONS + 10 * MILLION; i++) {
        int64_t *id = &ids[i % FUNCTIONS];
        const char *start = BASE + (spacing ? i * spacing : i % FUNCTIONS * CODE_BYTES);
        before = i == 2 * FUNCTIONS ? resident_bytes() : before;
        check(!*id || jb_code_unload(*id) == 0, "an unload");
        check((*id = jb_code_load(names[i % FUNCTIONS], start, 16, NULL)) > 0, "a load");
    }
    return (resident_bytes() - before) / 1024;
}

static const struct {
    const char *name;
    double (*measure)(size_t spacing);
} figures[] = {
    {"announce", announce},
    {"journal", announce_to_journal},
    {"stats", announce_with_stats},
    {"snapshot", take_whole_snapshots},
    {"changes", take_changes},
    {"fflush", write_jitdump_records},
    {"lookup", look_up},
    {"hold", hold},
    {"churn", churn},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; i < FUNCTIONS; i++)
        snprintf(names[i], NAME_BYTES, "module.function_%zu", i);
    for (size_t i = 0; argc == 3 && i < sizeof figures / sizeof *figures; i++)
        if (strcmp(argv[1], figures[i].name) == 0)
            return printf("%.1f\n", figures[i].measure(strtoull(argv[2], NULL, 0))) < 0;
    fputs("usage: library_time announce|journal|stats|fflush|lookup|hold|churn SPACING\n"
          "       library_time snapshot|changes UNITS\n",
          stderr);
    return 2;
}
