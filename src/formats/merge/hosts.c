/* Which files tell of the same process. A pid proves little, since every container has a process 1,
 * so times and addresses must agree too. In doubt, processes stay apart. */
#include "base/clock.h"
#include "base/span.h"
#include "formats/merge/internal.h"

#include <inttypes.h>
#include <sys/stat.h>

/* The kernel stamps files, and the starts of processes, with coarse clocks. */
#define SLACK_NS (50 * NS_PER_MS)
#define WHOLE_SECONDS_SLACK_NS (2 * NS_PER_S)

enum { KERNEL_NAME_LENGTH = 15 }; /* It cuts a process's name to this. */

/* A host's rank is never below its guests'. */
enum rank { RANK_UNDATED_CODE, RANK_DATED_CODE, RANK_CALLS, RANK_RECORDING };

typedef VEC(struct surveyed_process *) process_list;

static enum rank rank_of(const struct merged_file *file)
{
    return file->sample_count || file->period_ns ? RANK_RECORDING
           : file->has_calls                     ? RANK_CALLS
           : file->end_ns                        ? RANK_DATED_CODE
                                                 : RANK_UNDATED_CODE;
}

/* Copying only makes a file younger, so one that is older than the process is not its own. */
static bool was_written_before(const struct merged_file *file, const struct surveyed_process *host)
{
    struct stat status;
    if (!host->file->realtime_ns || !host->start_ns || stat(path_of(file), &status) < 0 ||
        !S_ISREG(status.st_mode))
        return false;
    uint64_t slack_ns = status.st_mtim.tv_nsec ? SLACK_NS : WHOLE_SECONDS_SLACK_NS;
    return timespec_ns(status.st_mtim) + slack_ns <
           host->file->realtime_ns - host->file->start_ns + host->start_ns;
}

static bool fits_in_time(const struct surveyed_process *guest, const struct surveyed_process *host)
{
    if (!guest->first_load_ns)
        return !was_written_before(guest->file, host);
    return guest->first_load_ns + SLACK_NS >= host->start_ns &&
           guest->first_load_ns <= host->file->end_ns;
}

/* A child has its parent's memory. The bound is for a file in which ancestry loops. */
static bool is_in_memory_of(const struct surveyed_process *process, uint64_t address)
{
    for (size_t left = process->file->processes.count; process && left; left--) {
        if (range_map_find(&process->memory, address))
            return true;
        process = merged_file_process(process->file, process->facts.forked_from);
    }
    return false;
}

/* Code in a binary can have the same address in every run, so only other memory counts. */
static size_t count_fitting_code(const struct surveyed_process *guest,
                                 const struct surveyed_process *host)
{
    bool is_recorded = rank_of(host->file) == RANK_RECORDING, knows_code = false;
    VEC_FOR (load, host->loads)
        knows_code = knows_code || is_in_memory_of(host, load->address);
    size_t in_memory = 0, known = 0;
    VEC_FOR (load, guest->loads) {
        if (is_recorded && !is_in_memory_of(host, load->address))
            continue;
        in_memory++;
        known += u64map_get(&host->tellers, load->place) != 0;
    }
    if (is_recorded)
        return knows_code ? known : in_memory;
    return 2 * known > MIN(guest->loads.count, host->loads.count) ? known : 0;
}

static bool was_alive_then(const struct surveyed_process *guest,
                           const struct surveyed_process *host)
{
    return host->file->realtime_ns && guest->file->realtime_ns &&
           files_are_concurrent(guest->file, host->file) && host->start_ns <= guest->start_ns;
}

/* Higher for a likelier host, and 0 for none. Through exec, one file can have several. */
static uint64_t fit_of(const struct surveyed_process *guest, const struct surveyed_process *host)
{
    if (!guest->has_calls)
        return fits_in_time(guest, host) ? count_fitting_code(guest, host) : 0;
    return !host->has_calls && was_alive_then(guest, host) ? host->start_ns + 1 : 0;
}

/* NULL too if it would fit two recordings. */
static struct surveyed_process *choose_host(const struct surveyed_process *guest,
                                            const process_list *namesakes)
{
    struct surveyed_process *best = NULL;
    uint64_t best_fit = 0;
    VEC_FOR (namesake, *namesakes) {
        struct surveyed_process *host = *namesake;
        uint64_t fit = host->file == guest->file ? 0 : fit_of(guest, host);
        if (fit && best && best->file != host->file)
            return rank_of(host->file) == RANK_RECORDING ? NULL : best;
        if (fit > best_fit) {
            best = host;
            best_fit = fit;
        }
    }
    return best;
}

static void move_in(struct surveyed_process *guest, struct surveyed_process *host)
{
    guest->host = host;
    host->has_guests = true;
    const struct u64map_entry *told;
    for (size_t at = 0; (told = u64map_next(&guest->tellers, &at));) {
        uint64_t *teller = u64map_slot(&host->tellers, told->key);
        *teller = *teller ? *teller : told->value;
    }
}

/* The recorder reads the calls file of a process that was told to write one, and leaves it. */
static bool repeats_recorded_calls(struct merge *merge, const struct surveyed_process *process,
                                   const process_list *namesakes)
{
    if (rank_of(process->file) != RANK_CALLS || process->file->processes.count > 1)
        return false;
    VEC_FOR (namesake, *namesakes) {
        const struct surveyed_process *host = *namesake;
        if (rank_of(host->file) != RANK_RECORDING || !host->has_calls ||
            !was_alive_then(process, host) ||
            strncmp(host->facts.name, file_name_of(process->facts.name), KERNEL_NAME_LENGTH) != 0)
            continue;
        emit_note(merge->sink, NOTE_WARNING, "left out %s: %s has the calls of that process",
                  path_of(process->file), path_of(host->file));
        return true;
    }
    return false;
}

/* Returns whether it warned. */
static bool warn_of_overlap(struct merge *merge, const struct surveyed_process *process,
                            const process_list *namesakes)
{
    VEC_FOR (namesake, *namesakes) {
        const struct surveyed_process *other = *namesake;
        if (other->file == process->file || !other->file->realtime_ns ||
            !files_are_concurrent(other->file, process->file) ||
            !((other->has_samples && process->has_samples) ||
              (other->has_calls && process->has_calls)))
            continue;
        emit_note(merge->sink, NOTE_WARNING,
                  "%s and %s both hold a process %" PRIu32 " at the same time; if it is the same "
                  "one, that time counts twice",
                  path_of(other->file), path_of(process->file), process->facts.pid);
        return true;
    }
    return false;
}

struct hosts {
    VEC(process_list) lists; /* The processes with one pid that are nobody's guests, by rank. */
    struct u64map places;    /* By pid; plus 1. */
};

static process_list *namesakes_of(struct hosts *hosts, uint32_t pid)
{
    uint64_t *place = u64map_slot(&hosts->places, pid);
    *place = *place ? *place : hosts->lists.count + 1;
    VEC_GROW_TO(hosts->lists, *place);
    return &hosts->lists.items[*place - 1];
}

static void house_processes(struct merge *merge, struct hosts *hosts, struct merged_file *file)
{
    bool has_warned = false;
    VEC_FOR (process, file->processes) {
        if (!process->facts.pid)
            continue;
        process_list *namesakes = namesakes_of(hosts, process->facts.pid);
        struct surveyed_process *host =
            rank_of(file) == RANK_RECORDING ? NULL : choose_host(process, namesakes);
        if (host) {
            move_in(process, host);
            continue;
        }
        file->is_left_out = repeats_recorded_calls(merge, process, namesakes);
        if (file->is_left_out)
            return;
        has_warned = has_warned || warn_of_overlap(merge, process, namesakes);
        VEC_PUSH(*namesakes, process);
    }
}

static bool names_samples(const struct merged_file *file)
{
    VEC_FOR (process, file->processes)
        if (process->host && rank_of(process->host->file) == RANK_RECORDING)
            return true;
    return false;
}

void merge_find_hosts(struct merge *merge)
{
    struct hosts hosts = {0};
    bool has_samples = false;
    for (int rank = RANK_RECORDING; rank >= 0; rank--) {
        VEC_FOR (file, merge->files) {
            if ((int)rank_of(*file) != rank)
                continue;
            house_processes(merge, &hosts, *file);
            has_samples |= (*file)->sample_count > 0;
            if (has_samples && rank < RANK_CALLS && !names_samples(*file))
                emit_note(merge->sink, NOTE_WARNING,
                          "%s names no samples: its pid, times and addresses do not single out a "
                          "process that was sampled in generated code",
                          path_of(*file));
        }
    }
    VEC_FOR (list, hosts.lists)
        VEC_FREE(*list);
    VEC_FREE(hosts.lists);
    u64map_free(&hosts.places);
}
