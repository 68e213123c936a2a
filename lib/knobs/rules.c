#include "lib/knobs/rules.h"

#include "lib/calls/names.h"
#include "lib/knobs/changes.h"
#include "lib/knobs/page.h"
#include "lib/knobs/pattern.h"
#include "lib/lock.h"
#include "lib/registry/layout.h"

#include <errno.h>
#include <stdlib.h>

struct rule {
    struct jbi_pattern pattern;
    bool is_bar;
    uint16_t chain, older; /* The next rule of that chain, as in `newest_rules`. */
};

/* A rule that spells out a name is chained by that name's hash. The last chain has the others. */
enum { NAME_CHAINS = 4096, WILD_CHAIN = NAME_CHAINS };
_Static_assert(JBI_MAX_RULES < UINT16_MAX, "a link has 16 bits");

static struct rule *rules; /* Oldest first. */
static uint32_t count, capacity;
static uint16_t newest_rules[NAME_CHAINS + 1]; /* Of each chain: the index plus 1, or 0. */

static jb_policy *policy;
static jb_rules_hook *hook;
static void *policy_context, *hook_context;

/* It stops at an @, which may belong to the name or begin a pattern's file. */
static uint16_t chain_of_name(const char *name)
{
    uint64_t hash = jbi_hash_bytes(0, name, strcspn(name, "@"));
    return (uint16_t)((hash ^ hash >> 32) % NAME_CHAINS);
}

static uint16_t chain_of_pattern(const struct jbi_pattern *pattern)
{
    char after_plain = pattern->text[pattern->plain_length];
    return after_plain == '*' || after_plain == '?' ? WILD_CHAIN : chain_of_name(pattern->text);
}

static void link_rules(void)
{
    memset(newest_rules, 0, sizeof newest_rules);
    for (uint32_t i = 0; i < count; i++) {
        rules[i].older = newest_rules[rules[i].chain];
        newest_rules[rules[i].chain] = (uint16_t)(i + 1);
    }
}

static enum jb_verdict verdict_of_rules(const char *name, const char *file, int line)
{
    const uint16_t chains[] = {chain_of_name(name), WILD_CHAIN};
    uint16_t found = 0;
    for (size_t i = 0; i < sizeof chains / sizeof *chains; i++)
        for (uint16_t link = newest_rules[chains[i]]; link > found; link = rules[link - 1].older)
            if (jbi_pattern_fits(&rules[link - 1].pattern, name, file, line))
                found = link;
    return !found ? JB_ABSTAIN : rules[found - 1].is_bar ? JB_BAR : JB_ALLOW;
}

bool jbi_rules_allow(const char *name, const char *file, int line)
{
    if (!JBI_LOAD(count) && !JBI_LOAD(policy))
        return true;
    name = name ? name : "";
    if (jbi_lock() < 0) /* A listener has it already, and the policy must not run with it. */
        return verdict_of_rules(name, file, line) != JB_BAR;
    enum jb_verdict verdict = verdict_of_rules(name, file, line);
    jb_policy *ask = verdict == JB_ABSTAIN ? policy : NULL;
    void *context = policy_context;
    jbi_unlock();
    if (ask) {
        int os_errno = errno;
        verdict = ask(name, file, line, context);
        errno = os_errno;
    }
    return verdict != JB_BAR;
}

void jbi_rules_show(struct jbi_shown *shown)
{
    uint32_t first = count, size = 0;
    while (first && size + rules[first - 1].pattern.length + 2U <= sizeof shown->rules)
        size += rules[--first].pattern.length + 2U;
    char *at = shown->rules;
    for (uint32_t i = first; i < count; i++) {
        *at++ = rules[i].is_bar ? JBI_RULE_BAR : JBI_RULE_ALLOW;
        at = mempcpy(at, rules[i].pattern.text, rules[i].pattern.length + 1U);
    }
    shown->rule_count = count;
    shown->rules_size = size;
    shown->has_policy = policy != NULL;
}

static bool make_room(void)
{
    if (count < capacity)
        return true;
    uint32_t larger = capacity ? 2 * capacity : 16;
    struct rule *moved = realloc(rules, larger * sizeof *rules);
    if (moved) {
        rules = moved;
        capacity = larger;
    }
    return moved;
}

/* Drops the rules that could never hold again. Returns how many are left. */
static uint32_t drop_hidden_by(const struct jbi_pattern *pattern)
{
    bool hides_all = strcmp(pattern->text, "*") == 0;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct jbi_pattern *old = &rules[i].pattern;
        if (hides_all || (old->length == pattern->length && strcmp(old->text, pattern->text) == 0))
            free((char *)old->text);
        else
            rules[kept++] = rules[i];
    }
    return kept;
}

static int add(const char *text, bool is_bar, enum jb_changer changer)
{
    char *copy = jbi_page_open() == 0 && make_room() ? strdup(text) : NULL;
    if (!copy)
        return -ENOMEM;
    struct rule rule = {.pattern = jbi_pattern_of(copy), .is_bar = is_bar};
    rule.chain = chain_of_pattern(&rule.pattern);
    uint32_t kept = drop_hidden_by(&rule.pattern);
    if (kept == JBI_MAX_RULES) {
        free(copy);
        return -E2BIG;
    }
    rules[kept] = rule;
    JBI_STORE(count, kept + 1);
    link_rules();
    jbi_page_show_rules();
    jbi_change_tell(is_bar ? JB_JIT_BARRED : JB_JIT_ALLOWED, copy, NULL, changer);
    return 0;
}

int jbi_rules_add(const char *pattern, bool is_bar, enum jb_changer changer)
{
    size_t length = pattern ? strnlen(pattern, JBI_REQUEST_TEXT_BYTES) : 0;
    int rc = !length ? -EINVAL : length == JBI_REQUEST_TEXT_BYTES ? -E2BIG : jbi_lock();
    if (rc < 0)
        return rc;
    rc = add(pattern, is_bar, changer);
    jb_rules_hook *tell = rc == 0 ? hook : NULL;
    void *context = hook_context;
    jbi_unlock();
    if (tell) {
        int os_errno = errno;
        tell(context);
        errno = os_errno;
    }
    return rc;
}

int jbi_policy_set(jb_policy *function, void *context)
{
    int rc = jbi_lock();
    if (rc < 0)
        return rc;
    JBI_STORE(policy, function);
    policy_context = context;
    jbi_page_show_rules();
    jbi_unlock();
    return 0;
}

int jbi_rules_hook_set(jb_rules_hook *function, void *context)
{
    int rc = jbi_lock();
    if (rc < 0)
        return rc;
    hook = function;
    hook_context = context;
    jbi_unlock();
    return 0;
}
