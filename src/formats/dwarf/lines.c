/* Runs a unit's line program. Of the rows at one address, only the last is kept. */
#include "formats/dwarf/internal.h"

struct machine {
    const struct dwarf_reader *reader;
    const struct line_header *header;
    struct dwarf_lines *lines;
    uint64_t address;
    struct dwarf_row row;
    struct dwarf_sequence sequence; /* Its `end` is where its last row starts. */
    bool is_discarded;
};

static void end_sequence(struct machine *machine, uint64_t end)
{
    struct dwarf_sequence *sequence = &machine->sequence;
    struct dwarf_lines *lines = machine->lines;
    sequence->end = end;
    if (sequence->row_count && is_code_range(machine->reader, sequence->start, end))
        jbi_buffer_put(&lines->sequences, sequence, sizeof *sequence);
    else
        lines->rows.size = sequence->first_row * sizeof(struct dwarf_row);
    *sequence = (struct dwarf_sequence){.first_row = ROW_COUNT(lines->rows, struct dwarf_row)};
}

static inline void add_row(struct machine *machine)
{
    struct dwarf_sequence *sequence = &machine->sequence;
    struct jbi_buffer *rows = &machine->lines->rows;
    uint64_t address = machine->address;
    struct dwarf_row row = machine->row;
    machine->row.discriminator = 0;
    if (machine->is_discarded)
        return;
    /* Some JITs jump back within a sequence, or far ahead. */
    if (sequence->row_count && (address < sequence->end || address - sequence->start > UINT32_MAX))
        end_sequence(machine, sequence->end + 1);
    if (!sequence->row_count)
        sequence->start = address;
    if (!sequence->row_count || address != sequence->end) {
        if (!jbi_buffer_extend(rows, sizeof row))
            return;
        sequence->row_count++;
    }
    sequence->end = address;
    row.offset = (uint32_t)(address - sequence->start);
    memcpy(rows->data + rows->size - sizeof row, &row, sizeof row);
}

static void run_extended(struct machine *machine, struct cursor operands)
{
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_set_discriminator) {
        machine->row.discriminator = (uint32_t)read_uleb(&operands);
    } else if (opcode == DW_LNE_set_address && cursor_left(&operands) <= sizeof(uint64_t)) {
        machine->address = read_integer(&operands, (unsigned)cursor_left(&operands));
        /* A later row of a discarded function could reach the addresses of one that was kept. */
        machine->is_discarded = !is_code_range(machine->reader, machine->address, UINT64_MAX) &&
                                !machine->sequence.row_count;
    } else if (opcode == DW_LNE_end_sequence) {
        end_sequence(machine, machine->address);
        machine->address = 0;
        machine->is_discarded = false;
        machine->row = (struct dwarf_row){.file = 1, .line = 1};
    }
}

static void run_standard(struct machine *machine, uint8_t opcode, struct cursor *program)
{
    const struct line_header *header = machine->header;
    switch (opcode) {
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        machine->address += header->instruction_size * read_uleb(program);
        break;
    case DW_LNS_advance_line:
        machine->row.line += (uint32_t)cursor_sleb(program);
        break;
    case DW_LNS_set_file:
        machine->row.file = (uint32_t)read_uleb(program);
        break;
    case DW_LNS_const_add_pc:
        machine->address += (uint64_t)header->instruction_size *
                            ((UINT8_MAX - header->opcode_base) / header->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->address += cursor_u16(program);
        break;
    default:
        for (unsigned left = header->operand_counts[opcode - 1]; left; left--)
            read_uleb(program);
    }
}

static void run(struct dwarf_unit *unit, const struct line_header *header)
{
    struct dwarf_reader *reader = unit->file->reader;
    struct machine machine = {reader, header, &unit->lines, .row = {.file = 1, .line = 1}};
    struct cursor program = header->program;
    while (cursor_left(&program)) {
        uint8_t opcode = cursor_u8(&program);
        if (opcode >= header->opcode_base) {
            unsigned special = opcode - header->opcode_base;
            machine.address += (uint64_t)header->instruction_size * (special / header->line_range);
            machine.row.line += (uint32_t)header->line_base + special % header->line_range;
            add_row(&machine);
        } else if (opcode) {
            run_standard(&machine, opcode, &program);
        } else {
            run_extended(&machine, cursor_slice(&program, read_uleb(&program)));
        }
    }
    end_sequence(&machine, machine.sequence.end + 1);
    reader->met_damage |= program.failed;
}

const struct dwarf_lines *dwarf_unit_lines(struct dwarf_unit *unit)
{
    struct dwarf_reader *reader = unit->file->reader;
    struct dwarf_lines *lines = &unit->lines;
    struct line_header header;
    if (!unit->has_read_lines && unit_read_root(unit) && line_header_read(unit, &header) &&
        budget_take(&reader->budget, cursor_left(&header.program))) {
        run(unit, &header);
        rows_sort(&lines->sequences, sizeof(struct dwarf_sequence), rows_by_key);
        rows_shrink(&lines->sequences);
        rows_shrink(&lines->rows);
        reader->lacks_memory |= lines->sequences.failed || lines->rows.failed;
    }
    unit->has_read_lines = true;
    return lines;
}

const struct dwarf_row *dwarf_unit_row_at(struct dwarf_unit *unit, uint64_t address)
{
    const struct dwarf_lines *lines = dwarf_unit_lines(unit);
    const struct dwarf_sequence *sequence =
        rows_last_up_to(&lines->sequences, sizeof *sequence, address);
    if (!sequence || address >= sequence->end)
        return NULL;
    const struct dwarf_row *row = ROWS(lines->rows, struct dwarf_row) + sequence->first_row;
    for (size_t left = sequence->row_count; left > 1; left -= left / 2) {
        __builtin_prefetch(row + left / 4);
        __builtin_prefetch(row + left / 2 + left / 4);
        row += row[left / 2].offset <= address - sequence->start ? left / 2 : 0;
    }
    return row;
}
