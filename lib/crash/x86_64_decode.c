/* Enough of x86-64 to follow a function's frame: the length of every instruction, where it goes,
 * and which general registers it names as destinations. The library cannot depend on a decoder. */
#include "lib/crash/arch.h"
#include "lib/cursor.h"

#if defined(__x86_64__)

enum { OPERAND_SIZE_PREFIX = 0x66 };

/* What follows each opcode:
 *   .  nothing       m  ModRM          b  1 byte           B  ModRM, 1 byte
 *   w  2 bytes       d  4 bytes        z  2 or 4 bytes     Z  ModRM, 2 or 4 bytes
 *   v  2, 4 or 8     o  an address     g  ModRM, and for TEST an immediate
 *   p  it is a prefix                  x  invalid, or beyond us */
static const char one_byte_operands[] = "mmmmbzxxmmmmbzxx"
                                        "mmmmbzxxmmmmbzxx"
                                        "mmmmbzpxmmmmbzpx"
                                        "mmmmbzpxmmmmbzpx"
                                        "pppppppppppppppp"
                                        "................"
                                        "xxxmppppzZbB...."
                                        "bbbbbbbbbbbbbbbb"
                                        "BZxBmmmmmmmmmmmm"
                                        "..........x....."
                                        "oooo....bz......"
                                        "bbbbbbbbvvvvvvvv"
                                        "BBw.xxBZx.xx.bxx"
                                        "mmmmxxx.mmmmmmmm"
                                        "bbbbbbbbddxb...."
                                        "p.pp..gg......mm";

static const char two_byte_operands[] = "mmmmx.....x.xm.B"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmxxxxmmmmmmmm"
                                        "......x.xxxxxxxx"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "BBBBmmm.mmmmmmmm"
                                        "dddddddddddddddd"
                                        "mmmmmmmmmmmmmmmm"
                                        "xx.mBmxxxx.mBmmm"
                                        "mmmmmmmmmmBmmmmm"
                                        "mmBmBBBm........"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm";

/* Which general register each opcode writes:
 *   r  ModRM's reg      m  its r/m      x  both      o  the one in the opcode
 *   a capital: the operand is a byte */
static const char one_byte_writes[] = "MmRr....MmRr...."
                                      "MmRr....MmRr...."
                                      "MmRr....MmRr...."
                                      "MmRr............"
                                      "................"
                                      "................"
                                      "...r.....r.r...."
                                      "................"
                                      "Mm.m..XxMmRrmr.m"
                                      "oooooooo........"
                                      "................"
                                      "OOOOOOOOoooooooo"
                                      "Mm....Mm........"
                                      "MmMm............"
                                      "................"
                                      "......Mm......Mm";

static const char two_byte_writes[] = "................"
                                      "................"
                                      "............rr.."
                                      "................"
                                      "rrrrrrrrrrrrrrrr"
                                      "r..............."
                                      "................"
                                      "..............m."
                                      "................"
                                      "MMMMMMMMMMMMMMMM"
                                      "....mm.....mmm.r"
                                      "Mm.m..rrr.mmrrrr"
                                      "Xx...r.moooooooo"
                                      ".......r........"
                                      "................"
                                      "................";

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };

struct fields {
    uint8_t opcode, map, rex;
    bool is_16_bit, has_short_address, has_f3, is_vector;
    bool is_register, has_index, is_pc_relative; /* Of the r/m operand. */
    unsigned reg, rm;                            /* In a memory operand, `rm` is the base. */
    int32_t displacement, immediate;
};

static unsigned dwarf_number(unsigned encoded)
{
    static const uint8_t low[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return encoded < sizeof low ? low[encoded] : encoded;
}

static void take_vector_prefix(struct cursor *c, struct fields *f)
{
    uint8_t first = cursor_u8(c), last = f->opcode == 0xc5 ? first : cursor_u8(c);
    f->rex = (uint8_t)~first >> 5 & (f->opcode == 0xc5 ? REX_R : REX_R | REX_X | REX_B);
    f->map = f->opcode == 0xc5 ? MAP_0F : first & 7;
    f->has_f3 = (last & 3) == 2;
    f->is_vector = true;
    if (f->opcode == 0x62)
        cursor_u8(c);
    f->opcode = cursor_u8(c);
}

static void take_opcode(struct cursor *c, struct fields *f)
{
    while (one_byte_operands[f->opcode = cursor_u8(c)] == 'p') {
        f->rex = f->opcode >> 4 == 4 ? f->opcode : 0;
        f->is_16_bit |= f->opcode == 0x66;
        f->has_short_address |= f->opcode == 0x67;
        f->has_f3 |= f->opcode == 0xf3;
    }
    if (f->opcode == 0xc4 || f->opcode == 0xc5 || f->opcode == 0x62) {
        take_vector_prefix(c, f);
    } else if (f->opcode == 0x0f) {
        f->opcode = cursor_u8(c);
        f->map = f->opcode == 0x38 ? MAP_0F38 : f->opcode == 0x3a ? MAP_0F3A : MAP_0F;
        if (f->map != MAP_0F)
            f->opcode = cursor_u8(c);
    }
}

static int32_t take_signed(struct cursor *c, size_t size)
{
    if (size == 1)
        return (int8_t)cursor_u8(c);
    if (size == 4)
        return (int32_t)cursor_u32(c);
    cursor_take(c, size); /* No other size says anything about the frame. */
    return 0;
}

static void take_modrm(struct cursor *c, struct fields *f)
{
    unsigned byte = cursor_u8(c), mod = byte >> 6, base = byte & 7;
    f->reg = (byte >> 3 & 7) | (f->rex & REX_R ? 8 : 0);
    f->is_register = mod == 3;
    f->is_pc_relative = mod == 0 && base == 5;
    if (!f->is_register && base == 4) {
        unsigned sib = cursor_u8(c);
        f->has_index = (sib >> 3 & 7) != 4 || f->rex & REX_X;
        base = sib & 7;
    }
    bool has_no_base = mod == 0 && base == 5;
    f->rm = has_no_base ? JBI_NO_REGISTER : base | (f->rex & REX_B ? 8 : 0);
    f->displacement = take_signed(c, mod == 1 ? 1 : mod == 2 || has_no_base ? 4 : 0);
}

static size_t immediate_size(const struct fields *f, int operands)
{
    size_t word = f->is_16_bit && !(f->rex & REX_W) ? 2 : 4;
    switch (operands) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return word;
    case 'v':
        return f->rex & REX_W ? 8 : word;
    case 'o':
        return f->has_short_address ? 4 : 8;
    case 'g':
        return f->reg % 8 > 1 ? 0 : f->opcode % 2 ? word : 1;
    default:
        return 0;
    }
}

static bool take_fields(struct cursor *c, struct fields *f)
{
    take_opcode(c, f);
    int operands = f->map == MAP_ONE_BYTE ? one_byte_operands[f->opcode]
                   : f->map == MAP_0F     ? two_byte_operands[f->opcode]
                   : f->map == MAP_0F3A   ? 'B'
                                          : 'm';
    if (strchr("mBZg", operands))
        take_modrm(c, f);
    f->immediate = take_signed(c, immediate_size(f, operands));
    return operands != 'x' && !c->failed;
}

static unsigned register_in_opcode(const struct fields *f)
{
    return (f->opcode & 7U) | (f->rex & REX_B ? 8 : 0);
}

static int destination(const struct fields *f)
{
    unsigned opcode = f->opcode, group = f->reg % 8;
    switch (f->map) {
    case MAP_ONE_BYTE: {
        bool only_reads = (opcode >= 0x80 && opcode <= 0x83 && group == 7) ||
                          (opcode / 2 == 0xf6 / 2 && group != 2 && group != 3) ||
                          (opcode == 0xff && group > 1);
        return only_reads ? '.' : one_byte_writes[opcode];
    }
    case MAP_0F:
        if (f->is_vector && (opcode >> 4 == 4 || opcode >> 4 == 9)) /* Mask registers. */
            return opcode == 0x93 ? 'r' : '.';
        return opcode == 0x7e && f->has_f3 ? '.' : two_byte_writes[opcode];
    case MAP_0F38:
        return opcode >= 0xf0 && opcode != 0xf3 ? 'r' : '.';
    case MAP_0F3A:
        return opcode == 0xf0 ? 'r' : opcode >= 0x14 && opcode <= 0x17 ? 'm' : '.';
    default:
        return '.';
    }
}

static uint64_t written_registers(const struct fields *f)
{
    enum { LOWER_CASE = 0x20 };
    int kind = destination(f) | LOWER_CASE;
    /* Without REX, bytes 4 to 7 are the second ones of registers 0 to 3. */
    unsigned mask = kind != destination(f) && !f->rex ? 3 : 15;
    uint64_t written = 0;
    if (kind == 'r' || kind == 'x')
        written |= JBI_BIT(dwarf_number(f->reg & mask));
    if ((kind == 'm' || kind == 'x') && f->is_register)
        written |= JBI_BIT(dwarf_number(f->rm & mask));
    if (kind == 'o')
        written |= JBI_BIT(dwarf_number(register_in_opcode(f) & mask));
    return written;
}

static enum jbi_flow flow_of(const struct fields *f)
{
    unsigned opcode = f->opcode, group = f->reg % 8;
    if (f->map != MAP_ONE_BYTE)
        return f->map != MAP_0F   ? JBI_FLOW_NEXT
               : opcode >> 4 == 8 ? JBI_FLOW_BRANCH
               : opcode == 0x0b   ? JBI_FLOW_TRAP
                                  : JBI_FLOW_NEXT;
    if (opcode >> 4 == 7 || (opcode >= 0xe0 && opcode <= 0xe3))
        return JBI_FLOW_BRANCH;
    if (opcode == 0xe8 || (opcode == 0xff && group == 2))
        return JBI_FLOW_CALL;
    if (opcode == 0xe9 || opcode == 0xeb)
        return JBI_FLOW_JUMP;
    if (opcode == 0xff && group == 4)
        return f->is_pc_relative ? JBI_FLOW_JUMP_BY_POINTER : JBI_FLOW_JUMP_ANYWHERE;
    if (opcode == 0xc2 || opcode == 0xc3)
        return JBI_FLOW_RETURN;
    return opcode == 0xcc || opcode == 0xf4 ? JBI_FLOW_TRAP : JBI_FLOW_NEXT;
}

static struct jbi_instruction effect(enum jbi_effect kind, unsigned to, unsigned from,
                                     int32_t offset)
{
    return (struct jbi_instruction){
        .actions = {{kind, dwarf_number(to), dwarf_number(from), offset}}};
}

static struct jbi_instruction effect_of(const struct fields *f)
{
    unsigned opcode = f->map == MAP_ONE_BYTE ? f->opcode : 0, group = f->reg % 8;
    unsigned operand = f->is_register ? f->rm : JBI_NO_REGISTER;
    if (opcode >> 3 == 0x50 >> 3)
        return effect(JBI_EFFECT_PUSH, 0, register_in_opcode(f), 0);
    if (opcode >> 3 == 0x58 >> 3)
        return effect(JBI_EFFECT_POP, register_in_opcode(f), 0, 0);
    if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || (opcode == 0xff && group == 6))
        return effect(JBI_EFFECT_PUSH, 0, operand, 0);
    if (opcode == 0x9d || opcode == 0x8f)
        return effect(JBI_EFFECT_POP, operand, 0, 0);
    if (opcode == 0xc9)
        return effect(JBI_EFFECT_LEAVE, 0, 0, 0);
    if (f->rex & REX_W && !f->has_index) {
        if ((opcode == 0x81 || opcode == 0x83) && f->is_register && (group == 0 || group == 5))
            return effect(JBI_EFFECT_ADD, f->rm, f->rm,
                          group ? (int32_t)(0U - (uint32_t)f->immediate) : f->immediate);
        if (opcode == 0x89)
            return effect(f->is_register ? JBI_EFFECT_ADD : JBI_EFFECT_STORE, f->rm, f->reg,
                          f->displacement);
        if (opcode == 0x8b || opcode == 0x8d)
            return effect(f->is_register || opcode == 0x8d ? JBI_EFFECT_ADD : JBI_EFFECT_LOAD,
                          f->reg, f->rm, f->displacement);
    }
    return (struct jbi_instruction){.overwritten = written_registers(f)};
}

struct jbi_instruction jbi_arch_decode(const uint8_t *code, size_t size, uint64_t address)
{
    struct cursor c = cursor_over(code, size);
    struct fields f = {0};
    if (!take_fields(&c, &f))
        return (struct jbi_instruction){.flow = JBI_FLOW_UNKNOWN};
    struct jbi_instruction instruction = effect_of(&f);
    instruction.flow = flow_of(&f);
    instruction.length = (unsigned)c.pos;
    /* Such a push or pop moves two bytes. */
    instruction.hides_effect =
        instruction.actions[0].effect != JBI_EFFECT_NONE && code[0] == OPERAND_SIZE_PREFIX;
    instruction.target =
        address + c.pos + (uint64_t)(f.is_pc_relative ? f.displacement : f.immediate);
    return instruction;
}

unsigned jbi_arch_padding_length(const uint8_t *code, size_t size)
{
    enum { NOP = 0x90, SEGMENT_PREFIX = 0x2e, ESCAPE = 0x0f, LONG_NOP = 0x1f };
    if (*code == 0)
        return 1;
    struct jbi_instruction it = jbi_arch_decode(code, size, 0);
    if (it.flow != JBI_FLOW_NEXT)
        return it.flow == JBI_FLOW_TRAP ? it.length : 0;
    while (*code == OPERAND_SIZE_PREFIX || *code == SEGMENT_PREFIX)
        code++;
    return *code == NOP || (*code == ESCAPE && code[1] == LONG_NOP) ? it.length : 0;
}

#endif
