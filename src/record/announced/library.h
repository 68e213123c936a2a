/* libjitbeacon in a recorded process: finding it, asking it for a journal, and reading its registry
 * for as long as there is none. */
#pragma once

#include "record/announced/library_code.h"

struct recorded_process;
struct mapped_file;

struct library_watch {
    struct library_code code;
    struct event_sink journal_sink;
    struct follower *journal; /* One of the process's followers, while it works. */
    uint64_t foreign_inode;   /* Of a journal that is, or was, another recorder's. */
    registry_addresses copies;
    uint64_t registry; /* Of the copy that serves the process, or 0. */
    uint64_t change_count, next_look_ns;
    uint64_t changed_ns; /* When we noticed a change that the journal should have told of. */
    enum {
        LIBRARY_UNASKED,
        LIBRARY_WAS_TOLD, /* By our variable in its environment. */
        LIBRARY_WAS_ASKED,
        LIBRARY_IS_POLLED,
    } state;
    bool has_new_modules;
    bool is_heir_to_journal; /* Its own will start with its first event. */
};

/* `sink` takes the code events. */
void library_init(struct recorded_process *process, struct event_sink *sink);
void library_inherit(struct recorded_process *child);

/* Finds the registry if need be. False if there is none that we can read. */
bool library_read_header(struct recorded_process *process, struct jbi_registry *header);

/* Emits what has changed in the registry, if there is one. */
void library_look(struct recorded_process *process, uint64_t time_ns);

bool library_is_marker(const char *path);

/* Whether the journal that this marker points to was started for us. */
bool library_claims_journal(struct recorded_process *process, const struct mapped_file *marker);

/* ptrace reports an exec only when the old mappings are gone. Returns the path of a journal that
 * the process began before `exec_ns` and that we have not seen, or NULL. The caller frees it. */
char *library_find_missed_journal(struct recorded_process *process, uint64_t exec_ns,
                                  uint64_t *inode);

/* Once a round, after the journal has been read, from `time_ns` on. */
void library_poll(struct recorded_process *process, uint64_t time_ns);

/* Whether it has announced code, and not started the journal that its environment asks for. */
bool library_lacks_journal(struct recorded_process *process);

/* Reads the rest of the journal, and tells a library that we asked for it to stop. */
void library_finish(struct recorded_process *process);
