/* What `ctl` prints of knobs, rules, sinks and requests. */
#pragma once

#include "model/steering.h"
#include "report/terminal.h"

struct ctl_output {
    const struct terminal *out;
    uint32_t pid;
    bool is_json;
};

void ctl_print_state(const struct ctl_output *output, const struct steering_state *state);

/* `names` are those of knobs, ended by NULL. */
void ctl_print_values(const struct ctl_output *output, const struct steering_state *state,
                      char *const *names);

/* As text, only those that were applied. */
void ctl_print_changes(const struct ctl_output *output, const struct steering_state *state,
                       const change_list *changes);

/* The caller frees these. "0 to 100", "fast or small"; and "set depth=3", "bar f*". */
char *knob_range_text(const struct jbi_shown_knob *knob);
char *change_text(const struct steering_state *state, const struct change *change);

/* Why it has not been applied. */
char *change_obstacle(const struct change *change);
