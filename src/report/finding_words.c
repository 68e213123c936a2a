#include "report/finding_words.h"

#include "report/code/views.h"

static const struct {
    const char *key, *predicate;
} kinds[] = {
    [FINDING_DEOPTIMIZATION_LOOP] = {"deoptimization_loop", "keeps being deoptimized"},
    [FINDING_RECOMPILE_LOOP] = {"recompile_loop", "is compiled again and again"},
    [FINDING_REPEATED_ABORTS] = {"repeated_aborts", "has repeated aborts"},
    [FINDING_LOW_TIER] = {"low_tier", "is hot, but never reached the top tier"},
    [FINDING_MANY_BRIDGES] = {"many_bridges", "has a guard with many bridges"},
};

const char *finding_key(const struct finding *finding)
{
    return kinds[finding->kind].key;
}

char *finding_title(const struct profile *profile, const struct finding *finding)
{
    return xformat("%s %s", profile->functions.items[finding->function].name,
                   kinds[finding->kind].predicate);
}

static struct figure period_of(const struct finding *finding)
{
    return finding->first_ns && finding->last_ns > finding->first_ns
               ? figure_of(" in %s", figure_duration(finding->last_ns - finding->first_ns).text)
               : (struct figure){""};
}

static char *evidence_of_events(const struct compiles *compiles, const struct finding *finding)
{
    const char *noun = finding->kind == FINDING_REPEATED_ABORTS ? "abort" : "deoptimization";
    uint32_t compiled = compiles->functions.items[finding->function].sum.compiles;
    AUTO(vec) text_buffer list = {0};
    add_to_list(&list, "%s%s", figure_counted(finding->count, noun).text, period_of(finding).text);
    if (finding->reason)
        add_to_list(&list, "%s for \"%s\"",
                    finding->reason_count == finding->count
                        ? "all"
                        : figure_count(finding->reason_count).text,
                    finding->reason);
    if (!compiled)
        return xformat("%s. It was never compiled.", text_end(&list));
    return xformat("%s. It had %s.", text_end(&list), figure_counted(compiled, "compile").text);
}

static char *evidence_of_bridges(const struct compiles *compiles, const struct finding *finding)
{
    struct source_line line = compiles_guard_line(compiles, finding->bridge);
    const struct activity *attached = compiles->loads.items[finding->bridge].events->attached;
    AUTO(free)
    char *origin = line.line ? xformat("leave from %s:%u, in", file_name_of(line.file), line.line)
                             : xformat("descend from %s of",
                                       guard_label(attached->guard, attached->offset).text);
    struct figure share = {""};
    if (finding->samples)
        share = figure_of(", whose tree has %s of all samples",
                          figure_percent(finding->samples, compiles->samples).text);
    return xformat("%s bridges %s %s%s.", figure_count(finding->count).text, origin,
                   unit_label(compiles, finding->root).text, share.text);
}

char *finding_evidence(const struct compiles *compiles, const struct finding *finding)
{
    if (finding->kind == FINDING_MANY_BRIDGES)
        return evidence_of_bridges(compiles, finding);
    if (finding->kind == FINDING_LOW_TIER)
        return xformat("It ran for %s, %s of all samples, as %s code.",
                       figure_duration(finding->count * compiles->profile->period_ns).text,
                       figure_percent(finding->count, compiles->samples).text, finding->tier);
    if (!finding->is_inferred)
        return evidence_of_events(compiles, finding);
    struct figure repeats = {""};
    if (finding->repeats)
        repeats = figure_of(", %s of them to the size of an earlier body",
                            figure_count(finding->repeats).text);
    return xformat("It was compiled to %s code %s times%s%s.%s", finding->tier,
                   figure_count(finding->count).text, period_of(finding).text, repeats.text,
                   finding->kind == FINDING_DEOPTIMIZATION_LOOP
                       ? " This runtime compiles again only after it has thrown a body away."
                       : "");
}

char *findings_in_brief(struct profile *profile)
{
    if (profile->omits_idle_code ||
        profile->codes.count + profile->activities.count > PROFILE_SMALL_CODE_COUNT)
        return NULL;
    CLEANUP(compiles_free) struct compiles compiles = compiles_of(profile, 0);
    AUTO(vec) finding_list findings = findings_of(&compiles);
    if (!findings.count)
        return NULL;
    AUTO(free) char *title = finding_title(profile, &findings.items[0]);
    if (findings.count == 1)
        return TAKE(title);
    return xformat("%s (and %s)", title, figure_counted(findings.count - 1, "more finding").text);
}
