/* Steering a JIT: its knobs, and what it may compile. <jitbeacon/jitbeacon.h> includes this, and
 * its conventions hold. docs/steering.md is the guide.
 *
 * The library has no thread, so a request from `jitbeacon ctl` waits for the next jb_poll. */
#ifndef JITBEACON_KNOBS_H
#define JITBEACON_KNOBS_H

#include <jitbeacon/jitbeacon.h>

#ifdef __cplusplus
extern "C" {
#endif

enum jb_knob_type { JB_KNOB_INTEGER, JB_KNOB_REAL, JB_KNOB_BOOLEAN, JB_KNOB_CHOICE };

/* In `flags`. */
#define JB_KNOB_AT_START 1u  /* It is read once, so only $JITBEACON_KNOBS can set it. */
#define JB_KNOB_NOT_TUNED 2u /* It is not about speed, so `jitbeacon tune` leaves it alone. */

/* Makes the JIT use a new value. It runs in jb_knob_set or jb_poll, without the library's lock.
 * Returns: 0, or a negative errno value to refuse it. */
typedef int jb_knob_hook(int64_t knob, double value, void *context);

/* A value is a double: whole and within 2^53 for an integer, 0 or 1 for a boolean, and an index for
 * a choice. Zero is every field's default. Fields are only ever appended. */
struct jb_knob {
    size_t size;      /* sizeof this struct, as the caller compiled it. */
    const char *name; /* Letters, digits, '_', '-' and '.'. */
    const char *help;
    uint32_t type; /* enum jb_knob_type */
    uint32_t flags;
    double min, max; /* Of an integer or a real. Both are allowed. */
    double default_value;
    const char *const *choices; /* Ended by NULL. */
    jb_knob_hook *on_change;    /* May be NULL. */
    void *context;
};

/* Its first value is the one in $JITBEACON_KNOBS ("name=value,..."), or else the default. The hook
 * is not called for that. The first knob opens the process to `jitbeacon ctl`, and switches "stats"
 * on. Returns: the knob's id, which is positive, or -EINVAL, -EEXIST, -E2BIG or -ENOMEM. */
JB_API int64_t jb_knob_declare(const struct jb_knob *knob);

/* Returns the id, or -ENOENT. */
JB_API int64_t jb_knob_find(const char *name);

/* Ids count from 1. Fills in all of `knob` that its `size` covers, but for the hook. Strings are
 * the library's, and last. Returns -ENOENT past the last. */
JB_API int jb_knob_describe(int64_t id, struct jb_knob *knob);

/* Takes no lock. It is 0 for an unknown id. */
JB_API double jb_knob_get(int64_t id);

/* Returns: -ENOENT; -ERANGE; -EINVAL for a fraction where none fits; -EPERM for JB_KNOB_AT_START;
 * or the hook's refusal. */
JB_API int jb_knob_set(int64_t id, double value);

/* ---- What may be compiled ---- */

/* Ask before each compile. `file` may be NULL and `line` 0. It also polls.
 * Returns: 1 or 0. */
JB_API int jb_may_compile(const char *name, const char *file, int line);

/* A pattern is a function's whole name, in which * and ? are wild, and may go on with @FILE or
 * @FILE:LINE. The latest that fits a function holds. */
JB_API int jb_bar(const char *pattern);
JB_API int jb_allow(const char *pattern);

enum jb_verdict { JB_ABSTAIN, JB_ALLOW, JB_BAR };

/* The host's own say, for a function that no pattern fits. It runs without the library's lock. */
typedef enum jb_verdict jb_policy(const char *name, const char *file, int line, void *context);

/* Called after a bar or an allow, for a JIT that cannot ask first, or that drops barred code. */
typedef void jb_rules_hook(void *context);

/* Each replaces the one before; NULL is none. */
JB_API int jb_policy_set(jb_policy *policy, void *context);
JB_API int jb_rules_hook_set(jb_rules_hook *hook, void *context);

/* ---- Requests from outside ---- */

/* Points to a word that is not 0 while a request waits. Read the pointer after the first knob has
 * been declared; from then on it does not change, so compiled code may test the word. */
JB_API extern const uint32_t *jb_requests;

/* Carries out waiting requests on this thread. Call it at safepoints; with none waiting it is a
 * load and a branch. Returns how many it carried out. */
JB_API int jb_poll(void);

/* For a host that has a thread to spare: sleeps until a request waits, or the time has passed.
 * Returns: 1 or 0. */
JB_API int jb_poll_wait(uint64_t timeout_ns);

#ifdef __cplusplus
}
#endif

#endif
