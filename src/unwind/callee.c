#include "unwind/callee.h"

#include "unwind/tables.h"

enum {
    MAX_STEPS = 64,
    FEW_STEPS = 12,
    WORD = sizeof(uint64_t),
    /* In the cache. A plain callee is CALLEE_PLAIN plus the bytes that it pops. */
    CALLEE_TO_BE_RUN = 1,
    CALLEE_PLAIN,
};

/* Runs the callee the straight way. Returns its number of steps, or 0 if that gives no return. */
static unsigned run(struct code_cache *code, uint64_t address, uint64_t return_address,
                    struct machine_state *state, struct symbols *symbols)
{
    struct value *sp = &state->registers[JBI_SP];
    *sp = value_plus(*sp, -WORD);
    state_store(state, *sp, constant_value(return_address));
    for (unsigned steps = 1; steps <= MAX_STEPS; steps++) {
        uint8_t bytes[MAX_INSTRUCTION_BYTES];
        size_t size = code_cache_read(code, address, bytes, sizeof bytes);
        struct effect effect = instruction_execute(bytes, size, address, state, symbols);
        address += effect.length;
        if (effect.flow == FLOW_CALL) {
            /* Its own callee may not return, so only a "ret N" is believed from here on. */
            state_step_over_call(state);
            steps = MAX(steps, FEW_STEPS);
        } else if (effect.flow == FLOW_JUMP || effect.flow == FLOW_RETURN) {
            if (values_equal(effect.target, constant_value(return_address)))
                return steps;
            if (effect.target.symbol != SYMBOL_ZERO)
                return 0;
            address = (uint64_t)effect.target.offset;
        } else if (effect.flow == FLOW_STOP) {
            return 0;
        }
    }
    return 0;
}

static uint64_t classify(struct code_cache *code, uint64_t target, struct symbols *symbols)
{
    struct table_entry entry;
    const struct mapping *mapping = address_space_mapping_at(code->space, target);
    if (!mapping || (mapping->binary->elf && tables_find(code->space, target, &entry)))
        return CALLEE_PLAIN;
    struct machine_state state;
    state_init(&state);
    unsigned steps = run(code, target, UINT64_MAX, &state, symbols);
    struct value sp = state.registers[JBI_SP];
    if (!steps)
        return CALLEE_PLAIN;
    bool is_plain = sp.symbol == initial_value(JBI_SP).symbol && sp.offset >= 0 &&
                    sp.offset <= UINT16_MAX &&
                    values_equal(state.registers[JBI_FP], initial_value(JBI_FP));
    return is_plain && steps > FEW_STEPS ? CALLEE_PLAIN + (uint64_t)sp.offset : CALLEE_TO_BE_RUN;
}

void callee_step_over(struct code_cache *code, struct value target, uint64_t return_address,
                      struct machine_state *state, struct symbols *symbols)
{
    uint64_t address = (uint64_t)target.offset, kind = CALLEE_PLAIN;
    if (target.symbol == SYMBOL_ZERO && !(kind = u64map_get(&code->callees, address))) {
        kind = classify(code, address, symbols);
        *u64map_slot(&code->callees, address) = kind;
        *u64map_slot(&code->callee_pages, address - address % CODE_PAGE_BYTES) = true;
    }
    if (kind == CALLEE_TO_BE_RUN) {
        struct machine_state after;
        state_copy(&after, state);
        if (run(code, address, return_address, &after, symbols)) {
            state_copy(state, &after);
            return;
        }
        kind = CALLEE_PLAIN;
    }
    state_step_over_call(state);
    state->registers[JBI_SP] = value_plus(state->registers[JBI_SP], (int64_t)(kind - CALLEE_PLAIN));
}
