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
    if (rule->cfa.base != JBI_SP || caller.pc_slot == frame->registers.value[JBI_SP])
        return; /* No other block needs it: it has a frame pointer, or no frame. */
    struct known_exit found = {region, caller.registers.value[JBI_PC], rule};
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
        if (exit->region == region && jbi_apply_rule(target, exit->rule, &caller) == JBI_STEPPED &&
            caller.registers.value[JBI_PC] == exit->return_address)
            return exit->rule;
    }
    return NULL;
}
