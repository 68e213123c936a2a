/* The usual case of entering and leaving, which a compiler inlines and a JIT may emit. The layouts
 * here are part of the library's binary interface. Define JB_NO_INLINE for plain calls. */
#ifndef JITBEACON_CALLS_INLINE_H
#define JITBEACON_CALLS_INLINE_H

#include <jitbeacon/calls.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Points to a word that is 0 while tracing is off. Neither address changes once the library's
 * constructor has run. */
JB_API extern const uint32_t *jb_calls_switch;

#define JB_CALLS_TIMED 2u /* A bit of that word. */

/* A function's key is its id. These are added to an address and to a type. */
#define JB_KEY_ADDRESS (UINT64_C(1) << 56)
#define JB_KEY_ALLOCATION (UINT64_C(2) << 56)

/* Chosen to spread consecutive ids, and consecutive nodes, evenly over tables of each size. */
#define JB_CALLS_HASH_FACTOR UINT64_C(0x4219b4f1a6261f3f)
#define JB_TOKEN_STEP (UINT64_C(1) << 32)

/* One call path. */
struct jb_call_node {
    uint64_t key;
    struct jb_call_node *parent;
    uint64_t ticks;
    uint64_t counts[4];
    struct jb_call_node *anchor;
};

/* One open call. A token is a serial number above the frame's offset in bytes. */
struct jb_call_frame {
    jb_token token;
    struct jb_call_node *node;
    uint64_t key;
    struct jb_call_node *reserved;
};

struct jb_call_position {
    struct jb_call_node *node;
    uint64_t since_ticks;
};

/* A thread's. */
struct jb_calls {
    uint32_t mode; /* The rest may be used while this equals the switch; all ones if it may not. */
    uint32_t mask; /* For offsets in bytes into `table`. */
    uint32_t top, limit; /* Offsets in bytes into `frames`. */
    uint64_t serial;
    char *frames; /* struct jb_call_frame[] */
    char *table;  /* struct jb_call_node *[] */
    struct jb_call_position *position;
};

/* The calling thread's, which stays where it is until the thread ends. */
JB_API struct jb_calls *jb_calls_of_thread(void);

/* Each does the whole job, in any case. */
JB_API jb_token jb_calls_enter_key(uint64_t key, enum jb_how how);
JB_API void jb_calls_leave_token(jb_token token);
JB_API void jb_calls_count_allocation(int64_t type, size_t bytes);

#if defined(__GNUC__)

/* It starts out as one whose mode never matches. */
JB_API extern __thread struct jb_calls *jb_calls_self;

#ifdef __cplusplus
#define JB_CAST(type, value) (reinterpret_cast<type>(value))
#define JB_CONVERT(type, value) (static_cast<type>(value))
#else
#define JB_CAST(type, value) ((type)(value))
#define JB_CONVERT(type, value) ((type)(value))
#endif

#define JB_INLINE                                                                                  \
    extern __inline__ __attribute__((__gnu_inline__, __always_inline__, __no_instrument_function__))
#define JB_RARELY(condition) __builtin_expect(!!(condition), 0)
#define JB_USUALLY(condition) __builtin_expect(!!(condition), 1)

/* The library leaves the fast path closed in timed mode unless this counter is stable. */
JB_INLINE uint64_t jb_calls_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return 0;
#endif
}

JB_INLINE uint32_t jb_calls_mode(void)
{
    return __atomic_load_n(jb_calls_switch, __ATOMIC_RELAXED);
}

JB_INLINE struct jb_call_frame *jb_calls_frame(char *frames, uint32_t offset)
{
    return JB_CAST(struct jb_call_frame *, JB_CONVERT(void *, frames + offset));
}

/* Returns the child of `parent` with this key, or 0. `*slot` is where it is, or else belongs. */
JB_INLINE struct jb_call_node *jb_calls_find(char *table, uint32_t mask,
                                             const struct jb_call_node *parent, uint64_t key,
                                             struct jb_call_node ***slot)
{
    uint64_t at =
        ((JB_CONVERT(uint64_t, JB_CAST(uintptr_t, parent)) << 16) + key) * JB_CALLS_HASH_FACTOR >>
        32;
    for (;; at += sizeof(void *)) {
        *slot = JB_CAST(struct jb_call_node **, JB_CONVERT(void *, table + (at & mask)));
        struct jb_call_node *node = **slot;
        if (JB_RARELY(!node) || !JB_RARELY(__atomic_load_n(&node->key, __ATOMIC_RELAXED) != key ||
                                           node->parent != parent))
            return node;
    }
}

JB_INLINE struct jb_call_node *jb_calls_child(const struct jb_calls *calls,
                                              const struct jb_call_node *parent, uint64_t key)
{
    struct jb_call_node **slot;
    return jb_calls_find(calls->table, calls->mask, parent, key, &slot);
}

JB_INLINE void jb_calls_move(struct jb_call_position *position, uint32_t mode,
                             struct jb_call_node *from, struct jb_call_node *to)
{
    if (mode & JB_CALLS_TIMED) {
        uint64_t now = jb_calls_ticks();
        from->ticks += now - position->since_ticks;
        position->since_ticks = now;
    }
    __atomic_store_n(&position->node, to, __ATOMIC_RELAXED);
}

/* These two return 0, having done nothing, if the case is not the usual one. */

JB_INLINE jb_token jb_calls_push(struct jb_calls *calls, uint32_t mode, uint64_t key,
                                 enum jb_how how)
{
    uint32_t top = calls->top;
    if (JB_RARELY(calls->mode != mode || top == calls->limit))
        return 0;
    struct jb_call_frame *caller = jb_calls_frame(calls->frames, top);
    struct jb_call_node *parent = calls->position->node; /* The caller's, but one load sooner. */
    struct jb_call_node *node = jb_calls_child(calls, parent, key);
    if (JB_RARELY(!node))
        return 0;
    top += JB_CONVERT(uint32_t, sizeof *caller);
    jb_token token = (calls->serial += JB_TOKEN_STEP) | top;
    if (!token)
        __builtin_unreachable();
    node->counts[how & 3]++;
    caller[1].token = token;
    caller[1].node = node;
    caller[1].key = key;
    calls->top = top;
    jb_calls_move(calls->position, mode, parent, node);
    return token;
}

JB_INLINE int jb_calls_pop(struct jb_calls *calls, uint32_t mode, jb_token token)
{
    uint32_t top = JB_CONVERT(uint32_t, token);
    if (JB_RARELY(calls->mode != mode || calls->top != top))
        return 0;
    struct jb_call_frame *frame = jb_calls_frame(calls->frames, top);
    if (JB_RARELY(frame->token != token))
        return 0;
    calls->top = top - JB_CONVERT(uint32_t, sizeof *frame);
    jb_calls_move(calls->position, mode, frame->node, frame[-1].node);
    return 1;
}

JB_INLINE jb_token jb_calls_enter(uint64_t key, enum jb_how how)
{
    uint32_t mode = jb_calls_mode();
    if (JB_USUALLY(!mode))
        return 0;
    jb_token token = jb_calls_push(jb_calls_self, mode, key, how);
    return JB_RARELY(!token) ? jb_calls_enter_key(key, how) : token;
}

#if !defined(JB_NO_INLINE)

#if defined(JB_DEFINE_FUNCTIONS) /* The library makes its exported copies from these. */
#define JB_INLINE_API
#else
#define JB_INLINE_API JB_INLINE
#endif

JB_INLINE_API jb_token jb_enter(int64_t function)
{
    return jb_calls_enter(JB_CONVERT(uint64_t, function), JB_INTERPRETED);
}

JB_INLINE_API jb_token jb_enter_as(int64_t function, enum jb_how how)
{
    return jb_calls_enter(JB_CONVERT(uint64_t, function), how);
}

JB_INLINE_API jb_token jb_enter_address(const void *address, enum jb_how how)
{
    return jb_calls_enter(JB_KEY_ADDRESS | JB_CAST(uintptr_t, address), how);
}

JB_INLINE_API void jb_leave(jb_token token)
{
    if (JB_USUALLY(!token))
        return;
    /* Only a clock has to notice that the switch has changed. */
    struct jb_calls *calls = jb_calls_self;
    uint32_t mode = calls->mode & JB_CALLS_TIMED ? jb_calls_mode() : calls->mode;
    if (JB_RARELY(!jb_calls_pop(calls, mode, token)))
        jb_calls_leave_token(token);
}

JB_INLINE_API void jb_count_allocation(int64_t type, size_t bytes)
{
    uint32_t mode = jb_calls_mode();
    if (JB_USUALLY(!mode))
        return;
    struct jb_calls *calls = jb_calls_self;
    if (!JB_RARELY(calls->mode != mode)) {
        struct jb_call_node *node = jb_calls_child(calls, calls->position->node,
                                                   JB_KEY_ALLOCATION | JB_CONVERT(uint64_t, type));
        if (!JB_RARELY(!node)) {
            node->counts[0]++;
            node->counts[1] += bytes;
            return;
        }
    }
    jb_calls_count_allocation(type, bytes);
}

#endif
#endif

#ifdef __cplusplus
}
#endif

#endif
