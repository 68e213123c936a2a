#include "unwind/code_reader.h"
#include "unwind/paths.h"
#include "unwind/tables.h"

enum {
    BUDGET = 6000,
    SECOND_OPINION_BUDGET = 300, /* After a sure rule that does not fit. */
    HANDLER_BUDGET = 400,        /* For each entry of an interpreter's dispatch table. */
    MAX_MILESTONES = 256,
    USUAL_MILESTONES = 64,
    MAX_JUMP_TABLES = 4,
    MAX_TABLE_ENTRIES = 256,
    MAX_TABLE_FAILURES = 8,
    MAX_DERIVATION_DEPTH = 6,
    WORD = sizeof(uint64_t),
};

/* The start of a block on some path. What is found at the path's end holds there too. */
struct milestone {
    uint64_t address;
    uint32_t previous; /* A path's mark is its last milestone, counting from 1. */
    struct machine_state state;
};

struct jump_table {
    struct value target;
    struct path path;
};

/* From worst to best. */
enum standing { STANDING_NONE, STANDING_LONG_SHOT, STANDING_GUESS, STANDING_SURE };

struct finding {
    struct jbi_rule rule;
    bool exists;
    bool fits; /* It gives this frame a valid caller. */
};

struct search {
    struct paths paths;
    struct jbi_target *target;
    const struct jbi_frame *frame;
    VEC(struct milestone) milestones;
    VEC(struct jump_table) tables;
    struct finding sure, after_epilogue, guess, long_shot;
};

static void teach_milestones(struct search *search, uint32_t mark, const struct jbi_rule *rule)
{
    struct jbi_rule there;
    for (; mark; mark = search->milestones.items[mark - 1].previous) {
        const struct milestone *milestone = &search->milestones.items[mark - 1];
        if (rule_in_state(&milestone->state, rule, &there))
            code_cache_learn(search->paths.code, milestone->address, &there);
    }
}

static enum standing standing_of(const struct search *search, const struct path *path,
                                 const struct jbi_rule *rule)
{
    struct jbi_term pc = rule->terms[0];
    bool is_by_sp = rule->cfa.base == JBI_SP && !rule->cfa.is_loaded;
    if (is_by_sp && !pc.is_loaded && path->call.exists &&
        (int64_t)rule->cfa.offset - WORD <= path->call.sp_offset)
        return STANDING_NONE; /* The next function has returned to a register that this one saved.
                               */
    if (is_by_sp && pc.is_loaded && pc.base == JBI_BASE_CFA) {
        int64_t slot = (int64_t)rule->cfa.offset + pc.offset;
        if (slot < 0 || (path->call.exists && slot < path->call.sp_offset))
            return STANDING_NONE;
        /* A call from an empty frame is what running into the next function looks like. Code that
         * really makes one does not keep the stack aligned. */
        uint64_t sp = search->frame->registers.value[JBI_SP] + (uint64_t)slot;
        if (path->call.exists && slot == path->call.sp_offset &&
            (path->call.looks_final || sp % call_alignment == 0))
            return STANDING_LONG_SHOT;
    }
    return path->is_guess || (path->is_doubtful && is_by_sp) ? STANDING_GUESS : STANDING_SURE;
}

/* `here` is the rule where the path has got to. Returns whether it fits the frame. */
static bool offer(struct search *search, const struct path *path, const struct jbi_rule *here,
                  struct finding *if_sure)
{
    struct finding found = {.exists = true};
    enum standing standing = rule_at_start(&path->state, &search->paths.symbols, here, &found.rule)
                                 ? standing_of(search, path, &found.rule)
                                 : STANDING_NONE;
    if (standing == STANDING_NONE)
        return false;
    /* The frame may itself be a bad guess, so it cannot promote one rule over an earlier one. */
    struct finding *place = standing == STANDING_LONG_SHOT || if_sure == &search->long_shot
                                ? &search->long_shot
                            : standing == STANDING_SURE && !search->sure.exists ? if_sure
                                                                                : &search->guess;
    struct jbi_frame caller = *search->frame;
    enum jbi_step step = jbi_apply_rule(search->target, &found.rule, &caller);
    found.fits = step == JBI_OFF_STACK ||
                 (step == JBI_STEPPED &&
                  (place == &search->sure || place == &search->after_epilogue || !caller.pc_slot ||
                   jbi_call_before(search->target, caller.registers.value[JBI_PC]).is_call));
    if (!place->exists || (found.fits && !place->fits))
        *place = found;
    if (place == &search->sure && found.fits)
        teach_milestones(search, path->mark, &found.rule);
    if (place == &search->sure)
        search->paths.budget = found.fits ? 0 : MIN(search->paths.budget, SECOND_OPINION_BUDGET);
    return found.fits;
}

static void offer_table(struct search *search, const struct path *path, const struct jbi_rule *here)
{
    struct value sp = path->state.registers[JBI_SP];
    if (sp.symbol != path->sp_at_branch.symbol || sp.offset >= path->sp_at_branch.offset) {
        offer(search, path, here, &search->sure);
        return;
    }
    /* Exit stubs push a number, and jump to code whose table may take no account of that. */
    struct path unpushed = *path;
    unpushed.state.registers[JBI_SP] = path->sp_at_branch;
    unpushed.is_guess = true;
    offer(search, path, here, &search->after_epilogue);
    offer(search, &unpushed, here, NULL);
}

static bool at_block_start(struct paths *paths, struct path *path)
{
    struct search *search = (struct search *)paths;
    struct jbi_rule rule;
    if (path->has_jumped && !search->target->is_code(search->target, path->address))
        return false;
    if (path->has_jumped && tables_find_rule(paths->code->space, path->address, &rule)) {
        offer_table(search, path, &rule);
        return false;
    }
    const struct jbi_rule *known = code_cache_recall(paths->code, path->address);
    if (known) {
        offer(search, path, known, &search->sure);
        return false;
    }
    if (search->milestones.count < MAX_MILESTONES) {
        VEC_RESERVE(search->milestones, 1);
        struct milestone *milestone = &search->milestones.items[search->milestones.count++];
        milestone->address = path->address;
        milestone->previous = path->mark;
        state_copy(&milestone->state, &path->state);
        path->mark = (uint32_t)search->milestones.count;
    }
    return true;
}

struct concrete {
    uint64_t number;
    bool is_known, is_loaded, is_element;
};

static struct concrete load_concrete(struct search *search, struct concrete address, size_t size)
{
    struct target_memory *memory = search->paths.code->memory;
    uint64_t word = 0;
    address.is_known = address.is_known &&
                       ((size == WORD && jbi_read_stack(search->target, address.number, &word)) ||
                        memory->read(memory, address.number, &word, size) == size);
    address.number = size == WORD ? word : (uint64_t)(int32_t)word;
    address.is_loaded = true;
    return address;
}

/* What a value is in this very frame, taking element `index` of any array. */
static struct concrete make_concrete(struct search *search, struct value value, size_t index,
                                     unsigned depth)
{
    const struct jbi_registers *registers = &search->frame->registers;
    const struct derived *derived = derivation_of(&search->paths.symbols, value);
    struct concrete result = {.is_known = value.symbol == SYMBOL_ZERO};
    if (!derived && value.symbol >= SYMBOL_FIRST_REGISTER) {
        unsigned number = value.symbol - SYMBOL_FIRST_REGISTER;
        result.number = registers->value[number];
        result.is_known = registers->known & JBI_BIT(number);
    } else if (derived && derived->how != DERIVED_OPAQUE && depth < MAX_DERIVATION_DEPTH) {
        result = make_concrete(search, derived->a, index, depth + 1);
        if (derived->how == DERIVED_SUM) {
            struct concrete b = make_concrete(search, derived->b, index, depth + 1);
            result = (struct concrete){result.number + b.number, result.is_known && b.is_known,
                                       result.is_loaded || b.is_loaded,
                                       result.is_element || b.is_element};
        } else if (derived->how == DERIVED_ELEMENT) {
            result.number += index * (uint64_t)derived->b.offset;
            result.is_element = true;
            result = load_concrete(search, result, (size_t)derived->b.offset);
        } else {
            result = load_concrete(search, result, WORD);
        }
    }
    result.number += (uint64_t)value.offset;
    return result;
}

/* Whether it is a return that only jumps: the address was pushed just before the frame's moment. */
static bool is_pushed_jump(struct search *search, struct value target)
{
    uint8_t before[JBI_LOOK_BEHIND_BYTES];
    const struct jbi_frame *frame = search->frame;
    if (frame->is_at_return || search->paths.visited.count > 1 ||
        !instruction_may_be_push(
            before, jbi_read_code_before(search->target, frame->registers.value[JBI_PC], before)))
        return false;
    return !jbi_call_before(search->target, make_concrete(search, target, 0, 0).number).is_call;
}

/* Whether it goes to an address that it has taken off the stack, or out of a frame that it has
 * left. */
static bool is_return(struct search *search, const struct path *path, const struct effect *effect)
{
    const struct derived *load = derivation_of(&search->paths.symbols, effect->target);
    struct value sp = path->state.registers[JBI_SP];
    /* A prologue may hold its return address in a register for a moment, and then store it. */
    for (uint32_t i = 0;
         !load && sp.symbol != initial_value(JBI_SP).symbol && i < path->state.slot_count; i++)
        if (effect->target.symbol && values_equal(path->state.slots[i].value, effect->target))
            return true;
    if (!load || load->how != DERIVED_LOAD)
        return false;
    if (load->a.symbol == sp.symbol)
        return load->a.offset < sp.offset && !is_pushed_jump(search, effect->target);
    return sp.symbol != initial_value(JBI_SP).symbol &&
           (load->a.symbol == initial_value(JBI_FP).symbol ||
            load->a.symbol == initial_value(JBI_SP).symbol);
}

/* A tail call cannot go through a register that it must restore, so this is a return even if an
 * interpreter planted the address. */
static bool was_just_popped(struct search *search, struct value target)
{
    uint8_t before[JBI_LOOK_BEHIND_BYTES];
    unsigned number = target.symbol - SYMBOL_FIRST_REGISTER;
    size_t size =
        jbi_read_code_before(search->target, search->frame->registers.value[JBI_PC], before);
    return number < JBI_PC && JBI_CALLEE_SAVED & JBI_BIT(number) &&
           instruction_may_have_popped(before, size, number);
}

static bool is_from_frame(const struct search *search, struct value value)
{
    const struct derived *load = derivation_of(&search->paths.symbols, value);
    if (load && load->how == DERIVED_LOAD)
        return load->a.symbol == initial_value(JBI_SP).symbol;
    return !load && !value.offset;
}

static void offer_return(struct search *search, const struct path *path, struct value address)
{
    /* The same as being at an entry, with the address pushed again. */
    struct path returning = *path;
    struct value *sp = &returning.state.registers[JBI_SP];
    *sp = value_plus(*sp, -WORD);
    state_store(&returning.state, *sp, address);
    offer(search, &returning, &jbi_entry_rule, &search->sure);
}

static bool has_run_epilogue(const struct search *search, const struct path *path)
{
    struct value sp = path->state.registers[JBI_SP];
    for (unsigned number = 0; number < JBI_PC; number++) {
        const struct derived *load =
            derivation_of(&search->paths.symbols, path->state.registers[number]);
        if (JBI_CALLEE_SAVED & JBI_BIT(number) && load && load->how == DERIVED_LOAD &&
            values_equal(load->a, value_plus(sp, -WORD)))
            return true;
    }
    return false;
}

static void at_exit(struct paths *paths, struct path *path, const struct effect *effect)
{
    struct search *search = (struct search *)paths;
    if (is_return(search, path, effect)) {
        offer_return(search, path, effect->target);
        return;
    }
    /* It is a tail call, or a jump within the function. Wherever it goes, the frame is the same. */
    offer(search, path, &jbi_entry_rule,
          has_run_epilogue(search, path) ? &search->after_epilogue : &search->long_shot);
    struct concrete target = make_concrete(search, effect->target, 0, 0);
    if (target.is_known && target.is_element) {
        if (search->tables.count < MAX_JUMP_TABLES)
            VEC_PUSH(search->tables, (struct jump_table){effect->target, *path});
    } else if (target.is_known && search->target->is_code(search->target, target.number)) {
        /* An address that was in a register or the frame all along may be a return address. */
        bool may_be_return = is_from_frame(search, effect->target);
        bool follows_call = may_be_return && jbi_call_before(search->target, target.number).is_call;
        path->is_guess |= may_be_return && !(follows_call && effect->flow == FLOW_RETURN);
        if (follows_call || (may_be_return && was_just_popped(search, effect->target)))
            offer_return(search, path, effect->target);
        else
            paths_add(paths, path, target.number);
    }
}

/* An interpreter's handlers each end in a jump through one long table, and a few of them return. */
static bool is_dispatch_table(const struct search *search)
{
    return search->tables.count == MAX_JUMP_TABLES;
}

/* A table's length is not known, so each entry is followed to its end before the next is tried. */
static void follow_jump_table(struct search *search, struct jump_table table)
{
    struct paths *paths = &search->paths;
    uint64_t first = make_concrete(search, table.target, 0, 0).number;
    bool is_hopeless = u64map_get(&paths->code->fruitless_tables, first) >= MAX_TABLE_FAILURES;
    for (size_t index = 0; index < (is_hopeless ? 1 : MAX_TABLE_ENTRIES) && !search->sure.exists;
         index++) {
        struct concrete entry = make_concrete(search, table.target, index, 0);
        if (!entry.is_known || !search->target->is_code(search->target, entry.number))
            return;
        if (is_dispatch_table(search)) {
            paths_drop_waiting(paths);
            paths->budget = HANDLER_BUDGET;
        }
        paths_add(paths, &table.path, entry.number);
        paths_run(paths);
    }
    /* Every entry is entered with the same frame, so the next search can stop at the first. */
    struct jbi_rule there;
    if (search->sure.fits && rule_in_state(&table.path.state, &search->sure.rule, &there))
        code_cache_learn(paths->code, first, &there);
    else if (!search->sure.exists && is_dispatch_table(search))
        ++*u64map_slot(&paths->code->fruitless_tables, first);
}

static const struct jbi_rule *keep(struct code_cache *code, const struct finding *finding)
{
    return finding->exists ? code_cache_keep_rule(code, &finding->rule) : NULL;
}

struct code_reading code_read_to_return(struct code_cache *code, struct jbi_target *target,
                                        const struct jbi_frame *frame)
{
    struct search search = {.paths = {code, at_block_start, at_exit, .budget = BUDGET},
                            .target = target,
                            .frame = frame};
    uint8_t before[JBI_LOOK_BEHIND_BYTES];
    uint64_t start = frame->registers.value[JBI_PC];
    if (!frame->is_at_return)
        start -= instruction_probe_test_length(before, jbi_read_code_before(target, start, before));
    VEC_RESERVE(search.milestones, USUAL_MILESTONES); /* They are too large to move often. */
    paths_start(&search.paths, start, frame->is_at_return);
    paths_run(&search.paths);
    for (size_t i = 0; i < search.tables.count && !search.sure.exists; i++)
        follow_jump_table(&search, search.tables.items[i]);
    paths_free(&search.paths);
    VEC_FREE(search.milestones);
    VEC_FREE(search.tables);

    const struct finding *sure =
        !search.sure.fits && search.after_epilogue.fits ? &search.after_epilogue : &search.sure;
    return (struct code_reading){keep(code, sure), sure->fits ? NULL : keep(code, &search.guess),
                                 sure->fits ? NULL : keep(code, &search.long_shot)};
}
