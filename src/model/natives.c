/* One source function can turn up as several symbols (its clones and cold parts), with or without
 * debug information, and as inlined calls, which go by the name in that information. All of them
 * must come to one function. */
#include "model/natives.h"

#include "base/sort.h"
#include "base/span.h"
#include "formats/demangle.h"

#include <inttypes.h>

static const char *path_of(const struct profile *profile, uint32_t module)
{
    return profile->modules.items[module].path;
}

static const char *library_of(struct profile *profile, const char *path)
{
    return profile_string(profile, file_name_of(path));
}

static const char *readable(struct profile *profile, const char *symbol)
{
    uint64_t *known = u64map_slot(&profile->readable_symbols, (uintptr_t)symbol);
    if (!*known) {
        AUTO(free) char *demangled = demangle_symbol(symbol);
        *known = (uintptr_t)(demangled ? profile_string(profile, demangled) : symbol);
    }
    return (const char *)*known;
}

static uint64_t key_of_name(const struct function *function)
{
    return hash_u64(hash_u64((uintptr_t)function->name) + (uintptr_t)function->library);
}

/* Each unit of compilation has its own way to spell a header's directory. */
static uint64_t key_of_place(struct profile *profile, const struct function *function)
{
    const char *file = profile_string(profile, file_name_of(function->file));
    return hash_u64(hash_u64(key_of_name(function) + (uintptr_t)file) + function->line);
}

/* The function that is known under `key`, or else `otherwise`, which is from now on. */
static uint32_t known_or(struct profile *profile, uint64_t key, uint32_t otherwise)
{
    uint64_t *known = u64map_slot(&profile->native_functions, key);
    *known = *known ? *known : 1 + (uint64_t)otherwise;
    return (uint32_t)(*known - 1);
}

/* Overloads and static functions share names, and only their places tell them apart. One that has
 * no place is taken to be the first of its name. */
static uint32_t add_function(struct profile *profile, const struct function *function)
{
    uint64_t key = function->line ? key_of_place(profile, function) : key_of_name(function);
    uint64_t known = u64map_get(&profile->native_functions, key);
    if (known)
        return (uint32_t)(known - 1);
    uint32_t index = profile_add_function(profile, function);
    known_or(profile, key_of_name(function), index);
    return known_or(profile, key, index);
}

static struct function function_of(struct profile *profile, const char *path,
                                   const struct inlined_call *source)
{
    return (struct function){.name = readable(profile, source->name),
                             .file = source->file,
                             .library = library_of(profile, path),
                             .line = source->line,
                             .is_named = true};
}

static uint32_t add_unnamed(struct profile *profile, const char *path, const char *suffix)
{
    const char *library = library_of(profile, path);
    /* "[vdso]" and "[kernel]" bring their own brackets. */
    bool is_bracketed = library[0] == '[' && ends_with(library, "]");
    int length = (int)strlen(library) - 2 * is_bracketed;
    AUTO(free) char *label = xformat("[%.*s%s]", length, library + is_bracketed, suffix);
    return profile_add_function(profile, &(struct function){.name = profile_string(profile, label),
                                                            .file = profile_string(profile, ""),
                                                            .library = library});
}

uint32_t natives_unnamed_function(struct profile *profile, uint32_t module)
{
    return add_unnamed(profile, path_of(profile, module), "");
}

uint32_t natives_function_in(struct profile *profile, const char *path,
                             const struct inlined_call *source)
{
    if (!*source->name)
        return add_unnamed(profile, path, "");
    struct function function = function_of(profile, path, source);
    return add_function(profile, &function);
}

uint32_t natives_inlined_function(struct profile *profile, uint32_t module,
                                  const struct inlined_call *call)
{
    return natives_function_in(profile, path_of(profile, module), call);
}

const struct native_code *profile_describe_native(struct profile *profile, uint32_t index)
{
    struct native_code *native = &profile->natives.items[index];
    struct code *code = &native->code;
    if (code->tier)
        return native;
    bool is_kernel = profile->modules.items[native->module].kind == MODULE_KERNEL;
    code->tier = profile_string(profile, is_kernel ? TIER_KERNEL : TIER_NATIVE);
    if (!*code->name) {
        AUTO(free) char *offset = xformat("+0x%" PRIx64, code->address);
        code->function = add_unnamed(profile, path_of(profile, native->module), offset);
        return native;
    }
    const struct code_details *details = code->details;
    struct function function = function_of(
        profile, path_of(profile, native->module),
        &(struct inlined_call){.name = code->name,
                               .file = profile_string(profile, details ? details->file : ""),
                               .line = details ? details->line : 0});
    code->function = add_function(profile, &function);
    return native;
}

uint32_t profile_find_native(const struct profile *profile, uint32_t module, uint64_t address)
{
    const struct native_code *all = profile->natives.items;
    size_t end = COUNT_UP_TO(all, profile->natives.count, .module, module);
    size_t start = module ? COUNT_UP_TO(all, end, .module, module - 1) : 0;
    size_t below = start < end ? COUNT_UP_TO(all + start, end - start, .code.address, address) : 0;
    const struct code *code = below ? &all[start + below - 1].code : NULL;
    return code && address - code->address < code->size ? (uint32_t)(start + below - 1) : NO_ID;
}

static bool has_stem_of(const char *name, const char *other)
{
    return memmem(name, strlen(name), other, strcspn(other, "<")) != NULL;
}

/* Whether a C++ name is that of something within a template. */
static bool is_in_template(const char *name)
{
    int depth = 0;
    for (const char *at = strchr(name, '<'); at && *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (!depth && starts_with(at, "::"))
            return true;
    }
    return false;
}

/* A linker may have folded two functions into one, and then their names have nothing in common.
 * A name at one place in a template can be that of every instance. Nor does GCC tell
 * apart the lambdas of one function in a template's arguments. */
static bool are_surely_alike(const char *in_source, const char *symbol)
{
    return !is_in_template(symbol) && !strstr(in_source, "<lambda") &&
           (has_stem_of(in_source, symbol) || has_stem_of(symbol, in_source));
}

/* A symbol can be an alias of the name in the source, and GCC records no linker's name for what is
 * private to a unit. So a function's inlined calls take the name that its symbol has. */
static void name_inlined_calls_alike(struct profile *profile, const struct native_code *source,
                                     uint32_t index)
{
    const struct code *code = &source->code;
    if (!*code->name || !code->details->line)
        return;
    struct function inlined =
        function_of(profile, path_of(profile, source->module),
                    &(struct inlined_call){.name = profile_string(profile, code->name),
                                           .file = code->details->file,
                                           .line = code->details->line});
    if (are_surely_alike(inlined.name, profile->functions.items[index].name))
        known_or(profile, key_of_place(profile, &inlined), index);
}

void natives_settle(struct profile *profile, const native_codes *described)
{
    VEC_SORT_BY(profile->natives, .code.address);
    VEC_SORT_BY(profile->natives, .module);
    AUTO(vec) VEC(uint32_t) functions = {0};
    VEC_FOR (source, *described) {
        uint32_t index = profile_find_native(profile, source->module, source->code.address);
        struct code *code = index == NO_ID ? NULL : &profile->natives.items[index].code;
        bool fits = code && !code->tier && code->address == source->code.address &&
                    code->size == source->code.size;
        if (fits) {
            const char *symbol = code->name;
            *code = source->code;
            code->name = *symbol ? symbol : profile_string(profile, source->code.name);
        }
        VEC_PUSH(functions, fits ? profile_describe_native(profile, index)->code.function : NO_ID);
    }
    for (size_t i = 0; i < functions.count; i++)
        if (functions.items[i] != NO_ID)
            name_inlined_calls_alike(profile, &described->items[i], functions.items[i]);
}
