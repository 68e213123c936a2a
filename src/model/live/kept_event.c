#include "model/live/kept_event.h"

#include <string.h>

/* With no block, it only measures, and gives back what it was given. */
struct packer {
    char *block;
    size_t size;
};

static void *pack(struct packer *packer, const void *data, size_t size)
{
    size_t offset = packer->size;
    packer->size += data ? roundup(size, sizeof(uint64_t)) : 0;
    return packer->block && data ? memcpy(packer->block + offset, data, size) : (void *)data;
}

static void pack_text(struct packer *packer, const char **text)
{
    const char *copy = *text ? pack(packer, *text, strlen(*text) + 1) : NULL;
    if (packer->block)
        *text = copy;
}

static const struct code_details *pack_details(struct packer *packer,
                                               const struct code_load_event *load)
{
    struct code_details details = *load->details;
    struct inlined_call *inlines =
        pack(packer, details.inlines, details.inline_count * sizeof *inlines);
    struct code_note *notes = pack(packer, details.notes, details.note_count * sizeof *notes);
    for (size_t i = 0; i < details.inline_count; i++) {
        pack_text(packer, &inlines[i].name);
        pack_text(packer, &inlines[i].file);
        pack_text(packer, &inlines[i].call_file);
    }
    for (size_t i = 0; i < details.note_count; i++)
        pack_text(packer, &notes[i].text);
    pack_text(packer, &details.tier);
    pack_text(packer, &details.file);
    details.inlines = inlines;
    details.notes = notes;
    details.line_inlines = pack(packer, details.line_inlines, load->line_count * sizeof(uint32_t));
    const struct code_details *copy = pack(packer, &details, sizeof details);
    return packer->block ? copy : load->details;
}

static void pack_load(struct packer *packer, struct code_load_event *load)
{
    struct source_line *lines = pack(packer, load->lines, load->line_count * sizeof *lines);
    for (size_t i = 0; i < load->line_count; i++) {
        if (!i || load->lines[i].file != load->lines[i - 1].file)
            pack_text(packer, &lines[i].file);
        else if (packer->block)
            lines[i].file = lines[i - 1].file;
    }
    load->lines = lines;
    load->details = load->details ? pack_details(packer, load) : NULL;
    load->bytes = pack(packer, load->bytes, load->size);
    load->unwind_table = (struct code_unwind_table){0};
    pack_text(packer, &load->name);
}

static void pack_event(struct packer *packer, struct event *event)
{
    switch (event->kind) {
    case EVENT_RECORDING:
        pack_text(packer, &event->recording.command);
        pack_text(packer, &event->recording.sampler);
        break;
    case EVENT_PROCESS:
        pack_text(packer, &event->process.name);
        break;
    case EVENT_THREAD:
        pack_text(packer, &event->thread.name);
        break;
    case EVENT_MODULE:
        pack_text(packer, &event->module.path);
        pack_text(packer, &event->module.build_id);
        break;
    case EVENT_SYMBOL:
        pack_text(packer, &event->symbol.name);
        break;
    case EVENT_CODE_LOAD:
        pack_load(packer, &event->load);
        break;
    case EVENT_CODE_PATCH:
    case EVENT_CODE_BYTES:
    case EVENT_CODE_WINDOW:
        event->bytes.bytes = pack(packer, event->bytes.bytes, event->bytes.size);
        break;
    case EVENT_CODE_READ:
        event->read.bytes = pack(packer, event->read.bytes, event->read.size);
        break;
    case EVENT_JIT:
        pack_text(packer, &event->jit.name);
        pack_text(packer, &event->jit.file);
        pack_text(packer, &event->jit.tier);
        pack_text(packer, &event->jit.reason);
        break;
    case EVENT_CALL_NAME:
        pack_text(packer, &event->call_name.name);
        pack_text(packer, &event->call_name.file);
        pack_text(packer, &event->call_name.library);
        break;
    case EVENT_NOTE:
        pack_text(packer, &event->note.text);
        break;
    default:
        break;
    }
}

struct kept_event *event_keep(const struct event *event)
{
    struct event scratch = *event;
    struct packer measure = {.size = sizeof(struct kept_event)};
    pack_event(&measure, &scratch);
    struct kept_event *kept = xmalloc(measure.size);
    *kept = (struct kept_event){{1, shared_free_plain}, measure.size, *event};
    pack_event(&(struct packer){(char *)kept, sizeof *kept}, &kept->event);
    return kept;
}

uint32_t event_process(const struct event *event)
{
    switch (event->kind) {
    case EVENT_MAPPING:
        return event->mapping.process;
    case EVENT_CODE_LOAD:
        return event->load.process;
    case EVENT_CODE_MOVE:
        return event->move.process;
    case EVENT_CODE_UNLOAD:
        return event->unload.process;
    case EVENT_CODE_PATCH:
    case EVENT_CODE_BYTES:
    case EVENT_CODE_WINDOW:
        return event->bytes.process;
    case EVENT_CODE_READ:
        return event->read.process;
    case EVENT_JIT:
        return event->jit.process;
    default:
        return NO_ID;
    }
}
