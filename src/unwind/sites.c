#include "unwind/sites.h"

#include "base/clock.h"
#include "unwind/code_reader.h"
#include "unwind/instruction.h"
#include "unwind/tables.h"

enum {
    MAX_SITES = 1 << 17,
    MAX_CODE_PAGES = 4096,
    FIRST_RETRY_USES = 64,
    ENTRY_CODE_BYTES = 96, /* A program's entry point makes its last call within this many. */
};

/* How long code that nobody should overwrite in silence goes unchecked. */
#define QUIET_CODE_CHECK_NS (200 * NS_PER_MS)

static const struct jbi_rule outermost_rule = {.kind = JBI_RULE_OUTERMOST};

struct site {
    uint64_t version; /* Of the address space, when this was last checked. */
    struct mapping *mapping;
    struct live_code *code;
    const struct jbi_rule *stated; /* By a table, or by what the code plainly is. */
    struct code_reading reading, prologue;
    struct code_page *page; /* NULL until the code has been read. */
    uint64_t page_changed_ns;
    uint64_t reused_ns; /* A sample from before this ran other code, which we never read. */
    uint32_t uses_without_rule;
    const struct jbi_rule *old_rule; /* By the page's old bytes. */
    bool has_old_rule, has_prologue, is_looked_up, is_reported;
    bool is_thread_entry; /* Has been found to be. */
};

static void release_site(struct site *site)
{
    shared_release((struct shared *)site->mapping);
    shared_release((struct shared *)site->code);
}

void sites_clear(struct sites *sites)
{
    VEC_FOR (site, sites->all)
        release_site(site);
    VEC_FREE(sites->all);
    u64map_free(&sites->index);
    u64map_free(&sites->traces);
    sites->exits.count = 0;
    code_cache_clear(&sites->code);
}

static bool came_after_sample(const struct sites *sites, const struct site *site)
{
    return site->reused_ns > sites->code.time_ns;
}

static struct site *update_site(struct sites *sites, struct site *site, uint64_t address)
{
    const struct address_space *space = sites->code.space;
    if (site && !site->reused_ns && address_space_is_same_at(space, address, site->version)) {
        site->version = space->version;
        return site;
    }
    struct mapping *mapping = address_space_mapping_at(space, address);
    if (!mapping)
        return NULL;
    struct live_code *code = address_space_code_at(space, address);
    const struct reuse *reuse = address_space_reuse_since(space, address, sites->code.time_ns);
    if (site && site->code && reuse && site->code->time_ns == reuse->earlier_load_ns &&
        !came_after_sample(sites, site))
        return site; /* What we knew is what ran. */
    if (!site) {
        VEC_PUSH(sites->all, (struct site){0});
        *u64map_slot(&sites->index, address) = sites->all.count;
        site = &sites->all.items[sites->all.count - 1];
    }
    if (site->mapping != mapping || site->code != code || reuse) {
        sites->replaced_count += site->mapping != NULL;
        release_site(site);
        *site = (struct site){.mapping = mapping, .code = code};
        shared_hold((struct shared *)mapping);
        shared_hold((struct shared *)code);
    }
    site->reused_ns = reuse ? reuse->time_ns : 0;
    site->version = space->version;
    return site;
}

/* NULL if there is no code at the address. Valid until the next call. */
static inline struct site *site_at(struct sites *sites, uint64_t address)
{
    uint64_t index = u64map_get(&sites->index, address);
    struct site *site = index ? &sites->all.items[index - 1] : NULL;
    return site && site->version == sites->code.space->version ? site
                                                               : update_site(sites, site, address);
}

static bool is_code(struct jbi_target *target, uint64_t address)
{
    return site_at((struct sites *)target, address) != NULL;
}

static bool read_code(struct jbi_target *target, uint64_t address, uint8_t *to, size_t size)
{
    return code_cache_read(&((struct sites *)target)->code, address, to, size) == size;
}

static bool runs_straight_to(struct sites *sites, uint64_t from, uint64_t address)
{
    AUTO(vec) struct symbols symbols = {0};
    struct machine_state state;
    state_init(&state);
    for (;;) {
        uint8_t code[MAX_INSTRUCTION_BYTES];
        size_t size = code_cache_read(&sites->code, from, code, sizeof code);
        struct effect effect = instruction_execute(code, size, from, &state, &symbols);
        from += effect.length;
        if (from > address || effect.flow == FLOW_STOP || effect.flow == FLOW_JUMP ||
            effect.flow == FLOW_RETURN)
            return from > address;
    }
}

static bool is_thread_entry(struct sites *sites, const struct jbi_frame *frame)
{
    uint64_t address = jbi_frame_address(frame);
    const struct mapping *mapping = address_space_mapping_at(sites->code.space, address);
    if (!mapping || !mapping->binary->elf)
        return false;
    uint64_t entry = elf_file_entry_point(mapping->binary->elf);
    uint64_t distance = mapping_module_address(mapping, address) - entry;
    if (entry && distance < ENTRY_CODE_BYTES &&
        runs_straight_to(sites, address - distance, address))
        return true;
    uint8_t code[JBI_LOOK_BEHIND_BYTES];
    /* Two bytes on, so that the instruction that clears the frame pointer counts at its start. */
    uint64_t end = frame->registers.value[JBI_PC] + (frame->is_at_return ? 0 : 2);
    return jbi_arch_starts_thread(code, jbi_read_code_before(&sites->target, end, code));
}

bool sites_is_thread_entry(struct sites *sites, const struct jbi_frame *frame)
{
    struct site *site = site_at(sites, jbi_frame_address(frame));
    if (site && !site->is_thread_entry)
        site->is_thread_entry = is_thread_entry(sites, frame);
    return site && site->is_thread_entry;
}

/* A return address that no call left was put there by whoever made this stack. */
static bool returns_to_function_start(struct sites *sites, const struct jbi_frame *frame)
{
    struct table_entry entry;
    uint64_t pc = frame->registers.value[JBI_PC];
    return frame->is_at_return && tables_find(sites->code.space, pc, &entry) &&
           entry.fde.start == entry.address && !jbi_call_before(&sites->target, pc).is_call;
}

static const struct jbi_rule *find_stated_rule(struct sites *sites, const struct jbi_frame *frame)
{
    struct jbi_rule rule;
    struct table_entry entry;
    bool has_entry = tables_find(sites->code.space, jbi_frame_address(frame), &entry);
    if (!has_entry || (frame->is_at_return && entry.address + 1 == entry.fde.end)) {
        if (jbi_signal_rule(&sites->target, frame, &rule))
            return code_cache_keep_rule(&sites->code, &rule);
        if (returns_to_function_start(sites, frame) ||
            (!has_entry && is_thread_entry(sites, frame)))
            return &outermost_rule;
    }
    return has_entry && jbi_cfi_rule(&entry.fde, entry.address, &rule)
               ? code_cache_keep_rule(&sites->code, &rule)
               : NULL;
}

/* Whether the page's old bytes, which may be what ran, give this frame another caller. */
static bool old_code_disagrees(struct sites *sites, const struct jbi_frame *frame)
{
    struct site *site = site_at(sites, jbi_frame_address(frame));
    if (!site->has_old_rule) {
        sites->code.shows_old_bytes = true;
        const struct jbi_rule *read = code_read_to_return(&sites->code, &sites->target, frame).sure;
        sites->code.shows_old_bytes = false;
        site = site_at(sites, jbi_frame_address(frame));
        site->old_rule = read;
        site->has_old_rule = true;
    }
    const struct jbi_rule *old = site->old_rule, *rule = site->reading.sure;
    sites->saw_frames_change |= old && rule && memcmp(&old->cfa, &rule->cfa, sizeof old->cfa) != 0;
    struct jbi_frame by_old = *frame, by_new = *frame;
    return old && old != rule && jbi_apply_rule(&sites->target, old, &by_old) == JBI_STEPPED &&
           (!rule || jbi_apply_rule(&sites->target, rule, &by_new) != JBI_STEPPED ||
            by_new.pc_slot != by_old.pc_slot);
}

static struct code_reading find_reading(struct sites *sites, const struct jbi_frame *frame,
                                        struct site *site)
{
    uint64_t address = jbi_frame_address(frame), time_ns = sites->code.time_ns;
    if (site->version != sites->code.space->version || came_after_sample(sites, site)) {
        sites->met_changed_code = !site->page || came_after_sample(sites, site);
        sites->saw_frames_change |= sites->met_changed_code;
        return sites->met_changed_code ? (struct code_reading){0} : site->reading;
    }
    bool is_announced = site->code && site->code->is_dated;
    sites->saw_unannounced_code |= !is_announced && site->mapping->binary->kind == MODULE_MEMORY;
    bool is_quiet = site->page && (is_announced || site->mapping->binary->kind != MODULE_MEMORY);
    uint64_t fresh_ns = time_ns - (is_quiet ? MIN(time_ns, QUIET_CODE_CHECK_NS) : 0);
    struct code_page *page = site->page && site->page->checked_ns >= fresh_ns
                                 ? site->page
                                 : code_cache_page(&sites->code, address, fresh_ns);
    struct code_reading reading = site->reading;
    /* Another frame's registers, or what has been learnt since, may show the way. */
    uint32_t uses = reading.sure ? 0 : ++site->uses_without_rule;
    bool is_due_again = uses >= FIRST_RETRY_USES && powerof2(uses) && __builtin_ctz(uses) % 3 == 0;
    if (!site->page || site->page_changed_ns != page->changed_ns || is_due_again) {
        size_t index = (size_t)(site - sites->all.items);
        reading = code_read_to_return(&sites->code, &sites->target, frame);
        site = &sites->all.items[index]; /* Reading has added sites. */
        site->reading = reading;
        site->has_prologue = site->has_old_rule = false;
        site->page = page;
        site->page_changed_ns = page->changed_ns;
        exits_note(&sites->exits, &sites->target, frame, reading.sure);
    }
    if (!is_announced && code_page_may_be_newer(page, time_ns) &&
        old_code_disagrees(sites, frame)) {
        sites->met_changed_code = true;
        return (struct code_reading){0};
    }
    return reading;
}

static bool is_empty(const struct jbi_rule *rule)
{
    return rule && rule->cfa.base == JBI_SP && rule->cfa.offset == jbi_entry_rule.cfa.offset;
}

static struct code_reading find_prologue(struct sites *sites, const struct jbi_frame *frame)
{
    struct site *site = site_at(sites, jbi_frame_address(frame));
    if (!site->has_prologue) {
        struct code_reading prologue = code_read_from_prologue(&sites->code, &sites->target, frame);
        site = site_at(sites, jbi_frame_address(frame));
        site->prologue = prologue;
        site->has_prologue = true;
    }
    return site->prologue;
}

static struct jbi_candidate find_rule(struct jbi_target *target, const struct jbi_frame *frame,
                                      unsigned attempt)
{
    struct sites *sites = (struct sites *)target;
    struct site *site = site_at(sites, jbi_frame_address(frame));
    if (!site)
        return (struct jbi_candidate){0};
    struct jbi_rule ended;
    if (sites->code.time_ns < sites->code.space->last_end_ns &&
        tables_find_ended_rule(sites->code.space, jbi_frame_address(frame), sites->code.time_ns,
                               &ended) &&
        attempt-- == 0)
        return (struct jbi_candidate){code_cache_keep_rule(&sites->code, &ended), false};
    if (frame->is_at_return && site->code && site->code->has_frame_pointer_at_calls &&
        !came_after_sample(sites, site) && attempt-- == 0)
        return (struct jbi_candidate){&jbi_frame_pointer_rule, false};
    if (!site->is_looked_up) {
        size_t index = (size_t)(site - sites->all.items);
        const struct jbi_rule *stated = find_stated_rule(sites, frame);
        site = &sites->all.items[index];
        site->stated = stated;
        site->is_looked_up = true;
    }
    if (site->stated && !came_after_sample(sites, site) && attempt-- == 0)
        return (struct jbi_candidate){site->stated, false};
    struct code_reading reading = find_reading(sites, frame, site);
    if (reading.sure && attempt-- == 0)
        return (struct jbi_candidate){reading.sure, false};
    if (sites->met_changed_code)
        return (struct jbi_candidate){0};
    struct code_reading prologue = find_prologue(sites, frame);
    if (prologue.sure && attempt-- == 0)
        return (struct jbi_candidate){prologue.sure, false};
    /* Any place can pass for the entry of a function with an empty frame. */
    bool has_frame = !is_empty(prologue.guess);
    const struct jbi_rule *guesses[] = {
        reading.guess, exits_lend_rule(&sites->exits, target, frame),
        has_frame ? prologue.guess : NULL, reading.long_shot, has_frame ? NULL : prologue.guess};
    for (size_t i = 0; i < COUNT_OF(guesses); i++)
        if (guesses[i] && attempt-- == 0)
            return (struct jbi_candidate){guesses[i], true};
    return (struct jbi_candidate){0};
}

static enum jbi_reach trace(struct jbi_target *target, uint64_t entry,
                            const struct jbi_frame *frame, struct jbi_rule *rule)
{
    struct sites *sites = (struct sites *)target;
    uint64_t version = sites->code.change_count + sites->replaced_count;
    if (sites->traces_version != version)
        u64map_free(&sites->traces);
    sites->traces_version = version;

    /* A rule, or else the reach plus 1. */
    uint64_t key = hash_u64(entry) + jbi_frame_address(frame),
             known = u64map_get(&sites->traces, key);
    if (!known) {
        enum jbi_reach reach = code_read_from_entry(&sites->code, entry, frame, rule);
        known =
            reach == JBI_REACHES ? (uintptr_t)code_cache_keep_rule(&sites->code, rule) : reach + 1;
        *u64map_slot(&sites->traces, key) = known;
    }
    if (known <= JBI_REACHES)
        return (enum jbi_reach)(known - 1);
    *rule = *(const struct jbi_rule *)known;
    return JBI_REACHES;
}

void sites_init(struct sites *sites, const struct address_space *space,
                struct target_memory *memory)
{
    sites->target = (struct jbi_target){
        .is_code = is_code,
        .read_code = read_code,
        .find_rule = find_rule,
        .trace = trace,
    };
    sites->exits.space = space;
    sites->code = (struct code_cache){.space = space, .memory = memory};
}

void sites_begin(struct sites *sites, uint64_t time_ns)
{
    if (sites->all.count + sites->traces.count > MAX_SITES ||
        sites->code.pages.count > MAX_CODE_PAGES)
        sites_clear(sites);
    sites->code.time_ns = time_ns;
    sites->saw_frames_change = sites->saw_unannounced_code = false;
}

bool sites_take_news(struct sites *sites, uint64_t address)
{
    struct site *site = site_at(sites, address);
    if (!site || site->is_reported)
        return false;
    site->is_reported = true;
    return true;
}

void sites_forget_news(struct sites *sites)
{
    VEC_FOR (site, sites->all)
        site->is_reported = false;
}

void sites_shed(struct sites *sites)
{
    if (sites->all.count + sites->traces.count > MAX_SITES / 4 ||
        sites->code.pages.count > MAX_CODE_PAGES / 2)
        sites_clear(sites);
}
