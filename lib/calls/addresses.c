#include "lib/calls/addresses.h"

#include "lib/calls/binaries.h"
#include "lib/calls/names.h"
#include "lib/registry/registry.h"

#include <string.h>
#include <sys/param.h>

/* A node whose address is in no binary. Lists link them by their index plus 1. */
struct watched {
    struct jb_call_node *node;
    uint64_t address;
    uint32_t next, function;
};

struct range {
    uint64_t start, end;
};

static struct jbi_pool watched_pool, list_pool;

static struct {
    struct jbi_store *store;
    uint32_t watched_count;
    uint32_t unannounced; /* A list, like that of each entry of the registry. */
    struct range unannounced_range;
} known;

static struct watched *watched_at(uint32_t link)
{
    return jbi_pool_item(&watched_pool, link - 1, sizeof(struct watched));
}

static uint32_t *list_of(uint32_t entry)
{
    return jbi_pool_item(&list_pool, entry, sizeof(uint32_t));
}

static bool holds(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

void jbi_addresses_forget(void)
{
    for (uint32_t entry = 0; entry < list_pool.count; entry++)
        *list_of(entry) = 0;
    memset(&known, 0, sizeof known);
    jbi_binaries_forget();
}

static bool add_alias(uint64_t address, uint32_t function)
{
    struct jbi_alias_chunk *alias = jbi_store_add(known.store, JBI_CHUNK_ALIAS, sizeof *alias);
    if (!alias)
        return false;
    alias->address = address;
    alias->function = function;
    jbi_store_publish(known.store);
    return true;
}

static bool watch_in_code(uint32_t link, uint32_t entry, struct jbi_description description)
{
    struct jbi_details details = jbi_description_details(description);
    int64_t id =
        jbi_name_intern(jbi_description_name(description),
                        jbi_description_string(description, details.file), details.line, false);
    struct watched *watched = watched_at(link);
    if (id < 0 || !jbi_pool_grow(&list_pool, entry + 1, sizeof link) ||
        !jbi_store_add_name(known.store, (uint32_t)id) ||
        !add_alias(watched->address, (uint32_t)id))
        return false;
    watched->function = (uint32_t)id;
    watched->next = *list_of(entry);
    *list_of(entry) = link;
    return true;
}

static void watch_unannounced(uint32_t link)
{
    struct watched *watched = watched_at(link);
    struct range *range = &known.unannounced_range;
    range->start = known.unannounced ? MIN(range->start, watched->address) : watched->address;
    range->end = MAX(range->end, watched->address + 1);
    watched->next = known.unannounced;
    known.unannounced = link;
}

bool jbi_addresses_describe(struct jbi_store *store, uint64_t address, struct jb_call_node *node)
{
    if (store->is_retired)
        return false;
    known.store = store;
    struct jbi_sighting code;
    bool is_announced = jbi_registry_sight(address, &code);
    int in_binary = is_announced ? 0 : jbi_binaries_describe(store, address);
    if (in_binary)
        return in_binary > 0;
    uint32_t link = known.watched_count + 1;
    if (!jbi_pool_grow(&watched_pool, link, sizeof(struct watched)))
        return false;
    *watched_at(link) = (struct watched){.node = node, .address = address};
    if (!is_announced)
        watch_unannounced(link);
    else if (!watch_in_code(link, code.index, code.description))
        return false;
    known.watched_count = link;
    jbi_store_spend(store, sizeof(struct watched));
    return true;
}

/* With the function as their key, no later entry by address finds these nodes. */
static void release_code(uint32_t entry)
{
    if (entry >= list_pool.count)
        return;
    for (uint32_t link = *list_of(entry); link; link = watched_at(link)->next)
        JBI_STORE(watched_at(link)->node->key, watched_at(link)->function);
    for (uint32_t link = *list_of(entry); link; link = watched_at(link)->next)
        add_alias(watched_at(link)->address, 0);
    *list_of(entry) = 0;
}

/* A JIT may announce code after it first ran. */
static void claim_unannounced(const struct jbi_event *event)
{
    struct range code = {event->start, event->start + event->size};
    if (code.start >= known.unannounced_range.end || code.end <= known.unannounced_range.start)
        return;
    uint32_t link = known.unannounced;
    known.unannounced = 0;
    known.unannounced_range = (struct range){0};
    for (uint32_t next; link; link = next) {
        next = watched_at(link)->next;
        if (!holds(code, watched_at(link)->address) ||
            !watch_in_code(link, event->index, event->description))
            watch_unannounced(link);
    }
}

void jbi_addresses_follow(const struct jbi_event *event)
{
    if (!known.watched_count)
        return;
    if (event->kind == JB_EVENT_UNLOAD || event->kind == JB_EVENT_MOVE)
        release_code(event->index);
    if (event->kind == JB_EVENT_LOAD || event->kind == JB_EVENT_MOVE)
        claim_unannounced(event);
}
