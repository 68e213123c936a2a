/* Gives each code's rules to every unwinder in the process, so that exceptions, backtrace() and
 * thread cancellation pass through it. Each unwinder has its own copy of the code's .eh_frame, from
 * the event on: nothing waits for a flush. lib/unwinders has their peculiarities. */
#include "lib/sinks/unwind.h"

#include "lib/eh_frame.h"
#include "lib/lock.h"
#include "lib/sinks.h"
#include "lib/unwinders/unwinder.h"

#include <errno.h>
#include <stdlib.h>

static const struct make {
    enum jbi_unwinder_symbol mark; /* Its address tells one unwinder from another. */
    bool (*start)(struct jbi_unwinder *unwinder);
} makes[] = {
    {JBI_GCC_ADD, jbi_libgcc_start},
    {JBI_LLVM_ADD_FDE, jbi_llvm_start},
    {JBI_NONGNU_ADD, jbi_nongnu_start},
};

/* They are kept while the sink is off. */
static struct client {
    const struct make *make;
    struct jbi_unwinder unwinder;
    struct jbi_buffer tables; /* A pointer for each code's index. */
} clients[JBI_MAX_UNWINDERS];

static size_t client_count;
static struct jbi_buffer entries;
static int catch_up_error;

/* These two are also read without the lock. */
static bool is_open;
static uint64_t searched_generation;

static struct jbi_code_table **table_of(struct client *client, size_t index)
{
    return (struct jbi_code_table **)client->tables.data + index;
}

static size_t table_count(const struct client *client)
{
    return client->tables.size / sizeof(void *);
}

static void remove_code(struct client *client, size_t index)
{
    struct jbi_unwinder *unwinder = &client->unwinder;
    struct jbi_code_table *table = index < table_count(client) ? *table_of(client, index) : NULL;
    if (!table)
        return;
    *table_of(client, index) = NULL;
    if (unwinder->groups.methods) {
        jbi_groups_remove(&unwinder->groups, table);
    } else {
        unwinder->remove(unwinder, table);
        free(table);
    }
}

static bool add_code(struct client *client, const struct jbi_event *event)
{
    while (table_count(client) <= event->index && !client->tables.failed)
        jbi_buffer_put(&client->tables, &(void *){NULL}, sizeof(void *));
    struct jbi_unwinder *unwinder = &client->unwinder;
    struct jbi_code_table *table =
        client->tables.failed ? NULL : jbi_code_table_new(event->start, event->size, &entries);
    bool is_added = table && (unwinder->groups.methods ? jbi_groups_add(&unwinder->groups, table)
                                                       : unwinder->add(unwinder, table));
    if (is_added)
        *table_of(client, event->index) = table;
    else
        free(table);
    return is_added;
}

static int tell_from(size_t first_client, const struct jbi_event *event)
{
    if (event->kind != JB_EVENT_UNLOAD)
        jbi_eh_frame_place(&entries, event->description,
                           &(struct jbi_eh_frame_placement){.code_address = event->start,
                                                            .omits_terminator = true});
    int rc = entries.failed ? -ENOMEM : 0;
    for (size_t i = first_client; i < client_count && rc == 0; i++) {
        remove_code(&clients[i], event->index);
        if (entries.size && !add_code(&clients[i], event))
            rc = -ENOMEM;
    }
    jbi_buffer_reset(&entries);
    return rc;
}

static int tell_all(const struct jbi_event *event)
{
    return tell_from(0, event);
}

static int tell_newest(const struct jbi_event *event)
{
    return tell_from(client_count - 1, event);
}

/* Returns whether it is a new client. One unwinder's symbols may come from several libraries. */
static bool enlist(const struct make *make, const struct jbi_symbols *symbols)
{
    for (struct client *client = clients; client < clients + client_count; client++) {
        void **known = client->unwinder.symbols.at;
        if (client->make == make && known[make->mark] == symbols->at[make->mark]) {
            for (size_t i = 0; i < JBI_SYMBOL_COUNT; i++)
                known[i] = known[i] ? known[i] : symbols->at[i];
            return false;
        }
    }
    if (!symbols->at[make->mark] || client_count == JBI_MAX_UNWINDERS)
        return false;
    struct client *client = &clients[client_count];
    *client = (struct client){
        .make = make,
        .unwinder = {.symbols = *symbols, .groups.symbols = &client->unwinder.symbols}};
    bool is_started = make->start(&client->unwinder);
    client_count += is_started;
    return is_started;
}

static void enlist_all(const struct jbi_symbols *symbols)
{
    for (size_t i = 0; i < sizeof makes / sizeof *makes; i++)
        if (enlist(&makes[i], symbols) && is_open && !catch_up_error)
            catch_up_error = jbi_replay(tell_newest);
}

void jbi_unwind_sink_catch_up(void)
{
    if (!__atomic_load_n(&is_open, __ATOMIC_RELAXED))
        return;
    uint64_t generation = jbi_library_generation();
    if (generation == __atomic_load_n(&searched_generation, __ATOMIC_ACQUIRE))
        return;
    int os_errno = errno;
    struct jbi_symbols found[JBI_MAX_UNWINDERS];
    size_t count = jbi_search_libraries(found);
    if (jbi_lock() == 0) {
        for (size_t i = 0; i < count; i++)
            enlist_all(&found[i]);
        __atomic_store_n(&searched_generation, generation, __ATOMIC_RELEASE);
        jbi_unlock();
    }
    errno = os_errno;
}

static int open_sink(bool is_after_fork)
{
    (void)is_after_fork;
    struct jbi_symbols linked = jbi_linked_symbols();
    enlist_all(&linked);
    catch_up_error = 0;
    __atomic_store_n(&is_open, true, __ATOMIC_RELAXED);
    return 0;
}

static void close_sink(bool is_inherited)
{
    (void)is_inherited;
    __atomic_store_n(&is_open, false, __ATOMIC_RELAXED);
    for (struct client *client = clients; client < clients + client_count; client++) {
        for (size_t index = 0; index < table_count(client); index++)
            remove_code(client, index);
        jbi_buffer_free(&client->tables);
    }
    jbi_buffer_free(&entries);
}

static int report_error(void)
{
    return catch_up_error;
}

const struct jbi_sink jbi_unwind_sink = {
    .name = "unwind",
    .wants = JB_WANT_UNWIND,
    .needs_rules = true,
    .open = open_sink,
    .close = close_sink,
    .event = tell_all,
    .flush = report_error,
};
