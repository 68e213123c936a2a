#include "record/arch.h"

#include "base/memory.h"

/* ax, bx, cx, dx, si, di, bp, sp and ip, then r8 to r15. */
const uint64_t arch_perf_register_mask = 0xff01ff;

const uint64_t arch_kernel_start = UINT64_C(1) << 63;

void arch_take_perf_registers(const struct perf_sample *sample, uint64_t mask,
                              struct jbi_registers *registers)
{
    static const uint8_t dwarf_numbers[] = {
        0, 3, 2, 1, 4, 5, 6, 7, 16, [16] = 8, 9, 10, 11, 12, 13, 14, 15};
    struct cursor values = sample->registers;
    for (; mask && cursor_left(&values); mask &= mask - 1) {
        int bit = __builtin_ctzll(mask);
        uint64_t value = cursor_u64(&values);
        if (arch_perf_register_mask >> bit & 1) {
            registers->value[dwarf_numbers[bit]] = value;
            registers->known |= JBI_BIT(dwarf_numbers[bit]);
        }
    }
    if (sample->register_abi != PERF_SAMPLE_REGS_ABI_64)
        registers->known &= JBI_BIT(JBI_PC);
}

void arch_take_user_registers(const struct user_regs_struct *user, struct jbi_registers *registers)
{
    enum { CODE_SEGMENT_32 = 0x23 };
    *registers = (struct jbi_registers){
        .value = {user->rax, user->rdx, user->rcx, user->rbx, user->rsi, user->rdi, user->rbp,
                  user->rsp, user->r8, user->r9, user->r10, user->r11, user->r12, user->r13,
                  user->r14, user->r15, user->rip},
        .known = user->cs == CODE_SEGMENT_32 ? JBI_BIT(JBI_PC) : JBI_ALL_REGISTERS};
}
