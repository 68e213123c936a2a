#include "shadow_stack.h"

#include <Zydis/Zydis.h>
#include <sys/syscall.h>

static ZydisDecodedInstruction next_instruction(struct tracee *tracee)
{
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = tracee_read(tracee, tracee->registers.rip, code, sizeof code);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &instruction)))
        give_up("no instruction at %#llx", tracee->registers.rip);
    return instruction;
}

/* See jump_as_call in subjects/shape.h. */
static bool is_call(const ZydisDecodedInstruction *instruction)
{
    return instruction->mnemonic == ZYDIS_MNEMONIC_CALL ||
           (instruction->mnemonic == ZYDIS_MNEMONIC_JMP && instruction->raw.prefix_count &&
            instruction->raw.prefixes[0].value == 0x40);
}

static bool is_computed_jump(const ZydisDecodedInstruction *instruction)
{
    return instruction->mnemonic == ZYDIS_MNEMONIC_RET ||
           (instruction->mnemonic == ZYDIS_MNEMONIC_JMP && instruction->opcode == 0xff);
}

static void push_caller(struct shadow_stack *stack, struct tracee *tracee, bool was_called)
{
    uint64_t sp = tracee->registers.rsp, pc;
    tracee_read(tracee, sp, &pc, sizeof pc);
    VEC_PUSH(stack->callers, (struct shadow_frame){pc - was_called, pc, sp + sizeof pc});
}

static enum transfer follow_computed_jump(struct shadow_stack *stack, const struct tracee *tracee)
{
    const struct shadow_frame *callers = stack->callers.items;
    size_t *count = &stack->callers.count, count_before = *count;
    if (*count && callers[*count - 1].resume_pc == tracee->registers.rip) {
        --*count;
        return TRANSFER_RETURN;
    }
    while (*count && callers[*count - 1].sp <= tracee->registers.rsp)
        --*count;
    return *count < count_before ? TRANSFER_LONG_JUMP : TRANSFER_NONE;
}

enum transfer shadow_stack_step(struct shadow_stack *stack, struct tracee *tracee)
{
    const struct user_regs_struct before = tracee->registers;
    bool takes_signal = tracee->pending_signal;
    ZydisDecodedInstruction instruction = next_instruction(tracee);
    if (!tracee_step(tracee))
        return TRANSFER_EXIT;

    if (takes_signal) {
        VEC_PUSH(stack->callers, (struct shadow_frame){before.rip, before.rip, before.rsp});
        push_caller(stack, tracee, false);
        return TRANSFER_SIGNAL;
    }
    if (tracee->pending_signal) /* The instruction has not run. */
        return TRANSFER_NONE;
    if (is_call(&instruction)) {
        push_caller(stack, tracee, true);
        return TRANSFER_CALL;
    }
    if (is_computed_jump(&instruction))
        return follow_computed_jump(stack, tracee);
    if (instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL && before.rax == SYS_rt_sigreturn) {
        stack->callers.count--;
        return TRANSFER_RETURN;
    }
    if (instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL && before.rax == SYS_mmap)
        live_process_update_mappings(&tracee->process);
    return TRANSFER_NONE;
}
