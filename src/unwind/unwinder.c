#include "unwind/unwinder.h"

#include "lib/unwind/walk.h"

enum {
    MAX_SITES = 1 << 18,
    ENTRY_CODE_BYTES = 96, /* A program's entry point makes its last call within this many. */
};

#define NO_RULE UINT32_MAX

/* What is known of one address. */
struct site {
    uint64_t version; /* Of the address space, when this was last checked. */
    struct mapping *mapping;
    struct live_code *code;
    uint32_t rule;
    bool has_rule, was_reported;
};

struct unwinder {
    struct jbi_target target;
    struct address_space *space;
    struct unwind_listener *listener;
    VEC(struct site) sites;
    VEC(struct jbi_rule) rules;
    struct u64map site_index, rule_index;
};

static void release_site(struct site *site)
{
    shared_release((struct shared *)site->mapping);
    shared_release((struct shared *)site->code);
}

static void forget_sites(struct unwinder *unwinder)
{
    VEC_FOR (site, unwinder->sites)
        release_site(site);
    VEC_FREE(unwinder->sites);
    VEC_FREE(unwinder->rules);
    u64map_free(&unwinder->site_index);
    u64map_free(&unwinder->rule_index);
}

/* NULL if there is no code at the address. Valid until the next call. */
static struct site *site_at(struct unwinder *unwinder, uint64_t address)
{
    uint64_t index = u64map_get(&unwinder->site_index, address);
    struct site *site = index ? &unwinder->sites.items[index - 1] : NULL;
    if (site && site->version == unwinder->space->version)
        return site;
    struct mapping *mapping = address_space_mapping_at(unwinder->space, address);
    if (!mapping)
        return NULL;
    if (!site) {
        VEC_PUSH(unwinder->sites, (struct site){0});
        *u64map_slot(&unwinder->site_index, address) = unwinder->sites.count;
        site = &unwinder->sites.items[unwinder->sites.count - 1];
    }
    struct live_code *code = address_space_code_at(unwinder->space, address);
    if (site->mapping != mapping || site->code != code) {
        release_site(site);
        *site = (struct site){.mapping = mapping, .code = code};
        shared_hold((struct shared *)mapping);
        shared_hold((struct shared *)code);
    }
    site->version = unwinder->space->version;
    return site;
}

static bool read_tables(const struct site *site, uint64_t address, struct jbi_rule *rule)
{
    struct jbi_fde fde;
    struct binary *binary = site->mapping->binary;
    uint64_t own_address = mapping_module_address(site->mapping, address);
    if (binary_find_fde(binary, own_address, &fde))
        return jbi_cfi_rule(&fde, own_address, rule);
    if (binary->elf && own_address - elf_file_entry_point(binary->elf) < ENTRY_CODE_BYTES &&
        elf_file_entry_point(binary->elf)) {
        *rule = (struct jbi_rule){.kind = JBI_RULE_OUTERMOST};
        return true;
    }
    uint64_t announced_address = site->code ? address - site->code->moved_by : 0;
    return site->code && jbi_cfi_scan(&site->code->unwind_table, announced_address, &fde) &&
           jbi_cfi_rule(&fde, announced_address, rule);
}

static const struct jbi_rule *find_rule(struct jbi_target *target, uint64_t address)
{
    struct unwinder *unwinder = (struct unwinder *)target;
    struct site *site = site_at(unwinder, address);
    if (site && !site->has_rule) {
        struct jbi_rule rule;
        site->has_rule = true;
        site->rule = read_tables(site, address, &rule)
                         ? VEC_INTERN(unwinder->rules, &unwinder->rule_index, &rule)
                         : NO_RULE;
    }
    return site && site->rule != NO_RULE ? &unwinder->rules.items[site->rule] : NULL;
}

static bool is_code(struct jbi_target *target, uint64_t address)
{
    return site_at((struct unwinder *)target, address) != NULL;
}

struct unwinder *unwinder_new(struct address_space *space, struct unwind_listener *listener)
{
    struct unwinder *unwinder = xcalloc(1, sizeof *unwinder);
    unwinder->target = (struct jbi_target){.is_code = is_code, .find_rule = find_rule};
    unwinder->space = space;
    unwinder->listener = listener;
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (unwinder)
        forget_sites(unwinder);
    free(unwinder);
}

void unwinder_walk(struct unwinder *unwinder, const struct thread_snapshot *snapshot,
                   struct unwound_stack *stack)
{
    if (unwinder->sites.count > MAX_SITES)
        forget_sites(unwinder);
    unwinder->target.stack = snapshot->stack;
    unwinder->target.stack_size = snapshot->stack_size;
    unwinder->target.stack_address = snapshot->registers.value[JBI_SP];
    struct jbi_frame frame = {.registers = snapshot->registers};
    enum jbi_step step = JBI_STEPPED;
    for (stack->frames.count = 0; step == JBI_STEPPED;) {
        uint64_t address = jbi_frame_address(&frame), pc = frame.registers.value[JBI_PC];
        step = stack->frames.count > snapshot->stack_size
                   ? JBI_CUT
                   : jbi_walk_step(&unwinder->target, &frame);
        /* Nothing called a signal trampoline, so its return address is its first instruction. */
        if (step == JBI_STEPPED && !frame.is_at_return)
            address = pc;
        VEC_PUSH(stack->frames, (struct unwound_frame){.address = address});
        struct site *site = site_at(unwinder, address);
        if (site && !site->was_reported) {
            site->was_reported = true;
            unwinder->listener->on_new_address(unwinder->listener, address, snapshot->time_ns);
        }
    }
    stack->root = step == JBI_AT_ROOT ? ROOT_THREAD : ROOT_CUT;
}
