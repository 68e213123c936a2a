/* Follows the processes and threads of a recording, and turns observations into events. */
#pragma once

#include "record/process.h"

struct tracker;

/* `queue` is for what it has to look up again after a loss. */
struct tracker *tracker_new(struct event_sink *sink, const struct hints *hints,
                            struct observations *queue);

/* No sample will come, so announced code need not be kept for the unwinder. */
void tracker_list_only(struct tracker *tracker);

/* Holds back no symbols, since someone is watching. */
void tracker_name_at_once(struct tracker *tracker);

/* Signals a process, and those others of the recording that are in its process group. */
void tracker_signal_job(const struct tracker *tracker, int pid, int number);

/* Whose lines to read when it finishes. `period_ns` is what a sample stands for, or 0. */
void tracker_read_debug_info(struct tracker *tracker, enum debug_info_choice choice,
                             uint64_t period_ns);

/* Between these two, it may change a setting in a running process. The second undoes that, also in
 * the children that it is yet to hear of. */
void tracker_give_hints(struct tracker *tracker);
void tracker_withdraw_hints(struct tracker *tracker);

/* Takes on a process whose past it has not seen. The result lasts until the tracker advances. */
struct recorded_process *tracker_adopt(struct tracker *tracker, const struct adoption *adoption);
void tracker_adopt_thread(struct tracker *tracker, struct recorded_process *process, int tid,
                          const char name[THREAD_NAME_BYTES]);

/* Handles a sample at once, without the queue. The result is valid until the next one. */
struct unwound_stack tracker_take_sample(struct tracker *tracker, const struct observation *seen);

/* Only samples between these two times count. Perf maps that exist at the first, and that it does
 * not follow yet, are stale. */
void tracker_begin(struct tracker *tracker, uint64_t time_ns);
void tracker_end(struct tracker *tracker, uint64_t time_ns);

/* After tracker_begin: collects the calls that processes trace. With JBI_SWITCH_ bits in `mode` it
 * also has them trace, until hints are withdrawn. */
void tracker_collect_calls(struct tracker *tracker, uint32_t mode);

/* Reads what JITs have announced, then handles the queue up to `until_ns`. */
void tracker_advance(struct tracker *tracker, uint64_t until_ns);

/* How long to wait before the next advance. Code, stacks and files must be read while they are
 * still there, so it is short while any of them may go, and shorter when that was not enough. */
int tracker_pause_ms(const struct tracker *tracker);

/* Ends every process that is still there, and frees the tracker. */
void tracker_finish(struct tracker *tracker);

/* The rest is for a recording that may last for days. */

struct session *tracker_session(struct tracker *tracker);

/* NULL unless it is alive. */
struct recorded_process *tracker_process(const struct tracker *tracker, int pid);

/* Emits the samples that are overdue at `time_ns`, which is no later than the last advance. */
void tracker_expire_samples(struct tracker *tracker, uint64_t time_ns);

/* Emits the calls that have been traced so far. */
void tracker_update_calls(struct tracker *tracker, uint64_t time_ns);

/* Events go to another file from now on, so notes and the bytes of code are to be told again. */
void tracker_begin_file(struct tracker *tracker);

/* Drops what has piled up and can be done without. */
void tracker_shed(struct tracker *tracker);
