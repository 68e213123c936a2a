#include "unwind/code_reader.h"
#include "unwind/paths.h"

enum { BUDGET = 2000, LARGEST_FUNCTION_BYTES = 64 << 10 };

struct search {
    struct paths paths;
    struct jbi_rule *rule;
    enum jbi_reach reach;
    bool is_goal_near, is_goal_after_call;
};

static bool at_block_start(struct paths *paths, struct path *path)
{
    struct search *search = (struct search *)paths;
    if (path->address != paths->goal)
        return true;
    /* After a final call, a return address is also the next function's entry. */
    if (search->is_goal_after_call && !path->is_after_call) {
        u64map_remove(&paths->visited, paths->goal);
        search->reach = path->has_jumped ? JBI_MAY_REACH : search->reach;
        return false;
    }
    bool is_sure = !path->is_doubtful && rule_since_entry(&path->state, search->rule);
    /* Past a call that may be final, this can be the next function's code. */
    is_sure = is_sure && (!path->has_crossed_final_call || search->rule->cfa.base == JBI_FP);
    search->reach = is_sure ? JBI_REACHES : JBI_MAY_REACH;
    paths->budget = 0;
    return false;
}

static void at_exit(struct paths *paths, struct path *path, const struct effect *effect)
{
    struct search *search = (struct search *)paths;
    struct target_memory *memory = paths->code->memory;
    const struct derived *load = derivation_of(&paths->symbols, effect->target);
    bool is_loaded = load && load->how == DERIVED_LOAD;
    if (effect->flow == FLOW_RETURN && is_loaded && load->a.symbol == initial_value(JBI_SP).symbol)
        return;
    uint64_t target;
    if (is_loaded && load->a.symbol == SYMBOL_ZERO && /* As in a PLT entry. */
        memory->read(memory, (uint64_t)load->a.offset, &target, sizeof target) == sizeof target) {
        paths_add(paths, path, target);
        return;
    }
    search->reach = JBI_MAY_REACH;
    if (!search->is_goal_near)
        paths->budget = 0;
}

enum jbi_reach code_read_from_entry(struct code_cache *code, uint64_t entry,
                                    const struct jbi_frame *frame, struct jbi_rule *rule)
{
    uint64_t pc = frame->registers.value[JBI_PC];
    struct search search = {
        .paths = {code, at_block_start, at_exit, .goal = pc, .budget = BUDGET},
        .rule = rule,
        .is_goal_after_call = frame->is_at_return,
        .reach = JBI_CANNOT_REACH,
        .is_goal_near = pc - entry < LARGEST_FUNCTION_BYTES,
    };
    paths_start(&search.paths, entry, false);
    paths_run(&search.paths);
    bool is_complete = search.paths.budget && !search.paths.met_unreadable_code;
    paths_free(&search.paths);
    return search.reach == JBI_CANNOT_REACH && !is_complete ? JBI_MAY_REACH : search.reach;
}
