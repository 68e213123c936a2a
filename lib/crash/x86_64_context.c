#include "lib/crash/arch.h"

#include <errno.h>

#if defined(__x86_64__)

#define PUSH(name) "push %" #name "\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset %" #name ", 0\n"
#define POP(name) "pop %" #name "\n.cfi_adjust_cfa_offset -8\n.cfi_restore %" #name "\n"

/* clang-format off */
__asm__(".pushsection .text\n"
        JBI_ASM_FUNCTION(jbi_arch_capture)
        ".cfi_startproc\n"
        "mov %rbx, 3*8(%rdi)\n"
        "mov %rbp, 6*8(%rdi)\n"
        "lea 8(%rsp), %rax\n"
        "mov %rax, 7*8(%rdi)\n"
        "mov %r12, 12*8(%rdi)\n"
        "mov %r13, 13*8(%rdi)\n"
        "mov %r14, 14*8(%rdi)\n"
        "mov %r15, 15*8(%rdi)\n"
        "mov (%rsp), %rax\n"
        "mov %rax, 16*8(%rdi)\n"
        "movq $0x1f0c8, 17*8(%rdi)\n" /* Which are known. */
        "ret\n"
        ".cfi_endproc\n"
        ".size jbi_arch_capture, . - jbi_arch_capture\n"

        JBI_ASM_FUNCTION(jbi_arch_call_on_stack)
        ".cfi_startproc\n"
        PUSH(rbp) PUSH(rbx) PUSH(r12) PUSH(r13) PUSH(r14) PUSH(r15)
        "mov %rsp, (%rcx)\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp\n"
        "call *%rsi\n"
        "mov %rbp, %rsp\n"
        ".cfi_def_cfa_register %rsp\n"
        ".globl jbi_arch_back_on_stack\n"
        ".hidden jbi_arch_back_on_stack\n"
        "jbi_arch_back_on_stack:\n"
        POP(r15) POP(r14) POP(r13) POP(r12) POP(rbx) POP(rbp)
        "ret\n"
        ".cfi_endproc\n"
        ".size jbi_arch_call_on_stack, . - jbi_arch_call_on_stack\n"
        ".popsection");
/* clang-format on */

extern const char jbi_arch_back_on_stack[] __attribute__((visibility("hidden")));

bool jbi_arch_is_fetch_fault(const mcontext_t *context)
{
    enum { PAGE_FAULT = 14, WHILE_FETCHING = 0x10 };
    const greg_t *saved = context->gregs;
    return saved[REG_TRAPNO] == PAGE_FAULT && saved[REG_ERR] & WHILE_FETCHING &&
           saved[REG_CR2] == saved[REG_RIP];
}

void jbi_arch_abandon(ucontext_t *context, uint64_t way_back)
{
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)way_back;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)jbi_arch_back_on_stack;
}

void jbi_arch_refuse_system_call(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_RAX] = -ENOSYS;
}

#endif
