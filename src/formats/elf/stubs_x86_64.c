#include "formats/elf/stubs.h"
#include "lib/cursor.h"

#include <elf.h>

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BND_PREFIX "\xf2"
#define NOP "\x90"
#define NOP_2 "\x66\x90"
#define JMP_REL8 "\xeb"
#define JMP_REL32 "\xe9"
#define JMP_THROUGH_RIP "\xff\x25"
#define PUSH_IMM32 "\x68"
#define MOV_R11D_IMM32 "\x41\xbb"
#define PUSH_RBP "\x55"
#define MOV_RBP_RSP "\x48\x89\xe5"
#define POP_RBP "\x5d"

static bool skip(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return size <= cursor_left(code) && memcmp(code->data + code->pos, bytes, size) == 0 &&
           cursor_take(code, size);
}

static uint64_t read_rel32(struct cursor *code, uint64_t code_address)
{
    int32_t distance = (int32_t)cursor_u32(code);
    return code_address + code->pos + (uint64_t)distance;
}

/* Linkers do not all set sh_entsize. A short entry is a jump and its padding. */
static size_t plt_entry_size(struct elf_bytes section)
{
    struct cursor code = cursor_over(section.data, section.size);
    const char *padding = skip(&code, BND_PREFIX) ? NOP : NOP_2;
    bool is_short = skip(&code, JMP_THROUGH_RIP) && cursor_take(&code, 4) && skip(&code, padding);
    return is_short ? 8 : 16;
}

static struct plt_entry read_plt_entry(struct elf_bytes bytes)
{
    struct cursor code = cursor_over(bytes.data, bytes.size);
    struct plt_entry entry = {PLT_UNKNOWN, 0};
    skip(&code, ENDBR64);
    if (skip(&code, MOV_R11D_IMM32)) /* The mold linker's way to pass the index. */
        cursor_u32(&code);
    skip(&code, BND_PREFIX);
    if (skip(&code, JMP_THROUGH_RIP))
        entry = (struct plt_entry){PLT_JUMPS_THROUGH_SLOT, read_rel32(&code, bytes.address)};
    else if (skip(&code, PUSH_IMM32))
        entry = (struct plt_entry){PLT_BINDS_RELOCATION, cursor_u32(&code)};
    return code.failed ? (struct plt_entry){PLT_UNKNOWN, 0} : entry;
}

static bool read_jump(struct elf_bytes function, uint64_t *target)
{
    struct cursor code = cursor_over(function.data, function.size);
    skip(&code, ENDBR64);
    skip(&code, PUSH_RBP MOV_RBP_RSP POP_RBP);
    if (skip(&code, JMP_REL32)) {
        *target = read_rel32(&code, function.address);
    } else if (skip(&code, JMP_REL8)) {
        uint64_t distance = (uint64_t)(int8_t)cursor_u8(&code);
        *target = function.address + code.pos + distance;
    } else {
        return false;
    }
    return !code.failed;
}

const struct elf_stub_reader elf_stubs_x86_64 = {
    .machine = EM_X86_64,
    .jump_slot_relocation = R_X86_64_JUMP_SLOT,
    .global_data_relocation = R_X86_64_GLOB_DAT,
    .ifunc_relocation = R_X86_64_IRELATIVE,
    .plt_entry_size = plt_entry_size,
    .read_plt_entry = read_plt_entry,
    .read_jump = read_jump,
};
