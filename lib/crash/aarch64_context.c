#include "lib/crash/arch.h"

#include <errno.h>

#if defined(__aarch64__)

#define SAVE_PAIR(first, second, at)                                                               \
    "stp " #first ", " #second ", [sp, " #at "]\n.cfi_rel_offset " #first ", " #at                 \
    "\n.cfi_rel_offset " #second ", " #at " + 8\n"
#define LOAD_PAIR(first, second, at)                                                               \
    "ldp " #first ", " #second ", [sp, " #at "]\n.cfi_restore " #first "\n.cfi_restore " #second   \
    "\n"
/* clang-format off */
/* All that calls preserve, since jbi_arch_abandon skips the epilogues that would restore them. */
#define EACH_PAIR(DO)                                                                              \
    DO(x29, x30, 0) DO(x19, x20, 16) DO(x21, x22, 32) DO(x23, x24, 48) DO(x25, x26, 64)            \
    DO(x27, x28, 80) DO(d8, d9, 96) DO(d10, d11, 112) DO(d12, d13, 128) DO(d14, d15, 144)

__asm__(".pushsection .text\n"
        ".balign 4\n"
        JBI_ASM_FUNCTION(jbi_arch_capture)
        ".cfi_startproc\n"
        "hint #34\n" /* bti c, for a linker's veneer. */
        "stp x19, x20, [x0, 19*8]\n"
        "stp x21, x22, [x0, 21*8]\n"
        "stp x23, x24, [x0, 23*8]\n"
        "stp x25, x26, [x0, 25*8]\n"
        "stp x27, x28, [x0, 27*8]\n"
        "str x29, [x0, 29*8]\n"
        "mov x1, sp\n"
        "stp x1, x30, [x0, 31*8]\n"
        "mov x1, 0xbff80000\n" /* Which are known. */
        "movk x1, 1, lsl 32\n"
        "str x1, [x0, 33*8]\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size jbi_arch_capture, . - jbi_arch_capture\n"

        JBI_ASM_FUNCTION(jbi_arch_call_on_stack)
        ".cfi_startproc\n"
        "hint #34\n"
        "sub sp, sp, 160\n"
        ".cfi_def_cfa_offset 160\n"
        EACH_PAIR(SAVE_PAIR)
        "mov x29, sp\n"
        ".cfi_def_cfa_register x29\n"
        "str x29, [x3]\n"
        "mov sp, x2\n"
        "blr x1\n"
        "mov sp, x29\n"
        ".cfi_def_cfa_register sp\n"
        ".globl jbi_arch_back_on_stack\n"
        ".hidden jbi_arch_back_on_stack\n"
        "jbi_arch_back_on_stack:\n"
        EACH_PAIR(LOAD_PAIR)
        "add sp, sp, 160\n"
        ".cfi_def_cfa_offset 0\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size jbi_arch_call_on_stack, . - jbi_arch_call_on_stack\n"
        ".popsection");
/* clang-format on */

extern const char jbi_arch_back_on_stack[] __attribute__((visibility("hidden")));

bool jbi_arch_is_fetch_fault(const mcontext_t *context)
{
    return context->fault_address == context->pc || context->pc % JBI_CODE_ALIGNMENT;
}

void jbi_arch_abandon(ucontext_t *context, uint64_t way_back)
{
    enum { BRANCH_TYPE = 3 << 10 }; /* If it is set, the next instruction must be a bti. */
    context->uc_mcontext.sp = way_back;
    context->uc_mcontext.pc = (uintptr_t)jbi_arch_back_on_stack;
    context->uc_mcontext.pstate &= ~(uint64_t)BRANCH_TYPE;
}

void jbi_arch_refuse_system_call(ucontext_t *context)
{
    context->uc_mcontext.regs[0] = (uint64_t)-ENOSYS;
}

#endif
