/* 100 functions of 11 bytes, back to back, each of which calls the next. The test announces their
 * unwind tables, which it finds in the section .announced. */
#include "shape.h"

#define ADVANCE(bytes) 0x40 + bytes
#define FRAME_SIZE(bytes) 0x0e, bytes
#define SAVED(register, slot) 0x80 + register, slot
#define RESTORED(register) 0xc0 + register

.pushsection .announced, "a"
cie:
    .long 2f - 1f
1:  .long 0
    .byte 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b
    .byte 0x0c, 7, 8, SAVED(16, 1)
2:
.popsection

.macro describe instructions:vararg
    .pushsection .announced
    .long 3f - 2f
2:  .long 2b - cie, 1b - ., 11
    .byte 0, \instructions
3:  .popsection
.endm

/* It is deep enough without descending. */
shape announced_tables
.rept 50
1:  sub rsp, 8
    call 1f
    pop rcx
    ret
    describe ADVANCE(4), FRAME_SIZE(16), ADVANCE(6), FRAME_SIZE(8)
1:  push rbp
    xor rbp, rbp
    call 1f
    pop rbp
    ret
    describe ADVANCE(1), FRAME_SIZE(16), SAVED(6, 2), ADVANCE(9), FRAME_SIZE(8), RESTORED(6)
.endr
1:  jmp leaf
