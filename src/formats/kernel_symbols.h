/* The running kernel's function names, from /proc/kallsyms. */
#pragma once

#include "formats/elf_file.h"

struct kernel_symbols;

/* Costs nothing until the first lookup. */
struct kernel_symbols *kernel_symbols_open(const char *path);

/* For a copy in a regular file, which is searched in place. It gives no names in modules. */
struct kernel_symbols *kernel_symbols_open_copy(const char *path);

void kernel_symbols_close(struct kernel_symbols *symbols);

/* False also where the kernel hides its addresses from this user. */
bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
                         struct native_symbol *symbol);
