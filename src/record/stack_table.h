/* Gives each distinct stack of addresses a number, and tells a sink of the new ones. */
#pragma once

#include "base/intern.h"
#include "base/vec.h"
#include "formats/event.h"

/* Zeroed but for `sink`, it is empty. */
struct stack_table {
    struct event_sink *sink;
    VEC(struct known_stack) stacks;
    struct u64map index;
};

/* Returns the stack's number. */
uint32_t stack_table_add(struct stack_table *table, struct stack_event stack);

/* Empties the table, which makes every number that it gave invalid. */
void stack_table_forget(struct stack_table *table);

void stack_table_free(struct stack_table *table);
