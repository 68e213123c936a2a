#include "lib/calls/switch.h"

#include "lib/calls/addresses.h"
#include "lib/calls/ticks.h"
#include "lib/calls/tree.h"
#include "lib/knobs/page.h"
#include "lib/lock.h"
#include "lib/registry/registry.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

static struct jbi_store *store;
static enum jbi_store_place place;
static uint32_t applied =
    JBI_SWITCH_UNREAD; /* It stays so until a call is made or a mode is set. */
static bool starts_late;
static int error;

const char *jbi_switch_mode_name(unsigned index)
{
    static const char *const names[] = {"calls", "timed", "timeline"};
    return index < sizeof names / sizeof *names ? names[index] : NULL;
}

unsigned jbi_switch_mode_named(const char *name, size_t length)
{
    const char *known;
    for (unsigned i = 0; (known = jbi_switch_mode_name(i)); i++)
        if (strlen(known) == length && strncasecmp(known, name, length) == 0)
            return 1U << i;
    return 0;
}

void jbi_switch_release(struct jbi_store *used)
{
    if (--used->user_count)
        return;
    jbi_tree_free_spares(used);
    jbi_store_close(used);
}

static void retire_store(void)
{
    if (!store)
        return;
    JBI_STORE(store->is_retired, true);
    jbi_addresses_forget();
    jbi_switch_release(store);
    store = NULL;
}

uint64_t jbi_switch_paused_ticks(const struct jbi_store *used, uint64_t now_ticks)
{
    const struct jbi_calls_header *header = used->header;
    return header->paused_ticks +
           (header->paused_at_ticks ? now_ticks - header->paused_at_ticks : 0);
}

static void notice_outside_change(void)
{
    uint32_t word = JBI_LOAD(jbi_registry.calls_switch);
    if (word == applied)
        return;
    retire_store();
    starts_late = jbi_page_has_stale_switches = true;
    applied = word;
    place = word ? JBI_STORE_MEMORY : JBI_STORE_OWN;
}

/* Each change is a new value, so that a thread notices even two changes that cancel out. If a
 * request from outside came first, that holds. */
static void publish(unsigned modes)
{
    static uint32_t serial;
    if (modes & JBI_SWITCH_TIMELINE)
        modes |= JBI_SWITCH_TIMED;
    if (modes & JBI_SWITCH_TIMED)
        modes &= ~(unsigned)JBI_SWITCH_CALLS;
    uint32_t word = modes ? modes | ++serial << JBI_SWITCH_SERIAL_SHIFT : 0, expected = applied;
    if (__atomic_compare_exchange_n(&jbi_registry.calls_switch, &expected, word, false,
                                    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        applied = word;
    jbi_page_has_stale_switches = true;
}

/* The file waits for the first traced call, since most processes in a tree make none. */
void jbi_switch_start(unsigned own_modes, unsigned recorders_modes)
{
    place = recorders_modes && !own_modes ? JBI_STORE_RECORDERS : JBI_STORE_OWN;
    if (own_modes | recorders_modes)
        publish(own_modes | recorders_modes);
}

static int open_store(void)
{
    error = store ? 0 : jbi_store_open(place, &store);
    if (!store) {
        if (place != JBI_STORE_OWN)
            JBI_STORE(jbi_registry.calls_error, -error);
        publish(0);
        return error;
    }
    store->header->late_starts += starts_late;
    starts_late = false;
    return 0;
}

static void switch_off(void)
{
    if (!(applied & JBI_MODE_BITS))
        return;
    publish(0);
    if (store) {
        JBI_STORE(store->header->paused_at_ticks, jbi_ticks());
        jbi_ticks_update(store->header);
    }
}

static int switch_on(unsigned modes)
{
    if (applied & JBI_SWITCH_FROM_OUTSIDE) {
        retire_store(); /* The host's data must outlast the recorder's interest. */
        place = JBI_STORE_OWN;
        starts_late = true;
    }
    starts_late = starts_late || !applied;
    int rc = open_store();
    if (!store)
        return rc;
    JBI_STORE(store->header->paused_ticks, jbi_switch_paused_ticks(store, jbi_ticks()));
    JBI_STORE(store->header->paused_at_ticks, 0);
    publish(modes);
    return 0;
}

int jbi_switch_set(unsigned modes, bool on)
{
    notice_outside_change();
    error = 0;
    if (on)
        return switch_on(modes | (modes & JBI_SWITCH_TIMED ? applied & JBI_SWITCH_TIMELINE : 0));
    if (modes != JBI_SWITCH_TIMELINE)
        switch_off();
    else if (applied & JBI_SWITCH_TIMELINE)
        return switch_on(JBI_SWITCH_TIMED);
    return 0;
}

int jbi_switch_status(unsigned mode)
{
    notice_outside_change();
    return applied & mode ? 1 : error;
}

uint32_t jbi_switch_follow(struct jbi_store **result)
{
    notice_outside_change();
    if (applied == JBI_SWITCH_UNREAD)
        publish(0);
    if (!(applied & JBI_MODE_BITS) || (!store && open_store() < 0))
        return 0;
    *result = store;
    return applied;
}

void jbi_switch_disinherit(struct jbi_store *used)
{
    if (used && used != store) {
        jbi_store_disown(used);
        used->user_count = 1;
    }
    if (store) {
        store->user_count = 1 + (used == store);
        jbi_store_disown(store);
    }
    retire_store();
}

/* After the host's own destructors, when it is linked statically. */
__attribute__((destructor(101))) static void note_exit(void)
{
    if (!JBI_LOAD(store) || jbi_lock() < 0)
        return;
    if (store) {
        jbi_ticks_update(store->header);
        JBI_STORE(store->header->has_exited, true);
    }
    jbi_unlock();
}
