#include "model/roles.h"

#include "model/code_map.h"
#include "runtimes/runtime.h"

#include <xxhash.h>

const char *const role_names[] = {
    [ROLE_FUNCTION] = "function",
    [ROLE_LOOP] = "loop",
    [ROLE_ENTRY] = "entry",
    [ROLE_BRIDGE] = "bridge",
    [ROLE_TRACE] = "trace",
    [ROLE_PART] = "part",
    [ROLE_TRAMPOLINE] = "trampoline",
    [ROLE_PRECOMPILED] = "precompiled",
    [ROLE_INTERPRETER] = "interpreter",
    [ROLE_STUB] = "stub",
    [ROLE_REPEAT] = "repeat",
};

/* Each u64map has indexes of codes, plus 1. */
struct assigner {
    struct compiles *compiles;
    bool *has_plain_stubs;        /* For each process. */
    struct u64map replaced_lines; /* Of perf maps, by all that they say. */
    struct u64map first_blocks;   /* By process and function. */
    struct u64map numbered_units; /* By process and the JIT's own number, or 0 for the latest. */
};

const struct compiler *compiler_of(const struct profile *profile, uint32_t function,
                                   uint32_t process)
{
    static const struct compiler unknown = {0};
    const char *library = profile->functions.items[function].library;
    const struct runtime *runtime = strcmp(library, LIBRARY_GENERATED) == 0
                                        ? profile->processes.items[process].adapted_runtime
                                        : runtime_named(library);
    return runtime ? &runtime->compiler : &unknown;
}

static bool is_same_code(const struct code *a, const struct code *b)
{
    return a->address == b->address && a->size == b->size && strcmp(a->name, b->name) == 0;
}

/* A forked child may announce again what it got from its parent. */
static bool is_inherited(const struct profile *profile, const struct code *code)
{
    const struct process *child = &profile->processes.items[code->process];
    if (child->forked_from == NO_ID)
        return false;
    uint32_t found =
        code_map_find(profile->code_map, child->forked_from, code->address, child->start_ns).code;
    return found != NO_ID && is_same_code(code, &profile->codes.items[found]);
}

/* Without times, a line that comes again cannot be told from a new compile in the same place. */
static bool repeats_a_line(struct assigner *assigner, uint32_t index)
{
    const struct profile *profile = assigner->compiles->profile;
    const struct code *code = &profile->codes.items[index];
    if (!code->is_undated)
        return false;
    uint64_t end_ns, key = XXH3_64bits_withSeed(code->name, strlen(code->name),
                                                hash_u64(code->address) + code->process);
    uint64_t earlier = u64map_get(&assigner->replaced_lines, key);
    if (code_map_was_replaced(profile->code_map, index, &end_ns))
        *u64map_slot(&assigner->replaced_lines, key) = index + 1;
    return earlier && is_same_code(code, &profile->codes.items[earlier - 1]);
}

static enum role reported_role(const struct load_events *events)
{
    static const enum role roles[] = {
        [JB_UNIT_FUNCTION] = ROLE_FUNCTION, [JB_UNIT_LOOP] = ROLE_LOOP,
        [JB_UNIT_ENTRY] = ROLE_ENTRY,       [JB_UNIT_BRIDGE] = ROLE_BRIDGE,
        [JB_UNIT_PART] = ROLE_PART,
    };
    enum role role = events->compiled ? roles[events->compiled->unit] : ROLE_FUNCTION;
    return role == ROLE_FUNCTION && events->attached ? ROLE_BRIDGE : role;
}

/* A function's first block stands for its compile. */
static enum role role_of_block(struct assigner *assigner, uint32_t index)
{
    const struct code *code = &assigner->compiles->profile->codes.items[index];
    uint64_t *first =
        u64map_slot(&assigner->first_blocks, key_of_pair(code->process, code->function));
    if (!*first) {
        *first = index + 1;
        return ROLE_FUNCTION;
    }
    assigner->compiles->loads.items[index].parent = (uint32_t)*first - 1;
    return ROLE_PART;
}

static enum role role_of(struct assigner *assigner, uint32_t index)
{
    const struct profile *profile = assigner->compiles->profile;
    const struct code *code = &profile->codes.items[index];
    const struct function *function = &profile->functions.items[code->function];
    const struct load_events *events = assigner->compiles->loads.items[index].events;
    if (strcmp(code->tier, TIER_STUB) == 0 ||
        (assigner->has_plain_stubs[code->process] && !code->details &&
         strcmp(function->library, LIBRARY_GENERATED) == 0))
        return ROLE_STUB;
    if (strcmp(code->tier, TIER_INTERPRETED) == 0)
        return *function->file || function->line ? ROLE_TRAMPOLINE : ROLE_INTERPRETER;
    if (strcmp(code->tier, TIER_PRECOMPILED) == 0)
        return ROLE_PRECOMPILED;
    if (is_inherited(profile, code) || repeats_a_line(assigner, index))
        return ROLE_REPEAT;
    if (events && (events->compiled || events->attached))
        return reported_role(events);
    const struct compiler *compiler = compiler_of(profile, code->function, code->process);
    if (compiler->unit == COMPILES_BLOCKS)
        return role_of_block(assigner, index);
    return compiler->unit == COMPILES_TRACES || code->marks & MARK_TRACE ? ROLE_TRACE
                                                                         : ROLE_FUNCTION;
}

/* A part that names no parent belongs to the unit with its number, or else to the latest. */
static void find_parent(struct assigner *assigner, uint32_t index)
{
    struct load *loads = assigner->compiles->loads.items, *load = &loads[index];
    const struct activity *compiled = load->events->compiled, *attached = load->events->attached;
    uint32_t parent = attached ? attached->parent : compiled ? compiled->parent : NO_ID;
    if (compiled) {
        uint64_t latest = compiled->process, numbered = hash_u64(compiled->number) + latest;
        if (role_is_compile(load->role)) {
            *u64map_slot(&assigner->numbered_units, latest) = index + 1;
            *u64map_slot(&assigner->numbered_units, numbered) = index + 1;
        } else if (load->role == ROLE_PART && parent == NO_ID) {
            parent = (uint32_t)u64map_get(&assigner->numbered_units, numbered) - 1;
        }
    }
    if (parent < index && loads[parent].role == ROLE_PART)
        parent = loads[parent].parent;
    if (parent < index && (load->role == ROLE_PART || load->role == ROLE_BRIDGE))
        load->parent = parent;
}

/* The interpreter gives the runtime away. */
static bool *find_plain_stubs(const struct profile *profile)
{
    bool *by_process = xcalloc(profile->processes.count, sizeof *by_process);
    VEC_FOR (code, profile->codes)
        if (strcmp(code->tier, TIER_INTERPRETED) == 0)
            by_process[code->process] |=
                compiler_of(profile, code->function, code->process)->has_plain_stubs;
    return by_process;
}

void roles_assign(struct compiles *compiles)
{
    AUTO(free) bool *has_plain_stubs = find_plain_stubs(compiles->profile);
    struct assigner assigner = {compiles, .has_plain_stubs = has_plain_stubs};
    for (uint32_t i = 0; i < compiles->loads.count; i++) {
        struct load *load = &compiles->loads.items[i];
        load->parent = NO_ID;
        load->role = role_of(&assigner, i);
        load->is_osr |= (compiles->profile->codes.items[i].marks & MARK_OSR) != 0;
        if (load->events)
            find_parent(&assigner, i);
    }
    u64map_free(&assigner.replaced_lines);
    u64map_free(&assigner.first_blocks);
    u64map_free(&assigner.numbered_units);
}
