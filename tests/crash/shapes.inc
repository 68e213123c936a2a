/* Starts a row of a table of struct shape. The code ends at the next label 9. */
.macro shape name
    .pushsection .data.rel.ro, "aw"
    .quad 8f, 7f, 9f
    .popsection
8:  .asciz "\name"
    .balign 4
7:
.endm
