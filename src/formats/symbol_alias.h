/* Choosing among the names that one function has. */
#pragma once

#include "base/span.h"
#include "base/vec.h"

struct symbol_alias {
    struct span name; /* Empty for no alias, which loses to any other. */
    bool is_ifunc, is_label, is_local, is_weak;
};

static inline size_t leading_underscores(struct span name)
{
    size_t count = 0;
    while (count < name.length && name.text[count] == '_')
        count++;
    return count;
}

/* Whether a user would sooner know `a` than `b`. Underscores count before weakness, because a C
 * library's public name is often the weak one: `read` beside `__read`. */
static inline bool symbol_alias_is_better(const struct symbol_alias *a,
                                          const struct symbol_alias *b)
{
    const int order[] = {
        COMPARE(a->name.length == 0, b->name.length == 0),
        COMPARE(b->is_ifunc, a->is_ifunc),
        COMPARE(a->is_label, b->is_label),
        COMPARE(a->is_local, b->is_local),
        COMPARE(leading_underscores(a->name), leading_underscores(b->name)),
        COMPARE(a->is_weak, b->is_weak),
        COMPARE(a->name.length, b->name.length),
    };
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        if (order[i])
            return order[i] < 0;
    }
    return a->name.length && memcmp(a->name.text, b->name.text, a->name.length) < 0;
}
