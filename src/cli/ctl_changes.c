#include "cli/ctl_changes.h"

#include "base/text.h"
#include "cli/spelling.h"
#include "report/ctl/knobs.h"

#include <errno.h>
#include <jitbeacon/jitbeacon.h>

static struct error *add_change(change_list *changes, enum jbi_request_kind kind, const char *text,
                                double value)
{
    struct change change = {.request = {.kind = kind, .value = value}};
    size_t length = strlen(text);
    if (!length || length >= sizeof change.request.text)
        return error_new("a name or a pattern takes from 1 to %zu bytes, not %zu",
                         sizeof change.request.text - 1, length);
    memcpy(change.request.text, text, length + 1);
    VEC_PUSH(*changes, change);
    return NULL;
}

static struct error *unknown_name(const char *noun, const struct spelling *spelling)
{
    struct error *error = error_new("the process has no %s called '%s'", noun, spelling->typed);
    return spelling->nearest ? error_suggest(error, "did you mean '%s'?", spelling->nearest)
                             : error_suggest(error, "'jitbeacon ctl -p PID' lists them");
}

struct error *check_knob_name(const struct steering_state *state, const char *name)
{
    if (steering_knob(state, name))
        return NULL;
    struct spelling spelling = {.typed = name};
    for (size_t i = 0; i < state->shown->knob_count; i++)
        spelling_consider(&spelling, state->shown->knobs[i].name);
    return unknown_name("knob", &spelling);
}

static struct error *check_settable(const struct steering_state *state, const char *name)
{
    TRY(check_knob_name(state, name));
    if (steering_knob(state, name)->flags & JB_KNOB_AT_START)
        return error_suggest(error_new("%s is read only when the program starts", name),
                             "start it with %s=%s=VALUE", JBI_KNOBS_VARIABLE, name);
    return NULL;
}

static struct error *add_set(const struct steering_state *state, const char *name, const char *text,
                             change_list *changes)
{
    TRY(check_settable(state, name));
    const struct jbi_shown_knob *knob = steering_knob(state, name);
    double value;
    int rc = jbi_knob_parse(knob, text, &value);
    if (rc == 0)
        return add_change(changes, JBI_REQUEST_SET, name, value);
    AUTO(free) char *range = knob_range_text(knob);
    const char *kind = knob->type == JB_KNOB_INTEGER ? "a whole number from "
                       : knob->type == JB_KNOB_REAL  ? "a number from "
                                                     : "";
    return error_suggest(error_new("%s=%s is %s: it takes %s%s", name, text,
                                   rc == -ERANGE ? "out of range" : "not valid", kind, range),
                         "nothing was changed");
}

struct error *plan_set(const struct steering_state *state, char *const *words, change_list *changes)
{
    for (; *words; words++) {
        AUTO(free) char *copy = xstrdup(*words);
        char *rest = copy;
        if (!strchr(copy, '=')) {
            TRY(check_knob_name(state, copy));
            if (!words[1])
                return error_new("%s needs a value, as in %s=VALUE", copy, copy);
            TRY(add_set(state, copy, *++words, changes));
            continue;
        }
        /* With commas, as in $JITBEACON_KNOBS. One that no "=" follows is part of the value. */
        while (rest) {
            const char *name = strsep(&rest, "=");
            const char *value = strchr(rest, '=') ? strsep(&rest, ",") : TAKE(rest);
            TRY(add_set(state, name, value, changes));
            if (rest && !strchr(rest, '='))
                return error_new("expected NAME=VALUE, not '%s'", rest);
        }
    }
    return NULL;
}

struct error *plan_reset(const struct steering_state *state, char *const *words,
                         change_list *changes)
{
    for (size_t i = 0; !*words && i < state->shown->knob_count; i++) {
        const struct jbi_shown_knob *knob = &state->shown->knobs[i];
        if (!(knob->flags & JB_KNOB_AT_START) &&
            (knob->value != knob->default_value || steering_pending_set(state, knob->name)))
            TRY(add_change(changes, JBI_REQUEST_SET, knob->name, knob->default_value));
    }
    for (; *words; words++) {
        TRY(check_settable(state, *words));
        TRY(add_change(changes, JBI_REQUEST_SET, *words,
                       steering_knob(state, *words)->default_value));
    }
    return NULL;
}

static struct error *add_rules(enum jbi_request_kind kind, char *const *words, change_list *changes)
{
    for (; *words; words++)
        TRY(add_change(changes, kind, *words, 0));
    return NULL;
}

struct error *plan_bar(const struct steering_state *state, char *const *words, change_list *changes)
{
    (void)state;
    return add_rules(JBI_REQUEST_BAR, words, changes);
}

struct error *plan_allow(const struct steering_state *state, char *const *words,
                         change_list *changes)
{
    (void)state;
    return add_rules(JBI_REQUEST_ALLOW, words, changes);
}

static struct error *check_sink_name(const struct jbi_shown *shown, const char *name)
{
    struct spelling spelling = {.typed = name};
    for (size_t i = 0; i < shown->switch_count; i++) {
        if (strcmp(shown->switches[i].name, name) == 0)
            return NULL;
        spelling_consider(&spelling, shown->switches[i].name);
    }
    return unknown_name("sink or mode of tracing", &spelling);
}

/* One request for each, so that each has its own result. */
static struct error *add_switches(const struct steering_state *state, enum jbi_request_kind kind,
                                  char *const *words, change_list *changes)
{
    AUTO(free) char *list = text_join_words(words);
    char *rest = NULL;
    for (char *name = strtok_r(list, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
        TRY(check_sink_name(state->shown, name));
        TRY(add_change(changes, kind, name, 0));
    }
    return changes->count ? NULL : error_new("the list of sinks is empty");
}

struct error *plan_enable(const struct steering_state *state, char *const *words,
                          change_list *changes)
{
    return add_switches(state, JBI_REQUEST_ENABLE, words, changes);
}

struct error *plan_disable(const struct steering_state *state, char *const *words,
                           change_list *changes)
{
    return add_switches(state, JBI_REQUEST_DISABLE, words, changes);
}
