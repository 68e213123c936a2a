/* An unwinder in this process, and the way to give it tables. Each make has a file here. */
#pragma once

#include "lib/unwinders/groups.h"

struct jbi_unwinder {
    struct jbi_symbols symbols;
    /* Either `groups.methods` is set, or these two are, and it gets each table by itself. */
    struct jbi_groups groups;
    bool (*add)(struct jbi_unwinder *unwinder, struct jbi_code_table *table);
    void (*remove)(struct jbi_unwinder *unwinder, struct jbi_code_table *table);
    void *attachment;
};

/* Each sets up an unwinder that has only its symbols, unless they turn out not to work. */
bool jbi_libgcc_start(struct jbi_unwinder *unwinder);
bool jbi_llvm_start(struct jbi_unwinder *unwinder);
bool jbi_nongnu_start(struct jbi_unwinder *unwinder);

#define JBI_CALL(type, symbols, symbol) ((type *)(symbols)->at[symbol])
