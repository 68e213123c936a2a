/* Compiles the polynomial 3x^2 + 2x + 1, announces it, and calls it N times. */
#include <jitbeacon/jitbeacon.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
    uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        return 1;
#if defined(__aarch64__)
    uint8_t *end = mempcpy(code, "\xe1\x03\x00\x2a\x00\x00\x80\x52", 8); /* mov w1, w0; mov w0, 0 */
    for (uint32_t coefficient = 3; coefficient > 0; coefficient--) /* mul w0, w0, w1; add w0, ... */
        end = mempcpy(end, (uint32_t[]){0x1b017c00, 0x11000000 | coefficient << 10}, 8);
    end = mempcpy(end, "\xc0\x03\x5f\xd6", 4); /* ret */
    __builtin___clear_cache((char *)code, (char *)end);
#else
    uint8_t *end = mempcpy(code, "\x31\xc0", 2); /* xor eax, eax */
    for (uint8_t coefficient = 3; coefficient > 0; coefficient--) {
        end = mempcpy(end, "\x0f\xaf\xc7\x83\xc0", 5); /* imul eax, edi; add eax, ... */
        *end++ = coefficient;
    }
    *end++ = 0xc3; /* ret */
#endif
    if (mprotect(code, 4096, PROT_READ | PROT_EXEC) < 0)
        return 1;

    struct jb_code_opts opts = {.size = sizeof opts, .flags = JB_CODE_FRAMELESS};
    int64_t id = jb_code_load("polynomial", code, (size_t)(end - code), &opts);
    if (id < 0)
        fprintf(stderr, "tools will not see this code: %s\n", strerror((int)-id));

    int (*polynomial)(int) = (int (*)(int))code;
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        polynomial((int)left);

    struct jb_frame frame;
    char text[64];
    if (jb_lookup(code + 5, &frame, 1, text, sizeof text) == 1)
        printf("%s(10) = %d\n", frame.name, polynomial(10));

    jb_code_unload(id);
    return munmap(code, 4096);
}
