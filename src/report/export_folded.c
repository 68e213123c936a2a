/* Folded stacks: "root;caller;leaf COUNT". The format has no quoting, so names are altered. */
#include "report/export.h"

#include "base/text.h"
#include "report/call_tree.h"
#include "report/top.h"

#include <inttypes.h>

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

struct error *export_folded(const struct selection *selection, FILE *out)
{
    const struct profile *profile = selection->profile;
    size_t function_count = profile->functions.count;
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    AUTO(free) struct span *names = xcalloc(function_count, sizeof *names);
    AUTO(free) uint32_t *merged_into = xcalloc(function_count, sizeof *merged_into);
    name_functions(profile, &pool, names, merged_into);
    CLEANUP(call_tree_free) struct call_tree tree = call_tree_exact(selection, merged_into);
    call_tree_arrange(&tree, (struct call_tree_bounds){0}, NO_LIMIT);

    AUTO(vec) text_buffer line = {0};
    AUTO(vec) VEC(size_t) length_at_depth = {0};
    for (uint32_t at = CALL_TREE_TOP; (at = call_tree_next(&tree, at));) {
        const struct call_node *node = &tree.nodes.items[at];
        VEC_GROW_TO(length_at_depth, node->depth + 1);
        line.count = length_at_depth.items[node->depth - 1];
        if (line.count)
            VEC_PUSH(line, ';');
        text_append(&line, node->label < function_count
                               ? names[node->label]
                               : span_of(call_label_function(profile, node->label).name));
        length_at_depth.items[node->depth] = line.count;
        if (node->self) {
            fwrite(line.items, 1, line.count, out);
            fprintf(out, " %" PRIu64 "\n", node->self);
        }
    }
    return NULL;
}
