#include "unwind/exits.h"

#define FOR_EACH_EXIT(exit, exits)                                                                 \
    for (const struct known_exit *exit = (exits)->all;                                             \
         exit < (exits)->all + MIN((exits)->count, COUNT_OF((exits)->all)); exit++)

/* 0 unless the address is in generated code. */
static uint64_t region_of(const struct exits *exits, uint64_t address)
{
    const struct mapping *mapping = address_space_mapping_at(exits->space, address);
    return mapping && mapping->binary->kind == MODULE_MEMORY ? mapping->address : 0;
}

void exits_note(struct exits *exits, struct jbi_target *target, const struct jbi_frame *frame,
                const struct jbi_rule *rule)
{
    struct jbi_frame caller = *frame;
    uint64_t region = rule ? region_of(exits, jbi_frame_address(frame)) : 0;
    if (!region || jbi_apply_rule(target, rule, &caller) != JBI_STEPPED ||
        region_of(exits, jbi_frame_address(&caller)))
        return;
    bool has_fixed_frame =
        rule->cfa.base == JBI_SP && caller.pc_slot != frame->registers.value[JBI_SP];
    struct known_exit found = {region, caller.registers.value[JBI_PC],
                               has_fixed_frame ? rule : NULL};
    FOR_EACH_EXIT (exit, exits)
        if (memcmp(exit, &found, sizeof found) == 0)
            return;
    exits->all[exits->count++ % COUNT_OF(exits->all)] = found;
}

const struct jbi_rule *exits_lend_rule(const struct exits *exits, struct jbi_target *target,
                                       const struct jbi_frame *frame)
{
    uint64_t region = exits->count ? region_of(exits, jbi_frame_address(frame)) : 0;
    FOR_EACH_EXIT (exit, exits) {
        struct jbi_frame caller = *frame;
        if (exit->region == region && exit->shared_rule &&
            jbi_apply_rule(target, exit->shared_rule, &caller) == JBI_STEPPED &&
            caller.registers.value[JBI_PC] == exit->return_address)
            return exit->shared_rule;
    }
    return NULL;
}

bool exits_rule_out(const struct exits *exits, uint64_t return_address, uint64_t pc)
{
    /* Code that is called from many places, as a library's is, gives no such hint. */
    enum { FEW_CALLERS = 2 };
    uint64_t region = exits->count ? region_of(exits, pc) : 0, callers[FEW_CALLERS] = {0};
    if (!region || region_of(exits, return_address - 1))
        return false;
    FOR_EACH_EXIT (exit, exits) {
        if (exit->region != region)
            continue;
        size_t i = 0;
        while (i < FEW_CALLERS && callers[i] && callers[i] != exit->return_address)
            i++;
        if (exit->return_address == return_address || i == FEW_CALLERS)
            return false;
        callers[i] = exit->return_address;
    }
    return callers[0] != 0;
}
