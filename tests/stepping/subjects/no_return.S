/* Code that is left by a signal or by longjmp, and signal frames. */
#include "shape.h"

.macro loop_until_fault
    mov rax, [rip + page_before_fault]
1:  mov ecx, [rax]
    add rax, 1024
    jmp 1b
.endm

/* What follows code that does not return is some other function. */
.macro neighbour
    push rbx
    work
    pop rbx
    ret
.endm

escaping_shape loop_left_by_signal
    push rbp
    sub rsp, 0x40
    spoil rbp
    call descend
    loop_until_fault
    neighbour

escaping_shape loop_left_by_signal_with_frame_pointer
    push rbp
    mov rbp, rsp
    sub rsp, 0x40
    call descend
    loop_until_fault
    neighbour

escaping_shape leaf_loop_left_by_signal
    push rbp
    mov rbp, rsp
    call descend
    call 2f
    pop rbp
    ret
2:  loop_until_fault
    neighbour

escaping_shape loop_left_by_longjmp
    push rbx
    sub rsp, 0x20
    call descend
    mov ebx, 3
1:  mov eax, offset leaf
    mov ecx, offset escape
    dec ebx
    cmovz eax, ecx
    call rax
    jmp 1b
    neighbour

escaping_shape final_call_then_function
    push rbp
    sub rsp, 0x30
    spoil rbp
    call descend
    call escape
    neighbour

escaping_shape final_call_then_leaf
    sub rsp, 0x28
    call descend
    call escape
    work
    ret

escaping_shape final_call_then_padding
    sub rsp, 0x28
    call descend
    mov eax, offset escape
    call rax
    .nops 5
    push rbp
    mov rbp, rsp
    pop rbp
    ret

escaping_shape final_call_on_the_straight_path
    push rbx
    sub rsp, 0x10
    mov ebx, edi
    call descend
    test bl, 1
    jnz 1f
    call escape
    neighbour
1:  add rsp, 0x10
    pop rbx
    ret

shape signal_frames
    push rbp
    sub rsp, 0x20
    spoil rbp
    call 1f
    add rsp, 0x20
    pop rbp
    ret
1:  xor ecx, ecx
    xor edx, edx
    div ecx
    ret

.macro signal_stack_shape name, is_above
shape \name
    push rax
    mov edi, \is_above
    call use_signal_stack
    pop rcx
    jmp signal_frames
.endm

signal_stack_shape signal_stack_below, 0
signal_stack_shape signal_stack_above, 1
