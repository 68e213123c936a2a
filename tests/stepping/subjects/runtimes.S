/* The frames of real JITs, reduced to what they do to the stack. */
#include "shape.h"

.macro hotspot_return size
    add rsp, \size
    pop rbp
    cmp rsp, [rip + heap]
    jb 9f
    ret
9:  lea r10, [rip + 9b]
    jmp leaf
    hlt
.endm

shape hotspot_c1
    mov [rsp - 0x14000], eax
    push rbp
    sub rsp, 0x30
    spoil rbp
    call descend
    hotspot_return 0x30

/* The straight way leads to an uncommon trap, which does not come back. */
shape hotspot_c2
    mov [rsp - 0x14000], eax
    push rbp
    sub rsp, 0x20
    mov ebp, edi
    call 2f
    test ebp, ebp
    jns 1f
    mov esi, -187
    call escape
    mov esi, -10
    call escape
1:  call descend
    hotspot_return 0x20
2:  sub rsp, 0x18
    mov [rsp + 0x10], rbp
    mov ebp, 5
    work
    hotspot_return 0x10

/* An interpreted call pushes a return address and jumps. The callee slides its locals under it. */
.macro dispatch handler
    mov ebx, \handler
    mov r10d, offset bytecode_handlers
    jmp [r10 + rbx * 8]
.endm

shape hotspot_interpreter
    push rbp
    mov rbp, rsp
    push rbx
    push r13
    mov r13, rsp
    xor edi, edi
    mov ecx, offset method_entry
    call rcx
    pop r13
    pop rbx
    pop rbp
    ret
method_entry:
    pop rax
    push 0
    push 0
    push rax
    push rbp
    mov rbp, rsp
    push r13
    push rdi
    dispatch edi
invoke:
    mov r13, rsp
    mov edi, 1
    mov ecx, offset method_entry
    push offset after_invoke
    jump_as_call rcx
call_runtime:
    call descend
    dispatch 2
after_invoke:
    lea rsp, [rbp - 16]
    dispatch 2
method_return:
    mov rbx, [rbp - 8]
    leave
    pop r13
    mov rsp, rbx
    jmp r13
bytecode_handlers:
    .quad invoke, call_runtime, method_return

.macro v8_caller callee
    push rbp
    mov rbp, rsp
    push rdi
    spoil rcx
    call \callee
    pop rbp
    ret
.endm

shape v8_optimized
    v8_caller 1f
1:  mov r8, [rcx - 8]
    test r8b, 1
    jne leaf
    push rbp
    mov rbp, rsp
    push rsi
    push rdi
    push rax
    call descend
    mov rcx, [rbp - 16]
    mov rsp, rbp
    pop rbp
    test cl, 1
    jnz 2f
    ret 8
2:  pop r10
    and ecx, 1
    lea rsp, [rsp + rcx * 8]
    push r10
    ret

/* Its first call builds its frame, and a shared builtin leaves it. */
shape v8_baseline
    v8_caller 1f
1:  mov ecx, 1
    call 2f
    push rax
    call descend
    jmp 3f
2:  pop r11
    push rbp
    mov rbp, rsp
    push rsi
    push rcx
    push r11
    ret
3:  mov rcx, [rbp - 16]
    leave
    pop r10
    lea rsp, [rsp + rcx * 8]
    push r10
    ret

shape dotnet_first_tier
    push rbp
    sub rsp, 0x40
    lea rbp, [rsp + 0x40]
    call descend
    add rsp, 0x40
    pop rbp
    ret

/* The replacement takes over the first tier's frame, and returns through its slot. */
shape dotnet_on_stack_replacement
    push rbp
    sub rsp, 0x40
    lea rbp, [rsp + 0x40]
    mov eax, offset 1f
    test rdi, rdi
    js 2f
    sub rsp, 8
    jmp rax
2:  add rsp, 0x40
    pop rbp
    ret
1:  mov rax, [rbp]
    push rax
    mov rbp, rsp
    call descend
    add rsp, 0x50
    pop rbp
    ret

shape moarvm
    mov edx, offset 1f
    push rbp
    mov rbp, rsp
    sub rsp, 0x100
    mov [rbp - 8], r14
    mov [rbp - 0x18], rbx
    mov r14, rdi
    spoil rbx
    jmp rdx
1:  call [rip + 2f]
    mov r14, [rbp - 8]
    mov rbx, [rbp - 0x18]
    mov rsp, rbp
    pop rbp
    ret
2:  .quad descend

/* The caller builds the frame, and the callee moves its return address into it. */
shape sbcl
    push rbp
    mov rbp, rsp
    sub rsp, 16
    mov [rsp], rbp
    mov rbp, rsp
    call 1f
    cmovc rsp, rbp
    pop rbp
    ret
1:  pop qword ptr [rbp + 8]
    lea rsp, [rbp - 0x20]
    test rdi, rdi
    js 2f
    call descend
    mov rsp, rbp
    clc
    pop rbp
    ret
2:  int3
    .byte 0x10, 0x58, 0xc3

/* Bridges are jumped into, and guards leave through a shared stub. */
shape pypy
    sub rsp, 0xb8
    mov [rsp + 0x60], rbp
    spoil rbp
    mov [rsp + 0x68], rbx
    mov [rsp + 0x70], r12
    mov ebx, 2
    mov r12, rdi
1:  work
    dec ebx
    jz 2f
    jmp 1b
2:  mov r11d, offset 4f
    jmp r11
3:  pop qword ptr [rbp + 0x10]
    pop qword ptr [rbp + 0x18]
    mov r12, [rsp + 0x70]
    mov rbx, [rsp + 0x68]
    mov rbp, [rsp + 0x60]
    add rsp, 0xb8
    ret
4:  mov r11d, offset descend
    call r11
    push 0x1234
    push qword ptr [rip + heap]
    jmp 3b

/* Its own subroutines take their return address off the stack. */
shape pcre2
    push rbx
    push r15
    push r14
    push r13
    push rbp
    mov rbx, rdi
    sub rsp, 0x50
    spoil rbp
    call 2f
    call descend
    mov qword ptr [rbp], offset 1f
    jmp [rbp]
1:  add rsp, 0x50
    pop rbp
    pop r13
    pop r14
    pop r15
    pop rbx
    ret
2:  pop qword ptr [rsp + 0x10]
    work
    push qword ptr [rsp + 0x10]
    ret

shape qemu
    mov esi, offset 2f
    save_all
    spoil rbp
    add rsp, -0x488
    jmp rsi
1:  add rsp, 0x488
    restore_all
    ret
2:  mov ebx, [rbp - 16]
    test ebx, ebx
    jl 1b
    jmp 3f
3:  call descend
    mov edi, offset 4f - 1
    call leaf
    jmp rax
4:  work
    xor eax, eax
    jmp 1b

/* Scheme frames are elsewhere, and a return goes to an address that was kept with them. */
shape guile
    mov esi, offset 2f
    push rbx
    push rbp
    sub rsp, 0x18
    spoil rbp
    jmp rsi
1:  add rsp, 0x18
    pop rbp
    pop rbx
    ret
2:  mov qword ptr [rbp + 8], offset 4f
    jmp 3f
3:  call descend
    mov r11, [rbp + 8]
    push r11
    ret
4:  work
    jmp 1b

/* Traces have no prologue and no return. They run on the frame of this interpreter, which is native
 * code with unwind tables. */
.pushsection .text
interpreter:
    .cfi_startproc
    .irp register, rbp, rbx, r14
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
    .endr
    sub rsp, 0x30
    .cfi_adjust_cfa_offset 0x30
    spoil rbp
    spoil r14
    jmp rsi
trace_exit:
    add rsp, 0x30
    .cfi_adjust_cfa_offset -0x30
    .irp register, r14, rbx, rbp
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
    .endr
    ret
    .cfi_endproc
.popsection

shape luajit
    mov esi, offset 1f
    jmp interpreter
1:  mov dword ptr [r14 - 8], 1
    mov ebp, 2
2:  work
    dec ebp
    jnz 2b
    jmp 3f
3:  mov dword ptr [r14 - 8], 2
    add rsp, -0x20
    call descend
    add rsp, 0x20
    jmp trace_exit

shape php
    mov esi, offset 1f
    jmp interpreter
1:  mov qword ptr [r14], offset 2f
    call descend
    jmp [r14]
2:  mov qword ptr [r14], offset trace_exit
    work
    jmp [r14]
