#include "loops.h"

#include "lib/cursor.h"

enum { MAX_BYTES_TO_JUMP = 24 };

static bool is_rex(unsigned byte)
{
    return (byte & 0xf0) == 0x40;
}

/* Takes the operand bytes of an instruction that has a ModRM byte. */
static void skip_operand(struct cursor *code, unsigned modrm)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    if (mode != 3 && base == 4)
        base = cursor_u8(code) & 7;
    cursor_take(code, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static unsigned take_opcode(struct cursor *code)
{
    unsigned byte = cursor_u8(code);
    return is_rex(byte) ? cursor_u8(code) : byte;
}

/* test [memory], eax */
static bool take_poll(struct cursor *code)
{
    unsigned opcode = take_opcode(code), modrm = cursor_u8(code);
    skip_operand(code, modrm);
    return opcode == 0x85 && modrm < 8;
}

/* How far the next jump goes, if only moves, comparisons and padding come before it; else 0. */
static int32_t take_jump(struct cursor *code)
{
    for (size_t end = code->pos + MAX_BYTES_TO_JUMP; code->pos < end && !code->failed;) {
        unsigned opcode = take_opcode(code);
        opcode = opcode == 0x0f ? 0x100 | cursor_u8(code) : opcode;
        if ((opcode & 0x1f0) == 0x70 || opcode == 0xeb)
            return (int8_t)cursor_u8(code);
        if ((opcode & 0x1f0) == 0x180 || opcode == 0xe9)
            return (int32_t)cursor_u32(code);
        if (opcode == 0x39 || opcode == 0x3b || opcode == 0x81 || opcode == 0x83 ||
            opcode == 0x85 || opcode == 0x89 || opcode == 0x8b || opcode == 0x11f)
            skip_operand(code, cursor_u8(code));
        else if (opcode != 0x66 && opcode != 0x90)
            return 0;
        cursor_take(code, opcode == 0x81 ? 4 : opcode == 0x83 ? 1 : 0);
    }
    return 0;
}

/* Where the jump that comes next leads, if that is back to before `limit`; else `limit`. */
static size_t target_before(struct cursor *code, size_t limit)
{
    int64_t distance = take_jump(code), target = (int64_t)code->pos + distance;
    return !code->failed && distance < 0 && target >= 0 && target < (int64_t)limit ? (size_t)target
                                                                                   : limit;
}

/* C2 polls after each stretch of a counted loop: jcc LOOP; mov REGISTER, [r15 + PLACE]; the poll.
 */
static size_t counted_loop_before(struct cursor code, size_t poll)
{
    enum { SHORT_JUMP = 2, LONG_JUMP = 6, SHORT_LOAD = 4, LONG_LOAD = 7 };
    for (size_t length = SHORT_LOAD; length <= LONG_LOAD; length += LONG_LOAD - SHORT_LOAD) {
        if (poll < length + LONG_JUMP)
            break;
        const uint8_t *load = code.data + poll - length;
        if ((load[0] & 0xfb) != 0x49 || load[1] != 0x8b ||
            (load[2] & 0xc7) != (length == SHORT_LOAD ? 0x47 : 0x87))
            continue;
        bool is_long = load[-LONG_JUMP] == 0x0f && (load[1 - LONG_JUMP] & 0xf0) == 0x80;
        if (!is_long && (load[-SHORT_JUMP] & 0xf0) != 0x70)
            continue;
        cursor_seek(&code, poll - length - (is_long ? LONG_JUMP : SHORT_JUMP));
        return target_before(&code, poll);
    }
    return poll;
}

size_t loop_start_before(const uint8_t *code, size_t size, size_t offset)
{
    struct cursor rest = cursor_over(code, size);
    cursor_seek(&rest, offset);
    if (!take_poll(&rest) || rest.failed)
        return offset;
    size_t inner = counted_loop_before(rest, offset);
    return target_before(&rest, inner);
}
