#include "lib/unwind/rule.h"

#include <string.h>
#include <ucontext.h>

#if defined(__x86_64__)

const struct jbi_rule jbi_entry_rule = {
    .preserved = JBI_CALLEE_SAVED,
    .cfa = {.base = JBI_SP, .offset = 8},
    .term_count = 1,
    .terms = {{.target = JBI_PC, .base = JBI_BASE_CFA, .offset = -8, .is_loaded = true}},
};

const struct jbi_rule jbi_frame_pointer_rule = {
    .cfa = {.base = JBI_FP, .offset = 16},
    .term_count = 2,
    .terms = {{.target = JBI_PC, .base = JBI_BASE_CFA, .offset = -8, .is_loaded = true},
              {.target = JBI_FP, .base = JBI_BASE_CFA, .offset = -16, .is_loaded = true}},
};

const size_t jbi_arch_context_place = offsetof(ucontext_t, uc_mcontext);

size_t jbi_arch_context_offset(unsigned number)
{
    static const uint8_t places[JBI_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return offsetof(mcontext_t, gregs) + places[number] * sizeof(greg_t);
}

enum { CALL_DIRECT = 0xe8, CALL_INDIRECT = 0xff, DIRECT_BYTES = 5, LONGEST_INDIRECT_BYTES = 7 };

/* The length, without prefixes, of the indirect call at `code`; 0 if it is none. */
static size_t indirect_call_length(const uint8_t *code, size_t size)
{
    unsigned mod = code[1] >> 6, operation = code[1] >> 3 & 7, rm = code[1] & 7;
    if (code[0] != CALL_INDIRECT || operation != 2)
        return 0;
    if (mod == 3)
        return 2;
    bool has_index_byte = rm == 4;
    unsigned base = has_index_byte && size > 2 ? code[2] & 7 : rm;
    size_t displacement = mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0;
    return 2 + has_index_byte + displacement;
}

struct jbi_call jbi_arch_call_before(const uint8_t *code, size_t size, uint64_t return_address)
{
    struct jbi_call call = {0};
    for (size_t length = 2; length <= LONGEST_INDIRECT_BYTES && length <= size; length++)
        call.may_be_indirect |= indirect_call_length(code + size - length, length) == length;
    if (size >= DIRECT_BYTES && code[size - DIRECT_BYTES] == CALL_DIRECT) {
        int32_t distance;
        memcpy(&distance, code + size - sizeof distance, sizeof distance);
        call.target = return_address + (uint64_t)distance;
    }
    call.is_call = call.may_be_indirect || call.target;
    return call;
}

/* The ABI has the outermost frame clear rbp, and glibc and musl do so right after the call. */
bool jbi_arch_starts_thread(const uint8_t *code, size_t size)
{
    const uint8_t *system_call = memmem(code, size, "\x0f\x05", 2);
    return system_call && memmem(system_call, (size_t)(code + size - system_call), "\x31\xed", 2);
}

size_t jbi_arch_signal_return(const uint8_t code[JBI_SIGNAL_RETURN_BYTES])
{
    /* The number of rt_sigreturn into rax or eax, and the system call. */
    return memcmp(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9) == 0 ? 9
           : memcmp(code, "\xb8\x0f\0\0\0\x0f\x05", 7) == 0       ? 7
                                                                  : 0;
}

#endif
