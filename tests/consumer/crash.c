/* A JIT of another project. Its generated code writes to address 0. */
#include <jitbeacon/jitbeacon.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__aarch64__)
static const unsigned char store[] = {0x1f, 0x00, 0x00, 0xb9, 0xc0, 0x03, 0x5f, 0xd6};
#else
static const unsigned char store[] = {0x89, 0x07, 0xc3};
#endif

int main(void)
{
    void *code =
        mmap(NULL, sizeof store, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        return 1;
    memcpy(code, store, sizeof store);
    struct jb_code_opts opts = {.size = sizeof opts, .flags = JB_CODE_FRAMELESS};
    if (mprotect(code, sizeof store, PROT_READ | PROT_EXEC) < 0 ||
        jb_code_load("generated_store", code, sizeof store, &opts) < 0 ||
        jb_crash_handler_install(STDERR_FILENO) < 0)
        return 1;
    jb_token call = jb_enter(jb_function("generated_store", NULL, 0));
    ((void (*)(int *))code)(NULL);
    jb_leave(call);
    return 0;
}
