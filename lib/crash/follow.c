#include "lib/crash/follow.h"

enum {
    WORD = sizeof(uint64_t),
    MAX_BLOCKS = JBI_SEEN_SLOTS * 3 / 4,
    MAX_BLOCKS_OF_UNKNOWN_FUNCTION = 512,
    LONGEST_UNKNOWN_BLOCK = 1024, /* It may be data. */
    ROUND_SHIFT = 48,
    /* On the way to a return, any register may prove to be the frame's base. Each starts as a place
       of its own, this far from the next. */
    REGISTER_SPACING = 1 << 26,
};

#define BIT(number) ((uint32_t)JBI_BIT(number))
#define FOLLOWED_REGISTERS (JBI_CALLEE_SAVED | JBI_BIT(JBI_SP))

struct search {
    struct jbi_follower *follower;
    uint64_t end;
    const struct jbi_frame *frame; /* The goal, or NULL for any return. */
    struct jbi_reading *reading;
    bool has_rule_of_jump;
};

static void overwrite(struct jbi_path *path, uint64_t registers)
{
    path->is_intact &= ~(uint32_t)registers;
    path->is_place &= ~(uint32_t)registers;
    path->is_loaded &= ~(uint32_t)registers;
}

/* Gives false if `base` does not point into the stack. */
static bool place_of(const struct jbi_path *path, unsigned base, int32_t offset, int32_t *place)
{
    return path->is_place & BIT(base) && !__builtin_add_overflow(path->place[base], offset, place);
}

static void add(struct jbi_path *path, unsigned to, unsigned from, int32_t offset)
{
    int32_t place;
    bool is_place = FOLLOWED_REGISTERS & JBI_BIT(to) && place_of(path, from, offset, &place);
    overwrite(path, JBI_BIT(to));
    if (is_place) {
        path->is_place |= BIT(to);
        path->place[to] = place;
    }
}

static void store(struct jbi_path *path, unsigned base, int32_t offset, unsigned from)
{
    if (path->is_intact & ~path->is_saved & BIT(from) &&
        place_of(path, base, offset, &path->saved_at[from]))
        path->is_saved |= BIT(from);
}

static void load(struct jbi_path *path, unsigned to, unsigned base, int32_t offset)
{
    int32_t place;
    bool is_from_stack = JBI_KEPT_REGISTERS & JBI_BIT(to) && place_of(path, base, offset, &place);
    overwrite(path, JBI_BIT(to));
    if (is_from_stack && path->is_saved & BIT(to) && place == path->saved_at[to]) {
        path->is_intact |= BIT(to);
        path->is_saved &= ~BIT(to);
    } else if (is_from_stack) {
        path->is_loaded |= BIT(to);
        path->place[to] = place;
    }
}

static void pop(struct jbi_path *path, unsigned to)
{
    load(path, to, JBI_SP, 0);
    add(path, JBI_SP, JBI_SP, WORD);
}

static void act(struct jbi_path *path, const struct jbi_action *action)
{
    switch (action->effect) {
    case JBI_EFFECT_PUSH:
        add(path, JBI_SP, JBI_SP, -WORD);
        store(path, JBI_SP, 0, action->from);
        break;
    case JBI_EFFECT_POP:
        pop(path, action->to);
        break;
    case JBI_EFFECT_ADD:
        add(path, action->to, action->from, action->offset);
        break;
    case JBI_EFFECT_STORE:
        store(path, action->to, action->offset, action->from);
        break;
    case JBI_EFFECT_LOAD:
        load(path, action->to, action->from, action->offset);
        break;
    case JBI_EFFECT_LEAVE:
        add(path, JBI_SP, JBI_FP, 0);
        pop(path, JBI_FP);
        break;
    case JBI_EFFECT_NONE:
        break;
    }
}

static void execute(struct jbi_path *path, const struct jbi_instruction *instruction)
{
    for (unsigned i = 0; i < JBI_MAX_ACTIONS; i++)
        act(path, &instruction->actions[i]);
    overwrite(path, instruction->overwritten);
    path->address += instruction->length;
}

static struct jbi_term slot_at(int32_t place)
{
    return (struct jbi_term){.base = JBI_BASE_CFA, .offset = place, .is_loaded = true};
}

/* Gives the rule its program counter, and a slot for each of the registers that are in `on_stack`.
 * False if the return address is lost. */
static bool add_terms(struct jbi_rule *rule, const struct jbi_path *path, uint32_t on_stack,
                      const int32_t *places, struct jbi_term (*slot)(int32_t))
{
    if (!JBI_LINK)
        jbi_rule_add(rule, JBI_PC, slot_at(-WORD));
    else if (on_stack & JBI_LINK)
        jbi_rule_add(rule, JBI_PC, slot(places[JBI_RETURN_COLUMN % JBI_GENERAL_REGISTERS]));
    else if (path->is_intact & JBI_LINK)
        jbi_rule_add(rule, JBI_PC, jbi_entry_rule.terms[0]);
    else
        return false;
    for (unsigned number = 0; number < JBI_GENERAL_REGISTERS; number++)
        if (on_stack & JBI_CALLEE_SAVED & BIT(number))
            jbi_rule_add(rule, number, slot(places[number]));
    return true;
}

/* A frame pointer comes first: it also holds where a callee pops its arguments, or a loop pushes.
 */
static bool make_rule(const struct jbi_path *path, struct jbi_rule *rule)
{
    if (!path->is_place)
        return false;
    unsigned base = path->is_place & BIT(JBI_FP)   ? JBI_FP
                    : path->is_place & BIT(JBI_SP) ? JBI_SP
                                                   : (unsigned)__builtin_ctz(path->is_place);
    if (path->place[base] == INT32_MIN || (base == JBI_SP && path->place[base] > -JBI_PUSHED_BYTES))
        return false;
    *rule = (struct jbi_rule){.cfa = {.base = (uint8_t)base, .offset = -path->place[base]},
                              .preserved = path->is_intact & ~path->is_saved & JBI_CALLEE_SAVED};
    return add_terms(rule, path, path->is_saved, path->saved_at, slot_at);
}

static bool is_first_visit(struct jbi_follower *follower, uint64_t address)
{
    uint64_t mark = follower->round << ROUND_SHIFT | (address & (JBI_BIT(ROUND_SHIFT) - 1));
    for (uint64_t i = jbi_mix(address);; i++) {
        uint64_t *slot = &follower->seen[i % JBI_SEEN_SLOTS];
        if (*slot == mark)
            return false;
        if (*slot >> ROUND_SHIFT != follower->round) {
            *slot = mark;
            return true;
        }
    }
}

static void queue(struct search *search, const struct jbi_path *path, uint64_t address,
                  bool is_urgent)
{
    struct jbi_follower *follower = search->follower;
    if (follower->path_count == JBI_MAX_PATHS) {
        search->reading->reach = JBI_MAY_REACH;
        return;
    }
    unsigned index =
        is_urgent ? --follower->first_path : follower->first_path + follower->path_count;
    follower->path_count++;
    follower->paths[index % JBI_MAX_PATHS] = *path;
    follower->paths[index % JBI_MAX_PATHS].address = address;
}

/* Code that only a jump table or an exception leads to has the frame that the function has at that
 * jump, or else at its first call. */
static void note_usual_frame(struct search *search, const struct jbi_path *path, bool is_jump)
{
    struct jbi_reading *reading = search->reading;
    bool is_empty = path->is_place == BIT(JBI_SP) && path->place[JBI_SP] == -JBI_PUSHED_BYTES;
    if (search->frame && !is_empty && !search->has_rule_of_jump &&
        (is_jump || !reading->has_rule) && make_rule(path, &reading->rule)) {
        reading->has_rule = true;
        search->has_rule_of_jump = is_jump;
    }
}

static void end_block(struct search *search, const struct jbi_path *path,
                      const struct jbi_instruction *last)
{
    struct jbi_modules *modules = search->follower->modules;
    uint64_t target = last->target;
    switch (last->flow) {
    case JBI_FLOW_CALL: /* It may never return, so any other way to what follows is better. */
        note_usual_frame(search, path, false);
        if (path->address != search->end)
            queue(search, path, path->address, false);
        break;
    case JBI_FLOW_BRANCH:
        queue(search, path, target, true);
        queue(search, path, path->address, true);
        break;
    case JBI_FLOW_JUMP:
        queue(search, path, target, true);
        break;
    case JBI_FLOW_JUMP_BY_POINTER: /* One into a module is taken to be the PLT's, which stays. */
        if (jbi_memory_read(modules->memory, last->target, &target, sizeof target))
            queue(search, path, target, true);
        if (!jbi_module_at(modules, target))
            search->reading->reach = JBI_MAY_REACH;
        break;
    case JBI_FLOW_JUMP_ANYWHERE:
    case JBI_FLOW_UNKNOWN:
        note_usual_frame(search, path, true);
        search->reading->reach = JBI_MAY_REACH;
        break;
    default:
        break;
    }
}

/* Returns whether it came to the goal. */
static bool run_block(struct search *search, struct jbi_path *path)
{
    struct jbi_follower *follower = search->follower;
    const struct jbi_frame *goal = search->frame;
    struct jbi_instruction instruction;
    uint64_t room = search->end ? UINT64_MAX : LONGEST_UNKNOWN_BLOCK;
    do {
        if (goal && !goal->is_at_return && path->address == goal->registers.value[JBI_PC])
            return true;
        uint8_t code[JBI_MAX_INSTRUCTION_BYTES];
        size_t size = 0;
        if (follower->steps_left && room--) {
            follower->steps_left--;
            size =
                jbi_memory_read_some(follower->modules->memory, path->address, code, sizeof code);
        }
        instruction = jbi_arch_decode(code, size, path->address);
        if (goal ? goal->is_at_return && instruction.length &&
                       path->address + instruction.length == goal->registers.value[JBI_PC]
                 : instruction.flow == JBI_FLOW_RETURN && path->is_place & BIT(JBI_SP))
            return true;
        execute(path, &instruction);
    } while (instruction.flow == JBI_FLOW_NEXT && path->address != search->end);
    end_block(search, path, &instruction);
    return false;
}

/* Turns `path` into the first one that comes to the goal. */
static bool find_path(struct search *search, struct jbi_path *path)
{
    struct jbi_follower *follower = search->follower;
    if (++follower->round >> (64 - ROUND_SHIFT)) {
        memset(follower->seen, 0, sizeof follower->seen);
        follower->round = 1;
    }
    follower->path_count = 0;
    queue(search, path, path->address, true);
    unsigned blocks_left = search->end ? MAX_BLOCKS : MAX_BLOCKS_OF_UNKNOWN_FUNCTION;
    while (follower->path_count && blocks_left) {
        *path = follower->paths[follower->first_path++ % JBI_MAX_PATHS];
        follower->path_count--;
        if (!is_first_visit(follower, path->address))
            continue;
        blocks_left--;
        if (run_block(search, path))
            return true;
    }
    if (follower->path_count)
        search->reading->reach = JBI_MAY_REACH;
    return false;
}

void jbi_follow(struct jbi_follower *follower, uint64_t entry, uint64_t end,
                const struct jbi_frame *frame, struct jbi_reading *reading)
{
    struct search search = {follower, end, frame, reading, false};
    reading->reach = JBI_CANNOT_REACH;
    reading->has_rule = false;
    struct jbi_path path = {entry, .is_intact = JBI_KEPT_REGISTERS, .is_place = BIT(JBI_SP),
                            .place[JBI_SP] = -JBI_PUSHED_BYTES};
    if (find_path(&search, &path)) {
        reading->has_rule = make_rule(&path, &reading->rule);
        reading->reach = reading->has_rule ? JBI_REACHES : JBI_MAY_REACH;
    }
}

static struct jbi_term term_of(int32_t place, bool is_loaded)
{
    int64_t base = ((int64_t)place + REGISTER_SPACING / 2) / REGISTER_SPACING;
    return (struct jbi_term){.base = (uint8_t)base % JBI_GENERAL_REGISTERS,
                             .offset = (int32_t)(place - base * REGISTER_SPACING),
                             .is_loaded = is_loaded};
}

static struct jbi_term slot_of(int32_t place)
{
    return term_of(place, true);
}

bool jbi_follow_to_return(struct jbi_follower *follower, uint64_t end,
                          const struct jbi_frame *frame, struct jbi_rule *rule)
{
    struct jbi_reading unused;
    struct search search = {follower, end, NULL, &unused, false};
    struct jbi_path path = {frame->registers.value[JBI_PC], .is_intact = JBI_KEPT_REGISTERS,
                            .is_place = FOLLOWED_REGISTERS};
    for (int number = 0; number < JBI_GENERAL_REGISTERS; number++)
        path.place[number] = number * REGISTER_SPACING;
    if (frame->is_at_return)
        overwrite(&path, JBI_LINK);
    if (path.address == end || !find_path(&search, &path))
        return false;
    struct jbi_rule found = {.cfa = term_of(path.place[JBI_SP], false),
                             .preserved = path.is_intact & JBI_CALLEE_SAVED};
    found.cfa.offset += JBI_PUSHED_BYTES;
    /* A slot below the stack pointer is that of the next function, after a call that never returns.
     */
    if (!add_terms(&found, &path, path.is_loaded, path.place, slot_of) ||
        (found.terms[0].base == JBI_SP && found.terms[0].offset < 0))
        return false;
    *rule = found;
    return true;
}
