/* nongnu libunwind. It walks a list of code ranges without a lock, and its _U_dyn_cancel cuts off a
 * thread that stands on the cancelled node. So only two empty nodes are registered, for good, and
 * we link ours in between them. A node that is taken out still leads on to the rest. */
#include "lib/unwinders/quarantine.h"
#include "lib/unwinders/unwinder.h"

#include <stdlib.h>

#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

enum { FORMAT_IP_OFFSET = 4 };

/* The code's offset from the node's start, and the FDE's from `base`. */
struct row {
    int32_t code, fde;
};

/* unw_dyn_info_t, as of version 1.6. */
struct node {
    struct node *next, *previous;
    uint64_t start, end, global_pointer;
    int32_t format, padding;
    uint64_t load_offset;
    const char *name;
    const void *base;
    uint64_t row_count; /* In words, which is the same. */
    struct row *rows;
};

typedef void add_function(struct node *node);
typedef void flush_function(void *address_space, uint64_t start, uint64_t end);

static struct jbi_quarantine nodes;

static int by_code(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return (a->code > b->code) - (a->code < b->code);
}

/* It caches rules by address, also its guesses for code that it had no table for. */
static void flush_caches(const struct jbi_symbols *symbols)
{
    flush_function *flush = JBI_CALL(flush_function, symbols, JBI_NONGNU_FLUSH);
    for (unsigned space = JBI_NONGNU_LOCAL_SPACE; space <= JBI_NONGNU_GENERIC_SPACE; space++)
        if (flush && symbols->at[space])
            flush(*(void **)symbols->at[space], 0, 0);
}

static bool add(struct jbi_unwinder *unwinder, struct jbi_code_table *table)
{
    size_t count = 0;
    JBI_FOR_EACH_FDE (fde, table)
        count++;
    struct row *rows = count ? malloc(count * sizeof *rows) : NULL, *row = rows;
    struct node *head = unwinder->attachment;
    struct node *node = table->attachment = rows ? jbi_quarantine_take(&nodes, sizeof *node) : NULL;
    if (!node) {
        free(rows);
        return false;
    }
    JBI_FOR_EACH_FDE (fde, table)
        *row++ = (struct row){(int32_t)(fde->start - table->start),
                              (int32_t)((uint8_t *)fde - table->entries)};
    qsort(rows, count, sizeof *rows, by_code);
    node->format = FORMAT_IP_OFFSET;
    node->base = table->entries;
    node->row_count = count;
    node->rows = rows;
    node->previous = head;
    PUBLISH(node->next, head->next);
    PUBLISH(node->start, table->start);
    PUBLISH(node->end, table->start + table->code_size);
    node->next->previous = node;
    PUBLISH(head->next, node);
    flush_caches(&unwinder->symbols);
    return true;
}

static void remove_node(struct jbi_unwinder *unwinder, struct jbi_code_table *table)
{
    struct node *node = table->attachment;
    PUBLISH(node->end, 0);
    PUBLISH(node->previous->next, node->next);
    node->next->previous = node->previous;
    flush_caches(&unwinder->symbols);
    free(node->rows);
    jbi_quarantine_put(&nodes, node);
}

bool jbi_nongnu_start(struct jbi_unwinder *unwinder)
{
    /* Each goes to the front. If someone else's comes between the two, try again. */
    add_function *add_node = JBI_CALL(add_function, &unwinder->symbols, JBI_NONGNU_ADD);
    struct node *head = NULL, *tail;
    do {
        tail = head;
        if (!(head = calloc(1, sizeof *head)))
            return false;
        add_node(head);
    } while (!tail || __atomic_load_n(&head->next, __ATOMIC_ACQUIRE) != tail);
    unwinder->attachment = head;
    unwinder->add = add;
    unwinder->remove = remove_node;
    return true;
}
