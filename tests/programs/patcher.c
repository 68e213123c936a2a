/* A JIT that changes its code and says nothing. */
#include "announce.h"

enum { PAGE_BYTES = 4096, BODY_BYTES = 64, CONSTANT_AT = 1 };
enum { UNHURRIED_US = 250000 }; /* Time enough for the recorder to read hot code again. */

static struct announcer announcer;
static uint8_t *page;

/* mov eax, CONSTANT; mov ecx, 200000; again: dec ecx; jnz again; ret; then filler. */
static void write_body(uint8_t *code, uint8_t constant, uint8_t filler)
{
    const uint8_t body[] = {0xb8, constant, 0,    0,    0,    0xb9, 0x40, 0x0d,
                            0x03, 0,        0xff, 0xc9, 0x75, 0xfc, 0xc3};
    memset(code, filler, BODY_BYTES);
    memcpy(code, body, sizeof body);
}

static void run_for_ms(const uint8_t *code, unsigned ms)
{
    REPEAT_FOR_MS(ms, ((void (*)(void))code)());
}

static void tell(const char *name, const uint8_t *code)
{
    announce(&announcer, name, code, BODY_BYTES);
    REQUIRE(fflush(NULL) == 0);
}

static uint8_t *compile(const char *name, size_t slot)
{
    uint8_t *code = page + slot * BODY_BYTES;
    write_body(code, 1, 0xcc);
    tell(name, code);
    return code;
}

static void patch_once(const char *name, size_t slot)
{
    uint8_t *code = compile(name, slot);
    run_for_ms(code, 50);
    code[CONSTANT_AT] = 2;
    run_for_ms(code, 300);
}

static void all_kinds(void)
{
    announcer_open_dump(&announcer, ".");
    compile("patched", 4); /* An earlier body, which never runs. */
    compile("idle", 5);
    patch_once("patched", 0);

    uint8_t *early = page + BODY_BYTES;
    tell("announced_early", early);
    write_body(early, 3, 0xcc);
    run_for_ms(early, 100);

    /* Its successor is written long before it is announced. */
    uint8_t *reused = compile("replaced", 2);
    run_for_ms(reused, 100);
    reused[CONSTANT_AT] = 4;
    usleep(UNHURRIED_US);
    tell("successor", reused);
    run_for_ms(reused, 100);

    uint8_t *freed = compile("freed", 3);
    run_for_ms(freed, 100);
    memset(freed, 0xf4, BODY_BYTES);
    usleep(UNHURRIED_US);

    uint8_t *unnamed = page + PAGE_BYTES / 2;
    write_body(unnamed, 6, 0xcc);
    run_for_ms(unnamed, 100);

    pid_t child = fork();
    if (child == 0) {
        early[CONSTANT_AT] = 5;
        run_for_ms(early, 200);
        _exit(0);
    }
    wait_for_child(child);
}

static void restless(void)
{
    announcer_open_dump(&announcer, ".");
    uint8_t *code = compile("restless", 0);
    uint32_t count = 0;
    REPEAT_FOR_MS(1000, count++; memcpy(code + CONSTANT_AT, &count, 4); ((void (*)(void))code)());
}

/* Patches its code when the file "patch" appears, and ends when "end" does. */
static void running(void)
{
    announcer_open_dump(&announcer, ".");
    uint8_t *code = compile("patched", 0);
    say("ready");
    wait_for_file("patch");
    code[CONSTANT_AT] = 2;
    run_for_ms(code, 300);
    say("patched");
    wait_for_file("end");
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"all-kinds", all_kinds}, {"restless", restless}, {"running", running}, {0}};
    page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
    REQUIRE(page != MAP_FAILED);
    find_scenario(scenarios, argc > 1 ? argv[1] : NULL)->run();
    return 0;
}
