#include "lib/code.h"

#include "lib/clock.h"
#include "lib/derive.h"
#include "lib/journal_format.h"
#include "lib/lock.h"
#include "lib/registry/registry.h"
#include "lib/sinks.h"
#include "lib/sized.h"

#include <errno.h>

static bool is_range(uint64_t start, uint64_t size)
{
    return start && size && size <= UINTPTR_MAX - start;
}

static int tell(struct jbi_event *event, uint64_t time_ns)
{
    event->time_ns = time_ns;
    event->is_batched = jbi_is_in_batch();
    return jbi_sinks_tell(event);
}

static void unload(uint32_t index, uint64_t time_ns)
{
    struct jbi_event event = jbi_event_of(JB_EVENT_UNLOAD, index);
    tell(&event, time_ns);
    jbi_registry_remove(index);
}

/* Most JITs reuse memory without a word about what was there. */
static void clear_range(uint64_t start, uint32_t size, uint64_t time_ns)
{
    for (uint32_t index; (index = jbi_registry_find_overlap(start, size)) != JBI_NO_ENTRY;)
        unload(index, time_ns);
}

static int describe(struct jbi_buffer *description, const char *name, uint64_t start, uint32_t size,
                    const struct jb_code_opts *opts)
{
    bool has_rules =
        opts && (opts->eh_frame_size || opts->unwind_step_count || opts->flags & JB_CODE_FRAMELESS);
    if (has_rules || !jbi_sinks_need_rules())
        return jbi_description_build(description, name, start, size, opts);
    struct jb_code_opts completed = opts ? *opts : (struct jb_code_opts){0};
    struct jbi_buffer steps = {0};
    if (jbi_derive_steps(&steps, start, size, completed.bytes)) {
        completed.unwind_steps = (const struct jb_unwind_step *)steps.data;
        completed.unwind_step_count = steps.size / sizeof *completed.unwind_steps;
        opts = &completed;
    }
    int rc = jbi_description_build(description, name, start, size, opts);
    jbi_buffer_free(&steps);
    return rc;
}

int64_t jbi_code_load(const char *name, const void *start, size_t size,
                      const struct jb_code_opts *opts)
{
    static struct jbi_buffer description;
    uint64_t address = (uintptr_t)start;
    struct jb_code_opts known;
    int rc = !name || !is_range(address, size) ? -EINVAL
             : size > UINT32_MAX               ? -E2BIG
             : opts                            ? jbi_copy_sized(&known, sizeof known, opts)
                                               : 0;
    if (rc == 0)
        rc = describe(&description, name, address, (uint32_t)size, opts ? &known : NULL);
    uint64_t block = rc == 0 ? jbi_registry_prepare(&description) : 0;
    jbi_buffer_reset(&description);
    if (!block)
        return rc < 0 ? rc : -ENOMEM;

    uint64_t time_ns = jbi_now_ns();
    clear_range(address, (uint32_t)size, time_ns);
    uint32_t index = jbi_registry_add(block, address, (uint32_t)size, time_ns);
    struct jbi_event event = jbi_event_of(JB_EVENT_LOAD, index);
    event.bytes = opts ? known.bytes : NULL;
    if ((rc = tell(&event, time_ns)) == 0)
        return event.id;
    jbi_registry_remove(index);
    return rc;
}

int jbi_code_unload(int64_t id)
{
    uint32_t index = jbi_registry_find_id(id);
    if (index == JBI_NO_ENTRY)
        return -ENOENT;
    unload(index, jbi_now_ns());
    return 0;
}

int jbi_code_move(int64_t id, const void *start)
{
    uint32_t index = jbi_registry_find_id(id);
    if (index == JBI_NO_ENTRY)
        return -ENOENT;
    struct jbi_event event = jbi_event_of(JB_EVENT_MOVE, index);
    event.old_start = event.start;
    event.start = (uintptr_t)start;
    if (!is_range(event.start, event.size))
        return -EINVAL;
    if (!jbi_index_reserve())
        return -ENOMEM;
    uint64_t time_ns = jbi_now_ns();
    jbi_registry_lift(index);
    clear_range(event.start, event.size, time_ns);
    jbi_registry_place(index, event.start, time_ns);
    return tell(&event, time_ns);
}

int jbi_code_patch(int64_t id, size_t offset, const void *bytes, size_t size)
{
    uint32_t index = jbi_registry_find_id(id);
    if (index == JBI_NO_ENTRY)
        return -ENOENT;
    struct jbi_event event = jbi_event_of(JB_EVENT_PATCH, index);
    if (!size || offset > event.size || size > event.size - offset)
        return -EINVAL;
    event.patch_offset = (uint32_t)offset;
    event.patch_size = (uint32_t)size;
    event.bytes = bytes;
    return tell(&event, jbi_now_ns());
}

static bool is_too_long(const char *text)
{
    return text && strnlen(text, JBI_MAX_JIT_TEXT_BYTES) == JBI_MAX_JIT_TEXT_BYTES;
}

int jbi_jit_report(const struct jb_jit_event *given)
{
    struct jb_jit_event jit;
    int rc = given ? jbi_copy_sized(&jit, sizeof jit, given) : -EINVAL;
    if (rc < 0)
        return rc;
    if (!jit.kind || jit.kind > JB_JIT_EXECUTED || jit.unit > JB_UNIT_PART ||
        (!jit.code && !jit.name))
        return -EINVAL;
    if (is_too_long(jit.name) || is_too_long(jit.file) || is_too_long(jit.tier) ||
        is_too_long(jit.reason))
        return -E2BIG;
    uint32_t index = jbi_registry_find_id(jit.code), parent = jbi_registry_find_id(jit.parent);
    if (jit.code && index == JBI_NO_ENTRY)
        return -ENOENT;
    uint32_t holder = jit.kind == JB_JIT_BRIDGE_ATTACHED ? parent : index;
    if (holder != JBI_NO_ENTRY && jit.offset >= jbi_entry_at(holder)->size)
        return -EINVAL;
    struct jbi_event event =
        jit.code ? jbi_event_of(JB_EVENT_JIT, index) : (struct jbi_event){.kind = JB_EVENT_JIT};
    jit.size = sizeof jit;
    jit.parent = parent == JBI_NO_ENTRY ? 0 : jit.parent;
    event.parent_start = jit.parent ? jbi_entry_at(parent)->start : 0;
    event.jit = &jit;
    return tell(&event, jbi_now_ns());
}
