/* Where no return lies ahead, the prologue still tells the frame. The task is to find it. */
#include "unwind/code_reader.h"
#include "unwind/instruction.h"

enum {
    SEARCHED_STACK_WORDS = 256,
    SEARCHED_CODE_BYTES = 1024,
    MAX_CANDIDATES = 24,
    NEAR_BYTES = 1 << 20, /* A function's cold part is this close to its entry. */
};

struct search {
    struct code_cache *code;
    struct jbi_target *target;
    const struct jbi_frame *frame;
};

/* Whether a function that starts at `entry` leads here, and so gives a caller that made a call. */
static bool try_entry(const struct search *search, uint64_t entry, struct jbi_rule *rule,
                      struct jbi_call *call)
{
    struct jbi_frame caller = *search->frame;
    if (code_read_from_entry(search->code, entry, search->frame, rule) != JBI_REACHES ||
        jbi_apply_rule(search->target, rule, &caller) != JBI_STEPPED)
        return false;
    *call = jbi_call_before(search->target, caller.registers.value[JBI_PC]);
    return call->is_call;
}

static bool try_symbol(const struct search *search, struct jbi_rule *rule)
{
    uint64_t address = jbi_frame_address(search->frame);
    const struct mapping *mapping = address_space_mapping_at(search->code->space, address);
    uint64_t own_address = mapping ? mapping_module_address(mapping, address) : 0;
    struct native_symbol symbol;
    struct jbi_call call;
    return mapping && mapping->binary->elf &&
           elf_file_find_symbol(mapping->binary->elf, own_address, &symbol) &&
           !strstr(symbol.name, ".cold") && /* Which is entered with a frame in place. */
           try_entry(search, address - (own_address - symbol.address), rule, &call);
}

/* A call on the stack whose target leads here with just this much on the stack is the caller. */
static bool try_calls_on_stack(const struct search *search, struct jbi_rule *rule)
{
    const struct jbi_registers *registers = &search->frame->registers;
    uint64_t pc = registers->value[JBI_PC], tried[MAX_CANDIDATES], word;
    size_t count = 0;
    for (size_t i = 0;
         i < SEARCHED_STACK_WORDS && count < MAX_CANDIDATES &&
         jbi_read_stack(search->target, registers->value[JBI_SP] + i * sizeof word, &word);
         i++) {
        if (!address_space_mapping_at(search->code->space, word))
            continue;
        uint64_t entry = jbi_call_before(search->target, word).target;
        bool is_new = entry && entry - pc + NEAR_BYTES < 2 * (uint64_t)NEAR_BYTES;
        for (size_t j = 0; j < count && is_new; j++)
            is_new = tried[j] != entry;
        if (!is_new)
            continue;
        tried[count++] = entry;
        struct jbi_call call;
        if (try_entry(search, entry, rule, &call) && call.target == entry)
            return true;
    }
    return false;
}

/* Every block of the function may pass for its entry, so the farthest that leads here wins. */
static const struct jbi_rule *try_code_before(const struct search *search)
{
    uint64_t pc = search->frame->registers.value[JBI_PC];
    const struct live_code *announced = address_space_code_at(search->code->space, pc - 1);
    struct jbi_rule rule;
    struct jbi_call call;
    if (announced && try_entry(search, announced->address, &rule, &call))
        return code_cache_keep_rule(search->code, &rule);

    uint8_t before[SEARCHED_CODE_BYTES];
    size_t size = sizeof before;
    if (code_cache_read(search->code, pc - size, before, size) != size) {
        size = pc % CODE_PAGE_BYTES % sizeof before;
        size = code_cache_read(search->code, pc - size, before, size) == size ? size : 0;
    }
    const struct jbi_rule *farthest = NULL;
    for (size_t back = search->frame->is_at_return, count = 0;
         back <= size && count < MAX_CANDIDATES; back++) {
        bool starts_page = (pc - back) % CODE_PAGE_BYTES == 0;
        if (!starts_page && !instruction_may_end_function(before, size - back))
            continue;
        /* Of a run of padding, only its end. */
        if (back && !starts_page && instruction_is_filler(before[size - back]))
            continue;
        count++;
        if (try_entry(search, pc - back, &rule, &call))
            farthest = code_cache_keep_rule(search->code, &rule);
    }
    return farthest;
}

struct code_reading code_read_from_prologue(struct code_cache *code, struct jbi_target *target,
                                            const struct jbi_frame *frame)
{
    struct search search = {code, target, frame};
    struct jbi_rule rule;
    /* No path from an entry leads to a return address that was planted. */
    if (frame->is_at_return && !jbi_call_before(target, frame->registers.value[JBI_PC]).is_call)
        return (struct code_reading){0};
    if (try_symbol(&search, &rule) || try_calls_on_stack(&search, &rule))
        return (struct code_reading){.sure = code_cache_keep_rule(code, &rule)};
    return (struct code_reading){.guess = try_code_before(&search)};
}
