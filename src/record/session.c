#include "record/session.h"

#include "base/clock.h"
#include "formats/debug_size.h"
#include "record/native/sources.h"

#include <inttypes.h>

struct deferred_symbol {
    struct binary *binary;
    uint64_t address;
};

void session_init(struct session *session, struct event_sink *sink, const struct hints *hints)
{
    *session = (struct session){.sink = sink,
                                .hints = hints,
                                .kernel_symbols = kernel_symbols_open("/proc/kallsyms"),
                                .kernel_symbols_due_ns = now_ns() + 10 * NS_PER_S};
}

void session_free(struct session *session)
{
    session_report_deferred(session);
    native_sources_report(session);
    if (session->vanished_samples)
        emit_note(session->sink, NOTE_INFO,
                  "%" PRIu64 " samples have no name because their code may have come and gone "
                  "between two looks at the list of images for debuggers; a jitdump or "
                  "libjitbeacon tells of every load",
                  session->vanished_samples);
    session_close(session);
}

void session_close(struct session *session)
{
    VEC_FOR (module, session->modules) {
        range_map_free(&module->symbols);
        u64map_free(&module->addresses);
    }
    VEC_FREE(session->modules);
    binaries_free(&session->binaries);
    kernel_symbols_close(session->kernel_symbols);
    stale_maps_free(&session->stale_maps);
    string_pool_free(&session->notes);
    u64map_free(&session->gdb_descriptors);
}

void session_note(struct session *session, enum note_level level, const char *format, ...)
{
    enum { MAX_NOTES = 100 };
    AUTO(free) char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    if (string_pool_admit(&session->notes, text, MAX_NOTES))
        emit_note(session->sink, level, "%s", text);
}

void session_note_lack_of_descriptors(struct session *session)
{
    session_note(session, NOTE_WARNING,
                 "the recorder ran short of descriptors, so names and callers may be missing; "
                 "raise the hard limit on open files, which 'ulimit -Hn' shows");
}

static bool find_function(struct session *session, struct binary *binary, uint64_t address,
                          struct native_symbol *symbol)
{
    if (binary->kind == MODULE_KERNEL)
        return kernel_symbols_find(session->kernel_symbols, address, symbol);
    if (binary->elf && elf_file_find_symbol(binary->elf, address, symbol))
        return true;
    /* A stripped function still has an extent, which keeps its samples together. One that starts in
     * a named function is a stretch of assembly with several in it. */
    struct jbi_fde fde;
    if (!binary_find_fde(binary, address, &fde) ||
        elf_file_find_symbol(binary->elf, fde.start, symbol) ||
        elf_file_find_symbol(binary->elf, fde.end - 1, symbol))
        return false;
    *symbol = (struct native_symbol){fde.start, fde.end - fde.start, ""};
    return true;
}

void session_report_module(struct session *session, const struct binary *binary)
{
    VEC_GROW_TO(session->modules, binary->id + 1);
    struct reported_module *module = &session->modules.items[binary->id];
    if (!module->is_reported)
        EMIT(session->sink, EVENT_MODULE, 0,
             .module = {binary->id, binary->kind, binary->path,
                        binary->elf ? elf_file_build_id(binary->elf) : ""});
    module->is_reported = true;
}

void session_report_mapping(struct session *session, struct u64map *reported, uint32_t process,
                            const struct mapping *mapping)
{
    uint64_t key = hash_u64(hash_u64(mapping->address) + mapping->time_ns) + mapping->binary->id;
    if (!(*u64map_slot(reported, key))++)
        EMIT(session->sink, EVENT_MAPPING, mapping->time_ns,
             .mapping = {process, mapping->binary->id, mapping->address, mapping->size,
                         mapping->module_address, mapping->is_shared});
}

void session_report_native(struct session *session, struct binary *binary, uint64_t address)
{
    session_report_module(session, binary);
    if (session->defers_symbols ||
        (binary->kind == MODULE_KERNEL && session->kernel_symbols_due_ns)) {
        if (!(*u64map_slot(&session->deferred_addresses, hash_u64(address) + binary->id))++)
            VEC_PUSH(session->deferred, (struct deferred_symbol){binary, address});
        return;
    }

    session_add_address(session, binary, address);
    session_report_symbol(session, binary, address);
}

void session_add_address(struct session *session, struct binary *binary, uint64_t address)
{
    struct reported_module *module = &session->modules.items[binary->id];
    if (binary->elf) {
        /* A separate debug file is to be found while the process's root can still be reached. */
        if (!module->addresses.count && session->debug_info != DEBUG_INFO_NONE)
            debug_size_of(binary->elf);
        uint64_t *count = u64map_slot(&module->addresses, address);
        *count += !*count;
    }
}

void session_count_native(struct session *session, const struct binary *binary, uint64_t address,
                          uint64_t count)
{
    struct u64map *addresses =
        binary->id < session->modules.count ? &session->modules.items[binary->id].addresses : NULL;
    if (addresses && u64map_get(addresses, address))
        *u64map_slot(addresses, address) += count;
}

void session_report_symbol(struct session *session, struct binary *binary, uint64_t address)
{
    struct reported_module *module = &session->modules.items[binary->id];
    struct native_symbol symbol;
    if (binary->kind == MODULE_MEMORY || range_map_find(&module->symbols, address) ||
        !find_function(session, binary, address, &symbol))
        return;
    range_map_set(&module->symbols,
                  (struct range){symbol.address, symbol.address + symbol.size, NULL});
    EMIT(session->sink, EVENT_SYMBOL, 0,
         .symbol = {binary->id, symbol.address, symbol.size, symbol.name});
}

void session_report_deferred(struct session *session)
{
    session->defers_symbols = false;
    session->kernel_symbols_due_ns = 0;
    VEC_FOR (symbol, session->deferred)
        session_report_native(session, symbol->binary, symbol->address);
    VEC_FREE(session->deferred);
    u64map_free(&session->deferred_addresses);
}

void session_shed(struct session *session, const struct u64map *in_use)
{
    VEC_FOR (module, session->modules)
        u64map_free(&module->addresses);
    VEC_FOR (slot, session->binaries.all) {
        struct binary *binary = *slot;
        if (binary->elf)
            elf_file_release_pages(binary->elf);
        if (!binary->elf || u64map_get(in_use, binary->id))
            continue;
        binary_put_away(binary);
        if (binary->id < session->modules.count)
            range_map_free(&session->modules.items[binary->id].symbols);
    }
}
