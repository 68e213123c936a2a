/* Ways to build a frame and to leave it. */
#include "shape.h"

shape frame_pointer
    push rbp
    mov rbp, rsp
    sub rsp, 0x30
    work
    call descend
    add rsp, 0x30
    pop rbp
    ret

shape no_frame_pointer
    push rbp
    sub rsp, 0x40
    spoil rbp
    call descend
    xor ebp, ebp
    add rsp, 0x40
    pop rbp
    ret

shape rbp_points_into_frame
    push rbp
    sub rsp, 0x60
    lea rbp, [rsp + 0x20]
    mov eax, offset descend
    call rax
    add rsp, 0x60
    pop rbp
    ret

shape frameless
    call 1f
    call 2f
    ret
1:  work
    ret
2:  call 1b
    call descend
    ret

shape pushes_in_any_order
    push r13
    push rax
    push rbp
    pushfq
    push rbx
    spoil rbp
    push 7
    push qword ptr [rsp + 8]
    call descend
    lea rsp, [rsp + 16]
    pop rbx
    popfq
    pop rbp
    pop rcx
    pop r13
    ret

shape saved_by_mov
    sub rsp, 0x38
    mov [rsp + 0x10], rbp
    mov [rsp + 0x28], rbx
    spoil rbp
    mov rbx, rdi
    call descend
    mov rbx, [rsp + 0x28]
    mov rbp, [rsp + 0x10]
    add rsp, 0x38
    ret

shape saved_in_registers
    push rbx
    mov rbx, rbp
    spoil rbp
    call 1f
    call descend
    mov rbp, rbx
    pop rbx
    ret
1:  mov r11, rbx
    xor ebx, ebx
    work
    xchg r11, rbx
    ret

shape red_zone
    push rax
    call 1f
    call descend
    pop rcx
    ret
1:  mov [rsp - 8], rbp
    mov [rsp - 0x78], rbx
    spoil rbp
    xor ebx, ebx
    mov rbx, [rsp - 0x78]
    mov rbp, [rsp - 8]
    ret

shape realigned
    push rbp
    mov rbp, rsp
    push rbx
    and rsp, -64
    sub rsp, 0x80
    call descend
    lea rsp, [rbp - 8]
    pop rbx
    pop rbp
    ret

shape realigned_with_sp_in_frame
    mov rax, rsp
    sub rsp, 0x48
    and rsp, -32
    mov [rsp + 0x18], rax
    call descend
    mov rsp, [rsp + 0x18]
    ret

shape realigned_by_drap
    lea r10, [rsp + 8]
    and rsp, -32
    push qword ptr [r10 - 8]
    push rbp
    mov rbp, rsp
    push r10
    sub rsp, 0x28
    call descend
    add rsp, 0x28
    pop r10
    pop rbp
    lea rsp, [r10 - 8]
    ret

shape variable_size
    push rbp
    mov rbp, rsp
    shl rdi, 4
    sub rsp, rdi
    call descend
    mov rsp, rbp
    pop rbp
    ret

shape pushes_in_a_loop
    push rbp
    mov rbp, rsp
    and edi, 3
1:  push 0
    push rdi
    dec edi
    jns 1b
    call descend
    leave
    ret

shape variable_size_added_back
    push rbx
    mov rbx, rdi
    shl rbx, 4
    sub rsp, rbx
    call descend
    add rsp, rbx
    pop rbx
    ret

.irp register, rbx, r12
shape restored_from_\register
    push \register
    push rbp
    push rax
    mov \register, rsp
    spoil rbp
    shl rdi, 4
    sub rsp, rdi
    call descend
    lea rsp, [\register + 8]
    pop rbp
    pop \register
    ret
.endr

shape enter_and_leave
    enter 0x20, 0
    call descend
    leave
    ret

shape callee_pops_arguments
    push rax
    push rdi
    push 1
    call 1f
    work
    pop rcx
    ret
1:  sub rsp, 0x18
    call descend
    add rsp, 0x18
    ret 16

shape return_by_jump
    sub rsp, 0x18
    call descend
    add rsp, 0x18
    pop rdx
    work
    jmp rdx

shape direct_tail_call
    push rbx
    call leaf
    pop rbx
    test dil, 1
    jnz descend
    jmp 1f
    int3
1:  sub rsp, 0x28
    call leaf
    add rsp, 0x28
    jmp descend

shape indirect_tail_call
    push rbp
    push rbx
    push rax
    mov ebx, offset 1f
    spoil rbp
    call leaf
    mov rax, rbx
    pop rcx
    pop rbx
    pop rbp
    jmp rax
1:  sub rsp, 0x28
    call leaf
    add rsp, 0x28
    jmp [rip + 2f]
2:  .quad descend

shape shared_epilogue
    push rbp
    push rbx
    sub rsp, 0x18
    spoil rbp
    call 1f
    jmp 2f
1:  push rbp
    push rbx
    sub rsp, 0x38
    call descend
    add rsp, 0x20
    jmp 2f
    ud2
2:  add rsp, 0x18
    pop rbx
    pop rbp
    ret

shape jump_tables
    push rbp
    sub rsp, 0x20
    mov ebp, edi
    and edi, 1
    jmp [1f + rdi * 8]
1:  .quad 2f, 3f
2:  work
3:  call descend
    and ebp, 1
    lea rdx, [rip + 4f]
    movsxd rax, dword ptr [rdx + rbp * 4]
    add rax, rdx
    jmp rax
4:  .long 5f - 4b, 6f - 4b
5:  call leaf
6:  add rsp, 0x20
    pop rbp
    ret

shape shrink_wrapped
    test rdi, rdi
    jz 2f
    test dil, 1
    jz 1f
    push rbp
    mov rbp, rsp
    call descend
    pop rbp
    ret
1:  push rbx
    push rbp
    push rax
    spoil rbp
    call descend
    pop rax
    pop rbp
    pop rbx
2:  ret

shape stack_probe_loop
    lea r11, [rsp - 0x3000]
1:  sub rsp, 0x1000
    or qword ptr [rsp], 0
    cmp rsp, r11
    jne 1b
    sub rsp, 0x18
    call descend
    add rsp, 0x3018
    ret

shape stack_probe_call
    mov eax, 0x2008
    call 1f
    sub rsp, rax
    call descend
    add rsp, 0x2008
    ret
1:  mov r11, rax
2:  mov r10, rsp
    sub r10, r11
    test [r10], eax
    sub r11, 0x1000
    jns 2b
    ret
