/* libgcc. Up to version 12 it keeps a list under a mutex, so tables go in groups. Since 13 it has a
 * B-tree, which is quick with one registration each; and it searches a registration without a lock,
 * so one that has live code could not be replaced. */
#include "lib/unwinders/quarantine.h"
#include "lib/unwinders/unwinder.h"

#include <stdlib.h>

/* libgcc's record of a registration, for which the caller gives the room. */
struct object {
    uintptr_t lowest_address; /* All ones, until a search has looked at it. */
    uintptr_t rest[7];
};

typedef void add_function(const void *entries, struct object *object);
typedef struct object *remove_function(const void *entries);
typedef const void *find_function(const void *address, void *bases[3]);

static bool add_one(struct jbi_unwinder *unwinder, struct jbi_code_table *table)
{
    if ((table->attachment = malloc(sizeof(struct object))))
        JBI_CALL(add_function, &unwinder->symbols, JBI_GCC_ADD)(table->entries, table->attachment);
    return table->attachment != NULL;
}

static void remove_one(struct jbi_unwinder *unwinder, struct jbi_code_table *table)
{
    JBI_CALL(remove_function, &unwinder->symbols, JBI_GCC_REMOVE)(table->entries);
    free(table->attachment);
}

struct registration {
    struct object *object;
    const void *tables[]; /* Up to a NULL. */
};

/* libgcc takes a list that starts with 32 zero bits for empty, and then does not remove it. */
_Static_assert(offsetof(struct jbi_code_table, entries) % 16 == 8, "no table is so aligned");

/* A search reads the object's pointer encoding after it has dropped the mutex. */
static struct jbi_quarantine seen_objects;
static struct object *unseen_object;

static void *publish(const struct jbi_symbols *symbols, const struct jbi_member *members,
                     size_t count)
{
    if (!unseen_object)
        unseen_object = jbi_quarantine_take(&seen_objects, sizeof *unseen_object);
    struct registration *registration =
        unseen_object ? malloc(sizeof *registration + (count + 1) * sizeof(void *)) : NULL;
    if (!registration)
        return NULL;
    for (size_t i = 0; i < count; i++)
        registration->tables[i] = members[i].table->entries;
    registration->tables[count] = NULL;
    registration->object = unseen_object;
    unseen_object = NULL;
    JBI_CALL(add_function, symbols, JBI_GCC_ADD_MANY)(registration->tables, registration->object);
    return registration;
}

static void withdraw(const struct jbi_symbols *symbols, void *published)
{
    struct registration *registration = published;
    struct object *object = registration->object;
    JBI_CALL(remove_function, symbols, JBI_GCC_REMOVE)(registration->tables);
    free(registration);
    bool is_unseen = object->lowest_address == UINTPTR_MAX;
    if (is_unseen)
        *object = (struct object){0}; /* Zero is the encoding of all our tables. */
    if (is_unseen && !unseen_object)
        unseen_object = object;
    else
        jbi_quarantine_put(&seen_objects, object);
}

static void blank(struct jbi_placed_fde *fde)
{
    __atomic_store_n(&fde->size, 0, __ATOMIC_RELAXED);
}

static const struct jbi_group_methods list_methods = {
    .publish = publish, .withdraw = withdraw, .blank = blank, .tidy_limit = SIZE_MAX};

/* Nothing tells the versions apart but what they do. An entry is made to grow after it has been
 * registered: the list sees that, and the B-tree does not. LLVM's namesakes see nothing at all. */
bool jbi_libgcc_start(struct jbi_unwinder *unwinder)
{
    const struct jbi_symbols *symbols = &unwinder->symbols;
    find_function *find = JBI_CALL(find_function, symbols, JBI_GCC_FIND);
    if (!find || !symbols->at[JBI_GCC_ADD_MANY] || !symbols->at[JBI_GCC_REMOVE])
        return false;
    static const char code[2];
    struct {
        uint32_t cie_length, cie_id;
        uint8_t cie[8]; /* The version, no augmentation, two alignments and the return column. */
        struct jbi_placed_fde fde;
        uint32_t terminator;
    } table = {12, 0, {1, 0, 1, 1, 0}, {20, 20, (uintptr_t)code, 1}, 0};
    struct object object;
    void *bases[3];
    JBI_CALL(add_function, symbols, JBI_GCC_ADD)(&table, &object);
    bool is_libgcc = find(&code[0], bases) == &table.fde;
    table.fde.size = 2;
    bool has_list = is_libgcc && find(&code[1], bases) == &table.fde;
    table.fde.size = 1;
    JBI_CALL(remove_function, symbols, JBI_GCC_REMOVE)(&table);

    unwinder->groups.methods = has_list ? &list_methods : NULL;
    unwinder->add = add_one;
    unwinder->remove = remove_one;
    return is_libgcc;
}
