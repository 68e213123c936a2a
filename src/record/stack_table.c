#include "record/stack_table.h"

struct known_stack {
    uint64_t address;
    uint32_t parent, root;
};

uint32_t stack_table_add(struct stack_table *table, struct stack_event stack)
{
    struct known_stack wanted = {stack.address, stack.parent, stack.root};
    size_t known = table->stacks.count;
    uint32_t number = 1 + VEC_INTERN(table->stacks, &table->index, &wanted);
    if (number > known)
        EMIT(table->sink, EVENT_STACK, 0, .stack = stack);
    return number;
}

void stack_table_forget(struct stack_table *table)
{
    stack_table_free(table);
    EMIT(table->sink, EVENT_FORGET_STACKS, 0, );
}

void stack_table_free(struct stack_table *table)
{
    VEC_FREE(table->stacks);
    u64map_free(&table->index);
}
