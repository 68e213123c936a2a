/* Any JIT that declares its knobs to libjitbeacon, which lists them in a summary at exit. */
#include "base/text.h"
#include "runtimes/knobs/tunable.h"

#include <math.h>

enum { TAG, NAME, TYPE, FLAGS, LEAST, GREATEST, DEFAULT, VALUE, FIRST_CHOICE };

static bool is_named_in(const char *settings, const char *setting)
{
    AUTO(free) char *list = xformat(",%s", settings);
    AUTO(free) char *start = xformat(",%.*s=", (int)strcspn(setting, "= "), setting);
    return strstr(list, start) != NULL;
}

static void prepare(struct hints *hints, const struct run_wishes *wishes)
{
    if (wishes->wants_statistics)
        hints_set(hints, "JITBEACON_SUMMARY", "%s", hints_directory(hints));
    if (!wishes->settings[0])
        return;
    const char *theirs = hints_user_value(hints, "JITBEACON_KNOBS");
    AUTO(free) char *copy = xstrdup(theirs ? theirs : "");
    AUTO(vec) text_buffer kept = {0};
    for (char *rest = copy, *setting; (setting = strsep(&rest, ","));) {
        setting += strspn(setting, " ");
        if (setting[0] && !is_named_in(wishes->settings, setting)) {
            text_append(&kept, span_of(setting));
            text_append(&kept, span_of(","));
        }
    }
    hints_set(hints, "JITBEACON_KNOBS", "%s%s", text_end(&kept), wishes->settings);
}

static void add_knob(char *line, struct knob_space *space)
{
    static const char *const types[] = {[JB_KNOB_INTEGER] = "integer",
                                        [JB_KNOB_REAL] = "real",
                                        [JB_KNOB_BOOLEAN] = "boolean",
                                        [JB_KNOB_CHOICE] = "choice"};
    AUTO(vec) VEC(const char *) fields = {0};
    for (char *rest = arena_string(&space->storage, line, strlen(line)); rest;)
        VEC_PUSH(fields, strsep(&rest, "\t"));
    const char **field = fields.items;
    if (fields.count < FIRST_CHOICE || strtoul(field[FLAGS], NULL, 0) & JB_KNOB_NOT_TUNED ||
        knob_find(space, span_of(field[NAME])) >= 0)
        return;
    struct knob knob = {.name = field[NAME],
                        .base = strtod(field[VALUE], NULL),
                        .min = strtod(field[LEAST], NULL),
                        .max = strtod(field[GREATEST], NULL)};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(field[TYPE], types[i]) == 0)
            knob.type = (enum jb_knob_type)i;
    if (knob.type == JB_KNOB_BOOLEAN || knob.type == JB_KNOB_CHOICE) {
        size_t count = fields.count - FIRST_CHOICE;
        knob.min = 0;
        knob.max = knob.type == JB_KNOB_BOOLEAN ? 1 : (double)count - 1;
        if (count)
            knob.choices = arena_copy(&space->storage, field + FIRST_CHOICE, count * sizeof *field);
    }
    /* A real may have no bounds, which a search needs. */
    knob.min = fmax(knob.min, -0x1p53);
    knob.max = fmin(knob.max, 0x1p53);
    if (!(knob.min < knob.max) || !isfinite(knob.base))
        return;
    if (space->count < MAX_KNOBS)
        space->knobs[space->count++] = knob;
    else
        space->left_out++;
}

static void take_knobs(char *text, void *space)
{
    for (char *line; (line = strsep(&text, "\n"));)
        if (starts_with(line, "knob\t"))
            add_knob(line, space);
}

static bool collect(const char *directory, struct statistics *statistics, struct knob_space *space)
{
    if (space)
        read_each_file(directory, ".summary", take_knobs, space);
    return read_each_file(directory, ".summary", take_totals, statistics);
}

const struct tunable declared_tunable = {
    .name = "libjitbeacon",
    .variable = "JITBEACON_KNOBS",
    .prepare = prepare,
    .collect = collect,
};
