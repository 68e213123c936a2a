#include "lib/crash/sites.h"

#include "lib/eh_frame.h"
#include "lib/registry/registry.h"

#include <sys/auxv.h>

enum {
    MAX_FOLLOWED_INSTRUCTIONS = 1 << 20,
    NEIGHBOURHOOD_BYTES = 1 << 20,
    ENTRY_CODE_BYTES = 64, /* A program's entry point makes its last call within this many. */
    MAX_FIRST_FRAME_BYTES = 64,
    OVERSHOOT_BYTES = 64 << 10,
};

static bool read_stack(struct jbi_target *target, uint64_t address, uint64_t *word)
{
    struct jbi_sites *sites = (struct jbi_sites *)target;
    if (jbi_memory_read(&sites->memory, address, word, sizeof *word))
        return true;
    *word =
        0; /* After an overflow the stack pointer is in the guard, and a scan has to cross it. */
    return address - sites->first_sp < OVERSHOOT_BYTES;
}

static bool read_code(struct jbi_target *target, uint64_t address, uint8_t *to, size_t size)
{
    return jbi_memory_read(&((struct jbi_sites *)target)->memory, address, to, size);
}

/* Where libc brings no trampoline for signal handlers, an emulator puts one outside any module. */
static bool is_stray_trampoline(struct jbi_target *target, uint64_t address)
{
    uint8_t code[JBI_SIGNAL_RETURN_BYTES];
    return JBI_LINK && read_code(target, address, code, sizeof code) &&
           jbi_arch_signal_return(code);
}

static bool is_code(struct jbi_target *target, uint64_t address)
{
    struct jbi_sites *sites = (struct jbi_sites *)target;
    struct jbi_sighting sighting;
    if (jbi_registry_sight(address, &sighting))
        return true;
    const struct jbi_module *module = jbi_module_at(&sites->modules, address);
    if (module)
        return module->code_start <= address && address < module->code_end;
    if (sites->trust == JBI_TRUST_READABLE ||
        (sites->unannounced_pc &&
         address - sites->unannounced_pc + NEIGHBOURHOOD_BYTES < 2 * NEIGHBOURHOOD_BYTES))
        return jbi_memory_is_readable(&sites->memory, address);
    uint8_t code[JBI_LOOK_BEHIND_BYTES];
    return sites->trust == JBI_TRUST_AFTER_CALL &&
           (jbi_arch_call_before(code, jbi_read_code_before(target, address + 1, code), address + 1)
                .is_call ||
            is_stray_trampoline(target, address + 1));
}

static void find_announced_rule(struct jbi_sites *sites, const struct jbi_frame *frame,
                                const struct jbi_sighting *code, struct jbi_site *site)
{
    struct jbi_table table = jbi_eh_frame_table(code->description, 0);
    struct jbi_fde fde;
    uint64_t offset = site->address - code->start;
    if (jbi_cfi_scan(&table, offset, &fde) && jbi_cfi_rule(&fde, offset, &site->rule)) {
        site->source = JBI_STATED;
    } else {
        struct jbi_reading reading;
        jbi_follow(&sites->follower, code->start, site->end, frame, &reading);
        if (reading.has_rule) {
            site->source = reading.reach == JBI_REACHES ? JBI_READ : JBI_USUAL;
            site->rule = reading.rule;
        }
    }
    JBI_FENCE(__ATOMIC_ACQUIRE); /* The table was read with plain loads. */
    if (!jbi_sighting_holds(code))
        site->source = JBI_NO_RULE;
}

static bool is_thread_entry(struct jbi_sites *sites, const struct jbi_frame *frame)
{
    uint8_t code[JBI_LOOK_BEHIND_BYTES];
    uint64_t pc = frame->registers.value[JBI_PC];
    return frame->is_at_return &&
           (pc - getauxval(AT_ENTRY) < ENTRY_CODE_BYTES ||
            jbi_arch_starts_thread(code, jbi_read_code_before(&sites->target, pc, code)));
}

/* A return address that no call left was put there by whoever made this stack. */
static bool returns_to_function_start(struct jbi_sites *sites, const struct jbi_frame *frame)
{
    uint64_t pc = frame->registers.value[JBI_PC];
    const struct jbi_module *module = jbi_module_at(&sites->modules, pc);
    struct jbi_fde fde;
    return frame->is_at_return && module && jbi_module_fde(&sites->modules, module, pc, &fde) &&
           fde.start == pc && !jbi_call_before(&sites->target, pc).is_call;
}

/* Linkers write no table for a PLT that leaves the return address in its register. */
static bool is_in_linkage_table(struct jbi_sites *sites, const struct jbi_frame *frame)
{
    uint8_t code[JBI_MAX_INSTRUCTION_BYTES];
    for (size_t into = 0; JBI_LINK && !frame->is_at_return && into < sizeof code;
         into += JBI_CODE_ALIGNMENT) {
        uint64_t start = frame->registers.value[JBI_PC] - into;
        if (jbi_memory_read(&sites->memory, start, code, sizeof code) &&
            jbi_arch_decode(code, sizeof code, start).flow == JBI_FLOW_JUMP_BY_POINTER)
            return true;
    }
    return false;
}

static void find_native_rule(struct jbi_sites *sites, const struct jbi_frame *frame,
                             const struct jbi_module *module, struct jbi_site *site)
{
    struct jbi_fde fde;
    bool has_entry = jbi_module_fde(&sites->modules, module, site->address, &fde);
    if (has_entry && jbi_cfi_rule(&fde, site->address, &site->rule))
        site->source = JBI_STATED;
    if (has_entry && !(frame->is_at_return && site->address + 1 == fde.end))
        return;
    if (jbi_signal_rule(&sites->target, frame, &site->rule)) {
        site->source = JBI_STATED;
    } else if (returns_to_function_start(sites, frame) ||
               (!has_entry && is_thread_entry(sites, frame))) {
        site->source = JBI_STATED;
        site->rule = (struct jbi_rule){.kind = JBI_RULE_OUTERMOST};
    } else if (is_in_linkage_table(sites, frame)) {
        site->source = JBI_STATED;
        site->rule = jbi_entry_rule;
    }
}

/* musl calls main, and a thread's function, from one that has no table and never returns. Its small
 * frame ends at the return address into the thread's entry. */
static bool find_rule_below_entry(struct jbi_sites *sites, const struct jbi_frame *frame,
                                  struct jbi_rule *rule)
{
    struct jbi_frame caller = {.is_at_return = true};
    uint64_t *pc = &caller.registers.value[JBI_PC];
    if (JBI_LINK || !frame->is_at_return || !(frame->registers.known & JBI_BIT(JBI_SP)))
        return false;
    for (int32_t offset = 0; offset < MAX_FIRST_FRAME_BYTES; offset += sizeof *pc) {
        if (!read_stack(&sites->target, frame->registers.value[JBI_SP] + offset, pc))
            return false;
        if (is_thread_entry(sites, &caller) && jbi_module_at(&sites->modules, *pc) &&
            jbi_call_before(&sites->target, *pc).is_call) {
            *rule = jbi_entry_rule;
            rule->preserved = 0;
            rule->cfa.offset += offset;
            return true;
        }
    }
    return false;
}

/* Code that is entered by a jump seems, from its start, to have no frame. */
static bool is_doubtful(const struct jbi_site *site)
{
    bool is_empty = !site->rule.terms[0].is_loaded ||
                    (site->rule.cfa.base == JBI_SP && site->rule.cfa.offset == JBI_PUSHED_BYTES);
    return site->source == JBI_READ ? is_empty : site->source != JBI_STATED;
}

/* Read from its start, code that pushes a return address and jumps still has that address in its
 * frame. */
static bool has_pushed_return(struct jbi_sites *sites, const struct jbi_site *site)
{
    return site->source == JBI_READ && site->is_at_return && site->rule.cfa.base == JBI_SP &&
           !jbi_call_before(&sites->target, site->address + 1).is_call;
}

struct jbi_site *jbi_site_of(struct jbi_sites *sites, const struct jbi_frame *frame)
{
    uint64_t address = jbi_frame_address(frame);
    struct jbi_sighting code;
    bool is_announced = jbi_registry_sight(address, &code);
    const struct jbi_module *module = is_announced ? NULL : jbi_module_at(&sites->modules, address);
    uint64_t owner = is_announced
                         ? jbi_mix(code.start) + (uint64_t)jbi_code_id(code.index, code.generation)
                     : module ? module->fingerprint
                              : 0;
    struct jbi_site *site = &sites->all[jbi_mix(address) % JBI_SITE_COUNT];
    if (site->address == address && site->owner == owner &&
        site->is_at_return == frame->is_at_return && (owner || site->epoch == sites->memory.epoch))
        return site;
    *site = (struct jbi_site){address,
                              owner,
                              sites->memory.epoch,
                              is_announced ? code.start + code.size : 0,
                              frame->is_at_return,
                              .is_announced = is_announced};
    if (is_announced)
        find_announced_rule(sites, frame, &code, site);
    else if (module)
        find_native_rule(sites, frame, module, site);
    else if (JBI_LINK && jbi_signal_rule(&sites->target, frame, &site->rule))
        site->source = JBI_STATED;
    if ((is_doubtful(site) || has_pushed_return(sites, site)) &&
        jbi_follow_to_return(&sites->follower, site->end, frame, &site->rule))
        site->source = JBI_READ;
    if (module && site->source == JBI_NO_RULE && find_rule_below_entry(sites, frame, &site->rule))
        site->source = JBI_READ;
    return site;
}

/* When the core looks ahead to judge a guess, a rule that was read is as good as a table's. */
static struct jbi_candidate find_rule(struct jbi_target *target, const struct jbi_frame *frame,
                                      unsigned attempt)
{
    const struct jbi_site *site = attempt ? NULL : jbi_site_of((struct jbi_sites *)target, frame);
    if (!site || site->source == JBI_NO_RULE)
        return (struct jbi_candidate){0};
    return (struct jbi_candidate){&site->rule, site->source == JBI_USUAL};
}

static enum jbi_reach trace(struct jbi_target *target, uint64_t entry,
                            const struct jbi_frame *frame, struct jbi_rule *rule)
{
    struct jbi_sites *sites = (struct jbi_sites *)target;
    uint64_t address = jbi_frame_address(frame);
    struct jbi_kept_trace *kept = &sites->traces[jbi_mix(entry + address) % JBI_KEPT_TRACES];
    if (kept->entry != entry || kept->address != address || kept->epoch != sites->memory.epoch) {
        struct jbi_sighting code;
        bool is_announced = jbi_registry_sight(entry, &code);
        *kept = (struct jbi_kept_trace){entry, address, .epoch = sites->memory.epoch};
        jbi_follow(&sites->follower, entry, is_announced ? code.start + code.size : 0, frame,
                   &kept->reading);
        /* An exception or a deoptimisation leads to places that no jump does. */
        if (is_announced && address - code.start < code.size &&
            kept->reading.reach == JBI_CANNOT_REACH)
            kept->reading.reach = JBI_MAY_REACH;
    }
    *rule = kept->reading.rule;
    return kept->reading.reach;
}

void jbi_sites_open(struct jbi_sites *sites)
{
    sites->target = (struct jbi_target){.read_stack = read_stack,
                                        .is_code = is_code,
                                        .read_code = read_code,
                                        .find_rule = find_rule,
                                        .trace = trace};
    sites->modules.memory = &sites->memory;
    sites->follower.modules = &sites->modules;
    sites->follower.steps_left = MAX_FOLLOWED_INSTRUCTIONS;
    jbi_memory_open(&sites->memory);
}

void jbi_sites_close(struct jbi_sites *sites)
{
    jbi_memory_close(&sites->memory);
}
