/* The exported functions of <jitbeacon/knobs.h>. */
#include "lib/api.h"
#include "lib/registry/layout.h"

/* Until there is a page, a request seems to wait, so that the first poll makes one. */
static const uint32_t word_without_page = 1;
const uint32_t *jb_requests = &word_without_page;

/* Each copy of the library has a pointer of its own. It is stored to only once, since hosts read
 * it without ceremony. */
static void find_requests(void)
{
    const uint32_t *expected = &word_without_page;
    if (JBI_LOAD(jb_requests) != expected)
        return;
    const uint32_t *word = jbi_api()->requests_word();
    if (word)
        __atomic_compare_exchange_n(&jb_requests, &expected, word, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED);
}

int64_t jb_knob_declare(const struct jb_knob *knob)
{
    int64_t id = jbi_api()->knob_declare(knob);
    find_requests();
    return id;
}

int64_t jb_knob_find(const char *name)
{
    return jbi_api()->knob_find(name);
}

int jb_knob_describe(int64_t id, struct jb_knob *knob)
{
    return jbi_api()->knob_describe(id, knob);
}

double jb_knob_get(int64_t id)
{
    return jbi_api()->knob_get(id);
}

int jb_knob_set(int64_t id, double value)
{
    return jbi_api()->knob_set(id, value);
}

static inline int poll_requests(void)
{
    if (__builtin_expect(!__atomic_load_n(JBI_LOAD(jb_requests), __ATOMIC_RELAXED), 1))
        return 0;
    int served = jbi_api()->poll();
    find_requests();
    return served;
}

int jb_poll(void)
{
    return poll_requests();
}

int jb_poll_wait(uint64_t timeout_ns)
{
    int rc = jbi_api()->poll_wait(timeout_ns);
    find_requests();
    return rc;
}

int jb_may_compile(const char *name, const char *file, int line)
{
    poll_requests();
    return jbi_api()->rules_allow(name, file, line);
}

int jb_bar(const char *pattern)
{
    return jbi_api()->rules_add(pattern, true);
}

int jb_allow(const char *pattern)
{
    return jbi_api()->rules_add(pattern, false);
}

int jb_policy_set(jb_policy *policy, void *context)
{
    return jbi_api()->policy_set(policy, context);
}

int jb_rules_hook_set(jb_rules_hook *hook, void *context)
{
    return jbi_api()->rules_hook_set(hook, context);
}
