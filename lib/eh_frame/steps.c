/* Steps are played on a model of the frame, and whatever has changed at each offset is written.
 * A depth counts bytes down from the caller's stack pointer, which is DWARF's CFA. */
#include "lib/eh_frame/sources.h"

#include <errno.h>
#include <stdlib.h>

enum { WORD = 8, MAX_REMEMBERED = 16, MAX_DEPTH = INT32_MAX };

/* The vector registers that calls preserve are numbered here as if they followed the others. */
enum { TRACKED_REGISTERS = JBI_PC + JBI_KEPT_VECTORS };
#define SAVED_REGISTERS (JBI_KEPT_REGISTERS | (JBI_BIT(TRACKED_REGISTERS) - JBI_BIT(JBI_PC)))

struct frame {
    int64_t sp_depth, base_depth;
    unsigned base;           /* The frame register, or else the stack pointer. */
    int64_t base_copy_depth; /* Where the frame register's own value was pushed, or 0. */
    uint64_t saved;          /* A bit for each register whose caller's value is in a slot. */
    uint64_t in_red_zone;    /* Those that were saved below the stack pointer. */
    bool is_signed;          /* The return address. */
    int32_t slots[TRACKED_REGISTERS];
};

struct player {
    struct frame frame, remembered[MAX_REMEMBERED];
    unsigned remembered_count;
};

static const struct frame entry_frame = {
    .sp_depth = JBI_PUSHED_BYTES, .base_depth = JBI_PUSHED_BYTES, .base = JBI_SP};

/* The last two bytes are for a return address that was pushed. */
static const uint8_t entry_instructions[] = {CFA_DEF_CFA, JBI_SP, JBI_PUSHED_BYTES,
                                             CFA_OFFSET | JBI_PC, 1};
enum { ENTRY_INSTRUCTION_BYTES = sizeof entry_instructions - (JBI_PUSHED_BYTES ? 0 : 2) };

static bool is_saved(const struct frame *frame, unsigned reg)
{
    return frame->saved & JBI_BIT(reg);
}

/* Only the first copy of a callee-saved register is sure to be the caller's value. */
static bool save(struct frame *frame, unsigned reg, int64_t depth)
{
    if (!(SAVED_REGISTERS & JBI_BIT(reg)) || is_saved(frame, reg) || reg == frame->base)
        return true;
    if (depth % WORD || (JBI_PUSHED_BYTES != 0 && depth == WORD) || llabs(depth) > MAX_DEPTH)
        return false;
    for (unsigned other = 0; other < TRACKED_REGISTERS; other++)
        if (is_saved(frame, other) && frame->slots[other] == depth)
            return false;
    frame->saved |= JBI_BIT(reg);
    frame->in_red_zone |= depth > frame->sp_depth ? JBI_BIT(reg) : 0;
    frame->slots[reg] = (int32_t)depth;
    return true;
}

/* A slot that is given up has been read back, since nothing may rely on it afterwards. */
static bool set_sp(struct frame *frame, int64_t depth)
{
    frame->sp_depth = depth;
    if (frame->base == JBI_SP)
        frame->base_depth = depth;
    for (unsigned reg = 0; reg < TRACKED_REGISTERS; reg++)
        if (frame->slots[reg] > depth && reg != frame->base && !(frame->in_red_zone & JBI_BIT(reg)))
            frame->saved &= ~(JBI_BIT(reg));
    return depth >= JBI_PUSHED_BYTES && depth <= MAX_DEPTH;
}

/* Under a frame register, sp may also have moved unannounced, so this proves nothing of slots. */
static bool move_sp(struct frame *frame, int64_t by)
{
    if (frame->base == JBI_SP)
        return set_sp(frame, frame->sp_depth + by);
    frame->sp_depth += by;
    return true;
}

static bool push(struct frame *frame, unsigned reg)
{
    if (!move_sp(frame, WORD))
        return false;
    if (reg == frame->base && !frame->base_copy_depth)
        frame->base_copy_depth = frame->sp_depth;
    return save(frame, reg, frame->sp_depth);
}

static bool pop(struct frame *frame, unsigned reg)
{
    if (reg == JBI_SP)
        return false;
    if (reg == frame->base && !frame->base_copy_depth) {
        /* The frame is gone, and sp was at the register's slot, however it got there. */
        frame->sp_depth = is_saved(frame, reg) ? frame->slots[reg] : frame->sp_depth;
        frame->base = JBI_SP;
    }
    if (frame->slots[reg] == frame->sp_depth)
        frame->saved &= ~(JBI_BIT(reg));
    return move_sp(frame, -WORD);
}

/* If it is the frame register, that is gone, and the slot tells where sp is. */
static bool restore(struct frame *frame, unsigned reg, int32_t above_sp)
{
    if (!is_saved(frame, reg))
        return reg != frame->base && reg != JBI_SP;
    frame->saved &= ~JBI_BIT(reg);
    if (reg != frame->base)
        return true;
    frame->base = JBI_SP;
    return set_sp(frame, (int64_t)frame->slots[reg] + above_sp);
}

static bool set_frame(struct frame *frame, unsigned reg, int32_t above_sp)
{
    int64_t depth = frame->sp_depth - above_sp;
    frame->base = reg;
    frame->base_depth = depth;
    frame->base_copy_depth = 0;
    return reg != JBI_SP && reg < JBI_PC && llabs(depth) <= MAX_DEPTH &&
           (depth >= 0 || depth % WORD == 0);
}

static bool play_step(struct player *player, const struct jb_unwind_step *step, unsigned reg)
{
    struct frame *frame = &player->frame;
    switch (step->op) {
    case JB_UNWIND_PUSH:
        return push(frame, reg);
    case JB_UNWIND_POP:
        return pop(frame, reg);
    case JB_UNWIND_ALLOCATE:
        return move_sp(frame, step->value);
    case JB_UNWIND_SAVE:
        return save(frame, reg, frame->sp_depth - step->value);
    case JB_UNWIND_RESTORE:
        return restore(frame, reg, step->value);
    case JB_UNWIND_SIGN:
        frame->is_signed = !frame->is_signed;
        return JBI_MAY_SIGN_RETURNS;
    case JB_UNWIND_SET_FRAME:
        return set_frame(frame, reg, step->value);
    case JB_UNWIND_RESET_SP:
        return frame->base != JBI_SP && set_sp(frame, frame->base_depth - step->value);
    case JB_UNWIND_REMEMBER:
        if (player->remembered_count == MAX_REMEMBERED)
            return false;
        player->remembered[player->remembered_count++] = *frame;
        return true;
    case JB_UNWIND_RECALL:
        if (player->remembered_count == 0)
            return false;
        *frame = player->remembered[--player->remembered_count];
        return true;
    default:
        return false;
    }
}

static bool play(struct player *player, const struct jb_unwind_step *step)
{
    struct frame *frame = &player->frame;
    int vector = step->reg - JBI_FIRST_KEPT_VECTOR;
    /* NOLINTNEXTLINE(misc-redundant-expression): only some processors keep any. */
    bool is_vector = vector >= 0 && vector < JBI_KEPT_VECTORS;
    if ((step->reg >= JBI_PC && !is_vector) || step->offset % JBI_CODE_ALIGNMENT ||
        !play_step(player, step, is_vector ? JBI_PC + vector : step->reg))
        return false;
    frame->in_red_zone &= frame->saved;
    if (frame->base == JBI_SP || frame->base_copy_depth > frame->sp_depth)
        frame->base_copy_depth = 0;
    return true;
}

static void put_base(struct jbi_buffer *buffer, const struct frame *old, const struct frame *now)
{
    if (now->base_depth < 0) {
        jbi_buffer_put(buffer, (const uint8_t[]){CFA_DEF_CFA_SF, (uint8_t)now->base}, 2);
        jbi_buffer_put_sleb(buffer, now->base_depth / -WORD);
    } else if (now->base_depth == old->base_depth) {
        jbi_buffer_put(buffer, (const uint8_t[]){CFA_DEF_CFA_REGISTER, (uint8_t)now->base}, 2);
    } else {
        if (now->base == old->base)
            jbi_buffer_put_byte(buffer, CFA_DEF_CFA_OFFSET);
        else
            jbi_buffer_put(buffer, (const uint8_t[]){CFA_DEF_CFA, (uint8_t)now->base}, 2);
        jbi_buffer_put_uleb(buffer, (uint64_t)now->base_depth);
    }
}

static void put_register(struct jbi_buffer *buffer, const struct frame *frame, unsigned reg)
{
    uint8_t number = (uint8_t)(reg < JBI_PC ? reg : reg - JBI_PC + JBI_FIRST_KEPT_VECTOR);
    bool fits_in_opcode = number <= CFA_OPERAND_MASK;
    if (!is_saved(frame, reg) && fits_in_opcode) {
        jbi_buffer_put_byte(buffer, CFA_RESTORE | reg);
    } else if (!is_saved(frame, reg)) {
        jbi_buffer_put(buffer, (const uint8_t[]){CFA_RESTORE_EXTENDED, number}, 2);
    } else if (frame->slots[reg] >= 0 && fits_in_opcode) {
        jbi_buffer_put_byte(buffer, CFA_OFFSET | reg);
        jbi_buffer_put_uleb(buffer, (uint64_t)frame->slots[reg] / WORD);
    } else {
        jbi_buffer_put(buffer, (const uint8_t[]){CFA_OFFSET_EXTENDED_SF, number}, 2);
        jbi_buffer_put_sleb(buffer, frame->slots[reg] / WORD);
    }
}

/* Returns false, having written nothing, if an unwinder would see no difference. */
static bool put_row(struct jbi_buffer *buffer, uint32_t distance, const struct frame *old,
                    const struct frame *now)
{
    bool has_new_base = now->base != old->base || now->base_depth != old->base_depth;
    uint64_t changed = old->saved ^ now->saved;
    for (unsigned reg = 0; reg < TRACKED_REGISTERS; reg++)
        if (is_saved(now, reg) && now->slots[reg] != old->slots[reg])
            changed |= JBI_BIT(reg);
    if (!has_new_base && !changed && now->is_signed == old->is_signed)
        return false;
    jbi_eh_put_advance(buffer, distance / JBI_CODE_ALIGNMENT);
    if (now->is_signed != old->is_signed)
        jbi_buffer_put_byte(buffer, CFA_AARCH64_NEGATE_RA_STATE);
    if (has_new_base)
        put_base(buffer, old, now);
    for (; changed; changed &= changed - 1)
        put_register(buffer, now, (unsigned)__builtin_ctzll(changed));
    return true;
}

int jbi_eh_from_steps(struct jbi_eh_writer *writer, const struct jb_unwind_step *steps,
                      size_t count)
{
    jbi_eh_begin_fde(writer, &(struct jbi_fde){.start = writer->code_start,
                                               .end = writer->code_start + writer->code_size,
                                               .initial_instructions = cursor_over(
                                                   entry_instructions, ENTRY_INSTRUCTION_BYTES),
                                               .code_alignment = JBI_CODE_ALIGNMENT,
                                               .data_alignment = -WORD,
                                               .return_register = JBI_RETURN_COLUMN});
    struct player player;
    struct frame written = player.frame = entry_frame;
    player.remembered_count = 0;
    uint32_t location = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = steps[i].offset;
        uint64_t next = i + 1 < count ? steps[i + 1].offset : writer->code_size;
        if (offset > next || !play(&player, &steps[i]))
            return -EINVAL;
        if (offset < next &&
            put_row(writer->buffer, steps[i].offset - location, &written, &player.frame)) {
            written = player.frame;
            location = steps[i].offset;
        }
    }
    jbi_eh_end_fde(writer);
    return 0;
}
