#include "diff_fixture.h"

struct judged judged_of(struct scene *old, struct scene *new)
{
    const struct selection *selections[] = {scene_select(old), scene_select(new)};
    struct judged judged = {.comparison = comparison_of(selections, &old->filter)};
    judged.judgement = diff_judge(&judged.comparison,
                                  &(struct judge_options){.drift_percent = DEFAULT_DRIFT_PERCENT});
    return judged;
}

void judged_free(struct judged *judged)
{
    comparison_free(&judged->comparison);
    VEC_FREE(judged->words);
}

const char *judged_changes(struct judged *judged)
{
    struct diff_view view = {.comparison = &judged->comparison, .judgement = &judged->judgement};
    AUTO(vec) diff_row_list rows = diff_rows_in_order(&view);
    judged->words.count = 0;
    for (size_t i = 0; i < judged->judgement.change_count; i++) {
        const char *name = match_function(diff_match_of(&view, rows.items[i]))->name;
        text_append(&judged->words,
                    span_of(figure_of("%s%s %s", i ? ", " : "", name,
                                      diff_verdict_word(&view, rows.items[i]->verdict))
                                .text));
    }
    return text_end(&judged->words);
}

bool judged_fails_above(const struct judged *judged, double percent)
{
    AUTO(free) char *excess = diff_excess(&judged->comparison, &judged->judgement, percent);
    return excess != NULL;
}
