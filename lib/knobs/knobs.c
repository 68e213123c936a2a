#include "lib/knobs/knobs.h"

#include "lib/knobs/changes.h"
#include "lib/knobs/declaration.h"
#include "lib/knobs/page.h"
#include "lib/knobs/value.h"
#include "lib/lock.h"
#include "lib/registry/layout.h"
#include "lib/sized.h"
#include "lib/stats/stats.h"

#include <stdlib.h>

struct knob {
    struct jbi_shown_knob shown; /* Only its value changes. */
    jb_knob_hook *hook;
    void *context;
    unsigned running_hooks;
    bool have_hooks_overlapped;
    const char *choices[];
};

static struct knob *knobs[JBI_MAX_KNOBS];
static uint32_t count;

/* The hooks that this thread is in, innermost first. */
static _Thread_local struct hook_call {
    struct knob *knob;
    struct hook_call *outer;
} * hook_calls;

uint32_t jbi_knob_count(void)
{
    return JBI_LOAD(count);
}

const struct jbi_shown_knob *jbi_knob_at(uint32_t index)
{
    return &knobs[index]->shown;
}

static struct knob *knob_of(int64_t id)
{
    return id > 0 && id <= jbi_knob_count() ? knobs[id - 1] : NULL;
}

int64_t jbi_knob_find(const char *name)
{
    const struct knob *knob;
    for (int64_t id = 1; name && (knob = knob_of(id)); id++)
        if (strcmp(knob->shown.name, name) == 0)
            return id;
    return -ENOENT;
}

static void tell_value(const struct jbi_shown_knob *knob, enum jb_changer changer)
{
    char text[JBI_VALUE_TEXT_BYTES];
    jbi_change_tell(JB_JIT_KNOB_SET, knob->name, jbi_knob_text(knob, knob->value, text), changer);
}

static int64_t add(const struct jb_knob *declared)
{
    struct jbi_shown_knob shown = {0};
    int rc = jbi_declaration_read(declared, &shown);
    if (rc < 0)
        return rc;
    if (jbi_knob_find(shown.name) > 0)
        return -EEXIST;
    if (count == JBI_MAX_KNOBS)
        return -E2BIG;
    if ((rc = jbi_page_open()) < 0)
        return rc;
    struct knob *knob = calloc(1, sizeof *knob + (shown.choice_count + 1) * sizeof *knob->choices);
    if (!knob)
        return -ENOMEM;
    knob->shown = shown;
    knob->hook = declared->on_change;
    knob->context = declared->context;
    for (size_t i = 0; i < shown.choice_count; i++)
        knob->choices[i] = jbi_knob_choice(&knob->shown, i);
    if (!count)
        jbi_stats_switch_on();
    knobs[count] = knob;
    JBI_STORE(count, count + 1);
    jbi_page_show_knob(count - 1);
    if (shown.value != shown.default_value)
        tell_value(&shown, JB_BY_ENVIRONMENT);
    return count;
}

int64_t jbi_knob_declare(const struct jb_knob *given)
{
    struct jb_knob declared;
    int rc = given ? jbi_copy_sized(&declared, sizeof declared, given) : -EINVAL;
    if (rc < 0 || (rc = jbi_lock()) < 0)
        return rc;
    int64_t id = add(&declared);
    jbi_unlock();
    return id;
}

int jbi_knob_describe(int64_t id, struct jb_knob *result)
{
    const struct knob *knob = knob_of(id);
    if (!knob)
        return -ENOENT;
    size_t size = result ? result->size : 0;
    if (!jbi_is_struct_size(size))
        return -EINVAL;
    const struct jbi_shown_knob *shown = &knob->shown;
    const struct jb_knob known = {.size = size,
                                  .name = shown->name,
                                  .help = shown->help,
                                  .type = shown->type,
                                  .flags = shown->flags,
                                  .min = shown->min,
                                  .max = shown->max,
                                  .default_value = shown->default_value,
                                  .choices = shown->choice_count ? knob->choices : NULL};
    memset(result, 0, size);
    memcpy(result, &known, size < sizeof known ? size : sizeof known);
    return 0;
}

double jbi_knob_get(int64_t id)
{
    struct knob *knob = knob_of(id);
    double value = 0;
    if (knob)
        __atomic_load(&knob->shown.value, &value, __ATOMIC_ACQUIRE);
    return value;
}

/* It lets go of the lock meanwhile. */
static int run_hook(struct knob *knob, int64_t id, double value)
{
    struct hook_call call = {knob, hook_calls};
    hook_calls = &call;
    knob->have_hooks_overlapped = knob->running_hooks++ > 0;
    jbi_unlock();
    int os_errno = errno, rc = knob->hook(id, value, knob->context);
    errno = os_errno;
    jbi_lock();
    knob->running_hooks--;
    hook_calls = call.outer;
    return rc < 0 ? rc : 0;
}

static bool is_in_hook_of(const struct knob *knob)
{
    const struct hook_call *call = hook_calls;
    while (call && call->knob != knob)
        call = call->outer;
    return call;
}

int jbi_knob_set(int64_t id, double value, enum jb_changer changer, bool *has_hook_refused)
{
    struct knob *knob = knob_of(id);
    int rc = !knob                                  ? -ENOENT
             : knob->shown.flags & JB_KNOB_AT_START ? -EPERM
             : is_in_hook_of(knob)                  ? -EDEADLK
                                                    : jbi_knob_check(&knob->shown, value);
    if (rc < 0 || (rc = jbi_lock()) < 0)
        return rc;
    rc = knob->hook ? run_hook(knob, id, value) : 0;
    *has_hook_refused = rc < 0;
    if (rc == 0 && value != knob->shown.value) {
        __atomic_store(&knob->shown.value, &value, __ATOMIC_RELEASE);
        jbi_page_show_knob((uint32_t)id - 1);
        tell_value(&knob->shown, changer);
    }
    /* To wait for another thread's hook could deadlock on a lock of the host's. So hooks may
     * overlap, and the last to end tells the JIT which value won. */
    while (knob->have_hooks_overlapped && !knob->running_hooks)
        run_hook(knob, id, knob->shown.value);
    jbi_unlock();
    return rc;
}

bool jbi_is_in_knob_hook(void)
{
    return hook_calls;
}

void jbi_knobs_disinherit(void)
{
    for (uint32_t index = 0; index < count; index++)
        knobs[index]->running_hooks = is_in_hook_of(knobs[index]);
}
