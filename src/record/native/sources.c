#include "record/native/sources.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/span.h"
#include "base/text.h"
#include "record/native/function_table.h"
#include "record/native/plan.h"
#include "unwind/instruction.h"

enum {
    /* Of machine code in a profile: this much, more for each sample, and at most. */
    LEAST_CODE_BYTES = 128 << 10,
    CODE_BYTES_PER_SAMPLE = 32,
    MOST_CODE_BYTES = 4 << 20,
    FEWEST_HOT_SAMPLES = 3, /* Start-up leaves a sample or two in hundreds of functions. */
    MOST_BINARIES_NAMED = 5,
};

struct seen_function {
    uint64_t address, size, self;
    uint32_t first, count; /* Its addresses, among those of its binary. */
    bool keeps_bytes;
};

struct seen_binary {
    struct binary *binary;
    uint64_t self;
    VEC(uint64_t) addresses;
    VEC(struct seen_function) functions;
};

typedef VEC(struct seen_binary) seen_binaries;

static struct seen_binary survey(struct session *session, struct binary *binary)
{
    const struct reported_module *module = &session->modules.items[binary->id];
    struct seen_binary seen = {.binary = binary};
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&module->addresses, &at));)
        VEC_PUSH(seen.addresses, entry->key);
    VEC_SORT_BY(seen.addresses, );
    if (session->is_replay) { /* It has left the symbols until now. */
        elf_file_fetch_symbols(binary->elf, seen.addresses.items, seen.addresses.count);
        VEC_FOR (address, seen.addresses)
            session_report_symbol(session, binary, *address);
    }
    for (uint32_t i = 0; i < seen.addresses.count;) {
        const struct range *extent = range_map_find(&module->symbols, seen.addresses.items[i]);
        if (!extent) {
            i++;
            continue;
        }
        struct seen_function function = {extent->start, extent->end - extent->start, .first = i};
        for (; i < seen.addresses.count && seen.addresses.items[i] < extent->end; i++)
            function.self += u64map_get(&module->addresses, seen.addresses.items[i]) - 1;
        function.count = i - function.first;
        seen.self += function.self;
        VEC_PUSH(seen.functions, function);
    }
    return seen;
}

static int hottest_function_first(const void *left, const void *right)
{
    const struct seen_function *a = *(void *const *)left, *b = *(void *const *)right;
    return a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(a->address, b->address);
}

static int hottest_binary_first(const void *left, const void *right)
{
    const struct seen_binary *a = left, *b = right;
    return a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(a->binary->id, b->binary->id);
}

static void choose_bytes(const seen_binaries *binaries, uint64_t sample_count)
{
    AUTO(vec) VEC(struct seen_function *) sampled = {0};
    VEC_FOR (seen, *binaries)
        VEC_FOR (function, seen->functions)
            if (function->self >= FEWEST_HOT_SAMPLES &&
                elf_file_machine(seen->binary->elf) == JBI_MACHINE &&
                elf_file_bytes_at(seen->binary->elf, function->address).size >= function->size)
                VEC_PUSH(sampled, function);
    VEC_SORT(sampled, hottest_function_first);
    uint64_t room = MIN(LEAST_CODE_BYTES + sample_count * CODE_BYTES_PER_SAMPLE, MOST_CODE_BYTES);
    VEC_FOR (slot, sampled) {
        struct seen_function *function = *slot;
        function->keeps_bytes = function->size <= room;
        room -= function->keeps_bytes ? function->size : 0;
    }
}

struct reading {
    struct session *session;
    const struct seen_binary *seen;
    struct debug_info *info; /* NULL if it is left out. */
};

static void add_line(const struct reading *reading, const struct seen_function *function,
                     uint64_t address, struct function_table *table)
{
    if (reading->info)
        function_table_add(table, (uint32_t)(address - function->address),
                           debug_info_find(reading->info, address));
}

/* Returns its length. What it calls or jumps to gets a symbol, so that a listing can name that. */
static size_t take_instruction(const struct reading *reading, const uint8_t *bytes, size_t size,
                               uint64_t address, struct symbols *symbols)
{
    struct machine_state state;
    state_init(&state);
    symbols->derived.count = 0;
    struct effect effect = instruction_execute(bytes, size, address, &state, symbols);
    if (effect.target.symbol == SYMBOL_ZERO)
        session_report_symbol(reading->session, reading->seen->binary,
                              (uint64_t)effect.target.offset);
    return MAX(effect.length, 1);
}

static void report_function(const struct reading *reading, const struct seen_function *function)
{
    struct binary *binary = reading->seen->binary;
    const uint64_t *next = &reading->seen->addresses.items[function->first];
    const uint64_t *end = next + function->count;
    const uint8_t *bytes =
        function->keeps_bytes ? elf_file_bytes_at(binary->elf, function->address).data : NULL;
    CLEANUP(function_table_free) struct function_table table = {0};
    struct symbols symbols = {0};
    for (size_t offset = 0; bytes && offset < function->size;) {
        uint64_t address = function->address + offset;
        for (; next < end && *next <= address; next++)
            if (*next < address)
                add_line(reading, function, *next, &table);
        add_line(reading, function, address, &table);
        offset +=
            take_instruction(reading, bytes + offset, function->size - offset, address, &symbols);
    }
    VEC_FREE(symbols.derived);
    for (; next < end; next++)
        add_line(reading, function, *next, &table);

    struct code_load_event body = function_table_body(&table);
    body.address = function->address;
    body.size = function->size;
    body.bytes = bytes;
    if ((bytes || body.line_count) && !elf_file_has_changed(binary->elf))
        EMIT(reading->session->sink, EVENT_NATIVE_CODE, 0, .native = {binary->id, body});
}

/* Returns whether it has debug information that was not all read. */
static bool report_binary(struct session *session, const struct seen_binary *seen,
                          struct source_plan *plan)
{
    struct elf_file *elf = seen->binary->elf;
    struct planned_binary planned = {.function_count = seen->functions.count,
                                     .self_ns = seen->self * session->period_ns};
    enum { NOTICED_ONE_IN = 100 };
    bool is_passed_over = session->is_in_haste && plan->choice == DEBUG_INFO_AUTO &&
                          seen->self * NOTICED_ONE_IN < session->sample_count;
    if (plan->choice != DEBUG_INFO_NONE && !is_passed_over)
        planned.size = debug_size_of(elf);
    uint64_t granted_ns = planned.size.all ? source_plan_grant_ns(plan, &planned) : 0;
    AUTO(debug_info_close) struct debug_info *info = granted_ns ? debug_info_open(elf) : NULL;

    AUTO(vec) VEC(const struct seen_function *) order = {0};
    VEC_FOR (function, seen->functions)
        VEC_PUSH(order, function);
    VEC_SORT(order, hottest_function_first);
    struct reading reading = {session, seen, info};
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    VEC_FOR (function, order) {
        /* Sizes can mislead, as when the units are in files of their own. */
        if (reading.info && clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns > granted_ns)
            reading.info = NULL;
        report_function(&reading, *function);
    }
    AUTO(error_free) struct error *shortfall = info ? debug_info_shortfall(info) : NULL;
    if (elf_file_has_changed(elf))
        session_note(session, NOTE_INFO,
                     "%s was overwritten while it was in use, so its frames have no lines",
                     seen->binary->path);
    else if (shortfall)
        session_note(session, NOTE_INFO, "%s", shortfall->what);
    return planned.size.all && !reading.info;
}

/* Nobody misses the lines of code that hardly ran. */
static bool is_missed(const struct session *session, const struct seen_binary *seen)
{
    enum { ONE_IN = 20, FEWEST_SAMPLES = 20 };
    return !session->is_recording ||
           (seen->self >= FEWEST_SAMPLES && seen->self * ONE_IN >= session->sample_count);
}

void native_sources_report(struct session *session)
{
    AUTO(vec) seen_binaries binaries = {0};
    for (size_t id = 0; id < session->modules.count; id++)
        if (session->modules.items[id].addresses.count && session->binaries.all.items[id]->elf)
            VEC_PUSH(binaries, survey(session, session->binaries.all.items[id]));
    VEC_SORT(binaries, hottest_binary_first);
    if (session->is_recording && !session->keeps_no_bytes)
        choose_bytes(&binaries, session->sample_count);

    struct source_plan plan =
        session->is_recording ? source_plan_of_recording(session->debug_info, session->duration_ns)
                              : source_plan_of_one_look(session->debug_info);
    AUTO(vec) text_buffer names = {0};
    size_t missed = 0;
    VEC_FOR (seen, binaries) {
        if (report_binary(session, seen, &plan) && is_missed(session, seen) &&
            missed++ < MOST_BINARIES_NAMED) {
            text_append(&names, span_of(names.count ? ", " : ""));
            text_append(&names, span_of(file_name_of(seen->binary->path)));
        }
        elf_file_close(TAKE(seen->binary->elf));
        VEC_FREE(seen->addresses);
        VEC_FREE(seen->functions);
    }
    if (missed)
        emit_note(
            session->sink, NOTE_INFO,
            "lines and inlined calls are left out for %.*s%s, whose debug information is slow "
            "to read; '%s--debug-info all' reads it",
            (int)names.count, names.items, missed > MOST_BINARIES_NAMED ? " and others" : "",
            session->is_replay      ? ""
            : session->is_recording ? "record "
                                    : "stack ");
}
