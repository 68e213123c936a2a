/* The order in which the core's ways of stepping are tried. Any but a table's makes this frame and
 * all further out inferred. */
#include "lib/crash/walker.h"

#include "lib/registry/registry.h"

enum {
    MAX_STEPS = 1 << 26,
    MAX_SIGNAL_FRAMES = 1 << 16,
    MAX_SCANS = 1 << 20,
    MAX_SKIPPED_FRAMES = 256,
    MAX_STALE_CANDIDATES = 64,
    MAX_CHECKED_CALLS = 16,
    MAX_SEARCHED_WORDS = 4096,
    WORD = sizeof(uint64_t),
};

struct jbi_walker jbi_walker_start(struct jbi_sites *sites, const struct jbi_origin *origin)
{
    sites->first_sp = origin->frame.registers.value[JBI_SP];
    return (struct jbi_walker){.sites = sites, .at = *origin};
}

/* It is lost by following a frame record, which may lie anywhere in its frame. */
static bool knows_sp(const struct jbi_frame *frame)
{
    return !JBI_LINK || frame->registers.known & JBI_BIT(JBI_SP);
}

/* The core would refuse a context whose program counter is wild, which is just when it counts. */
static enum jbi_step step_out_of_handler(struct jbi_walker *walker)
{
    mcontext_t context;
    uint64_t address = walker->at.frame.registers.value[JBI_SP] + jbi_arch_context_place;
    if (!knows_sp(&walker->at.frame) || ++walker->signal_frames > MAX_SIGNAL_FRAMES ||
        !jbi_memory_read(&walker->sites->memory, address, &context, sizeof context))
        return JBI_LOST;
    walker->at = jbi_origin_of(&context);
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

/* Generated code may push a return address and jump, which leaves no call before the address. */
static bool step_as_jumped_to(struct jbi_sites *sites, struct jbi_rule rule,
                              struct jbi_frame *frame)
{
    struct jbi_frame caller = *frame;
    if (jbi_apply_rule(&sites->target, &rule, &caller) != JBI_STEPPED)
        return false;
    uint64_t pc = caller.registers.value[JBI_PC];
    const struct jbi_site *site = jbi_site_of(sites, &caller);
    /* The end of one function is the start of the next, and a pointer to that is no caller. */
    if (!site->is_announced || pc == site->end || jbi_call_before(&sites->target, pc).is_call)
        return false;
    *frame = caller;
    return true;
}

/* Code that is entered by a jump, as a loop or a trace is, has a frame that its start does not
 * build. Its way out still tells. */
static bool step_by_reading(struct jbi_sites *sites, const struct jbi_site *site,
                            struct jbi_frame *frame)
{
    uint64_t end = site->end;
    struct jbi_rule rule = site->rule, way_out;
    if (step_as_called(sites, rule, frame, false))
        return true;
    if (end && jbi_follow_to_return(&sites->follower, end, frame, &way_out))
        return step_as_called(sites, way_out, frame, false) ||
               step_as_jumped_to(sites, way_out, frame);
    return step_as_jumped_to(sites, rule, frame);
}

/* A table may count from the stack pointer, while the code shows that a frame pointer is kept. */
static bool step_without_sp(struct jbi_sites *sites, struct jbi_frame *frame)
{
    uint64_t address = jbi_frame_address(frame);
    const struct jbi_module *module = jbi_module_at(&sites->modules, address);
    struct jbi_fde fde;
    struct jbi_rule rule;
    return module && jbi_module_fde(&sites->modules, module, address, &fde) &&
           sites->target.trace(&sites->target, fde.start, frame, &rule) == JBI_REACHES &&
           jbi_apply_rule(&sites->target, &rule, frame) == JBI_STEPPED;
}

/* Whether `caller` made a direct call that cannot have led to the native frame `callee`. */
static bool called_another(struct jbi_sites *sites, const struct jbi_frame *caller,
                           const struct jbi_frame *callee)
{
    uint64_t address = jbi_frame_address(callee);
    struct jbi_call call = jbi_call_before(&sites->target, caller->registers.value[JBI_PC]);
    const struct jbi_module *module = jbi_module_at(&sites->modules, address);
    struct jbi_fde fde;
    struct jbi_rule unused;
    if (!module || !caller->is_at_return || !call.target || call.may_be_indirect)
        return false;
    /* No jump leads to a catch block, so its own function is not followed. */
    if (jbi_module_fde(&sites->modules, module, address, &fde) && fde.start == call.target)
        return false;
    return sites->target.trace(&sites->target, call.target, callee, &unused) == JBI_CANNOT_REACH;
}

/* Calls that are over leave whole chains of frames, which unwind well. Such a chain joins the live
 * stack at a slot that a later call has written, and that call went elsewhere. */
static bool is_stale(struct jbi_sites *sites, struct jbi_frame frame)
{
    for (unsigned i = 0; i < MAX_CHECKED_CALLS; i++) {
        struct jbi_frame callee = frame;
        if (jbi_step_surely(&sites->target, &frame) != JBI_STEPPED)
            return false;
        if (called_another(sites, &frame, &callee))
            return true;
    }
    return false;
}

/* A direct call of native code reaches generated code only by a tail call. If generated code is
 * also next on the stack, that may as well be the caller, and the frames between stale. */
static bool may_be_stale(struct jbi_sites *sites, const struct jbi_frame *frame,
                         struct jbi_frame caller)
{
    struct jbi_call call = jbi_call_before(&sites->target, caller.registers.value[JBI_PC]);
    if (!jbi_site_of(sites, frame)->is_announced || jbi_site_of(sites, &caller)->is_announced ||
        !call.target || call.may_be_indirect || !jbi_module_at(&sites->modules, call.target))
        return false;
    for (unsigned i = 0; i < MAX_CHECKED_CALLS; i++) {
        if (jbi_step_surely(&sites->target, &caller) != JBI_STEPPED)
            return false;
        if (jbi_site_of(sites, &caller)->is_announced)
            return jbi_can_have_called(&sites->target, frame, &caller, true) != JBI_CANNOT_REACH;
    }
    return false;
}

static bool step_by_live_scan(struct jbi_sites *sites, struct jbi_frame *frame)
{
    struct jbi_frame rest = *frame;
    for (unsigned i = 0; i < MAX_STALE_CANDIDATES; i++) {
        struct jbi_frame caller = rest;
        if (jbi_step_by_scan(&sites->target, &caller) != JBI_SCANNED)
            return false;
        /* The scan judged later candidates by a stack pointer that is not the frame's. */
        if ((!i || jbi_can_have_called(&sites->target, frame, &caller, true) != JBI_CANNOT_REACH) &&
            !is_stale(sites, caller)) {
            if (!may_be_stale(sites, frame, caller)) {
                *frame = caller;
                return true;
            }
            sites->has_passed_possible_caller = true;
        }
        rest.registers.value[JBI_SP] = caller.pc_slot + WORD;
    }
    return false;
}

static bool leads_to(struct jbi_sites *sites, struct jbi_frame frame, uint64_t pc_slot)
{
    for (unsigned i = 0; i < MAX_SKIPPED_FRAMES && frame.pc_slot < pc_slot; i++)
        if (jbi_step_surely(&sites->target, &frame) != JBI_STEPPED &&
            !step_by_live_scan(sites, &frame))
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
    if (!(has_guess && has_usual) && step_by_live_scan(sites, &scanned) &&
        (!has_guess ||
         (scanned.pc_slot < guessed.pc_slot && leads_to(sites, scanned, guessed.pc_slot)))) {
        *frame = scanned;
        return has_guess ? JBI_GUESSED : JBI_SCANNED;
    }
    if (has_guess)
        *frame = guessed;
    return has_guess ? JBI_GUESSED : JBI_LOST;
}

/* A scan cannot judge an address in announced code that has no rule itself, or no call before it.
 * Returns whether there is one from `slot` up to `end`. */
static bool may_hide_caller(struct jbi_sites *sites, uint64_t slot, uint64_t end)
{
    struct jbi_frame frame = {.is_at_return = true};
    uint64_t *pc = &frame.registers.value[JBI_PC];
    for (unsigned i = 0; i < MAX_SEARCHED_WORDS && slot < end; i++, slot += WORD) {
        struct jbi_sighting code;
        if (!jbi_read_stack(&sites->target, slot, pc) || !jbi_registry_sight(*pc, &code) ||
            *pc == code.start)
            continue;
        if (!jbi_call_before(&sites->target, *pc).is_call ||
            jbi_site_of(sites, &frame)->source == JBI_NO_RULE)
            return true;
    }
    return false;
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
        if (!knows_sp(frame) && step_without_sp(sites, frame))
            return JBI_GUESSED;
    } else if (is_wild ? step_as_called(sites, jbi_entry_rule, frame, true)
                       : source == JBI_READ && step_by_reading(sites, site, frame)) {
        return JBI_GUESSED;
    }
    if (++walker->scans > MAX_SCANS)
        return JBI_LOST;
    walker->is_after_gap = source == JBI_STATED;
    sites->unannounced_pc = is_unknown && !is_wild ? pc : 0;
    uint64_t sp = frame->registers.value[JBI_SP];
    sites->has_passed_possible_caller = false;
    enum jbi_step result = step_unsurely(sites, frame, source == JBI_USUAL);
    /* Nothing showed that the frame record was this frame's own. */
    walker->is_after_gap |= !knows_sp(frame);
    walker->is_after_gap |= result == JBI_SCANNED && (sites->has_passed_possible_caller ||
                                                      may_hide_caller(sites, sp, frame->pc_slot));
    return result;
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
