/* A unit's part of .debug_line. */
#include "lib/elf/dwarf.h"

enum {
    DW_LNS_EXTENDED = 0,
    DW_LNS_COPY = 1,
    DW_LNS_ADVANCE_PC = 2,
    DW_LNS_ADVANCE_LINE = 3,
    DW_LNS_SET_FILE = 4,
    DW_LNS_SET_PROLOGUE_END = 10,
    DW_LNE_END_SEQUENCE = 1,
    DW_LNE_SET_ADDRESS = 2,
};

/* What a reader's state machine holds. */
struct program {
    struct jbi_buffer bytes;
    bool is_in_sequence;
    uint32_t offset, line, file;
};

const char *jbi_dwarf_file_name(const struct jbi_dwarf_unit *unit, uint32_t file)
{
    const char *name = jbi_description_string(unit->function->description, file);
    return *name ? name : "<generated>"; /* An empty name would end the table. */
}

uint32_t jbi_dwarf_file_number(struct jbi_dwarf_unit *unit, uint32_t file)
{
    struct jbi_dwarf_files *files = &unit->files;
    size_t place = file / sizeof(uint32_t) % JBI_DWARF_RECENT_FILES;
    if (!files->recent[place].number || files->recent[place].string != file) {
        files->recent[place].string = file;
        files->recent[place].number = ++files->count;
        jbi_dwarf_put_string(&files->names, jbi_dwarf_file_name(unit, file));
        jbi_dwarf_put_number(&files->names, 0, 3); /* No directory, time or size. */
    }
    return files->recent[place].number;
}

uint32_t jbi_dwarf_stretch(const struct jbi_dwarf_unit *unit, uint32_t index, struct jbi_line *row)
{
    struct jbi_description description = unit->function->description;
    struct jbi_rows lines = unit->details.lines;
    *row = index ? jbi_description_line(description, lines, index - 1)
                 : (struct jbi_line){.line = unit->details.line, .file = unit->details.file};
    return index < lines.count ? jbi_description_line(description, lines, index).offset
                               : unit->function->size;
}

static void put_op(struct program *program, uint8_t op, uint64_t operand)
{
    jbi_buffer_put_byte(&program->bytes, op);
    jbi_buffer_put_uleb(&program->bytes, operand);
}

static void end_sequence(struct program *program, uint32_t offset)
{
    if (!program->is_in_sequence)
        return;
    put_op(program, DW_LNS_ADVANCE_PC, offset - program->offset);
    put_op(program, DW_LNS_EXTENDED, 1);
    jbi_buffer_put_byte(&program->bytes, DW_LNE_END_SEQUENCE);
    program->is_in_sequence = false;
}

static void put_row(struct program *program, struct jbi_dwarf_unit *unit, struct jbi_line row)
{
    if (!program->is_in_sequence) {
        put_op(program, DW_LNS_EXTENDED, 1 + sizeof(uint64_t));
        jbi_buffer_put_byte(&program->bytes, DW_LNE_SET_ADDRESS);
        jbi_dwarf_put_number(&program->bytes, unit->function->start + row.offset, sizeof(uint64_t));
        *program = (struct program){program->bytes, true, row.offset, .line = 1, .file = 1};
    }
    uint32_t file = jbi_dwarf_file_number(unit, row.file);
    if (file != program->file)
        put_op(program, DW_LNS_SET_FILE, file);
    put_op(program, DW_LNS_ADVANCE_PC, row.offset - program->offset);
    jbi_buffer_put_byte(&program->bytes, DW_LNS_ADVANCE_LINE);
    jbi_buffer_put_sleb(&program->bytes, (int64_t)row.line - program->line);
    /* Or a breakpoint on the name goes to the second line, which may never run. */
    if (row.offset == 0)
        jbi_buffer_put_byte(&program->bytes, DW_LNS_SET_PROLOGUE_END);
    jbi_buffer_put_byte(&program->bytes, DW_LNS_COPY);
    *program = (struct program){program->bytes, true, row.offset, row.line, file};
}

static void put_header(struct jbi_buffer *section, const struct jbi_dwarf_files *files)
{
    /* Instruction size, operations in each, is_stmt, line base and range, the first special opcode;
     * the operand counts of those below it; no directories. */
    static const uint8_t fixed[] = {1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0};
    jbi_dwarf_put_number(section, 4, 2);
    size_t begin = jbi_dwarf_begin_length(section);
    jbi_buffer_put(section, fixed, sizeof fixed);
    jbi_buffer_put(section, files->names.data, files->names.size);
    jbi_buffer_put_byte(section, 0);
    jbi_dwarf_end_length(section, begin);
}

void jbi_dwarf_put_lines(struct jbi_buffer *section, struct jbi_dwarf_unit *unit)
{
    struct program program = {0};
    for (uint32_t i = 0; i <= unit->details.lines.count; i++) {
        struct jbi_line row;
        if (jbi_dwarf_stretch(unit, i, &row) <= row.offset)
            continue;
        if (row.line)
            put_row(&program, unit, row);
        else
            end_sequence(&program, row.offset); /* GDB gives line 0 to the line before it. */
    }
    end_sequence(&program, unit->function->size);

    size_t begin = jbi_dwarf_begin_length(section);
    put_header(section, &unit->files);
    jbi_buffer_put(section, program.bytes.data, program.bytes.size);
    jbi_dwarf_end_length(section, begin);
    section->failed = section->failed || program.bytes.failed || unit->files.names.failed;
    jbi_buffer_free(&program.bytes);
}
