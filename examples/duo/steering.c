/* Duo's knobs and its policy, through which `jitbeacon ctl` and `jitbeacon tune` steer it. */
#include "steering.h"

#include "frame.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LARGEST_INTEGER (UINT64_C(1) << 53)

struct settings settings = {
    .compiles = true, .hot_calls = 100, .hot_rounds = 1000, .inline_depth = MAX_INLINE_DEPTH};

static struct knob {
    const char *name, *help;
    setting *setting;
    uint64_t max; /* 1 for a boolean. */
    uint32_t flags;
    bool shapes_code;
} knobs[] = {
    {"jit", "Compile hot functions", &settings.compiles, 1, JB_KNOB_NOT_TUNED, true},
    {"hot_calls", "Compile a function after this many calls", &settings.hot_calls, 1000000, 0,
     false},
    {"osr", "Compile a function in mid-call", &settings.replaces_on_stack, 1, 0, true},
    {"osr_rounds", "With osr, after this many rounds of a loop", &settings.hot_rounds, 1000000, 0,
     false},
    {"inline_depth", "How deep calls are inlined", &settings.inline_depth, MAX_INLINE_DEPTH, 0,
     true},
    {"specialize", "Compile for a first argument that has not varied", &settings.specializes, 1, 0,
     true},
};

static int on_change(int64_t id, double value, void *context)
{
    (void)id;
    const struct knob *knob = context;
    if (knob->shapes_code)
        change_compiler(knob->setting, (uint64_t)value);
    else
        *knob->setting = (uint64_t)value;
    return 0;
}

/* A flag's value becomes the default, so that `tune` starts from it and `ctl reset` returns to it.
 */
static void declare(struct knob *knob)
{
    uint64_t first = MIN(*knob->setting, LARGEST_INTEGER);
    int64_t id = jb_knob_declare(
        &(struct jb_knob){.size = sizeof(struct jb_knob),
                          .name = knob->name,
                          .help = knob->help,
                          .type = knob->max == 1 ? JB_KNOB_BOOLEAN : JB_KNOB_INTEGER,
                          .flags = knob->flags,
                          .max = (double)MAX(knob->max, first),
                          .default_value = (double)first,
                          .on_change = on_change,
                          .context = knob});
    if (id > 0)
        *knob->setting = (uint64_t)jb_knob_get(id); /* $JITBEACON_KNOBS may have had its say. */
}

static enum jb_verdict policy(const char *name, const char *file, int line, void *context)
{
    (void)file, (void)line, (void)context;
    return strncmp(name, "nojit_", strlen("nojit_")) == 0 ? JB_BAR : JB_ABSTAIN;
}

void steering_begin(void)
{
    for (size_t i = 0; i < sizeof knobs / sizeof *knobs; i++)
        declare(&knobs[i]);
    jb_policy_set(policy, NULL);
    jb_rules_hook_set(drop_barred_code, NULL);
}

void steering_set(char *assignment)
{
    const char *name = strsep(&assignment, "=");
    int64_t id = jb_knob_find(name);
    struct jb_knob knob = {.size = sizeof knob};
    if (id < 0 || jb_knob_describe(id, &knob) < 0)
        fail("there is no knob called %s", name);
    char *end = NULL;
    double value = assignment ? strtod(assignment, &end) : 0;
    if (end == assignment || *end || jb_knob_set(id, value) < 0)
        fail("%s takes a whole number from %.0f to %.0f", name, knob.min, knob.max);
}
