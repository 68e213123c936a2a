/* A symbol file for a debugger: the code that was live at the end, in one process. */
#include "report/export/export.h"

#include "base/sort.h"
#include "base/text.h"
#include "lib/elf/image.h"
#include "model/code_bytes.h"
#include "model/code_map.h"

enum { MAX_LISTED_PROCESSES = 8 };

struct placed_code {
    uint64_t address;
    uint32_t code;
};

typedef VEC(struct placed_code) placed_codes;

static struct error *several_processes(const struct profile *profile, const bool *has_code)
{
    AUTO(vec) text_buffer list = {0};
    size_t count = 0;
    for (size_t i = 0; i < profile->processes.count; i++) {
        if (!has_code[i] || ++count > MAX_LISTED_PROCESSES)
            continue;
        const struct process *process = &profile->processes.items[i];
        AUTO(free) char *item = xformat(" %u (%s)", process->pid, process->name);
        text_append(&list, span_of(item));
    }
    return error_suggest(
        error_new("%zu processes generated code, and a symbol file describes only one", count),
        "choose it with --pid:%.*s%s", (int)list.count, list.items,
        count > MAX_LISTED_PROCESSES ? " ..." : "");
}

/* Of the programs that ran under one pid, the last with code of its own; failing that, a fork. */
static struct error *choose_process(const struct profile *profile, uint32_t pid, uint32_t *chosen)
{
    const struct process *processes = profile->processes.items;
    AUTO(free) bool *has_code = xcalloc(profile->processes.count, sizeof *has_code);
    VEC_FOR (code, profile->codes)
        has_code[code->process] = true;
    *chosen = NO_ID;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        if (pid ? processes[i].pid != pid : !has_code[i])
            continue;
        if (*chosen != NO_ID && processes[*chosen].pid != processes[i].pid)
            return several_processes(profile, has_code);
        if (*chosen == NO_ID || has_code[i] || !has_code[*chosen])
            *chosen = i;
    }
    return NULL;
}

static bool is_at(const struct profile *profile, uint32_t process, struct placed_code placed,
                  uint64_t offset)
{
    struct code_place found =
        code_map_find(profile->code_map, process, placed.address + offset, UINT64_MAX - 1);
    return found.code == placed.code && found.offset == offset;
}

static void add_if_live(placed_codes *live, const struct profile *profile, uint32_t process,
                        struct placed_code placed)
{
    uint64_t size = profile->codes.items[placed.code].size;
    if (size && size <= UINT32_MAX && is_at(profile, process, placed, 0) &&
        is_at(profile, process, placed, size - 1))
        VEC_PUSH(*live, placed);
}

static placed_codes find_live_code(const struct profile *profile, uint32_t process)
{
    placed_codes live = {0};
    for (uint32_t i = 0; i < profile->codes.count; i++)
        add_if_live(&live, profile, process,
                    (struct placed_code){profile->codes.items[i].address, i});
    VEC_FOR (move, profile->moves)
        add_if_live(&live, profile, process, (struct placed_code){move->address, move->code});
    VEC_SORT_BY(live, .address);

    /* Where two still overlap, the second was put inside the first, or is the same again. */
    size_t kept = 0;
    for (size_t i = 0; i < live.count; i++)
        if (i + 1 == live.count || live.items[i + 1].address - live.items[i].address >=
                                       profile->codes.items[live.items[i].code].size)
            live.items[kept++] = live.items[i];
    live.count = kept;
    return live;
}

static bool has_rules(const struct jbi_buffer *block)
{
    struct jbi_description description = {(const void *)block->data, (uint32_t)block->size};
    return jbi_description_details(description).eh_frame.count > 0;
}

/* The library takes relative pointers to count from where the table lies now. With those, the code
 * seems to have moved along with the table; with absolute ones it has not. */
static bool describe_with_rules(const struct code *code, struct jb_code_opts opts,
                                struct jbi_buffer *block)
{
    const struct code_unwind_table *table = code->unwind_table;
    opts.eh_frame = table->eh_frame;
    opts.eh_frame_size = table->size;
    uint64_t starts[] = {code->address,
                         code->address + ((uintptr_t)table->eh_frame - table->address)};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (jbi_description_build(block, code->name, starts[i], (uint32_t)code->size, &opts) == 0 &&
            has_rules(block))
            return true;
        jbi_buffer_reset(block);
    }
    return false;
}

static int describe(const struct code *code, struct jbi_buffer *block)
{
    struct code_details details = code->details ? *code->details : (struct code_details){0};
    AUTO(vec) VEC(struct jb_line) lines = {0};
    for (size_t i = 0; i < code->line_count && code->lines[i].offset < code->size; i++) {
        const struct source_line *line = &code->lines[i];
        VEC_PUSH(lines, ((struct jb_line){line->offset, line->line, line->file,
                                          details.line_inlines ? details.line_inlines[i] : 0}));
    }
    AUTO(vec) VEC(struct jb_inline) inlines = {0};
    for (size_t i = 0; i < details.inline_count; i++) {
        const struct inlined_call *call = &details.inlines[i];
        VEC_PUSH(inlines, ((struct jb_inline){call->name, call->file, call->line, call->caller,
                                              call->call_line}));
    }
    struct jb_code_opts opts = {.file = details.file && *details.file ? details.file : NULL,
                                .line = details.line,
                                .lines = lines.items,
                                .line_count = lines.count,
                                .inlines = inlines.items,
                                .inline_count = inlines.count};
    if (code->unwind_table && describe_with_rules(code, opts, block))
        return 0;
    return jbi_description_build(block, code->name, code->address, (uint32_t)code->size, &opts);
}

/* Its bytes after all patches, or NULL unless all are known. */
static const uint8_t *final_bytes(const struct profile *profile, uint32_t code,
                                  struct arena *storage)
{
    CLEANUP(code_image_free) struct code_image image = code_bytes_at(profile, code, UINT64_MAX);
    return image.bytes && !image.is_unknown ? arena_copy(storage, image.bytes, image.size) : NULL;
}

static struct error *write_file(const struct profile *profile, const placed_codes *live,
                                uint16_t machine, FILE *out)
{
    CLEANUP(arena_free) struct arena storage = {0};
    CLEANUP(jbi_buffer_free) struct jbi_buffer buffer = {0};
    AUTO(free) struct jbi_elf_function *functions = xcalloc(live->count, sizeof *functions);
    for (size_t i = 0; i < live->count; i++) {
        struct placed_code placed = live->items[i];
        const struct code *code = &profile->codes.items[placed.code];
        int rc = describe(code, &buffer);
        if (rc < 0)
            return error_os(-rc, "cannot describe the code of %s", code->name);
        functions[i] = (struct jbi_elf_function){
            placed.address,
            (uint32_t)code->size,
            {arena_copy(&storage, buffer.data, buffer.size), (uint32_t)buffer.size},
            final_bytes(profile, placed.code, &storage)};
        jbi_buffer_reset(&buffer);
    }
    jbi_elf_write(&buffer, functions, live->count,
                  (struct jbi_elf_options){.machine = machine,
                                           .bridges_gaps = live->count > JBI_ELF_MANY_FUNCTIONS});
    if (buffer.failed)
        return error_new("the symbol file does not fit in memory, or has a table over 2 GiB");
    fwrite(buffer.data, 1, buffer.size, out);
    return NULL;
}

struct error *export_elf(const struct profile *profile, uint32_t pid, FILE *out)
{
    uint32_t process = NO_ID;
    TRY(choose_process(profile, pid, &process));
    AUTO(vec) placed_codes live = {0};
    if (process != NO_ID)
        live = find_live_code(profile, process);
    if (live.count)
        return write_file(profile, &live, profile->processes.items[process].machine, out);
    return error_suggest(pid ? error_new("process %u had no generated code at the end", pid)
                             : error_new("there was no generated code at the end"),
                         "'jitbeacon code' lists what was loaded, and what became of it");
}
