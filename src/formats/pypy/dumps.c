/* The section jit-backend-dump has every write to code: a whole trace or helper, the jumps that are
 * filled in before it runs, and later patches. Nothing says which it is. */
#include "formats/pypy/reader.h"
#include "formats/pypy/text.h"

#include <elf.h>

enum { MAX_PATCH_BYTES = 16, OPERAND_BYTES = 4, X86_JUMP = 0xe9, X86_JUMP_BYTES = 5 };

static bool holds(const struct piece *piece, uint64_t address, size_t size)
{
    return address >= piece->start && size <= piece->bytes.size &&
           address - piece->start <= piece->bytes.size - size;
}

static bool write_into(struct piece *piece, const struct piece *patch)
{
    if (!holds(piece, patch->start, patch->bytes.size))
        return false;
    memcpy(piece->bytes.data + (patch->start - piece->start), patch->bytes.data, patch->bytes.size);
    return true;
}

static void drop_unclaimed(struct pypy_log *log)
{
    while (log->unclaimed_count)
        jbi_buffer_free(&log->unclaimed[--log->unclaimed_count].bytes);
}

static void add_unclaimed(struct pypy_log *log)
{
    pypy_compilation_finish(log);
    if (log->has_trace || log->unclaimed_count == PYPY_MAX_HELPERS)
        drop_unclaimed(log);
    log->unclaimed[log->unclaimed_count++] = log->dump;
    log->dump = (struct piece){0};
}

/* A guard_not_invalidated has no code until a jump is written over what follows it. */
static void notice_invalidation(struct pypy_output *output, struct trace *trace,
                                const struct piece *patch)
{
    if (trace->is_invalidated || patch->bytes.size != X86_JUMP_BYTES ||
        patch->bytes.data[0] != X86_JUMP || patch->start == trace->extent.start ||
        patch->start >= trace->extent.exits)
        return;
    for (struct trace *each = trace; !each->is_invalidated; each = each->next_of_loop)
        each->is_invalidated = true;
    output->report(output, &(struct jb_jit_event){
                               .size = sizeof(struct jb_jit_event),
                               .kind = JB_JIT_DEOPTIMIZED,
                               .code = trace->code_id,
                               .offset = (uint32_t)(patch->start - trace->extent.start),
                               .reason = "invalidated: a global, class or other constant changed",
                           });
}

static void apply_patch(struct pypy_log *log, const struct piece *patch)
{
    struct compilation *compilation = &log->compilation;
    size_t size = patch->bytes.size;
    if (log->unclaimed_count && write_into(&log->unclaimed[log->unclaimed_count - 1], patch))
        return;
    if (compilation->is_placed && patch->start >= compilation->extent.base &&
        patch->start < compilation->extent.end) {
        if (size == OPERAND_BYTES) {
            write_into(&compilation->code, patch);
            return;
        }
        pypy_compilation_finish(log);
    }
    struct trace *trace = pypy_loops_find(&log->loops, patch->start);
    if (!trace || patch->start < trace->extent.start || size > trace->extent.end - patch->start)
        return;
    uint32_t offset = (uint32_t)(patch->start - trace->extent.start);
    if (compilation->is_placed && compilation->extent.is_bridge &&
        !compilation->patched_guard.trace)
        compilation->patched_guard = (struct guard){.trace = trace, .offset = offset};
    else if (size != OPERAND_BYTES)
        pypy_compilation_finish(log);
    log->output->patch(log->output, trace->code_id, offset, patch->bytes.data, size);
    notice_invalidation(log->output, trace, patch);
}

static void apply_dump(struct pypy_log *log)
{
    if (log->dump.bytes.size > MAX_PATCH_BYTES)
        add_unclaimed(log);
    else if (log->dump.bytes.size)
        apply_patch(log, &log->dump);
    log->dump.bytes.size = 0;
}

static bool append_hex(struct jbi_buffer *buffer, const char *digits)
{
    size_t length = strlen(digits);
    uint8_t *bytes = length && length % 2 == 0 ? jbi_buffer_extend(buffer, length / 2) : NULL;
    int faults = bytes ? 0 : -1;
    for (size_t i = 0; bytes && i < length / 2; i++) {
        int high = jbi_hex_value(digits[2 * i]), low = jbi_hex_value(digits[2 * i + 1]);
        faults |= high | low;
        bytes[i] = (uint8_t)((unsigned)high << 4 | (unsigned)low);
    }
    return faults >= 0;
}

/* "CODE_DUMP @7f02ee965000 +0  48894D48". With another offset, it continues an earlier line. */
bool pypy_dump_read(struct pypy_log *log, struct open_section *section, const char *line)
{
    (void)section;
    const char *backend = after(line, "BACKEND "), *text = after(line, "CODE_DUMP");
    if (backend && !log->output->machine)
        log->output->machine = after(backend, "x86_64")                               ? EM_X86_64
                               : after(backend, "aarch64") || after(backend, "arm64") ? EM_AARCH64
                                                                                      : EM_NONE;
    if (!text)
        return backend || after(line, "SYS_EXECUTABLE");
    text += strspn(text, " \t");
    if (*text++ != '@')
        return false;
    uint64_t address = take_hex(&text);
    text += strspn(text, " \t+");
    uint64_t offset = take_decimal(&text);
    struct piece *last = log->unclaimed_count ? &log->unclaimed[log->unclaimed_count - 1] : NULL;
    if (!offset || address != log->dump.start || offset != log->dump.bytes.size) {
        if (offset && !log->dump.bytes.size && last && address == last->start &&
            offset == last->bytes.size) {
            jbi_buffer_free(&log->dump.bytes);
            log->dump = log->unclaimed[--log->unclaimed_count];
        } else {
            apply_dump(log);
            log->dump.start = address + offset;
        }
    }
    text += strspn(text, " \t");
    return !*text || append_hex(&log->dump.bytes, text);
}

bool pypy_dump_close(struct pypy_log *log, bool is_whole)
{
    if (is_whole) {
        apply_dump(log);
        return true;
    }
    /* It may have filled in a jump, and code without that never ran. */
    jbi_buffer_free(&log->dump.bytes);
    jbi_buffer_free(&log->compilation.code.bytes);
    if (log->has_trace)
        drop_unclaimed(log);
    return true;
}

struct piece pypy_dumps_claim(struct pypy_log *log, uint64_t address)
{
    struct piece claimed = {0};
    if (log->unclaimed_count && holds(&log->unclaimed[log->unclaimed_count - 1], address, 1))
        claimed = log->unclaimed[--log->unclaimed_count];
    if (!log->has_trace && log->unclaimed_count)
        pypy_helpers_load(log->output, log->unclaimed, log->unclaimed_count);
    else if (!log->has_trace && log->output->miss_helpers)
        log->output->miss_helpers(log->output, address);
    drop_unclaimed(log);
    return claimed;
}

void pypy_dumps_free(struct pypy_log *log)
{
    drop_unclaimed(log);
    jbi_buffer_free(&log->dump.bytes);
}
