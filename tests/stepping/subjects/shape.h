/* Macros for machine code that host.c runs from anonymous memory.
 *
 * A shape is a function `void shape(long depth)`. It calls `descend` once, which calls the shape
 * again until the depth is 0. The functions of host.c that it may call are described there. */
/* clang-format off */
.intel_syntax noprefix
.section .note.GNU-stack, "", @progbits
.section .generated, "ax", @progbits

.macro shape name
    .pushsection .rodata
.Lname_of_\name: .asciz "\name"
    .section shapes, "a"
    .quad .Lname_of_\name, \name
    .popsection
\name:
.endm

/* A shape whose code, which follows, is left by `escape` or by a fault. */
.macro escaping_shape name
    shape \name
    mov esi, offset .Lbody_of_\name
    jmp catch_escape
.Lbody_of_\name:
.endm

/* A jump that is a call, since a return address has been pushed. The empty REX prefix changes
 * nothing for the processor, and tells the shadow stack. */
.macro jump_as_call register
    .byte 0x40
    jmp \register
.endm

/* Leaves a register pointing at readable memory that is no frame. */
.macro spoil register
    lea \register, [rip + heap + 64]
.endm

.macro work
    lea rax, [rdi + rdi * 2]
    xor rax, rdx
.endm

.macro save_all
    .irp register, rbp, rbx, r12, r13, r14, r15
    push \register
    .endr
.endm

.macro restore_all
    .irp register, r15, r14, r13, r12, rbx, rbp
    pop \register
    .endr
.endm
