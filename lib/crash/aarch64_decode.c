/* Enough of AArch64 to follow a function's frame: where each instruction goes, and which general
 * registers it writes. The groups are those of the architecture's encoding index. */
#include "lib/crash/arch.h"

#include <string.h>

#if defined(__aarch64__)

static unsigned bits(uint32_t word, unsigned high, unsigned low)
{
    return word << (31 - high) >> (31 - high + low);
}

static int32_t signed_bits(uint32_t word, unsigned high, unsigned low)
{
    return (int32_t)(word << (31 - high)) >> (31 - high + low);
}

/* Number 31 is the stack pointer in some operands, and zero in the others. */
static unsigned unless_zero(unsigned number)
{
    return number == JBI_SP ? JBI_NO_REGISTER : number;
}

static void note_write(struct jbi_instruction *it, unsigned number, bool may_be_sp)
{
    it->overwritten |= number != JBI_SP || may_be_sp ? JBI_BIT(number) : 0;
}

static void decode_with_immediate(struct jbi_instruction *it, uint32_t word)
{
    enum { ADD = 2, ADD_WITH_TAGS = 3, LOGICAL = 4 };
    unsigned group = bits(word, 25, 23), to = bits(word, 4, 0);
    bool sets_flags = group == LOGICAL ? bits(word, 30, 29) == 3 : bits(word, 29, 29);
    if (group == ADD && bits(word, 31, 31) && !sets_flags) {
        int32_t amount = (int32_t)bits(word, 21, 10) << 12 * bits(word, 22, 22);
        it->actions[0] = (struct jbi_action){JBI_EFFECT_ADD, to, bits(word, 9, 5),
                                             bits(word, 30, 30) ? -amount : amount};
    } else {
        note_write(it, to,
                   (group == ADD || group == ADD_WITH_TAGS || group == LOGICAL) && !sets_flags);
    }
}

static void decode_with_registers(struct jbi_instruction *it, uint32_t word)
{
    unsigned to = bits(word, 4, 0), group = bits(word, 28, 21);
    bool only_sets_flags = group == 0xd2 || (group == 0xd0 && bits(word, 15, 10));
    bool adds_extended = (word & 0x3f200000) == 0x0b200000;
    bool inserts_tag = (word & 0xffe0fc00) == 0x9ac01000;
    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        it->actions[0] = (struct jbi_action){JBI_EFFECT_ADD, unless_zero(to),
                                             unless_zero(bits(word, 20, 16)), 0};
    else if ((word & 0xffff001f) == (0xdac10000 | JBI_LR)) /* It signs, checks or strips. */
        it->hides_effect = true;
    else if (!only_sets_flags)
        note_write(it, to, adds_extended || inserts_tag);
}

static void decode_vector(struct jbi_instruction *it, uint32_t word)
{
    enum { CONVERSIONS_TO_GENERAL = 0x73 }; /* A bit for each opcode. */
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    bool moves_element = (word & 0xbfe0ec00) == 0x0e002c00;
    if (moves_element || (converts && CONVERSIONS_TO_GENERAL >> bits(word, 18, 16) & 1))
        note_write(it, bits(word, 4, 0), false);
}

struct transfer {
    unsigned base;
    bool is_load, is_vector, is_whole; /* The last: of a general register's 64 bits. */
};

static struct jbi_action transfer_one(struct jbi_instruction *it, struct transfer how,
                                      unsigned number, int32_t offset)
{
    if (how.is_vector)
        it->hides_effect |=
            number - 8 < JBI_KEPT_VECTORS && (how.base == JBI_SP || how.base == JBI_FP);
    else if (how.is_load && !how.is_whole)
        note_write(it, number, false);
    unsigned moved = how.is_whole ? unless_zero(number) : JBI_NO_REGISTER;
    return how.is_load ? (struct jbi_action){JBI_EFFECT_LOAD, moved, how.base, offset}
                       : (struct jbi_action){JBI_EFFECT_STORE, how.base, moved, offset};
}

enum indexing { POST_INDEX = 1, PRE_INDEX = 3 };

/* Returns the offset of the access. */
static int32_t apply_indexing(struct jbi_instruction *it, unsigned base, unsigned indexing,
                              int32_t offset)
{
    if (indexing == POST_INDEX || indexing == PRE_INDEX)
        it->actions[2] = (struct jbi_action){JBI_EFFECT_ADD, base, base, offset};
    return indexing == POST_INDEX ? 0 : offset;
}

static void decode_pair(struct jbi_instruction *it, uint32_t word, struct transfer how)
{
    unsigned width = bits(word, 31, 30), first = bits(word, 4, 0);
    how.is_load = bits(word, 22, 22);
    how.is_whole = !how.is_vector && width == 2;
    bool stores_tag = !how.is_vector && width == 1 && !how.is_load;
    int32_t size = how.is_vector ? 4 << width : how.is_whole ? 8 : stores_tag ? 16 : 4;
    int32_t offset =
        apply_indexing(it, how.base, bits(word, 24, 23), signed_bits(word, 21, 15) * size);
    bool is_first_last = first == how.base; /* Or it would change the second's address. */
    it->actions[is_first_last] = transfer_one(it, how, first, offset);
    it->actions[!is_first_last] = transfer_one(it, how, bits(word, 14, 10), offset + size);
}

static void decode_single(struct jbi_instruction *it, uint32_t word, struct transfer how)
{
    unsigned width = bits(word, 31, 30), operation = bits(word, 23, 22), mode = bits(word, 11, 10);
    unsigned number = bits(word, 4, 0);
    bool has_offset = bits(word, 24, 24) || !bits(word, 21, 21);
    bool is_atomic_or_signed = !has_offset && mode != 2;
    if (is_atomic_or_signed) {
        note_write(it, number, false);
        if (mode == PRE_INDEX)
            note_write(it, how.base, true);
        return;
    }
    if (!how.is_vector && width == 3 && operation == 2) /* prfm */
        return;
    how.is_load = how.is_vector ? operation & 1 : operation;
    how.is_whole = !how.is_vector && width == 3;
    unsigned scale = how.is_vector && operation >= 2 ? 4 : width;
    if (bits(word, 24, 24))
        it->actions[0] = transfer_one(it, how, number, (int32_t)bits(word, 21, 10) << scale);
    else if (has_offset)
        it->actions[0] = transfer_one(
            it, how, number, apply_indexing(it, how.base, mode, signed_bits(word, 20, 12)));
    else if (how.is_load && !how.is_vector)
        note_write(it, number, false);
}

static void decode_transfer(struct jbi_instruction *it, uint32_t word)
{
    struct transfer how = {.base = bits(word, 9, 5), .is_vector = bits(word, 26, 26)};
    if (bits(word, 29, 28) == 2) {
        decode_pair(it, word, how);
    } else if (bits(word, 29, 28) == 3) {
        decode_single(it, word, how);
    } else if (bits(word, 29, 28) == 1 && !bits(word, 24, 24)) { /* A literal. */
        if (!how.is_vector && bits(word, 31, 30) != 3)
            note_write(it, bits(word, 4, 0), false);
    } else if (bits(word, 29, 24) == 0x08) { /* Exclusive or ordered. Unused operands are 31. */
        unsigned status = bits(word, 20, 16);
        bool swaps_pair = bits(word, 21, 21) && !bits(word, 23, 23) && !bits(word, 31, 31);
        note_write(it, status, false);
        note_write(it, status | swaps_pair, false);
        if (bits(word, 22, 22)) {
            note_write(it, bits(word, 4, 0), false);
            note_write(it, bits(word, 14, 10), false);
        }
    } else if (bits(word, 29, 25) == 0x06) { /* Structures of vectors. */
        if (bits(word, 23, 23))
            note_write(it, how.base, true);
    } else if ((word & 0x3f200c00) == 0x19000000) { /* Ordered, with an offset. */
        if (bits(word, 23, 22))
            note_write(it, bits(word, 4, 0), false);
    } else {
        it->flow = JBI_FLOW_UNKNOWN;
    }
}

static void decode_system(struct jbi_instruction *it, uint32_t word)
{
    if (bits(word, 24, 24) == 0) /* svc, or else brk and the like */
        it->flow = (word & 0xffe0001f) == 0xd4000001 ? JBI_FLOW_NEXT : JBI_FLOW_TRAP;
    else if (bits(word, 21, 21)) /* mrs */
        note_write(it, bits(word, 4, 0), false);
    else /* paciasp and its kin */
        it->hides_effect = (word & 0xffffff1f) == 0xd503231f;
}

static void decode_control(struct jbi_instruction *it, uint32_t word, uint64_t address)
{
    int32_t words = 0;
    if (bits(word, 30, 26) == 0x05) {
        it->flow = bits(word, 31, 31) ? JBI_FLOW_CALL : JBI_FLOW_JUMP;
        words = signed_bits(word, 25, 0);
    } else if (bits(word, 30, 26) == 0x0d || bits(word, 31, 24) == 0x54) {
        bool tests_bit = bits(word, 30, 25) == 0x1b;
        it->flow = JBI_FLOW_BRANCH;
        words = signed_bits(word, tests_bit ? 18 : 23, 5);
    } else if (bits(word, 31, 25) == 0x6a) {
        decode_system(it, word);
    } else if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff) { /* ret, retaa, retab */
        it->flow = JBI_FLOW_RETURN;
    } else if (bits(word, 31, 25) == 0x6b && bits(word, 23, 21) <= 2) {
        it->flow = bits(word, 23, 21) == 1 ? JBI_FLOW_CALL : JBI_FLOW_JUMP_ANYWHERE;
    } else {
        it->flow = JBI_FLOW_UNKNOWN;
    }
    it->target = address + (uint64_t)((int64_t)words * JBI_CODE_ALIGNMENT);
    it->overwritten |= it->flow == JBI_FLOW_CALL ? JBI_LINK : 0;
}

/* adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; br x17 */
static bool is_linkage_entry(const uint32_t words[4])
{
    return (words[0] & 0x9f00001f) == 0x90000010 && (words[1] & 0xffc003ff) == 0xf9400211 &&
           (words[2] & 0xffc003ff) == 0x91000210 && words[3] == 0xd61f0220;
}

static uint64_t linkage_slot(const uint32_t words[4], uint64_t address)
{
    int64_t pages = (int64_t)signed_bits(words[0], 23, 5) * 4 + bits(words[0], 30, 29);
    return ((address >> 12) + (uint64_t)pages) * 4096 + bits(words[2], 21, 10);
}

struct jbi_instruction jbi_arch_decode(const uint8_t *code, size_t size, uint64_t address)
{
    uint32_t words[JBI_MAX_INSTRUCTION_BYTES / sizeof(uint32_t)] = {0};
    if (size < sizeof *words || address % JBI_CODE_ALIGNMENT)
        return (struct jbi_instruction){.flow = JBI_FLOW_UNKNOWN};
    memcpy(words, code, size < sizeof words ? size : sizeof words);
    if (is_linkage_entry(words))
        return (struct jbi_instruction){.flow = JBI_FLOW_JUMP_BY_POINTER,
                                        .length = sizeof words,
                                        .target = linkage_slot(words, address)};
    struct jbi_instruction it = {.flow = JBI_FLOW_NEXT, .length = sizeof *words};
    unsigned group = bits(*words, 28, 25);
    if (group >> 1 == 4)
        decode_with_immediate(&it, *words);
    else if (group >> 1 == 5)
        decode_control(&it, *words, address);
    else if ((group & 5) == 4)
        decode_transfer(&it, *words);
    else if ((group & 7) == 5)
        decode_with_registers(&it, *words);
    else if ((group & 7) == 7)
        decode_vector(&it, *words);
    else /* udf; or SVE and SME, which can move the stack pointer by an unknown amount. */
        it.flow = *words >> 16 ? JBI_FLOW_UNKNOWN : JBI_FLOW_TRAP;
    return it.flow == JBI_FLOW_UNKNOWN ? (struct jbi_instruction){.flow = JBI_FLOW_UNKNOWN} : it;
}

unsigned jbi_arch_padding_length(const uint8_t *code, size_t size)
{
    static const uint32_t nop = 0xd503201f;
    struct jbi_instruction it = jbi_arch_decode(code, size, 0);
    return it.flow == JBI_FLOW_TRAP || (it.length && memcmp(code, &nop, sizeof nop) == 0)
               ? it.length
               : 0;
}

#endif
