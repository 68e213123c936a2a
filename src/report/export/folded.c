/* Folded stacks: "root;caller;leaf COUNT". The format has no quoting, so names are altered. */
#include "report/export/export.h"

#include "base/text.h"
#include "report/call_tree.h"
#include "report/top_rows.h"

#include <inttypes.h>

#define GAP_NAME "[deeper]"
#define OUTSIDE_NAME "[outside any call]"

enum { MAX_DEEP_BYTES = 1 << 30, SHORTENED_DEPTH = 1000 };

/* Readers take a leading '[' to mean that there is no name, and "[cut]" to mean a cut stack. */
static char *frame_name(const struct function *function, bool with_line)
{
    AUTO(free)
    char *raw = with_line && function->line
                    ? xformat("%s (%s:%u)", function->name, function->file, function->line)
                    : NULL;
    AUTO(free) char *name = text_printable(raw ? raw : function->name);
    for (char *separator = name; (separator = strchr(separator, ';'));)
        *separator = ':';
    if (function->is_named && name[0] == '[')
        return xformat("_%s", name);
    if (strcmp(name, stack_root_label(ROOT_CUT)) == 0)
        return xstrdup("[cut binary]");
    return TAKE(name);
}

/* Functions that come out with the same name are one frame. */
static void name_functions(const struct profile *profile, struct string_pool *pool,
                           struct span *names, uint32_t *merged_into)
{
    CLEANUP(u64map_free) struct u64map first_by_name = {0};
    for (size_t i = 0; i < profile->functions.count; i++) {
        AUTO(free) char *name = frame_name(&profile->functions.items[i], profile->is_split_by_line);
        names[i] = span_of(string_pool_add(pool, name, strlen(name)));
        uint64_t *first = u64map_slot(&first_by_name, (uintptr_t)names[i].text);
        if (!*first)
            *first = i + 1;
        merged_into[i] = (uint32_t)(*first - 1);
    }
}

/* A line repeats all of its callers, so a recursion takes the square of its depth. */
static bool is_too_deep(const struct call_tree *tree, const struct span *names)
{
    AUTO(free) uint64_t *lengths = xcalloc(tree->nodes.count, sizeof *lengths);
    uint64_t deep_bytes = 0;
    for (size_t i = 1; i < tree->nodes.count && deep_bytes <= MAX_DEEP_BYTES; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        lengths[i] = lengths[node->parent] + names[node->label].length + 1;
        deep_bytes += node->self && node->depth > SHORTENED_DEPTH + 1 ? lengths[i] : 0;
    }
    return deep_bytes > MAX_DEEP_BYTES;
}

static void limit_depth(struct call_tree *tree, const struct span *names, uint32_t gap,
                        const struct export_options *options)
{
    size_t depth = options->depth;
    if (!depth && is_too_deep(tree, names)) {
        depth = SHORTENED_DEPTH;
        options->warn(
            "the deepest stacks would take over %s, so each keeps its outermost %s and its "
            "innermost, with " GAP_NAME " between; --depth all keeps every frame",
            figure_bytes(MAX_DEEP_BYTES).text, figure_counted(depth, "frame").text);
    }
    if (!depth || depth == NO_LIMIT)
        return;
    struct call_tree shorter = call_tree_shortened(tree, depth, gap);
    call_tree_free(tree);
    *tree = shorter;
}

static void write_lines(const struct call_tree *tree, const struct span *names, FILE *out)
{
    AUTO(vec) text_buffer line = {0};
    AUTO(vec) VEC(size_t) length_at_depth = {0};
    for (uint32_t at = CALL_TREE_TOP; (at = call_tree_next(tree, at)) && !ferror(out);) {
        const struct call_node *node = &tree->nodes.items[at];
        VEC_GROW_TO(length_at_depth, node->depth + 1);
        line.count = length_at_depth.items[node->depth - 1];
        if (line.count)
            VEC_PUSH(line, ';');
        text_append(&line, names[node->label]);
        length_at_depth.items[node->depth] = line.count;
        if (node->self) {
            fwrite(line.items, 1, line.count, out);
            fprintf(out, " %" PRIu64 "\n", node->self);
        }
    }
}

struct error *export_folded(const struct selection *selection, const struct export_options *options,
                            FILE *out)
{
    const struct profile *profile = selection->profile;
    uint32_t function_count = (uint32_t)profile->functions.count;
    uint32_t gap = function_count + STACK_ROOT_COUNT;
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    AUTO(free) struct span *names = xcalloc(gap + 1, sizeof *names); /* By label. */
    AUTO(free) uint32_t *merged_into = xcalloc(function_count, sizeof *merged_into);
    name_functions(profile, &pool, names, merged_into);
    for (enum stack_root root = ROOT_CUT; root <= ROOT_OWN_STACK; root++)
        names[function_count + root] = span_of(stack_root_label(root));
    names[gap] = span_of(GAP_NAME);

    CLEANUP(call_tree_free) struct call_tree tree = call_tree_exact(selection, merged_into);
    limit_depth(&tree, names, gap, options);
    call_tree_arrange(&tree, (struct call_tree_bounds){0}, NO_LIMIT);
    write_lines(&tree, names, out);
    /* The time outside any call is left out, since it is mostly a thread's wait for work. */
    if (selection->outside_count && selection->metric != METRIC_TIME)
        fprintf(out, OUTSIDE_NAME " %" PRIu64 "\n", selection->outside_count);
    return NULL;
}
