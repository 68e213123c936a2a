/* The order in which the core's ways of stepping are tried. Any but a table's makes this frame and
 * all further out inferred. */
#include "lib/crash/walker.h"

enum {
    MAX_STEPS = 1 << 26,
    MAX_SIGNAL_FRAMES = 1 << 16,
    MAX_SCANS = 1 << 20,
    MAX_SKIPPED_FRAMES = 256,
    WORD = sizeof(uint64_t),
};

struct jbi_walker jbi_walker_start(struct jbi_sites *sites, const struct jbi_origin *origin)
{
    sites->first_sp = origin->frame.registers.value[JBI_SP];
    return (struct jbi_walker){.sites = sites, .at = *origin};
}

/* The core would refuse a context whose program counter is wild, which is just when it counts. */
static enum jbi_step step_out_of_handler(struct jbi_walker *walker)
{
    mcontext_t context;
    uint64_t address = walker->at.frame.registers.value[JBI_SP] + offsetof(ucontext_t, uc_mcontext);
    if (++walker->signal_frames > MAX_SIGNAL_FRAMES ||
        !jbi_memory_read(&walker->sites->memory, address, &context, sizeof context))
        return JBI_LOST;
    walker->at = jbi_arch_origin(&context);
    walker->sites->first_sp = walker->at.frame.registers.value[JBI_SP];
    return JBI_STEPPED;
}

/* Takes a rule that holds if the code was entered by a call, unless the stack says otherwise. */
static bool step_as_called(struct jbi_sites *sites, struct jbi_rule rule, struct jbi_frame *frame,
                           bool is_wild)
{
    struct jbi_target *target = &sites->target;
    struct jbi_frame caller = *frame;
    if (jbi_apply_rule(target, &rule, &caller) != JBI_STEPPED)
        return false;
    const struct jbi_site *site = jbi_site_of(sites, &caller);
    bool is_planted = site->source == JBI_STATED && site->rule.kind != JBI_RULE_CALL;
    /* A JIT redirects its calls while their old targets still run. */
    bool may_be_patched = site->is_announced && caller.pc_slot != frame->registers.value[JBI_SP];
    sites->trust = JBI_TRUST_READABLE;
    struct jbi_frame traced = caller;
    bool fits =
        is_planted || (may_be_patched || is_wild
                           ? jbi_call_before(target, caller.registers.value[JBI_PC]).is_call
                           : jbi_can_have_called(target, frame, &traced, true) != JBI_CANNOT_REACH);
    sites->trust = JBI_TRUST_AFTER_CALL;
    if (fits)
        *frame = caller;
    return fits;
}

/* Code that is entered by a jump, as a loop or a trace is, has a frame that its start does not
 * build. Its way out still tells. */
static bool step_by_reading(struct jbi_sites *sites, const struct jbi_site *site,
                            struct jbi_frame *frame)
{
    uint64_t end = site->end;
    struct jbi_rule rule;
    return step_as_called(sites, site->rule, frame, false) ||
           (end && jbi_follow_to_return(&sites->follower, end, frame, &rule) &&
            step_as_called(sites, rule, frame, false));
}

static bool leads_to(struct jbi_target *target, struct jbi_frame frame, uint64_t pc_slot)
{
    for (unsigned i = 0; i < MAX_SKIPPED_FRAMES && frame.pc_slot < pc_slot; i++)
        if (jbi_step_surely(target, &frame) != JBI_STEPPED &&
            jbi_step_by_scan(target, &frame) != JBI_SCANNED)
            return false;
    return frame.pc_slot == pc_slot;
}

/* Code that leaves the frame pointer alone has that of a frame further out, which gives a true
 * return address but skips those between. A scan finds them. */
static enum jbi_step step_unsurely(struct jbi_sites *sites, struct jbi_frame *frame, bool has_usual)
{
    struct jbi_target *target = &sites->target;
    struct jbi_frame guessed = *frame, scanned = *frame;
    bool has_guess = jbi_step_by_guess(target, &guessed) == JBI_GUESSED;
    sites->trust = JBI_TRUST_KNOWN_CODE;
    if (!(has_guess && has_usual) && jbi_step_by_scan(target, &scanned) == JBI_SCANNED &&
        (!has_guess ||
         (scanned.pc_slot < guessed.pc_slot && leads_to(target, scanned, guessed.pc_slot)))) {
        *frame = scanned;
        return has_guess ? JBI_GUESSED : JBI_SCANNED;
    }
    if (has_guess)
        *frame = guessed;
    return has_guess ? JBI_GUESSED : JBI_LOST;
}

static enum jbi_step step(struct jbi_walker *walker)
{
    struct jbi_sites *sites = walker->sites;
    struct jbi_frame *frame = &walker->at.frame;
    uint64_t pc = frame->registers.value[JBI_PC];
    if (++walker->steps > MAX_STEPS)
        return JBI_LOST;
    sites->trust = JBI_TRUST_AFTER_CALL;
    sites->unannounced_pc = 0;
    const struct jbi_site *site = jbi_site_of(sites, frame);
    enum jbi_source source = site->source;
    bool is_unknown = !site->owner;
    bool is_wild =
        !frame->is_at_return && source != JBI_STATED && !site->is_announced &&
        (walker->at.is_fetch_fault || (is_unknown && !jbi_memory_is_readable(&sites->memory, pc)));
    if (source == JBI_STATED) {
        if (site->rule.kind == JBI_RULE_SIGNAL && !site->is_announced)
            return step_out_of_handler(walker);
        enum jbi_step result = jbi_step_surely(&sites->target, frame);
        if (result == JBI_STEPPED || result == JBI_OUTERMOST)
            return result;
    } else if (is_wild ? step_as_called(sites, jbi_entry_rule, frame, true)
                       : source == JBI_READ && step_by_reading(sites, site, frame)) {
        return JBI_GUESSED;
    }
    if (++walker->scans > MAX_SCANS)
        return JBI_LOST;
    walker->is_after_gap = source == JBI_STATED;
    sites->unannounced_pc = is_unknown && !is_wild ? pc : 0;
    return step_unsurely(sites, frame, source == JBI_USUAL);
}

static bool has_moved(enum jbi_step result)
{
    return result == JBI_STEPPED || result == JBI_GUESSED || result == JBI_SCANNED;
}

static bool reaches_root(struct jbi_walker walker)
{
    uint64_t first_sp = walker.sites->first_sp;
    enum jbi_step result;
    while (has_moved(result = step(&walker)))
        continue;
    walker.sites->first_sp = first_sp;
    return result == JBI_OUTERMOST;
}

bool jbi_walker_next(struct jbi_walker *walker, struct jbi_stop *stop)
{
    if (walker->has_ended)
        return false;
    *stop = (struct jbi_stop){jbi_frame_address(&walker->at.frame),
                              walker->is_inferred ? JB_FRAME_INFERRED : 0,
                              walker->at.frame.is_at_return};
    stop->flags |= walker->is_after_gap ? JB_FRAME_AFTER_GAP : 0;
    walker->has_gap |= walker->is_after_gap;
    walker->is_after_gap = false;
    enum jbi_step result = step(walker);
    if (result == JBI_SCANNED && !walker->is_scan_proven) {
        walker->is_scan_proven = reaches_root(*walker);
        result = walker->is_scan_proven ? result : JBI_LOST;
    }
    walker->is_inferred |= result != JBI_STEPPED;
    walker->has_ended = !has_moved(result);
    stop->flags |= result == JBI_OUTERMOST && !walker->has_gap ? JB_FRAME_OUTERMOST : 0;
    return true;
}
