/* Names for the kernel's frames. A list of symbols serves for the core if it is of the same build,
 * wherever that was loaded; for a module, only if the running kernel has it at the same place. */
#include "base/clock.h"
#include "base/sort.h"
#include "base/span.h"
#include "record/arch.h"
#include "record/replay/state.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#define CORE_NAME "[kernel.kallsyms]"
#define RUNNING_SYMBOLS "/proc/kallsyms"

DEFINE_AUTO(FILE *, fclose)
DEFINE_AUTO(struct kernel_symbols *, kernel_symbols_close)

void replay_take_kernel_mapping(struct replay *replay, const struct perf_record *record)
{
    struct replayed_kernel *kernel = &replay->kernel;
    const struct perf_mapping *mapping = &record->mapping;
    if (starts_with(record->name, CORE_NAME)) {
        kernel->text = *mapping;
        snprintf(kernel->mark, sizeof kernel->mark, "%s", record->name + strlen(CORE_NAME));
        return;
    }
    if (!mapping->size || !mapping->address)
        return;
    bool is_program = record->type == PERF_RECORD_KSYMBOL;
    struct session *session = &replay->session;
    struct binary *binary =
        binaries_get_absent(&session->binaries, is_program ? "[bpf]" : record->name, MODULE_KERNEL);
    /* Programs come and go at one address, so each gets a place of its own in their module. */
    uint64_t module_address = is_program ? kernel->program_bytes : mapping->address;
    if (is_program) {
        kernel->program_bytes += mapping->size;
        session_report_module(session, binary);
        EMIT(session->sink, EVENT_SYMBOL, 0,
             .symbol = {binary->id, module_address, mapping->size, record->name});
    } else {
        *u64map_slot(&kernel->module_starts, binary->id) = mapping->address;
    }
    /* Later than the core's mapping, which lies under them all. */
    address_space_map(&kernel->extras, (struct mapping){.binary = binary,
                                                        .address = mapping->address,
                                                        .size = mapping->size,
                                                        .module_address = module_address,
                                                        .time_ns = MAX(record->time_ns, 1)});
}

void replay_report_kernel(struct replay *replay, struct replayed_process *process, uint64_t address)
{
    enum { PIECE_BYTES = 1 << 20 }; /* Where a 32-bit kernel starts is a matter of its build. */
    struct replayed_kernel *kernel = &replay->kernel;
    bool is_high = address >= arch_kernel_start;
    struct mapping core = {.address = is_high ? arch_kernel_start : address - address % PIECE_BYTES,
                           .size = is_high ? UINT64_MAX - arch_kernel_start : PIECE_BYTES};
    core.module_address = core.address;
    core.binary = kernel->core =
        kernel->core ? kernel->core : binaries_get_kernel(&replay->session.binaries);
    const struct mapping *mapping = address_space_mapping_at(&kernel->extras, address);
    mapping = mapping ? mapping : &core;
    replay_report_mapping(replay, process, mapping);
    u64map_set_pointer(&kernel->addresses, address, mapping->binary);
}

static struct perf_build_id running_build_id(void)
{
    size_t size = 0;
    AUTO(free) char *notes = file_read_text("/sys/kernel/notes", &size);
    for (struct cursor c = cursor_over(notes, notes ? size : 0); cursor_left(&c);) {
        uint64_t name_size = cursor_u32(&c), id_size = cursor_u32(&c), type = cursor_u32(&c);
        struct cursor name = cursor_slice(&c, roundup(name_size, 4));
        const uint8_t *id = cursor_take(&c, roundup(id_size, 4));
        if (type == NT_GNU_BUILD_ID && strcmp(cursor_string(&name), ELF_NOTE_GNU) == 0)
            return perf_build_id_of(id, id_size);
    }
    return (struct perf_build_id){""};
}

/* 0 if the list lacks it, or hides its addresses from this user. */
static uint64_t address_of_mark(const char *path, const char *mark)
{
    enum { MAX_LINES = 5000 }; /* It comes before all code. */
    AUTO(fclose) FILE *list = *mark ? fopen(path, "re") : NULL;
    AUTO(free) char *ending = xformat(" %s\n", mark);
    char line[1024];
    for (int i = 0; list && i < MAX_LINES && fgets(line, sizeof line, list); i++)
        if (ends_with(line, ending))
            return strtoull(line, NULL, 16);
    return 0;
}

static const char *recorded_build_id(const struct replay *replay)
{
    return perf_data_build_id(&replay->data, CORE_NAME, &replay->kernel.text);
}

bool replay_is_of_running_kernel(const struct replay *replay)
{
    const char *id = recorded_build_id(replay), *release = replay->data.kernel_release;
    if (*id)
        return strcmp(id, running_build_id().hex) == 0;
    struct utsname system;
    uname(&system);
    uint64_t uptime_ns = clock_ns(CLOCK_BOOTTIME);
    if (replay->is_of_other_host || replay->end_calendar_ns < clock_ns(CLOCK_REALTIME) - uptime_ns)
        return false;
    if (*release)
        return strcmp(release, system.release) == 0;
    /* An unfinished file says no more than where the kernel's code was. */
    const struct perf_mapping *text = &replay->kernel.text;
    return text->file_offset &&
           text->file_offset == address_of_mark(RUNNING_SYMBOLS, replay->kernel.mark) &&
           replay->data.last_sample_ns < uptime_ns + NS_PER_S;
}

/* `shift` gets what turns a sampled address into the list's. NULL if there is no list. */
static struct kernel_symbols *open_core_symbols(const struct replay *replay, uint64_t *shift)
{
    const struct replayed_kernel *kernel = &replay->kernel;
    const char *id = recorded_build_id(replay);
    /* perf's copy comes first: the kernel takes several times as long to print its own. */
    AUTO(free) char *cached = replay_cached_path(id, "/kallsyms");
    const char *path = cached;
    uint64_t mark = *id ? address_of_mark(path, kernel->mark) : 0;
    if (!mark && replay_is_of_running_kernel(replay))
        mark = address_of_mark(path = RUNNING_SYMBOLS, kernel->mark);
    *shift = mark - kernel->text.file_offset;
    if (!mark || !kernel->text.file_offset)
        return NULL;
    return path == cached ? kernel_symbols_open_copy(path) : kernel_symbols_open(path);
}

/* `modules` is /proc/modules, whose lines are "NAME SIZE USES USERS STATE ADDRESS". */
static bool is_still_loaded(const char *modules, const char *path, uint64_t start)
{
    AUTO(free) char *ending = xformat(" 0x%" PRIx64, start);
    const char *line = modules && start ? strstr(modules, ending) : NULL;
    if (!line)
        return false;
    while (line > modules && line[-1] != '\n')
        line--;
    const char *name = file_name_of(path) + (path[0] == '[');
    for (; *line == *name || (*line == '_' && *name == '-'); line++, name++)
        if (!*line)
            return false;
    return *line == ' ' && (*name == '.' || *name == ']');
}

static void report_symbols(struct replay *replay)
{
    const struct replayed_kernel *kernel = &replay->kernel;
    AUTO(vec) VEC(struct u64map_entry) sampled = {0};
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&kernel->addresses, &at));)
        VEC_PUSH(sampled, *entry);
    VEC_SORT_BY(sampled, .key);

    uint64_t shift, named_end = 0;
    AUTO(kernel_symbols_close) struct kernel_symbols *core = open_core_symbols(replay, &shift);
    AUTO(kernel_symbols_close) struct kernel_symbols *live = kernel_symbols_open(RUNNING_SYMBOLS);
    AUTO(free)
    char *modules =
        replay_is_of_running_kernel(replay) ? file_read_text("/proc/modules", NULL) : NULL;
    VEC_FOR (item, sampled) {
        const struct binary *binary = (const struct binary *)item->value;
        bool is_core =
            item->key - kernel->text.address < kernel->text.size && binary == kernel->core;
        uint64_t start = u64map_get(&kernel->module_starts, binary->id), by = is_core ? shift : 0;
        if (item->key < named_end ||
            !(is_core ? core != NULL : is_still_loaded(modules, binary->path, start)))
            continue;
        struct native_symbol symbol;
        if (!kernel_symbols_find(is_core ? core : live, item->key + by, &symbol))
            continue;
        named_end = symbol.address - by + symbol.size;
        EMIT(replay->session.sink, EVENT_SYMBOL, 0,
             .symbol = {binary->id, symbol.address - by, symbol.size, symbol.name});
    }
    if (!core)
        emit_note(replay->session.sink, NOTE_INFO,
                  "the kernel's frames have no names: it is not the one that is running and "
                  "~/.debug has no copy of its symbols, or its addresses were hidden");
}

void replay_finish_kernel(struct replay *replay)
{
    struct replayed_kernel *kernel = &replay->kernel;
    if (kernel->addresses.count)
        report_symbols(replay);
    address_space_free(&kernel->extras);
    u64map_free(&kernel->addresses);
    u64map_free(&kernel->module_starts);
}
