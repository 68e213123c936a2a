/* From an address in a native binary to its source: function, file and line, through inlined calls.
 * Opening reads nothing, and a lookup reads only the unit that holds the address, so a few lookups
 * in a huge binary are cheap. Damaged parts give no answer. One thread at a time may use it. */
#pragma once

#include "formats/elf_file.h"

struct debug_info;

/* Strings are valid until debug_info_close(). */
struct source_frame {
    const char *function; /* Mangled, if it has a linkage name. NULL if unknown, as is `file`. */
    /* Where execution is in this frame: for all but the innermost, the place of the inlined call.
     */
    const char *file;
    uint32_t line; /* 0 if unknown. */
    uint32_t discriminator;
    /* Where the function is declared. */
    const char *function_file;
    uint32_t function_line;
    bool may_lack_linkage_name; /* None is recorded, in a language other than C. */
};

/* Innermost first. All but the last were inlined. Valid until the next lookup. */
struct source_frames {
    const struct source_frame *items;
    size_t count;
};

/* `file` must outlive the result. Its separate debug files are found as they are needed. */
NEVER_NULL struct debug_info *debug_info_open(struct elf_file *file);

/* The same, but a C++ function without a linkage name goes by its bare name, as in addr2line.
 * Otherwise it has its scopes, and its inlined calls have its symbol if there is one. */
NEVER_NULL struct debug_info *debug_info_open_plain(struct elf_file *file);
void debug_info_close(struct debug_info *info);
DEFINE_AUTO(struct debug_info *, debug_info_close)

/* `address` is the file's own. No frames if the debug information says nothing about it. For the
 * symbol at the address, see elf_file_find_symbol(). */
struct source_frames debug_info_find(struct debug_info *info, uint64_t address);

/* What the lookups so far had to do without, as a warning for the user; or NULL. */
struct error *debug_info_shortfall(const struct debug_info *info);
