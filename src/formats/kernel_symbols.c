/* The kernel formats /proc/kallsyms as it is read, which is slow, so we read no further than the
 * address asked for. The core kernel comes first and is sorted. Modules and BPF programs follow in
 * no order, with "\t[owner]" after each name. No symbol has a size. */
#include "formats/kernel_symbols.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/sort.h"
#include "formats/symbol_alias.h"

#include <stdio.h>
#include <xxhash.h>

struct kernel_symbol {
    uint64_t address;
    const char *name; /* NULL where text ends. */
    uint32_t owner;   /* 0 for the core kernel, else a hash of the module's name. */
    char type;
    bool stands_alone; /* What follows it may be unlisted code, even if it has the same owner. */
};

struct kernel_symbols {
    char *path; /* NULL once it has been opened. */
    FILE *stream;
    char *line;
    size_t line_capacity;
    VEC(struct kernel_symbol) list;
    struct arena names;
    bool is_unsorted;
    struct file_contents copy; /* Zeroed unless it is searched in place. */
};

struct kernel_symbols *kernel_symbols_open(const char *path)
{
    struct kernel_symbols *symbols = xcalloc(1, sizeof *symbols);
    symbols->path = xstrdup(path);
    return symbols;
}

struct kernel_symbols *kernel_symbols_open_copy(const char *path)
{
    struct kernel_symbols *symbols = xcalloc(1, sizeof *symbols);
    error_free(file_contents_open(path, &symbols->copy));
    return symbols;
}

static void stop_reading(struct kernel_symbols *symbols)
{
    if (symbols->stream)
        (void)fclose(TAKE(symbols->stream));
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    stop_reading(symbols);
    file_contents_close(&symbols->copy);
    VEC_FREE(symbols->list);
    arena_free(&symbols->names);
    free(symbols->line);
    free(symbols->path);
    free(symbols);
}

/* The linker script's marks are listed as text, but are no functions. */
static bool is_section_mark(const char *name)
{
    static const char *const marks[] = {"_text",      "_stext",     "_etext",
                                        "_sinittext", "_einittext", "__init_begin"};
    if (name[0] != '_')
        return false;
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (strcmp(name, marks[i]) == 0)
            return true;
    }
    return ends_with(name, "_text_start") || ends_with(name, "_text_end");
}

static void add_line(struct kernel_symbols *symbols, char *line)
{
    char *rest;
    struct kernel_symbol symbol = {.address = strtoull(line, &rest, 16)};
    if (rest == line || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return;
    symbol.type = rest[1];
    bool is_text = strchr("tTwW", symbol.type) != NULL;
    if (is_text && symbol.address == 0) { /* They are hidden from this user. */
        stop_reading(symbols);
        return;
    }
    char *name = rest + 3;
    size_t length = strcspn(name, "\t\r\n ");
    const char *owner = strchr(name + length, '[');
    name[length] = '\0';
    if (owner) {
        symbol.owner = (uint32_t)XXH3_64bits(owner, strcspn(owner, "]")) | 1;
        symbol.stands_alone = starts_with(owner, "[bpf]") || starts_with(owner, "[__builtin");
    }
    if (starts_with(name, "__pfx_")) /* Padding before a function, which never runs. */
        return;
    if (is_text && length && !is_section_mark(name))
        symbol.name = arena_string(&symbols->names, name, length);

    if (symbols->list.count) {
        const struct kernel_symbol *previous = &symbols->list.items[symbols->list.count - 1];
        if (!owner && !symbol.name && !previous->name)
            return;
        symbols->is_unsorted |= symbol.address < previous->address;
    }
    symbols->is_unsorted |= owner != NULL;
    VEC_PUSH(symbols->list, symbol);
}

static bool has_passed(const struct kernel_symbols *symbols, uint64_t address)
{
    size_t count = symbols->list.count;
    return count && !symbols->is_unsorted && symbols->list.items[count - 1].address > address &&
           symbols->list.items[0].address <= address;
}

enum { MAX_LINE_BYTES = 1024 };

/* Copies the first line that starts at `*offset` or later, and moves past it. "" at the end. */
static char *take_line(const struct file_contents *copy, size_t *offset, char line[MAX_LINE_BYTES])
{
    const char *text = (const char *)copy->data;
    size_t start = *offset;
    while (start && start < copy->size && text[start - 1] != '\n')
        start++;
    const char *end = memchr(text + start, '\n', copy->size - start);
    *offset = end ? (size_t)(end + 1 - text) : copy->size;
    size_t length = MIN(*offset - start, MAX_LINE_BYTES - 1);
    line[length] = '\0';
    return memcpy(line, text + start, length);
}

/* Lists only the few lines around an address of the core. */
static void read_around(struct kernel_symbols *symbols, uint64_t address)
{
    enum { ALIAS_BYTES = 512 }; /* The names of one address lie within so many. */
    const struct file_contents *copy = &symbols->copy;
    char line[MAX_LINE_BYTES];
    size_t low = 0;
    for (size_t high = copy->size; low < high;) {
        size_t middle = low + (high - low) / 2, offset = middle;
        if (*take_line(copy, &offset, line) && !strchr(line, '[') &&
            strtoull(line, NULL, 16) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    symbols->list.count = 0;
    for (size_t offset = low - MIN(low, ALIAS_BYTES);
         !has_passed(symbols, address) && offset < low + MAX_LINE_BYTES &&
         *take_line(copy, &offset, line) && !strchr(line, '[');)
        add_line(symbols, line);
}

static void read_past(struct kernel_symbols *symbols, uint64_t address)
{
    if (symbols->copy.size)
        read_around(symbols, address);
    if (symbols->path) {
        AUTO(free) char *path = TAKE(symbols->path);
        symbols->stream = fopen(path, "re");
    }
    while (symbols->stream && !has_passed(symbols, address)) {
        if (getline(&symbols->line, &symbols->line_capacity, symbols->stream) > 0)
            add_line(symbols, symbols->line);
        else
            stop_reading(symbols);
    }
    if (symbols->is_unsorted)
        VEC_SORT_BY(symbols->list, .address);
    symbols->is_unsorted = false;
}

/* `next` may be NULL. Where it does not mark the end, only the symbol's own page is safe. */
static uint64_t end_of(const struct kernel_symbol *symbol, const struct kernel_symbol *next)
{
    uint64_t page_end = (symbol->address | ((uint64_t)getpagesize() - 1)) + 1;
    if (!next)
        return page_end;
    bool is_adjacent =
        next->owner == symbol->owner && !symbol->stands_alone && (next->name || !symbol->owner);
    return is_adjacent ? next->address : MIN(next->address, page_end);
}

bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
                         struct native_symbol *symbol)
{
    read_past(symbols, address);
    const struct kernel_symbol *list = symbols->list.items;
    size_t next = COUNT_UP_TO(symbols->list.items, symbols->list.count, .address, address);
    if (next == 0)
        return false;
    const struct kernel_symbol *last = &list[next - 1];
    uint64_t end = end_of(last, next < symbols->list.count ? &list[next] : NULL);
    struct symbol_alias best = {0};
    for (size_t i = next; i-- > 0 && list[i].address == last->address;) {
        struct symbol_alias alias = {.name = span_of(list[i].name ? list[i].name : ""),
                                     .is_local = list[i].type == 't',
                                     .is_weak = list[i].type == 'W' || list[i].type == 'w'};
        if (symbol_alias_is_better(&alias, &best))
            best = alias;
    }
    if (best.name.length == 0 || address >= end)
        return false;
    *symbol = (struct native_symbol){last->address, end - last->address, best.name.text};
    return true;
}
