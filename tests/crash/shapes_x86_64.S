/* Frames as JITs build them, to be copied to anonymous memory. Each takes a list of functions in
 * rdi, and calls the first with the rest. None writes to its frame, so stale words stay there. */
.intel_syntax noprefix

#include "shapes.inc"

.macro next
    mov rax, [rdi]
    add rdi, 8
    call rax
.endm

.section .data.rel.ro, "aw"
.balign 8
.globl shapes
shapes:
.section .rodata

shape keeps_fp
    push rbp
    mov rbp, rsp
    sub rsp, 96
    next
    leave
    ret
9:
shape leaves_fp
    sub rsp, 104
    next
    add rsp, 104
    ret
9:
shape scratches_fp
    push rbx
    push rbp
    sub rsp, 88
    lea rbp, [rdi + 3]
    next
    add rsp, 88
    pop rbp
    pop rbx
    ret
9:
shape saves_fp_by_mov
    lea rsp, [rsp - 200]
    mov [rsp + 40], rbp
    xor ebp, ebp
    next
    mov rbp, [rsp + 40]
    lea rsp, [rsp + 200]
    ret
9:
shape late_prologue
    endbr64
    test rdi, rdi
    jnz 1f
    ret
1:  movabs rax, 0x5555555555555555
    movq xmm0, rax
    push r12
    sub rsp, 64
    push 1
    push rdi
    next
    add rsp, 80
    pop r12
    ret
9:
shape realigns_by_register
    push rbx
    mov rbx, rsp
    sub rsp, 72
    and rsp, -64
    next
    mov rsp, rbx
    pop rbx
    ret
9:
shape allocates
    push rbp
    mov rbp, rsp
    mov eax, 160
    sub rsp, rax
    next
    mov rsp, rbp
    pop rbp
    ret
9:
shape after_no_return
    sub rsp, 72
    test rdi, rdi
    jz 1f
    jmp 2f
1:  push rax
    push rax
    call rdi
2:  next
    add rsp, 72
    ret
9:
shape switches_with_fp
    push rbp
    mov rbp, rsp
    push r13
    sub rsp, 88
    lea rax, [rip + 2f]
    jmp rax
2:  next
    lea rsp, [rbp - 8]
    pop r13
    pop rbp
    ret
9:
shape switches
    push r15
    sub rsp, 80
    lea rax, [rip + 1f]
    jmp rax
1:  next
    add rsp, 80
    pop r15
    ret
9:

.section .data.rel.ro, "aw"
    .quad 0, 0, 0

/* These are not stepped through: at some of their instructions, the code does not tell the frame. */
.globl odd_shapes
odd_shapes:
.section .rodata

shape pushes_return
    push rax
    lea rax, [rip + 1f]
    push rax
    mov rax, [rdi]
    add rdi, 8
    jmp rax
1:  pop rax
    ret
9:
shape allocates_without_fp
    push rbx
    mov ebx, 512
    sub rsp, rbx
    next
    add rsp, rbx
    pop rbx
    ret
9:

.section .data.rel.ro, "aw"
    .quad 0, 0, 0
.section .note.GNU-stack, "", @progbits
