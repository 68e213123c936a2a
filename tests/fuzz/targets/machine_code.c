/* Whatever reads machine code, or the rules for unwinding it. */
#include "formats/elf_file.h"
#include "formats/jitdump.h"
#include "harness/flat_memory.h"
#include "harness/outputs.h"
#include "harness/seeds.h"
#include "lib/crash/follow.h"
#include "lib/description.h"
#include "report/annotate/layout.h"
#include "unwind/unwinder.h"

#include <sys/mman.h>

enum { STACK = 0x7ff000, STACK_WORDS = 32, MAX_SEED_BYTES = 1500, MAX_CODE_BYTES = 1 << 16 };

/* One byte for each word, since a random word would point nowhere. */
static uint64_t word_from(uint8_t byte, size_t code_size)
{
    return byte < 0xc0 ? SEED_CODE + byte % code_size : STACK + (byte & 0x3fU) * sizeof(uint64_t);
}

static bool walk(struct input code, struct code_unwind_table table, const uint8_t *stack_bytes)
{
    uint64_t stack[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = word_from(stack_bytes[i], code.size);
    CLEANUP(binaries_free) struct binaries binaries = {0};
    CLEANUP(address_space_free) struct address_space space = {0};
    address_space_map(
        &space, (struct mapping){.binary = binaries_get_absent(&binaries, "//anon", MODULE_MEMORY),
                                 SEED_CODE,
                                 code.size});
    if (table.size || code.variant & 1)
        address_space_change_code(
            &space, &(struct event){EVENT_CODE_LOAD, 1,
                                    .load = {0, SEED_CODE, code.size, "f", .unwind_table = table}});
    struct flat_memory flat = flat_memory_at(SEED_CODE, code.data, code.size);
    flat.memory.is_frozen = code.variant & 2;
    struct unwinder *unwinder = unwinder_new(&space, &flat.memory, NULL);
    CLEANUP(thread_history_free) struct thread_history history = {0};
    size_t deepest = 0;
    for (size_t i = 0; i < 4; i++) {
        struct thread_snapshot snapshot = {
            {.known = JBI_ALL_REGISTERS}, (const uint8_t *)stack, sizeof stack, .time_ns = 2 + i};
        memcpy(snapshot.registers.value, stack + i, sizeof snapshot.registers.value);
        snapshot.registers.value[JBI_SP] = STACK;
        snapshot.registers.value[JBI_PC] = SEED_CODE + i * code.variant % code.size;
        struct unwound_stack found = unwinder_walk(unwinder, &history, &snapshot);
        REQUIRE(found.count && found.inferred_count <= found.count);
        deepest = MAX(deepest, found.count);
    }
    unwinder_free(unwinder);
    return deepest > 1;
}

/* The input is a stack, and then code. */
static bool unwind(struct input input)
{
    return input.size > STACK_WORDS &&
           walk((struct input){input.data + STACK_WORDS, input.size - STACK_WORDS, input.variant},
                (struct code_unwind_table){0}, input.data);
}

/* A crash trace reads its own process. The code is far from anything else that is mapped. */
static bool follow(struct input input)
{
    static struct jbi_memory memory;
    static struct jbi_modules modules = {.memory = &memory};
    static struct jbi_follower follower = {.modules = &modules};
    static uint8_t *code;
    if (!code)
        code = mmap((void *)0x200000000000, MAX_CODE_BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED);
    size_t size = MIN(input.size, MAX_CODE_BYTES), decoded = 0;
    if (!size)
        return false;
    for (size_t at = 0; at < size; at++) {
        struct jbi_instruction instruction = jbi_arch_decode(input.data + at, size - at, at);
        decoded += instruction.flow != JBI_FLOW_UNKNOWN;
        REQUIRE(instruction.flow == JBI_FLOW_UNKNOWN || instruction.length <= size - at);
    }
    memcpy(code, input.data, size);
    uint64_t start = (uintptr_t)code, end = input.variant & 1 ? start + size : 0;
    struct jbi_frame frame = {.registers.known = JBI_ALL_REGISTERS,
                              .is_at_return = input.variant & 2};
    frame.registers.value[JBI_PC] = start + input.variant / 4 % size;
    struct jbi_reading reading;
    follower.steps_left = 4096;
    jbi_memory_open(&memory);
    jbi_follow(&follower, start, end, &frame, &reading);
    jbi_follow_to_return(&follower, end, &frame, &reading.rule);
    jbi_memory_close(&memory);
    memset(code, 0, size);
    return decoded;
}

static bool lay_out(struct input input)
{
    struct disassembler *disassembler = disassembler_for_x86_64(input.variant % 2);
    uint64_t seen[] = {input.variant % input.size, input.size / 2};
    struct layout_hints hints = {{seen, 1, 1}, {seen + 1, 1, 1}};
    AUTO(free)
    uint8_t *roles =
        layout_find(disassembler, (struct machine_code){input.data, input.size, SEED_CODE}, &hints);
    struct constants constants = {0};
    size_t described = 0;
    for (size_t at = 0; at < input.size; at++) {
        REQUIRE((roles[at] & BYTE_ROLE) != BYTE_UNSETTLED);
        struct machine_code rest = {input.data + at, input.size - at, SEED_CODE + at};
        struct decoded decoded;
        char text[INSTRUCTION_TEXT_BYTES];
        if ((roles[at] & BYTE_ROLE) == BYTE_INSTRUCTION)
            described += disassembler->describe(disassembler, rest, &constants, &decoded, text);
    }
    disassembler->close(disassembler);
    return described;
}

/* The input is in turn an .eh_frame or .debug_frame, its index, and an expression. */
static bool read_rules(struct input input)
{
    struct jbi_table table = {input.data, input.size, SEED_CODE,
                              .is_debug_frame = input.variant >= 0xe0};
    struct jbi_fde fde;
    struct jbi_rule rule;
    size_t rules = 0;
    for (size_t offset = 0; jbi_cfi_next(&table, &offset, &fde);)
        rules += jbi_cfi_rule(&fde, fde.start, &rule) + jbi_cfi_rule(&fde, fde.end - 1, &rule);
    struct jbi_table index = table;
    index.data += input.size / 2;
    index.size -= input.size / 2;
    jbi_cfi_frames_address(&index);
    jbi_cfi_search(&index, &table, SEED_CODE + input.variant, &fde);
    struct jbi_term term;
    rules += jbi_cfi_expression(cursor_over(input.data, input.size), SEED_CODE, input.variant % 2,
                                &term);
    if (!jbi_cfi_next(&table, &(size_t){0}, &fde))
        return rules;

    /* As a JIT gives it to the library, and as it announces it to the recorder. */
    struct jb_code_opts opts = {sizeof opts, .eh_frame = input.data, .eh_frame_size = input.size};
    CLEANUP(jbi_buffer_free) struct jbi_buffer description = {0};
    jbi_description_build(&description, "f", fde.start - SEED_CODE + (uintptr_t)input.data,
                          SEED_CODE_BYTES, &opts);
    walk((struct input){seed_code, SEED_CODE_BYTES, input.variant},
         (struct code_unwind_table){input.data, input.size, 2ULL * SEED_CODE - fde.start},
         seed_code);
    return rules;
}

struct harvest {
    struct event_sink sink;
    struct seeds *seeds;
    size_t left;
};

static void take_body(struct event_sink *sink, const struct event *event)
{
    enum { LEAST_BYTES = 100 };
    struct harvest *harvest = (struct harvest *)sink;
    const struct code_load_event *load = &event->load;
    if (event->kind != EVENT_CODE_LOAD || !load->bytes || load->size < LEAST_BYTES ||
        !harvest->left)
        return;
    harvest->left--;
    harvest->seeds->add(harvest->seeds, load->bytes, MIN(load->size, MAX_SEED_BYTES));
}

static void seed_bodies(struct seeds *seeds)
{
    static const char *const dumps[] = {"erlang-excerpt.jitdump", "julia.jitdump",
                                        "node26-excerpt.jitdump", "php.jitdump"};
    seeds->add(seeds, seed_code, SEED_CODE_BYTES);
    for (size_t i = 0; i < COUNT_OF(dumps); i++) {
        AUTO(vec) byte_list dump = data_file(dumps[i]);
        struct harvest harvest = {{take_body}, seeds, .left = 2};
        REQUIRE(
            !jitdump_format.read(&(struct source_file){"", dump.items, dump.count}, &harvest.sink));
    }
}

struct stacking {
    struct seeds seeds, *next;
};

/* Each is put after the function of seed_code, and every word of the stack returns into that. */
static void add_with_stack(struct seeds *seeds, const void *data, size_t size)
{
    enum { AFTER_CALL = 14 };
    byte_list input = {0};
    while (input.count < STACK_WORDS)
        PUT(&input, uint8_t, AFTER_CALL);
    put(&input, seed_code, SEED_CODE_BYTES);
    put(&input, data, size);
    add_seed(((struct stacking *)seeds)->next, input);
}

static void seed_stacks(struct seeds *seeds)
{
    struct stacking stacking = {{add_with_stack}, seeds};
    seed_bodies(&stacking.seeds);
}

static void seed_rules(struct seeds *seeds)
{
    static const uint8_t expression_of_plt[] = {0x77, 0x08, 0x80, 0x00, 0x3f, 0x1a,
                                                0x3b, 0x2a, 0x33, 0x24, 0x22};
    seeds->add(seeds, expression_of_plt, sizeof expression_of_plt);
    AUTO(vec) byte_list image = fixture_file("pie");
    AUTO(elf_file_close) struct elf_file *file = elf_file_open_image(image.items, image.count, "");
    struct elf_bytes frames = elf_file_section(file, ".eh_frame"),
                     index = elf_file_eh_frame_hdr(file);
    byte_list both = {0};
    put(&both, frames.data, frames.size);
    put(&both, index.data, index.size);
    pad(&both, 2 * frames.size);
    add_seed(seeds, both);
}

TARGET(machine_code, {"code, for unwinding", unwind, seed_stacks},
       {"code, for crash traces", follow, seed_bodies},
       {"code, for listings", lay_out, seed_bodies}, {"unwind rules", read_rules, seed_rules});
