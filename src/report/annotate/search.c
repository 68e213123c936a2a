#include "report/annotate/search.h"

#include "base/span.h"
#include "formats/demangle.h"
#include "model/code_map.h"

#include <ctype.h>

#define DIGITS "0123456789"

enum fit {
    FIT_NONE = 1,
    FIT_PATTERN,
    FIT_UNQUALIFIED, /* "leaf" for "Chain.leaf(int)". */
    FIT_EXACT,
};

struct search {
    struct annotator *annotator;
    struct bodies *bodies;
    const char *text;
    matches *found;
    enum fit best;
    struct u64map fits; /* By name. */
    uint32_t module;    /* Whose symbols are being read. */
};

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static enum fit fit_of(const char *text, const char *name)
{
    if (strcmp(text, name) == 0)
        return FIT_EXACT;
    size_t length = strlen(text);
    for (const char *at = strstr(name, text); at; at = strstr(at + 1, text))
        if ((at == name || strchr(".: ", at[-1])) && strchr("(/<[", at[length]))
            return FIT_UNQUALIFIED;
    return name_matches(text, name) ? FIT_PATTERN : FIT_NONE;
}

static enum fit known_fit(struct search *search, const char *name)
{
    uint64_t *known = u64map_slot(&search->fits, (uintptr_t)name);
    if (!*known)
        *known = fit_of(search->text, name);
    return (enum fit) * known;
}

/* Returns whether a match this close is wanted, and drops those that are less so. */
static bool admit(struct search *search, enum fit fit)
{
    if (fit > search->best)
        search->found->count = 0;
    search->best = MAX(search->best, fit);
    return fit > FIT_NONE && fit == search->best;
}

static bool is_in_chosen_process(const struct search *search, const struct body *body)
{
    uint32_t pid = search->annotator->options.filter.pid;
    return !pid || body->total || body->kind == BODY_NATIVE ||
           search->bodies->profile->processes.items[body->process].pid == pid;
}

static void add_body(struct search *search, uint32_t id)
{
    const struct body *body = &search->bodies->all.items[id];
    const struct function *function = body_function(search->bodies, id);
    if (is_in_chosen_process(search, body))
        VEC_PUSH(*search->found, (struct match){function->name, function->file, function->line, id,
                                                body->self, body->total, false});
}

static void add_holder(struct search *search, uint32_t id, const struct inlined_call *call,
                       const char *name)
{
    const struct body *body = &search->bodies->all.items[id];
    const struct code *code = body_code(search->bodies, id);
    const struct code_details *details = code->details;
    struct match match = {name, call->file, call->line, id, .is_inlined = true};
    for (uint32_t i = 0; details->line_inlines && i < body->site_count; i++) {
        const struct site *site = &search->bodies->sites.items[body->first_site + i];
        uint32_t line = code_line_at(code, site->offset);
        uint32_t number = line == NO_ID ? 0 : details->line_inlines[line];
        while (number && details->inlines[number - 1].name != call->name)
            number = details->inlines[number - 1].caller;
        match.self += number ? site->self : 0;
        match.total += number ? site_samples(site) : 0;
    }
    if (is_in_chosen_process(search, body))
        VEC_PUSH(*search->found, match);
}

static void search_inlined_calls(struct search *search, uint32_t id,
                                 const struct code_details *details)
{
    CLEANUP(u64map_free) struct u64map seen = {0};
    for (size_t i = 0; i < details->inline_count; i++) {
        const struct inlined_call *call = &details->inlines[i];
        const char *name = profile_readable_name(search->bodies->profile, call->name);
        if (admit(search, known_fit(search, name)) &&
            !(*u64map_slot(&seen, (uintptr_t)call->name))++)
            add_holder(search, id, call, name);
    }
}

static void search_names(struct search *search)
{
    for (uint32_t id = 0; id < search->bodies->all.count; id++) {
        const struct code *code = body_code(search->bodies, id);
        enum fit fit = known_fit(search, body_function(search->bodies, id)->name);
        if (code && fit != FIT_EXACT && strcmp(code->name, search->text) == 0)
            fit = FIT_EXACT;
        else if (code && fit == FIT_NONE && id < search->bodies->profile->codes.count)
            fit = name_matches(search->text, code->name) ? FIT_PATTERN : FIT_NONE;
        if (admit(search, fit))
            add_body(search, id);
        if (code && code->details)
            search_inlined_calls(search, id, code->details);
    }
}

/* A function that the profile may not know, since it was never sampled. */
static uint32_t body_of_symbol(struct search *search, const struct native_symbol *symbol)
{
    struct bodies *bodies = search->bodies;
    struct profile *profile = bodies->profile;
    uint32_t native = profile_find_native(profile, search->module, symbol->address);
    if (native != NO_ID)
        return (uint32_t)profile->codes.count + native;
    VEC_FOR (match, *search->found) {
        const struct body *body = &bodies->all.items[match->body];
        if (body->module == search->module && body->address == symbol->address)
            return match->body;
    }
    AUTO(free) char *name = demangle_symbol(symbol->name);
    const char *library = file_name_of(profile->modules.items[search->module].path);
    struct function function = {.name = profile_string(profile, name ? name : symbol->name),
                                .file = profile_string(profile, ""),
                                .library = profile_string(profile, library),
                                .is_named = true};
    VEC_PUSH(bodies->all,
             (struct body){symbol->address, symbol->size, .kind = BODY_NATIVE, .index = NO_ID,
                           .function = profile_add_function(profile, &function), .process = NO_ID,
                           .module = search->module});
    return (uint32_t)bodies->all.count - 1;
}

static void consider_symbol(void *context, const struct native_symbol *symbol)
{
    struct search *search = context;
    AUTO(free) char *name = demangle_symbol(symbol->name);
    bool is_it =
        strcmp(search->text, symbol->name) == 0 || (name && strcmp(search->text, name) == 0);
    if (is_it && admit(search, FIT_EXACT))
        add_body(search, body_of_symbol(search, symbol));
}

/* Only a whole name, since the libraries of a process have a great many. */
static void search_binaries(struct search *search)
{
    const char *word = search->text + strlen(search->text);
    while (word > search->text && is_in_word(word[-1]))
        word--;
    for (uint32_t i = 0; *word && i < search->bodies->profile->modules.count; i++) {
        search->module = i;
        module_file_search(module_file_of(&search->annotator->files, i), word, consider_symbol,
                           search);
    }
}

static void search_mapped_binaries(struct search *search, uint64_t address)
{
    const struct profile *profile = search->bodies->profile;
    for (uint32_t process = 0; process < profile->processes.count; process++) {
        struct code_place place =
            code_map_find(profile->code_map, process, address, UINT64_MAX - 1);
        if (place.module == NO_ID || profile->modules.items[place.module].kind == MODULE_MEMORY)
            continue;
        search->module = place.module;
        struct elf_file *elf = module_file_of(&search->annotator->files, place.module)->elf;
        struct native_symbol symbol = {.address = place.offset};
        if (profile_find_native(profile, place.module, place.offset) != NO_ID ||
            (elf && elf_file_find_symbol(elf, place.offset, &symbol)))
            add_body(search, body_of_symbol(search, &symbol));
    }
}

static void search_address(struct search *search, uint64_t address)
{
    for (uint32_t id = 0; id < search->bodies->all.count; id++) {
        const struct body *body = &search->bodies->all.items[id];
        if (address - body->address < body->size)
            add_body(search, id);
    }
    VEC_FOR (move, search->bodies->profile->moves)
        if (address - move->address < search->bodies->all.items[move->code].size)
            add_body(search, move->code);
    if (!search->found->count)
        search_mapped_binaries(search, address);
}

static bool is_file(const char *path, const char *end)
{
    return ends_with(path, end) &&
           (strlen(path) == strlen(end) || path[strlen(path) - strlen(end) - 1] == '/');
}

static bool has_line(const struct code *code, const char *file, uint64_t line)
{
    for (uint32_t i = 0; i < code->line_count; i++)
        if (code->lines[i].line == line && is_file(code->lines[i].file, file))
            return true;
    return false;
}

/* The functions that start on the line, or else the bodies that have code from it. */
static void search_line(struct search *search, const char *file, uint64_t line)
{
    search->best = FIT_NONE;
    for (uint32_t id = 0; line && id < search->bodies->all.count; id++) {
        const struct code *code = body_code(search->bodies, id);
        const struct function *function = body_function(search->bodies, id);
        enum fit fit = function->line == line && is_file(function->file, file) ? FIT_EXACT
                       : code && has_line(code, file, line)                    ? FIT_PATTERN
                                                                               : FIT_NONE;
        if (admit(search, fit))
            add_body(search, id);
    }
}

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

/* Returns whether the text is an id or an address, or a line that has code. */
static bool search_places(struct search *search)
{
    const char *text = search->text, *colon = strrchr(text, ':');
    if (consists_of(text, DIGITS)) {
        uint64_t id = strtoull(text, NULL, 10);
        if (id < search->bodies->all.count)
            add_body(search, (uint32_t)id);
        return true;
    }
    if (strncasecmp(text, "0x", 2) == 0 && consists_of(text + 2, DIGITS "abcdefABCDEF")) {
        search_address(search, strtoull(text, NULL, 16));
        return true;
    }
    if (colon && colon > text && consists_of(colon + 1, DIGITS)) {
        AUTO(free) char *file = xformat("%.*s", (int)(colon - text), text);
        search_line(search, starts_with(file, "./") ? file + 2 : file,
                    strtoull(colon + 1, NULL, 10));
    }
    return search->found->count;
}

bool search_bodies(struct annotator *annotator, const char *text, matches *found)
{
    struct search search = {annotator, &annotator->bodies, text, found, .best = FIT_NONE};
    if (search_places(&search))
        return false;
    search_names(&search);
    if (search.best < FIT_UNQUALIFIED)
        search_binaries(&search);
    u64map_free(&search.fits);
    return true;
}

void search_everything(struct annotator *annotator, matches *found)
{
    struct search search = {annotator, &annotator->bodies, .found = found};
    for (uint32_t id = 0; id < annotator->bodies.all.count; id++) {
        const struct body *body = &annotator->bodies.all.items[id];
        if (body->kind != BODY_NATIVE ||
            (body->total && annotator->profile->modules.items[body->module].kind != MODULE_KERNEL))
            add_body(&search, id);
    }
}
