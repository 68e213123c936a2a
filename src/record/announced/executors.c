#include "record/announced/executors.h"

#include "record/process.h"

#include <iconv.h>

enum {
    KNOWN_VERSION = 0x030f,
    MAX_INTERPRETERS = 64,
    MAX_INTERPRETER_BYTES = 4 << 20,
    MAX_EXECUTORS = 1 << 20,
    NEWEST_EXECUTORS = 16,
    MAX_OPERATIONS = 128,
    MAX_EXTENDED_ARGUMENTS = 3,
    MAX_TEXT_LENGTH = 4096,
    SEARCH_SHARE = 20, /* Searching takes at most one part in this many of our time. */
};

/* The start of _PyRuntime, which is there for debuggers. It does not describe executors. */
struct debug_offsets {
    char cookie[8];
    uint64_t version, is_free_threaded;
    uint64_t runtime_size, finalizing, interpreters_head;
    uint64_t interpreter_size, interpreter_id, interpreter_next;
};

/* These are the objects of 3.15, as far as we read them. */
struct object {
    uint64_t references, type;
};

struct type {
    struct object object;
    uint64_t size, name, basic_size;
};

struct executor {
    struct object object;
    uint64_t exit_count, operations;
    uint8_t opcode, argument, is_valid, unread[41];
    uint32_t operation_count;
    uint64_t code_size, code_address, registration;
};

struct operation {
    uint32_t opcode, target;
    uint64_t operands[2];
};

struct code_object {
    struct object object;
    uint64_t unit_count;
    uint8_t unread[44];
    uint32_t first_line;
    uint64_t unread_words[5], file, name, qualified_name, unread_rest[9];
};

struct string {
    struct object object;
    uint64_t length, hash;
    uint32_t interned : 2, width : 3, is_compact : 1, is_ascii : 1;
    uint64_t unread[2]; /* An ASCII string has its text here instead. */
};

struct table {
    uint64_t executors, count, capacity;
};

#define READ(memory, address, variable)                                                            \
    target_read_exactly(memory, address, &(variable), sizeof(variable))

static bool has_type(struct target_memory *memory, struct object object, const char *name,
                     uint64_t basic_size)
{
    struct type type;
    char found[16];
    return READ(memory, object.type, type) && type.basic_size == basic_size &&
           target_read_exactly(memory, type.name, found, strlen(name) + 1) &&
           memcmp(found, name, strlen(name) + 1) == 0;
}

static bool read_executor(struct target_memory *memory, uint64_t address, struct executor *executor)
{
    return READ(memory, address, *executor) && executor->is_valid &&
           has_type(memory, executor->object, "uop_executor", sizeof *executor);
}

static bool is_plausible(const struct table *table)
{
    return table->count && table->count <= table->capacity && table->capacity <= MAX_EXECUTORS &&
           table->executors > MAX_EXECUTORS;
}

/* Its place depends on how Python was built. */
static uint64_t find_table(struct target_memory *memory, uint64_t interpreter, uint64_t size)
{
    AUTO(free) uint8_t *bytes = xmalloc(size);
    size = memory->read(memory, interpreter, bytes, size);
    struct table table;
    struct executor executor;
    for (uint64_t at = 0, first; at + sizeof table <= size; at += sizeof at) {
        memcpy(&table, bytes + at, sizeof table);
        if (is_plausible(&table) && READ(memory, table.executors, first) &&
            read_executor(memory, first, &executor))
            return at;
    }
    return 0;
}

static void index_newest(struct executors *executors, struct target_memory *memory,
                         uint64_t interpreter, uint64_t most, uint64_t wanted)
{
    struct table table;
    if (!READ(memory, interpreter + executors->table_offset, table) || !is_plausible(&table))
        return;
    size_t count = MIN(table.count, most);
    AUTO(free) uint64_t *addresses = xcalloc(count, sizeof *addresses);
    memory->read(memory, table.executors + (table.count - count) * sizeof *addresses, addresses,
                 count * sizeof *addresses);
    for (struct executor executor; count--;) {
        if (!addresses[count] || !READ(memory, addresses[count], executor))
            continue;
        *u64map_slot(&executors->by_code, executor.code_address) = addresses[count];
        if (executor.code_address == wanted)
            return;
    }
}

static bool find_runtime(struct recorded_process *process, struct debug_offsets *offsets)
{
    struct executors *executors = &process->announcements.gdb.executors;
    const struct range_map *mappings = &process->space.mappings;
    for (const struct range *range = range_map_next(mappings, 0); range && !executors->runtime;
         range = range_map_next(mappings, range->end)) {
        const struct mapping *mapping = (const struct mapping *)range->value;
        struct elf_file *elf = mapping->binary->elf;
        uint64_t address = elf ? elf_file_find_variable(elf, "_PyRuntime", true) : 0;
        if (address)
            executors->runtime = mapping->address - mapping->module_address + address;
    }
    bool is_read = executors->runtime && READ(process->memory, executors->runtime, *offsets);
    executors->is_unknown = !is_read || memcmp(offsets->cookie, "xdebugpy", 8) != 0 ||
                            offsets->version >> 16 != KNOWN_VERSION || offsets->is_free_threaded ||
                            offsets->interpreter_size > MAX_INTERPRETER_BYTES;
    return !executors->is_unknown;
}

/* Indexes the newest executors up to the one that is `wanted`; or with 0, all. */
static void search(struct recorded_process *process, uint64_t wanted)
{
    struct executors *executors = &process->announcements.gdb.executors;
    struct target_memory *memory = process->memory;
    struct debug_offsets offsets;
    if (!find_runtime(process, &offsets))
        return;
    uint64_t link = executors->runtime + offsets.interpreters_head, interpreter;
    for (int i = 0; i < MAX_INTERPRETERS && READ(memory, link, interpreter) && interpreter; i++) {
        if (!executors->table_offset && !wanted)
            executors->table_offset = find_table(memory, interpreter, offsets.interpreter_size);
        if (executors->table_offset)
            index_newest(executors, memory, interpreter, wanted ? NEWEST_EXECUTORS : MAX_EXECUTORS,
                         wanted);
        link = interpreter + offsets.interpreter_next;
    }
}

static uint64_t known_executor(struct recorded_process *process, uint64_t code_address,
                               struct executor *executor)
{
    uint64_t address = u64map_get(&process->announcements.gdb.executors.by_code, code_address);
    bool is_current = address && read_executor(process->memory, address, executor) &&
                      executor->code_address == code_address;
    return is_current ? address : 0;
}

static uint64_t find_executor(struct recorded_process *process, uint64_t code_address,
                              struct executor *executor)
{
    struct executors *executors = &process->announcements.gdb.executors;
    if (!known_executor(process, code_address, executor))
        search(process, code_address);
    uint64_t address = known_executor(process, code_address, executor), began_ns = now_ns();
    if (address || began_ns < executors->next_search_ns)
        return address;
    u64map_free(&executors->by_code);
    search(process, 0);
    executors->next_search_ns = began_ns + (now_ns() - began_ns) * SEARCH_SHARE;
    return known_executor(process, code_address, executor);
}

/* A trace stores its place in the bytecode before it first calls or returns. The operation that
 * does so has both the address of an instruction and its index, which gives the code object. */
static bool find_code_object(struct target_memory *memory, uint64_t address,
                             const struct executor *executor, struct code_object *code)
{
    enum { UNIT_BYTES = 2 };
    struct operation operations[MAX_OPERATIONS];
    size_t count = MIN(executor->operation_count, MAX_OPERATIONS);
    if (!count ||
        !target_read_exactly(memory, executor->operations, operations,
                             count * sizeof *operations) ||
        operations[0].operands[0] != address)
        return false;
    for (size_t i = 1; i < count; i++) {
        for (uint64_t extra = 0; operations[i].operands[0] && extra <= MAX_EXTENDED_ARGUMENTS;
             extra++) {
            uint64_t index = operations[i].target + extra;
            uint64_t start = operations[i].operands[0] - index * UNIT_BYTES - sizeof *code;
            if (start % sizeof start == 0 && READ(memory, start, *code) &&
                index < code->unit_count && has_type(memory, code->object, "code", sizeof *code))
                return true;
        }
    }
    return false;
}

static char *utf8_of(const uint8_t *units, size_t length, size_t width)
{
    AUTO(free) wchar_t *wide = xcalloc(length + 1, sizeof *wide);
    for (size_t i = 0; i < length; i++)
        memcpy(&wide[i], units + i * width, width);
    size_t left = length * sizeof *wide, room = left;
    AUTO(free) char *text = xcalloc(room + 1, 1);
    iconv_t converter = iconv_open("UTF-8", "WCHAR_T");
    if (converter == (iconv_t)-1)
        return NULL;
    iconv(converter, &(char *){(char *)wide}, &left, &(char *){text}, &room);
    iconv_close(converter);
    return left ? NULL : TAKE(text);
}

static char *read_text(struct target_memory *memory, uint64_t address)
{
    struct string string = {0};
    size_t ascii_at = offsetof(struct string, unread);
    if (!target_read_exactly(memory, address, &string, ascii_at) || !string.is_compact ||
        !string.width || string.width > sizeof(wchar_t) || string.length > MAX_TEXT_LENGTH ||
        !has_type(memory, string.object, "str", sizeof string + sizeof address))
        return NULL;
    size_t size = string.length * string.width;
    AUTO(free) uint8_t *units = xcalloc(size + 1, 1);
    if (!target_read_exactly(memory, address + (string.is_ascii ? ascii_at : sizeof string), units,
                             size))
        return NULL;
    return string.is_ascii ? (char *)TAKE(units) : utf8_of(units, string.length, string.width);
}

char *executors_name(struct recorded_process *process, uint64_t code_address)
{
    struct executor executor;
    struct code_object code;
    uint64_t address = process->announcements.gdb.executors.is_unknown
                           ? 0
                           : find_executor(process, code_address, &executor);
    if (!address || !find_code_object(process->memory, address, &executor, &code))
        return NULL;
    AUTO(free) char *function = read_text(process->memory, code.qualified_name);
    AUTO(free) char *file = read_text(process->memory, code.file);
    /* Python invalidates an executor before it frees the code that it was made from. */
    if (!function || !*function || strchr(function, ':') || !file ||
        known_executor(process, code_address, &executor) != address)
        return NULL;
    return xformat("py::jit:%u:%s:%s", code.first_line, function, file);
}

void executors_free(struct executors *executors)
{
    u64map_free(&executors->by_code);
}
