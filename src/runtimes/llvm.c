/* Programs that compile with LLVM. Their names are the symbols of object files. */
#include "formats/demangle.h"
#include "runtimes/row.h"

#include <stdio.h>

/* To compile lazily, ORC exports an internal function as "__orc_lcl.NAME.12". */
static bool parse_name(const char *raw, struct code_name *name)
{
    static _Thread_local char readable[4096];
    struct span text = span_of(raw);
    uint32_t counter;
    bool is_promoted = take_prefix(&text, "__orc_lcl.") && take_last_number(&text, '.', &counter);
    if (is_promoted)
        name->function = text;
    if (!starts_with(text.text, "_Z") && !starts_with(text.text, "_R"))
        return is_promoted;
    AUTO(free) char *symbol = xformat("%.*s", (int)text.length, text.text);
    AUTO(free) char *demangled = demangle_symbol(symbol);
    if (!demangled)
        return is_promoted;
    snprintf(readable, sizeof readable, "%s", demangled);
    name->function = span_of(readable);
    return true;
}

const struct runtime llvm_runtime = {
    .name = "LLVM",
    .is_library = true,
    .binaries = LIST("lli", "lli-*", "libLLVM*.so*"),
    .announcers = LIST("*/lli", "*/lli-[0-9][0-9]", "*/libjitbeacon-object.so*"),
    .compiles_with_llvm = true,
    .parse_name = parse_name,
    .how_to_get_names = "If its JIT is built on LLVM, one call names all of its code: "
                        "jb_llvm_attach, or jb_llvm_mcjit_memory for MCJIT, from "
                        "<jitbeacon/llvm.h>.",
};
