/* Capstone holds a dozen processors, and relocating their tables would delay every start of the
 * command. So it is loaded when AArch64 code is first met. It gives the text; the few instructions
 * that bear on flow and addresses are read from their bits, which also covers those that are newer
 * than Capstone, such as returns with pointer authentication. */
#include "report/annotate/disassembler.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define TEXT_OF(macro) #macro
#define LIBRARY_OF_VERSION(major) "libcapstone.so." TEXT_OF(major)

enum { WORD = 4, ZERO_REGISTER = 31 };

struct aarch64 {
    struct disassembler base;
    csh handle;
    cs_insn *instruction;
    __typeof__(cs_open) *cs_open;
    __typeof__(cs_malloc) *cs_malloc;
    __typeof__(cs_disasm_iter) *cs_disasm_iter;
    __typeof__(cs_free) *cs_free;
    __typeof__(cs_close) *cs_close;
};

static uint32_t field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static uint64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    uint64_t sign = 1ULL << (width - 1);
    return (field(word, low, width) ^ sign) - sign;
}

static void go_to(struct decoded *decoded, enum flow flow, uint64_t target)
{
    decoded->flow = flow;
    decoded->kind = REFERS_TO_TARGET;
    decoded->reference = target;
    decoded->is_direct = true;
}

static void read_flow(uint32_t word, uint64_t address, struct decoded *decoded)
{
    static const enum flow through_register[] = {FLOW_JUMP, FLOW_CALL, FLOW_STOP, FLOW_STOP};
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        go_to(decoded, word >> 31 ? FLOW_CALL : FLOW_JUMP,
              address + WORD * signed_field(word, 0, 26));
    else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
        go_to(decoded, FLOW_BRANCH, address + WORD * signed_field(word, 5, 19));
    else if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
        go_to(decoded, FLOW_BRANCH, address + WORD * signed_field(word, 5, 14));
    else if ((word & 0xfe9f0000) == 0xd61f0000) /* br, blr, ret */
        decoded->flow = through_register[field(word, 21, 2)];
    else if ((word & 0xffe0001f) == 0xd4200000) /* brk */
        decoded->flow = FLOW_STOP;
}

static void read_reference(uint32_t word, uint64_t address, struct decoded *decoded)
{
    if ((word & 0x3b000000) == 0x18000000 && word >> 30 != 3) { /* ldr of a literal */
        decoded->kind = REFERS_TO_DATA;
        decoded->reference = address + WORD * signed_field(word, 5, 19);
        decoded->data_size = (uint16_t)(word >> 24 == 0x98 ? WORD : WORD << (word >> 30));
    } else if ((word & 0x9f000000) == 0x10000000) { /* adr */
        decoded->kind = REFERS_TO_ADDRESS;
        decoded->reference = address + 4 * signed_field(word, 5, 19) + field(word, 29, 2);
    }
}

static uint32_t word_of(struct machine_code code)
{
    uint32_t word;
    memcpy(&word, code.bytes, sizeof word);
    return word;
}

/* Every word outside the reserved part of the encoding counts, known to Capstone or not. */
static bool decode(struct disassembler *base, struct machine_code code, struct decoded *decoded)
{
    (void)base;
    uint32_t word = code.size < WORD ? 0 : word_of(code), group = field(word, 25, 4);
    if (group == 1 || group == 3 || (group == 0 && !(word >> 31)))
        return false;
    *decoded = (struct decoded){.length = WORD,
                                .is_odd = word == UINT32_MAX,
                                .is_system_call = (word & 0xffe0001f) == 0xd4000001};
    read_flow(word, code.address, decoded);
    read_reference(word, code.address, decoded);
    return true;
}

/* Returns whether the instruction gives its destination a known value or slot. */
static bool find_constant(uint32_t word, uint64_t address, const struct constants *constants,
                          struct decoded *decoded, uint64_t *value)
{
    int to = (int)field(word, 0, 5), from = (int)field(word, 5, 5);
    unsigned shift = 16 * field(word, 21, 2);
    uint64_t piece = (uint64_t)field(word, 5, 16) << shift;
    if ((word & 0x9f000000) == 0x90000000) { /* adrp */
        *value =
            (address & ~0xfffULL) + ((4 * signed_field(word, 5, 19) + field(word, 29, 2)) << 12);
        return true;
    }
    if ((word & 0x7f800000) == 0x52800000) { /* movz */
        *value = piece;
        return true;
    }
    if ((word & 0xff800000) == 0xf2800000 && constants_hold(constants, to)) { /* movk */
        decoded->kind = REFERS_TO_ADDRESS;
        decoded->reference = (constants->values[to] & ~(0xffffULL << shift)) | piece;
    } else if ((word & 0xffc00000) == 0x91000000 && constants_hold(constants, from)) { /* add */
        decoded->kind = REFERS_TO_ADDRESS;
        decoded->reference = constants->values[from] + field(word, 10, 12);
    } else if ((word & 0xffc00000) == 0xf9400000 && constants_hold(constants, from)) { /* ldr */
        decoded->kind = REFERS_TO_DATA;
        decoded->reference = constants->values[from] + 8ULL * field(word, 10, 12);
        decoded->data_size = 8;
    } else if (word >> 24 != 0x58 && decoded->kind != REFERS_TO_ADDRESS) {
        return false;
    }
    *value = decoded->reference;
    return true;
}

static void follow_constants(uint32_t word, uint64_t address, struct constants *constants,
                             struct decoded *decoded)
{
    uint64_t value;
    int to = (int)field(word, 0, 5);
    if (decoded->flow != FLOW_NEXT) {
        if (!decoded->is_direct && decoded->flow != FLOW_STOP)
            constants_give_target(constants, (int)field(word, 5, 5), decoded);
    } else if (to != ZERO_REGISTER && find_constant(word, address, constants, decoded, &value)) {
        constants_set(constants, to, value, decoded->kind == REFERS_TO_DATA);
    } else {
        /* A load or store can write any register that it names. */
        bool is_transfer = (word & 0x0a000000) == 0x08000000;
        constants_forget(constants, is_transfer ? UINT32_MAX : 1U << to);
    }
}

static bool describe(struct disassembler *base, struct machine_code code,
                     struct constants *constants, struct decoded *decoded,
                     char text[INSTRUCTION_TEXT_BYTES])
{
    struct aarch64 *self = (struct aarch64 *)base;
    if (!decode(base, code, decoded))
        return false;
    uint32_t word = word_of(code);
    follow_constants(word, code.address, constants, decoded);
    const cs_insn *known = self->instruction;
    if (self->cs_disasm_iter(self->handle, &code.bytes, &code.size, &code.address,
                             self->instruction))
        snprintf(text, INSTRUCTION_TEXT_BYTES, "%s%s%s", known->mnemonic, *known->op_str ? " " : "",
                 known->op_str);
    else
        snprintf(text, INSTRUCTION_TEXT_BYTES, ".inst 0x%08x", word);
    return true;
}

static void close_aarch64(struct disassembler *base)
{
    struct aarch64 *self = (struct aarch64 *)base;
    self->cs_free(self->instruction, 1);
    self->cs_close(&self->handle);
    free(self);
}

#define BIND(name) (*(void **)&self->name = dlsym(library, #name))

struct error *disassembler_for_aarch64(struct disassembler **result)
{
    AUTO(free) struct aarch64 *self = xcalloc(1, sizeof *self);
    void *library = dlopen(LIBRARY_OF_VERSION(CS_API_MAJOR), RTLD_LAZY);
    if (!library || !BIND(cs_open) || !BIND(cs_malloc) || !BIND(cs_disasm_iter) || !BIND(cs_free) ||
        !BIND(cs_close))
        return error_suggest(error_new("cannot disassemble AArch64 code: %s", dlerror()),
                             "install Capstone %d, or write the bytes with --raw", CS_API_MAJOR);
    if (self->cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &self->handle) != CS_ERR_OK)
        return error_suggest(error_new("this build of Capstone lacks AArch64"),
                             "--raw writes the bytes, for another disassembler");
    self->instruction = must_allocate(self->cs_malloc(self->handle));
    self->base = (struct disassembler){decode, describe, close_aarch64, .alignment = WORD};
    *result = &TAKE(self)->base;
    return NULL;
}
