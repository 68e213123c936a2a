/* What the JIT did. */
#include "model/code_map.h"
#include "model/moments.h"
#include "report/export/sqlite/tables.h"
#include "report/ranking.h"

static void add_loads(const struct sqlite_export *export)
{
    const struct profile *profile = export->profile;
    const struct selection *samples = export->selections[METRIC_SAMPLES];
    CLEANUP(ranking_free)
    struct ranking ranking = samples ? ranking_of(samples, BY_BODY) : (struct ranking){0};
    VEC_GROW_TO(ranking.rows, profile->codes.count);
    for (uint32_t i = 0; i < profile->codes.count; i++) {
        const struct code *code = &profile->codes.items[i];
        const struct load *load = &export->compiles->loads.items[i];
        uint64_t end_ns = 0;
        bool has_ended = code_map_was_replaced(profile->code_map, i, &end_ns);
        ADD_ROW(export->database, "code", number_cell(i), number_cell(code->function),
                number_cell(code->process), text_cell(code->name), text_cell(code->tier),
                text_cell(role_names[load->role]), number_cell(role_is_compile(load->role)),
                number_cell(load->is_osr), id_cell(load->parent), number_cell(code->address),
                number_cell(code->size), moment_cell(profile, code->time_ns),
                moment_cell(profile, end_ns), number_cell(has_ended),
                number_cell(ranking.rows.items[i].self), number_cell(ranking.rows.items[i].total));
    }
}

void sqlite_add_code(const struct sqlite_export *export)
{
    const struct profile *profile = export->profile;
    add_loads(export);
    VEC_FOR (event, profile->activities)
        ADD_ROW(export->database, "jit_events", moment_cell(profile, event->time_ns),
                text_cell(activity_names[event->kind]), number_cell(event->process),
                id_cell(event->function), id_cell(event->code), id_cell(event->parent),
                text_cell(event->tier), text_cell(event->reason), number_cell(event->count),
                nonzero_cell(event->duration_ns), nonzero_cell(event->offset),
                nonzero_cell(event->guard), nonzero_cell(event->guard_count),
                nonzero_cell(event->operation_count));
    VEC_FOR (change, profile->steerings)
        ADD_ROW(export->database, "jit_changes", moment_cell(profile, change->time_ns),
                text_cell(activity_names[change->kind]), number_cell(change->process),
                text_cell(change->subject), text_cell(change->value),
                text_cell(changer_names[change->changer]));
}
