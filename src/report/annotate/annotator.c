#include "report/annotate/annotator.h"

#include "base/sort.h"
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
    TRY(selection_new(profile, &options->filter, &selection));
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

static void read_from_process(struct annotator *annotator, uint32_t id)
{
    if ((*u64map_slot(&annotator->bodies_read, id))++ ||
        body_end_ns(&annotator->bodies, id) != UINT64_MAX)
        return;
    CLEANUP(code_image_free)
    struct code_image latest = code_bytes_at(annotator->profile, id, UINT64_MAX);
    AUTO(free) uint8_t *bytes = xmalloc(latest.size + 1);
    struct process_memory process = process_memory_of(annotator->options.live_pid);
    if (target_read_exactly(&process.memory, latest.address, bytes, latest.size))
        code_bytes_add_reading(annotator->profile, id, bytes, now_ns());
}

static struct body_image generated_image(struct annotator *annotator, uint32_t id)
{
    const struct profile *profile = annotator->profile;
    const struct annotator_options *options = &annotator->options;
    uint64_t time_ns = profile->codes.items[id].time_ns;
    if (options->live_pid)
        read_from_process(annotator, id);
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
    return (struct body_image){code_bytes_at(profile, id, time_ns), .time_ns = time_ns};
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
