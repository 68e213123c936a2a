#include "lib/unwind/rule.h"

#include <signal.h>
#include <string.h>
#include <ucontext.h>

#if defined(__aarch64__)

const struct jbi_rule jbi_entry_rule = {
    .preserved = JBI_CALLEE_SAVED,
    .cfa = {.base = JBI_SP},
    .term_count = 1,
    .terms = {{.target = JBI_PC, .base = JBI_LR}},
};

/* x29 points to a record of the caller's x29 and x30. GCC puts it below a frame's variables. */
const struct jbi_rule jbi_frame_pointer_rule = {
    .cfa = {.base = JBI_FP, .offset = 16},
    .is_cfa_a_floor = true,
    .term_count = 2,
    .terms = {{.target = JBI_PC, .base = JBI_BASE_CFA, .offset = -8, .is_loaded = true},
              {.target = JBI_FP, .base = JBI_BASE_CFA, .offset = -16, .is_loaded = true}},
};

const size_t jbi_arch_context_place = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);

/* sp and pc follow x30 there, as their numbers do. */
size_t jbi_arch_context_offset(unsigned number)
{
    return offsetof(mcontext_t, regs) + number * sizeof(uint64_t);
}

static uint32_t instruction_word(const uint8_t *code)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return word;
}

struct jbi_call jbi_arch_call_before(const uint8_t *code, size_t size, uint64_t return_address)
{
    if (size < JBI_CODE_ALIGNMENT || return_address % JBI_CODE_ALIGNMENT)
        return (struct jbi_call){0};
    uint32_t word = instruction_word(code + size - JBI_CODE_ALIGNMENT);
    if (word >> 26 == 0x25) { /* bl */
        int64_t distance = (int32_t)(word << 6) >> 4;
        return (struct jbi_call){
            .is_call = true, .target = return_address - JBI_CODE_ALIGNMENT + (uint64_t)distance};
    }
    bool is_call = (word & 0xfefff000) == 0xd63f0000; /* blr, and those that authenticate */
    return (struct jbi_call){.is_call = is_call, .may_be_indirect = is_call};
}

/* musl's clone: svc; cbz x0, child; ret. glibc's has a table that ends the stack. */
bool jbi_arch_starts_thread(const uint8_t *code, size_t size)
{
    static const uint32_t parting[] = {0xd4000001, 0xb4000040, 0xd65f03c0};
    return memmem(code, size, parting, sizeof parting) != NULL;
}

size_t jbi_arch_signal_return(const uint8_t code[JBI_SIGNAL_RETURN_BYTES])
{
    static const uint32_t trampoline[] = {0xd2801168, 0xd4000001}; /* mov x8, rt_sigreturn; svc */
    return memcmp(code, trampoline, sizeof trampoline) == 0 ? sizeof trampoline : 0;
}

#endif
