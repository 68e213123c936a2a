#include "report/annotate/annotator.h"

#include "base/sort.h"
#include "model/code_map.h"
#include "unwind/target_memory.h"

#include <stdio.h>

static void pin_activities(struct annotator *annotator)
{
    const struct profile *profile = annotator->profile;
    for (uint32_t i = 0; i < profile->activities.count; i++) {
        const struct activity *activity = &profile->activities.items[i];
        uint32_t code =
            activity->kind == JB_JIT_BRIDGE_ATTACHED ? activity->parent : activity->code;
        if (code != NO_ID && activity->offset)
            VEC_PUSH(annotator->pinned, (struct pinned_activity){code, i});
    }
    VEC_SORT_BY(annotator->pinned, .code);
}

struct error *annotator_open(struct profile *profile, const struct annotator_options *options,
                             struct annotator **result)
{
    AUTO(selection_free) struct selection *selection = NULL;
    TRY(selection_of_samples(profile, &options->filter, &selection));
    struct annotator *annotator = xmalloc(sizeof *annotator);
    *annotator =
        (struct annotator){profile, *options, bodies_of(profile, selection),
                           .files = {profile, annotator->root, .is_live = options->live_pid != 0}};
    if (options->live_pid)
        snprintf(annotator->root, sizeof annotator->root, "/proc/%d/root", options->live_pid);
    pin_activities(annotator);
    *result = annotator;
    return NULL;
}

static void close_disassembler(struct annotator *annotator)
{
    if (annotator->disassembler)
        annotator->disassembler->close(annotator->disassembler);
    annotator->disassembler = NULL;
}

void annotator_close(struct annotator *annotator)
{
    close_disassembler(annotator);
    bodies_free(&annotator->bodies);
    module_files_free(&annotator->files);
    u64map_free(&annotator->bodies_read);
    VEC_FREE(annotator->pinned);
    free(annotator);
}

/* Returns why it was not read, or NULL. */
static const char *read_from_process(struct annotator *annotator, uint32_t id)
{
    struct profile *profile = annotator->profile;
    if (u64map_get(&annotator->bodies_read, id) ||
        body_end_ns(&annotator->bodies, id) != UINT64_MAX)
        return NULL;
    CLEANUP(code_image_free) struct code_image latest = code_bytes_at(profile, id, UINT64_MAX);
    uint32_t process = annotator->bodies.all.items[id].process;
    if (code_map_find(profile->code_map, process, latest.address, now_ns()).module == NO_ID)
        return "it is not in executable memory, so it is bytecode or has been freed";
    AUTO(free) uint8_t *bytes = xmalloc(latest.size + 1);
    struct process_memory live = process_memory_of(annotator->options.live_pid);
    if (!target_read_exactly(&live.memory, latest.address, bytes, latest.size))
        return live.was_refused ? "reading the memory of the process is not permitted"
                                : "the memory of the process could not be read";
    code_bytes_add_reading(profile, id, bytes, now_ns());
    *u64map_slot(&annotator->bodies_read, id) = 1;
    return NULL;
}

static struct body_image generated_image(struct annotator *annotator, uint32_t id)
{
    const struct profile *profile = annotator->profile;
    const struct annotator_options *options = &annotator->options;
    uint64_t time_ns = profile->codes.items[id].time_ns;
    const char *why_not_read = options->live_pid ? read_from_process(annotator, id) : NULL;
    if (options->as_emitted)
        return (struct body_image){code_bytes_emitted(profile, id), .time_ns = time_ns};
    if (options->at_ns != NO_TIME)
        time_ns = profile->start_ns + options->at_ns;
    else if (options->live_pid)
        time_ns = now_ns();
    else if (code_bytes_changes(profile, id).count)
        time_ns = code_bytes_running_ns(profile, id);
    else
        time_ns = MAX(time_ns, annotator->bodies.all.items[id].sampled_ns);
    struct code_image image = code_bytes_at(profile, id, time_ns);
    image.caveat = why_not_read ? why_not_read : image.caveat;
    return (struct body_image){image, .time_ns = time_ns};
}

static struct body_image native_image(struct annotator *annotator, uint32_t id)
{
    const struct body *body = &annotator->bodies.all.items[id];
    const struct code *code = body_code(&annotator->bodies, id);
    struct body_image result = {{.address = body->address, .size = body->size},
                                .time_ns = body->sampled_ns};
    const uint8_t *bytes = code ? code->bytes : NULL;
    if (!bytes) {
        const struct module_file *file = module_file_of(&annotator->files, body->module);
        struct elf_bytes found =
            file->elf ? elf_file_bytes_at(file->elf, body->address) : (struct elf_bytes){0};
        bytes = found.size >= body->size ? found.data : NULL;
        result.image.caveat = file->problem;
        result.is_from_binary = true;
    }
    if (bytes) {
        result.image.trust = CODE_READ;
        result.image.bytes = xmemdup(bytes, body->size);
    }
    return result;
}

struct body_image annotator_image(struct annotator *annotator, uint32_t id)
{
    const struct body *body = &annotator->bodies.all.items[id];
    if (body->size > MAX_BODY_BYTES)
        return (struct body_image){.image = {.caveat = "there are more than the limit of 64 MiB",
                                             .address = body->address,
                                             .size = body->size}};
    if (body->kind == BODY_GENERATED)
        return generated_image(annotator, id);
    if (body->kind == BODY_NATIVE)
        return native_image(annotator, id);
    uint64_t sampled = body->address + annotator->bodies.sites.items[body->first_site].offset;
    return (struct body_image){
        code_bytes_around(annotator->profile, body->process, sampled, body->sampled_ns),
        .time_ns = body->sampled_ns};
}

struct error *annotator_disassembler(struct annotator *annotator, uint32_t id,
                                     struct disassembler **result)
{
    const struct profile *profile = annotator->profile;
    uint32_t process = annotator->bodies.all.items[id].process;
    uint16_t machine = 0;
    if (profile->processes.count)
        machine = profile->processes.items[process == NO_ID ? 0 : process].machine;
    if (!annotator->disassembler || annotator->machine != machine) {
        close_disassembler(annotator);
        TRY(disassembler_open(machine, annotator->options.syntax, &annotator->disassembler));
        annotator->machine = machine;
    }
    *result = annotator->disassembler;
    return NULL;
}
