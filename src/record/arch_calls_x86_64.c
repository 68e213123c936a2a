#include "record/arch_calls.h"

enum { CODE_SEGMENT_64 = 0x33, SYSCALL_BYTES = 2 };

struct system_call arch_system_call(const struct user_regs_struct *user)
{
    return (struct system_call){
        .number = user->cs == CODE_SEGMENT_64 ? (long)user->orig_rax : NO_SYSTEM_CALL,
        .arguments = {user->rdi, user->rsi, user->rdx, user->r10, user->r8, user->r9},
        .result = (long)user->rax,
        .sp = user->rsp};
}

void arch_set_result(struct user_regs_struct *user, long result)
{
    user->rax = (uint64_t)result;
}

void arch_call_again(struct user_regs_struct *user, const struct system_call *call)
{
    user->rip -= SYSCALL_BYTES;
    user->rax = (uint64_t)call->number;
    user->rdi = call->arguments[0];
    user->rsi = call->arguments[1];
    user->rdx = call->arguments[2];
    user->r10 = call->arguments[3];
    user->r8 = call->arguments[4];
    user->r9 = call->arguments[5];
}

uint64_t arch_thread_pointer(const struct user_regs_struct *user)
{
    return user->fs_base;
}

uint64_t arch_prepare_exec(struct user_regs_struct *user, uint64_t path, uint64_t arguments,
                           uint64_t environment)
{
    user->rdi = path;
    user->rsi = arguments;
    user->rdx = environment;
    /* mov eax, SYS_execve; syscall; hlt */
    return user->cs == CODE_SEGMENT_64 ? UINT64_C(0xf4050f0000003bb8) : 0;
}
