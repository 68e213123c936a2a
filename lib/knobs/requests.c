#include "lib/knobs/requests.h"

#include "lib/clock.h"
#include "lib/knobs/changes.h"
#include "lib/knobs/knobs.h"
#include "lib/knobs/page.h"
#include "lib/knobs/rules.h"
#include "lib/lock.h"
#include "lib/registry/layout.h"

#include <errno.h>

/* One thread serves at a time, so that requests take effect in order. */
static bool is_being_served;
static _Thread_local bool is_server;

const uint32_t *jbi_requests_word(void)
{
    const struct jbi_control_page *page = JBI_LOAD(jbi_page);
    return page ? &page->requests : NULL;
}

static struct jbi_slot *oldest_waiting(void)
{
    struct jbi_slot *oldest = NULL;
    for (struct jbi_slot *slot = jbi_page->slots; slot < jbi_page->slots + JBI_SLOT_COUNT; slot++)
        if (__atomic_load_n(&slot->state, __ATOMIC_SEQ_CST) == JBI_SLOT_WAITING &&
            (!oldest || slot->ticket < oldest->ticket))
            oldest = slot;
    return oldest;
}

static int carry_out(const struct jbi_request *request, bool *has_hook_refused)
{
    const char *text = request->text;
    if (!memchr(text, 0, sizeof request->text))
        return -E2BIG;
    switch (request->kind) {
    case JBI_REQUEST_SET:
        return jbi_knob_set(jbi_knob_find(text), request->value, JB_BY_REQUEST, has_hook_refused);
    case JBI_REQUEST_BAR:
    case JBI_REQUEST_ALLOW:
        return jbi_rules_add(text, request->kind == JBI_REQUEST_BAR, JB_BY_REQUEST);
    case JBI_REQUEST_ENABLE:
    case JBI_REQUEST_DISABLE:
        return jbi_change_sinks(text, request->kind == JBI_REQUEST_ENABLE, JB_BY_REQUEST);
    default:
        return -ENOSYS;
    }
}

/* It lets go of the lock meanwhile. Returns false if the request was withdrawn. */
static bool serve(struct jbi_slot *slot)
{
    uint32_t state = JBI_SLOT_WAITING, generation = jbi_page_generation;
    if (!__atomic_compare_exchange_n(&slot->state, &state, JBI_SLOT_RUNNING, false,
                                     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return false;
    const struct jbi_request request = slot->request; /* A client could change the original. */
    bool has_hook_refused = false;
    jbi_unlock();
    int result = carry_out(&request, &has_hook_refused);
    jbi_lock();
    if (jbi_page && generation == jbi_page_generation) { /* The hook may have forked. */
        slot->result = result;
        slot->is_from_hook = has_hook_refused;
        jbi_futex_store(&slot->state, JBI_SLOT_DONE);
    }
    return true;
}

/* At most a queue's worth, so that no client can hold the thread. */
static int serve_waiting(void)
{
    int served = 0;
    is_being_served = is_server = true;
    struct jbi_slot *slot;
    for (int turn = 0; jbi_page && (slot = oldest_waiting()); turn++) {
        if (turn == JBI_SLOT_COUNT) {
            jbi_futex_store(&jbi_page->requests, 1);
            break;
        }
        served += serve(slot);
    }
    is_being_served = is_server = false;
    return served;
}

int jbi_requests_serve(void)
{
    /* A request for the same knob would have to be refused, so it waits for a later poll. */
    if (jbi_is_in_knob_hook())
        return 0;
    int rc = jbi_lock();
    if (rc < 0)
        return rc;
    if (jbi_page || jbi_page_open() == 0) {
        /* If another thread is serving, that looks again before it stops. */
        __atomic_store_n(&jbi_page->requests, 0, __ATOMIC_SEQ_CST);
        rc = is_being_served ? 0 : serve_waiting();
    }
    jbi_unlock();
    return rc;
}

static int wait_a_while(uint64_t timeout_ns)
{
    static const uint32_t never_woken;
    int rc = jbi_lock();
    if (rc < 0)
        return rc;
    const uint32_t *word = jbi_page_open() == 0 ? &jbi_page->requests : &never_woken;
    jbi_unlock();
    int os_errno = errno;
    if (timeout_ns)
        jbi_futex_wait(word, 0, timeout_ns);
    errno = os_errno;
    return JBI_LOAD(*word) != 0;
}

/* It wakes now and then, since the page may have been replaced under it. */
int jbi_requests_wait(uint64_t timeout_ns)
{
    uint64_t start_ns = jbi_now_ns(), waited_ns = 0;
    int rc;
    do {
        uint64_t left_ns = timeout_ns - waited_ns;
        rc = wait_a_while(left_ns < JBI_NS_PER_S ? left_ns : JBI_NS_PER_S);
    } while (rc == 0 && (waited_ns = jbi_now_ns() - start_ns) < timeout_ns);
    return rc;
}

void jbi_requests_disinherit(void)
{
    is_being_served = is_server;
    jbi_knobs_disinherit();
    jbi_page_disinherit();
}
