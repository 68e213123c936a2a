#include "disassembler.h"

#include <inttypes.h>
#include <stdbool.h>

#if defined(__x86_64__) && __has_include(<Zydis/Zydis.h>)
#include <Zydis/Zydis.h>

/* Returns its length. */
static size_t print_instruction(FILE *output, uint64_t address, const uint8_t *bytes, size_t size)
{
    ZydisDisassembledInstruction instruction;
    bool is_valid = ZYAN_SUCCESS(
        ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, address, bytes, size, &instruction));
    fprintf(output, "  %" PRIx64 "  %s\n", address, is_valid ? instruction.text : "(data)");
    return is_valid ? instruction.info.length : 1;
}
#else
/* Without a decoder, four bytes are shown as they lie: on AArch64, that is an instruction. */
static size_t print_instruction(FILE *output, uint64_t address, const uint8_t *bytes, size_t size)
{
    size_t length = size < 4 ? size : 4;
    fprintf(output, "  %" PRIx64 " ", address);
    for (size_t i = 0; i < length; i++)
        fprintf(output, " %02x", bytes[i]);
    fputc('\n', output);
    return length;
}
#endif

static void print_line(FILE *output, const struct jb_code_opts *details, const struct jb_line *line)
{
    fprintf(output, "  ; %s:%" PRIu32, line->file ? line->file : "?", line->line);
    if (line->inlined)
        fprintf(output, ", inlined %s", details->inlines[line->inlined - 1].name);
    fputc('\n', output);
}

static void disassemble(const struct jb_event *event, void *context)
{
    if (event->kind != JB_EVENT_LOAD)
        return;
    FILE *output = context;
    const struct jb_code_opts *details = event->details;
    const uint8_t *bytes = event->bytes ? event->bytes : event->start;
    fprintf(output, "%s (%s), %zu bytes:\n", event->name, details->tier ? details->tier : "no tier",
            event->size);
    for (size_t offset = 0, line = 0, note = 0; offset < event->size;) {
        for (; line < details->line_count && details->lines[line].offset <= offset; line++)
            print_line(output, details, &details->lines[line]);
        for (; note < details->note_count && details->notes[note].offset <= offset; note++)
            fprintf(output, "  ;   %s\n", details->notes[note].text);
        offset += print_instruction(output, (uintptr_t)event->start + offset, bytes + offset,
                                    event->size - offset);
    }
}

int64_t disassembler_add(FILE *output)
{
    return jb_listener_add(disassemble, output,
                           JB_WANT_LINES | JB_WANT_INLINES | JB_WANT_NOTES | JB_WANT_BYTES);
}
