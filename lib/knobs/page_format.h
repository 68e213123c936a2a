/* The control page, through which `jitbeacon ctl` sees and steers a process.
 *
 * It is a sealed memfd of mode 0600, which /proc/PID/fd shows as JBI_CONTROL_LINK. So only the
 * process's owner can open it, and needs no right to ptrace. It is made at the first knob, rule,
 * jb_may_compile or jb_poll, and a forked child has its own. Neither side trusts what it reads:
 * counts may be too large, and strings may lack their end.
 *
 * To make a request, holding a descriptor that is open for writing:
 * 1. Take a slot with jbi_control_claim. The claim is a lock that goes with the descriptor, so a
 *    client that dies blocks nobody.
 * 2. Fill in its `request`, and call jbi_control_submit.
 * 3. Wait on the futex `state` until it is JBI_SLOT_DONE. By then the change has taken effect and
 *    is in `shown`, or `result` says why not. Read that before claiming again.
 * A request whose client has gone is still carried out. Requests are served in order of ticket. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define JBI_CONTROL_NAME "jitbeacon-control"
#define JBI_CONTROL_LINK "/memfd:" JBI_CONTROL_NAME " (deleted)"
#define JBI_CONTROL_MAGIC UINT64_C(0x314c5254434a424a)

#define JBI_KNOBS_VARIABLE "JITBEACON_KNOBS"
#define JBI_SUMMARY_VARIABLE "JITBEACON_SUMMARY"

/* Sizes of strings include the NUL. */
enum {
    JBI_CONTROL_VERSION = 1,
    JBI_MAX_KNOBS = 256,
    JBI_KNOB_NAME_BYTES = 64,
    JBI_KNOB_HELP_BYTES = 256, /* More is cut off. */
    JBI_KNOB_CHOICES_BYTES = 512,
    JBI_MAX_SWITCHES = 24,
    JBI_SHOWN_RULES_BYTES = 64 * 1024,
    JBI_REQUEST_TEXT_BYTES = 1024, /* Also the limit of a pattern. */
    JBI_SLOT_COUNT = 32,
};

struct jbi_shown_knob {
    char name[JBI_KNOB_NAME_BYTES];
    uint32_t type, flags; /* As in struct jb_knob. */
    double min, max;      /* Also of a boolean or a choice. */
    double default_value, value;
    uint32_t choice_count;
    /* Why its value in $JITBEACON_KNOBS was refused: -ERANGE, or -EINVAL if it is not of the knob's
     * type. Else 0. */
    int32_t refusal;
    char refused_text[64];
    char help[JBI_KNOB_HELP_BYTES];
    char choices[JBI_KNOB_CHOICES_BYTES]; /* One after another, each with its NUL. */
};

/* A sink, or a mode of call tracing. */
struct jbi_shown_switch {
    char name[16];
    int32_t status; /* As from jb_sink_status. */
    uint32_t is_tracing;
};

enum { JBI_RULE_BAR = '-', JBI_RULE_ALLOW = '+' };

struct jbi_shown {
    uint32_t knob_count, switch_count;
    uint32_t rule_count, rules_size;
    uint32_t has_policy, reserved;
    struct jbi_shown_switch switches[JBI_MAX_SWITCHES];
    struct jbi_shown_knob knobs[JBI_MAX_KNOBS];
    /* Each is a JBI_RULE_ character, a pattern and a NUL, oldest first. If there is no room for all
     * `rule_count`, these are the latest. */
    char rules[JBI_SHOWN_RULES_BYTES];
};

enum jbi_request_kind {
    JBI_REQUEST_SET = 1, /* `text` is the knob's name. */
    JBI_REQUEST_BAR,     /* `text` is a pattern. */
    JBI_REQUEST_ALLOW,
    JBI_REQUEST_ENABLE, /* `text` is a list, as for jb_enable. */
    JBI_REQUEST_DISABLE,
};

struct jbi_request {
    uint32_t kind, reserved;
    double value; /* Of a knob. */
    char text[JBI_REQUEST_TEXT_BYTES];
};

/* A client may turn WAITING back into FREE, by compare and swap, to withdraw its request. */
enum jbi_slot_state { JBI_SLOT_FREE, JBI_SLOT_WAITING, JBI_SLOT_RUNNING, JBI_SLOT_DONE };

struct jbi_slot {
    uint32_t state;
    /* What jb_knob_set, jb_bar, jb_allow, jb_enable or jb_disable gave; -ENOSYS for another kind.
     */
    int32_t result;
    uint32_t is_from_hook; /* The result is a refusal by the JIT's own hook. */
    uint32_t reserved;
    uint64_t ticket;
    struct jbi_request request;
};

struct jbi_control_page {
    uint64_t magic; /* Written last. */
    uint32_t version;
    uint32_t pid;      /* In the process's own namespace. */
    uint32_t requests; /* The word of jb_requests, and a futex. */
    uint32_t sequence; /* Odd while `shown` is being changed. */
    uint64_t last_ticket;
    struct jbi_slot slots[JBI_SLOT_COUNT];
    struct jbi_shown shown;
};

/* Of <linux/futex.h>, which does not come with musl. */
enum { JBI_FUTEX_WAIT = 0, JBI_FUTEX_WAKE = 1 };

/* Sleeps if the word is `seen`, for at most this long. It may return early. */
static inline void jbi_futex_wait(const uint32_t *word, uint32_t seen, uint64_t timeout_ns)
{
    struct timespec time = {(time_t)(timeout_ns / 1000000000), (long)(timeout_ns % 1000000000)};
    syscall(SYS_futex, word, JBI_FUTEX_WAIT, seen, &time, NULL, 0);
}

static inline void jbi_futex_store(uint32_t *word, uint32_t value)
{
    __atomic_store_n(word, value, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, word, JBI_FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* ---- For clients ---- */

/* Returns NULL if the queue is full. */
static inline struct jbi_slot *jbi_control_claim(struct jbi_control_page *page, int fd)
{
    for (int index = 0; index < JBI_SLOT_COUNT; index++) {
        struct flock lock = {.l_type = F_WRLCK, .l_start = index, .l_len = 1};
        if (fcntl(fd, F_OFD_SETLK, &lock) < 0)
            continue;
        uint32_t state = __atomic_load_n(&page->slots[index].state, __ATOMIC_ACQUIRE);
        if (state != JBI_SLOT_WAITING && state != JBI_SLOT_RUNNING)
            return &page->slots[index];
    }
    return NULL;
}

static inline void jbi_control_submit(struct jbi_control_page *page, struct jbi_slot *slot)
{
    slot->ticket = __atomic_add_fetch(&page->last_ticket, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&slot->state, JBI_SLOT_WAITING, __ATOMIC_SEQ_CST);
    jbi_futex_store(&page->requests, 1);
}

/* Returns false if it changed meanwhile: try again, but not for ever, since the process may have
 * been stopped half-way. */
static inline bool jbi_control_read(const struct jbi_control_page *page, struct jbi_shown *copy)
{
    uint32_t sequence = __atomic_load_n(&page->sequence, __ATOMIC_ACQUIRE);
    memcpy(copy, &page->shown, sizeof *copy);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return sequence % 2 == 0 && sequence == __atomic_load_n(&page->sequence, __ATOMIC_RELAXED);
}
