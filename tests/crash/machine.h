/* What the hosts need of the processor. */
#pragma once

#if defined(__x86_64__)
#define WRITE_TO_16() __asm__ volatile("movl $1, 16")
#define RUN_ILLEGAL_INSTRUCTION() __asm__ volatile("ud2")
#define RUN_BREAKPOINT() __asm__ volatile("int3")
#define DIVIDE_BY_ZERO() __asm__ volatile("xor %%ecx, %%ecx; div %%ecx" : : : "rax", "rcx", "rdx")
#define LOSE_STACK() __asm__ volatile("movabs $0x123456789000, %rsp; mov %rsp, %rbp; push %rax")
#define START_OF_NEXT "\x48\x8b\x07" /* The macro of that name in the shapes. */
#define LEAVES_FP_STEPS                                                                            \
    {4, JB_UNWIND_ALLOCATE, 0, 104},                                                               \
    {                                                                                              \
        17, JB_UNWIND_ALLOCATE, 0, -104                                                            \
    }
#else
#define WRITE_TO_16() __asm__ volatile("mov x9, 16; str wzr, [x9]" : : : "x9")
#define RUN_ILLEGAL_INSTRUCTION() __asm__ volatile("udf 0")
#define RUN_BREAKPOINT() __asm__ volatile("brk 0")
#define DIVIDE_BY_ZERO() abort() /* It does not trap. */
#define LOSE_STACK()                                                                               \
    __asm__ volatile("mov x29, 0x123400000000; mov sp, x29; mov x30, x29; str x0, [sp]")
#define START_OF_NEXT "\x09\x84\x40\xf8"
#define LEAVES_FP_STEPS                                                                            \
    {4, JB_UNWIND_ALLOCATE, 0, 112}, {8, JB_UNWIND_SAVE, JB_X30, 40},                              \
    {                                                                                              \
        24, JB_UNWIND_ALLOCATE, 0, -112                                                            \
    }
#endif
