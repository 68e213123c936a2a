/* Finding the unwinders of this process, without depending on any. */
#pragma once

#include "lib/unwind/arch.h"

#define JBI_UNWINDER_SYMBOLS(X)                                                                    \
    X(JBI_GCC_ADD, "__register_frame_info")                                                        \
    X(JBI_GCC_ADD_MANY, "__register_frame_info_table")                                             \
    X(JBI_GCC_REMOVE, "__deregister_frame_info")                                                   \
    X(JBI_GCC_FIND, "_Unwind_Find_FDE")                                                            \
    X(JBI_LLVM_ADD_FDE, "__unw_add_dynamic_fde")                                                   \
    X(JBI_LLVM_REMOVE_FDE, "__unw_remove_dynamic_fde")                                             \
    X(JBI_LLVM_ADD_SECTION, "__unw_add_dynamic_eh_frame_section")                                  \
    X(JBI_LLVM_REMOVE_SECTION, "__unw_remove_dynamic_eh_frame_section")                            \
    X(JBI_NONGNU_ADD, "_U_dyn_register")                                                           \
    X(JBI_NONGNU_FLUSH, "_U" JBI_ARCH_NAME "_flush_cache")                                         \
    X(JBI_NONGNU_LOCAL_SPACE, "_UL" JBI_ARCH_NAME "_local_addr_space")                             \
    X(JBI_NONGNU_GENERIC_SPACE, "_U" JBI_ARCH_NAME "_local_addr_space")

#define JBI_ENUMERATOR(id, name) id,
enum jbi_unwinder_symbol { JBI_UNWINDER_SYMBOLS(JBI_ENUMERATOR) JBI_SYMBOL_COUNT };

/* What one library, or the link of this one, offers. The others are NULL. */
struct jbi_symbols {
    void *at[JBI_SYMBOL_COUNT];
};

enum { JBI_MAX_UNWINDERS = 16 };

struct jbi_symbols jbi_linked_symbols(void);

/* It changes whenever a library is loaded, and is never 0. */
uint64_t jbi_library_generation(void);

/* Returns how many libraries it found. They stay loaded. It takes the loader's lock, under which a
 * constructor may be waiting for ours, so ours must not be held. */
size_t jbi_search_libraries(struct jbi_symbols found[JBI_MAX_UNWINDERS]);
