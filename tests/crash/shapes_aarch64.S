/* The frames of shapes_x86_64.S, for AArch64. The list of functions is in x0. */
#include "shapes.inc"

.macro next
    ldr x9, [x0], 8
    blr x9
.endm

.section .data.rel.ro, "aw"
.balign 8
.globl shapes
shapes:
.section .rodata

shape keeps_fp /* The record is below the variables, as GCC has it. */
    stp x29, x30, [sp, -112]!
    mov x29, sp
    next
    ldp x29, x30, [sp], 112
    ret
9:
shape leaves_fp
    sub sp, sp, 112
    str x30, [sp, 40]
    next
    ldr x30, [sp, 40]
    add sp, sp, 112
    ret
9:
shape scratches_fp
    stp x30, x19, [sp, -16]!
    str x29, [sp, -96]!
    add x29, x0, 3
    next
    ldr x29, [sp], 96
    ldp x30, x19, [sp], 16
    ret
9:
shape record_on_top /* As Clang has it. */
    sub sp, sp, 1, lsl 12
    sub sp, sp, 96
    str x29, [sp, 4176]
    str x30, [sp, 4184]
    add x29, sp, 1, lsl 12
    add x29, x29, 80
    next
    ldp x29, x30, [x29]
    add sp, sp, 1, lsl 12
    add sp, sp, 96
    ret
9:
shape late_prologue
    hint 34 /* bti c */
    cbnz x0, 1f
    ret
1:  fmov d0, x0
    stp d8, d9, [sp, -64]!
    stp x20, x30, [sp, -16]!
    fmov x20, d0
    next
    ldp x20, x30, [sp], 16
    ldp d8, d9, [sp], 64
    ret
9:
shape signs
    hint 25 /* paciasp */
    stp x29, x30, [sp, -48]!
    mov x29, sp
    next
    ldp x29, x30, [sp], 48
    hint 29 /* autiasp */
    ret
9:
shape realigns_by_register
    stp x19, x30, [sp, -16]!
    mov x19, sp
    sub x9, sp, 80
    and sp, x9, -64
    next
    mov sp, x19
    ldp x19, x30, [sp], 16
    ret
9:
shape allocates
    stp x29, x30, [sp, -32]!
    mov x29, sp
    mov x9, 160
    sub sp, sp, x9
    next
    mov sp, x29
    ldp x29, x30, [sp], 32
    ret
9:
shape after_no_return
    str x30, [sp, -80]!
    tbnz x0, 0, 1f
    b 2f
1:  sub sp, sp, 16
    blr x0
2:  next
    ldr x30, [sp], 80
    ret
9:
shape switches
    stp x28, x30, [sp, -96]!
    adr x9, 1f
    br x9
1:  next
    ldp x28, x30, [sp], 96
    ret
9:

.section .data.rel.ro, "aw"
    .quad 0, 0, 0

/* These are not stepped through: at some of their instructions, the code does not tell the frame. */
.globl odd_shapes
odd_shapes:
.section .rodata

shape pushes_return
    str x30, [sp, -16]!
    adr x30, 1f
    ldr x9, [x0], 8
    br x9
1:  ldr x30, [sp], 16
    ret
9:
shape allocates_without_fp
    stp x19, x30, [sp, -16]!
    mov x19, 512
    sub sp, sp, x19
    next
    add sp, sp, x19
    ldp x19, x30, [sp], 16
    ret
9:
shape has_only_a_record /* Neither its way in nor its way out can be followed. */
    adr x9, 1f
    br x9
1:  stp x29, x30, [sp, -64]!
    mov x29, sp
    next
    adr x9, 2f
    br x9
2:  ldp x29, x30, [sp], 64
    ret
9:

.section .data.rel.ro, "aw"
    .quad 0, 0, 0
.section .note.GNU-stack, "", %progbits
