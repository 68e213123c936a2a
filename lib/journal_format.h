/* The journal: every event of one process, appended to shared memory. Integers are the writer's
 * own. See docs/library-formats.md. */
#pragma once

#include <stdint.h>

#define JBI_JOURNAL_MAGIC "JBJOURNL"
enum { JBI_JOURNAL_VERSION = 1 };

/* A recorder that sets this variable to a directory gets a journal there, or failing that in a
 * memfd. The name starts with the prefix, and the file is mapped as executable so that it is
 * noticed. */
#define JBI_RECORDER_VARIABLE "JITBEACON_RECORDER"
#define JBI_RECORDER_PREFIX "jitbeacon-recorder-"

/* In the same directory, followed by a pid: see adapters/excuse.h. */
#define JBI_EXCUSE_PREFIX "excuse-"
enum { JBI_MAX_EXCUSE_BYTES = 512 };

/* With the value 1, jb_wanted has JB_WANT_COUNTS. */
#define JBI_COUNTS_VARIABLE "JITBEACON_COUNTS"

struct jbi_journal_header {
    char magic[8];
    uint32_t version, machine, pid;
    int32_t error; /* The errno value that ended it early, or 0. */
    uint64_t end;  /* Of the last whole record, from the start of the file. Stored after it. */
};

/* A load goes on with its description and then any bytes, and a patch with any bytes. Records are
 * padded to a multiple of 8. */
struct jbi_journal_record {
    uint32_t record_size;
    uint16_t kind; /* enum jb_event_kind */
    uint16_t has_bytes;
    uint64_t time_ns;
    int64_t id;
    uint64_t start; /* For a patch, these two are of the bytes that changed. */
    uint32_t size, description_size;
    uint64_t old_start;
};

enum { JBI_JIT_TEXTS = 4, JBI_MAX_JIT_TEXT_BYTES = 64 << 10 };

/* What a record of JB_EVENT_JIT has in place of a description. Its name, file, tier and reason
 * follow, each ended by a NUL. The record's id, start and size are 0 if it has no code. */
struct jbi_journal_jit {
    uint32_t kind, unit, line, offset, guard_count, operation_count;
    uint64_t parent_start, number, guard, count, duration_ns;
};
