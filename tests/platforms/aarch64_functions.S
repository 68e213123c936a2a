/* Functions for aarch64_test.c to copy. Each calls its argument, with other values than its
 * caller's in the registers that it has saved. */
.macro function name
    .globl \name, \name\()_end
\name:
.endm

.section .rodata
.balign 4

function record_below
    stp x29, x30, [sp, -48]!
    mov x29, sp
    str x19, [sp, 16]
    mov x19, 0
    sub sp, sp, 64
    blr x0
    mov sp, x29
    ldr x19, [sp, 16]
    ldp x29, x30, [sp], 48
    ret
record_below_end:

function record_above
    sub sp, sp, 64
    stp x29, x30, [sp, 48]
    add x29, sp, 48
    blr x0
    ldp x29, x30, [sp, 48]
    add sp, sp, 64
    ret
record_above_end:

function signs_and_saves_d8
    hint 25 /* paciasp */
    stp x19, x30, [sp, -32]!
    str d8, [sp, 16]
    mov x19, 0
    fmov d8, xzr
    blr x0
    ldr d8, [sp, 16]
    ldp x19, x30, [sp], 32
    hint 29 /* autiasp */
    ret
signs_and_saves_d8_end:

function loses_its_link
    blr x0
    ret
loses_its_link_end:

.section .note.GNU-stack, "", %progbits
