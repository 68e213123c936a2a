/* The section that every view needs. web/data/profile.js says what its columns mean. */
#include "base/saturating.h"
#include "report/call_tree.h"
#include "report/view/page.h"
#include "report/view/stacks.h"

#include <strings.h>

static json_t *metrics_json(const struct profile *profile)
{
    json_t *metrics = json_array();
    for (enum metric metric = METRIC_SAMPLES; metric < METRIC_COUNT; metric++) {
        if (profile_has_metric(profile, metric))
            json_array_append_new(metrics, json_string(metric_names[metric]));
    }
    return metrics;
}

static json_t *notes_json(const struct profile *profile)
{
    json_t *notes = json_array();
    VEC_FOR (note, profile->notes)
        json_array_append_new(notes, json_pack("{sosb}", "text", view_json_text(note->text),
                                               "isWarning", note->level == NOTE_WARNING));
    return notes;
}

static json_t *code_json(const struct compiles *compiles)
{
    json_t *tiers = json_array();
    VEC_FOR (row, compiles->tiers)
        json_array_append_new(tiers, json_pack("{sosososo}", "tier", view_json_text(row->tier),
                                               "loads", json_count(row->sum.loads), "compiles",
                                               json_count(row->sum.compiles), "size",
                                               json_count(row->sum.size)));
    return tiers;
}

static uint64_t inferred_samples(const struct profile *profile)
{
    uint64_t count = 0;
    VEC_FOR (frames, profile->inferred_frames)
        count += *frames > 0;
    return count;
}

static void write_facts(const struct view_source *source, struct view_section *section)
{
    const struct profile *profile = source->profile;
    const struct measures *measures = source->compiles->total.measures;
    view_fact(section, "title", view_json_text(source->title));
    view_fact(section, "command", view_json_text(profile->command));
    view_fact(section, "sampler", view_json_text(profile->sampler));
    view_fact(section, "format", view_json_text(profile->format));
    view_fact(section, "periodNs", json_count(profile->period_ns));
    view_fact(section, "durationNs", json_count(elapsed_ns(profile, profile->end_ns)));
    view_fact(section, "lostSamples", json_count(profile->lost_samples));
    view_fact(section, "inferredSamples", json_count(inferred_samples(profile)));
    view_fact(section, "deoptimizations",
              json_count(measure_of(measures, MEASURE_DEOPTIMIZATIONS)));
    view_fact(section, "aborts", json_count(measure_of(measures, MEASURE_ABORTS)));
    view_fact(section, "metrics", metrics_json(profile));
    view_fact(section, "panels", view_panels_json(profile));
    view_fact(section, "notes", notes_json(profile));
    view_fact(section, "code", code_json(source->compiles));
}

static int by_name(const void *a, const void *b)
{
    const struct function *const *first = a, *const *second = b;
    return strcasecmp((*first)->name ?: "", (*second)->name ?: "");
}

/* A browser takes too long to compare 100,000 names while someone waits. */
static void write_name_ranks(const struct function *labels, size_t count,
                             struct view_section *section)
{
    AUTO(vec) VEC(const struct function *) order = {0};
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(order, &labels[i]);
    VEC_SORT(order, by_name);
    AUTO(vec) VEC(uint32_t) ranks = {0};
    VEC_GROW_TO(ranks, count);
    for (size_t i = 0; i < count; i++)
        ranks.items[order.items[i] - labels] = (uint32_t)(count - i);
    VIEW_COLUMN(section, "functions.nameRank", id, rank, ranks, *rank);
}

static void write_functions(const struct view_source *source, struct view_section *section)
{
    const struct profile *profile = source->profile;
    AUTO(vec) VEC(struct function) labels = {0};
    for (uint32_t label = 0; label < call_label_count(profile); label++)
        VEC_PUSH(labels, call_label_function(profile, label));
    view_fact(section, "cutFunc", json_count(profile->functions.count + ROOT_CUT));
    view_fact(section, "realFuncCount", json_count(profile->functions.count));
    VIEW_COLUMN(section, "functions.name", text, label, labels, label->name);
    VIEW_COLUMN(section, "functions.file", text, label, labels, label->file);
    VIEW_COLUMN(section, "functions.library", text, label, labels, label->library);
    VIEW_COLUMN(section, "functions.line", id, label, labels, label->line);
    VIEW_COLUMN(section, "functions.isNamed", id, label, labels, label->is_named);
    VIEW_COLUMN(section, "functions.isGenerated", id, label, labels, label->is_generated);
    write_name_ranks(labels.items, labels.count, section);
    const struct compiles *compiles = source->compiles;
    VIEW_COLUMN(section, "functions.compiles", id, row, compiles->functions, row->sum.compiles);
    VIEW_COLUMN(section, "functions.codeSize", number, row, compiles->functions, row->sum.size);
    VIEW_COLUMN(section, "functions.deoptimizations", number, row, compiles->functions,
                measure_of(row->sum.measures, MEASURE_DEOPTIMIZATIONS));
}

static void write_threads(const struct profile *profile, struct view_section *section)
{
    VIEW_COLUMN(section, "processes.name", text, process, profile->processes, process->name);
    VIEW_COLUMN(section, "processes.pid", number, process, profile->processes, process->pid);
    VIEW_COLUMN(section, "threads.name", text, thread, profile->threads, thread->name);
    VIEW_COLUMN(section, "threads.tid", number, thread, profile->threads, thread->tid);
    VIEW_COLUMN(section, "threads.process", id, thread, profile->threads, thread->process);
}

static void write_stacks(const struct view_stacks *merged, struct view_section *section)
{
    VIEW_COLUMN(section, "tiers.name", text, tier, merged->tiers, *tier);
    VIEW_COLUMN(section, "nodes.parent", id, node, merged->nodes, node->parent);
    VIEW_COLUMN(section, "nodes.func", id, node, merged->nodes, node->function);
    VIEW_COLUMN(section, "stacks.parent", id, stack, merged->stacks, stack->parent);
    VIEW_COLUMN(section, "stacks.node", id, stack, merged->stacks, stack->node);
    VIEW_COLUMN(section, "stacks.tier", id, stack, merged->stacks, stack->tier);
    VIEW_COLUMN(section, "stacks.isInlined", id, stack, merged->stacks, stack->is_inlined);
}

/* By thread, so that the page finds a thread's span of time by bisection. */
static void write_samples(const struct profile *profile, const uint32_t *merged,
                          struct view_section *section)
{
    AUTO(vec) VEC(size_t) starts = {0};
    VEC_GROW_TO(starts, profile->threads.count + 1);
    VEC_FOR (sample, profile->samples)
        starts.items[sample->thread + 1]++;
    for (size_t i = 1; i < starts.count; i++)
        starts.items[i] += starts.items[i - 1];
    VIEW_COLUMN(section, "threads.firstSample", id, start, starts, (uint32_t)*start);

    AUTO(vec) VEC(struct sample) sorted = {0};
    VEC_GROW_TO(sorted, profile->samples.count);
    VEC_FOR (sample, profile->samples)
        sorted.items[starts.items[sample->thread]++] = *sample;
    VIEW_COLUMN(section, "samples.timeUs", number, one, sorted,
                elapsed_ns(profile, one->time_ns) / 1000);
    VIEW_COLUMN(section, "samples.stack", id, one, sorted, merged[one->stack]);
    VIEW_COLUMN(section, "samples.isWaiting", id, one, sorted, one->is_waiting);
}

static void write_paths(const struct profile *profile, const uint32_t *merged,
                        struct view_section *section)
{
    const struct calls *calls = &profile->calls;
    AUTO(vec) VEC(struct allocations_event) sums = {0};
    VEC_GROW_TO(sums, calls->paths.count);
    VEC_FOR (made, calls->allocations) {
        struct allocations_event *sum = &sums.items[made->path];
        sum->count = saturating_sum(sum->count, made->count);
        sum->bytes = saturating_sum(sum->bytes, made->bytes);
    }
    VIEW_COLUMN(section, "paths.thread", id, path, calls->paths, path->thread);
    VIEW_COLUMN(section, "paths.stack", id, path, calls->paths, merged[path->stack]);
    VIEW_COLUMN(section, "paths.time", number, path, calls->paths, path->self_ns);
    VIEW_COLUMN(section, "paths.calls", number, path, calls->paths,
                traced_path_calls(profile, path));
    VIEW_COLUMN(section, "paths.bytes", number, sum, sums, sum->bytes);
    VIEW_COLUMN(section, "paths.allocations", number, sum, sums, sum->count);
}

void view_write_profile(const struct view_source *source, struct view_section *section)
{
    CLEANUP(view_stacks_free) struct view_stacks stacks = view_stacks_of(source->profile);
    write_facts(source, section);
    write_functions(source, section);
    write_threads(source->profile, section);
    write_stacks(&stacks, section);
    write_samples(source->profile, stacks.merged, section);
    write_paths(source->profile, stacks.merged, section);
}
