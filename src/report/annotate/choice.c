#include "report/annotate/choice.h"

#include "base/span.h"
#include "report/annotate/search.h"

static int hottest_first(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return a->self != b->self     ? COMPARE(b->self, a->self)
           : a->total != b->total ? COMPARE(b->total, a->total)
                                  : COMPARE(a->body, b->body);
}

/* A function's last body is as a rule its best. */
static int hottest_then_latest(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return a->self == b->self && a->total == b->total ? COMPARE(b->body, a->body)
                                                      : hottest_first(a, b);
}

/* Not every body of a function knows where that is, and an inlined call may know only the file. */
static bool is_same_function(const struct match *a, const struct match *b)
{
    return a->name == b->name && (!a->line || !b->line || a->line == b->line) &&
           (!*a->file || !*b->file || strcmp(file_name_of(a->file), file_name_of(b->file)) == 0);
}

static matches distinct_functions(const matches *found)
{
    matches functions = {0};
    VEC_RESERVE(functions, 1);
    CLEANUP(u64map_free) struct u64map by_place = {0}, by_name = {0};
    VEC_FOR (match, *found) {
        uint64_t key = hash_u64(hash_u64((uintptr_t)match->name) + (uintptr_t)match->file);
        uint64_t *slot = u64map_slot(&by_place, key + match->line);
        uint64_t *namesake = u64map_slot(&by_name, (uintptr_t)match->name);
        if (!*slot && *namesake && is_same_function(&functions.items[*namesake - 1], match))
            *slot = *namesake;
        if (*slot) {
            struct match *function = &functions.items[*slot - 1];
            function->self += match->self;
            function->total += match->total;
            function->line = function->line ? function->line : match->line;
            function->file = *function->file ? function->file : match->file;
            continue;
        }
        VEC_PUSH(functions, *match);
        *slot = functions.count;
        *namesake = *namesake ? *namesake : functions.count;
    }
    VEC_SORT(functions, hottest_first);
    return functions;
}

static bool was_there(const struct annotator *annotator, const struct match *match)
{
    const struct code *code = body_code(&annotator->bodies, match->body);
    uint64_t time_ns = annotator->profile->start_ns + annotator->options.at_ns;
    return !code ||
           (code->time_ns <= time_ns && time_ns < body_end_ns(&annotator->bodies, match->body));
}

/* If none was there at the time, all stay, and their listings say so. */
static void keep_those_at_the_time(const struct annotator *annotator, matches *found)
{
    size_t kept = 0;
    VEC_FOR (match, *found)
        if (was_there(annotator, match))
            found->items[kept++] = *match;
    found->count = kept ? kept : found->count;
}

static void split_off_inlined(const matches *found, struct choice *choice)
{
    CLEANUP(u64map_free) struct u64map taken = {0};
    for (int is_inlined = 0; is_inlined <= 1; is_inlined++) {
        matches *list = is_inlined && choice->chosen.count ? &choice->inlined : &choice->chosen;
        VEC_FOR (match, *found)
            if (match->is_inlined == is_inlined && !(*u64map_slot(&taken, match->body))++)
                VEC_PUSH(*list, *match);
    }
}

static void keep_the_hottest_function(matches *found)
{
    AUTO(vec) matches functions = distinct_functions(found);
    if (!functions.count)
        return;
    struct match hottest = functions.items[0];
    size_t kept = 0;
    VEC_FOR (match, *found)
        if (is_same_function(match, &hottest))
            found->items[kept++] = *match;
    found->count = kept;
}

struct error *choice_make(struct annotator *annotator, const char *name, bool takes_all,
                          struct choice *choice)
{
    AUTO(vec) matches found = {0};
    bool is_by_name = name && search_bodies(annotator, name, &found);
    if (!name)
        search_everything(annotator, &found);
    if (!found.count && name)
        return error_suggest(error_new("no code matches '%s'", name),
                             NAME_ADVICE "; 'jitbeacon code' and 'jitbeacon report' list names");
    if (!found.count)
        return error_suggest(error_new("there is no machine code to list"),
                             "if the program has a JIT, 'jitbeacon doctor' says what it needs");
    if (annotator->options.at_ns != NO_TIME)
        keep_those_at_the_time(annotator, &found);
    VEC_SORT(found, takes_all ? hottest_first : hottest_then_latest);
    if (!name && !takes_all)
        keep_the_hottest_function(&found);
    if (is_by_name && !takes_all) {
        choice->candidates = distinct_functions(&found);
        if (choice->candidates.count > 1)
            return error_new("'%s' matches %zu functions", name, choice->candidates.count);
        choice->candidates.count = 0;
    }
    split_off_inlined(&found, choice);
    return NULL;
}

void choice_free(struct choice *choice)
{
    VEC_FREE(choice->chosen);
    VEC_FREE(choice->inlined);
    VEC_FREE(choice->candidates);
}
