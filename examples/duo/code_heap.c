/* Duo ignores what the announcements return: if one fails, the program is only harder to see. */
#include "code_heap.h"

#include "machine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { HEAP_BYTES = 64 << 20, ALIGNMENT = 16 };

/* Stock perf can use a function's unwind rules only if nothing follows it closely. */
enum { GAP_BYTES = 256 };

static uint8_t *heap;
static size_t used;
static struct code *oldest, **after_newest = &oldest;
static bool has_garbage;

/* AArch64 does not fetch new instructions until it is told of them. */
static void flush_instructions(uint8_t *start, size_t size)
{
    __builtin___clear_cache((char *)start, (char *)start + size);
}

/* Points each call at its callee's present code. */
static void link_calls(const struct code *code)
{
    for (size_t i = 0; i < code->call_site_count; i++) {
        const struct call_site *site = &code->call_sites[i];
        uint8_t *at = code->start + site->offset;
        uint32_t word = linked_call_word(at, site->callee->code->start);
        if (memcmp(at, &word, sizeof word) == 0)
            continue;
        *(_Atomic uint32_t *)at = word; /* Another thread may be running it. */
        flush_instructions(at, sizeof word);
        if (code->id > 0)
            jb_code_patch(code->id, site->offset, at, sizeof word);
    }
}

static void link_all_calls(void)
{
    for (const struct code *code = oldest; code; code = code->next)
        link_calls(code);
}

static uint8_t *place(const uint8_t *bytes, size_t size)
{
    if (!heap)
        heap = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (heap == MAP_FAILED || size + GAP_BYTES > HEAP_BYTES - used)
        fail("there is no executable memory for the code");
    uint8_t *start = memmove(heap + used, bytes, size);
    flush_instructions(start, size);
    used += roundup(size + GAP_BYTES, ALIGNMENT);
    return start;
}

void code_heap_install(const struct code *draft, struct jb_code_opts details)
{
    struct code *code = checked(malloc(sizeof *code));
    *code = *draft;
    code->start = place(draft->start, draft->size);
    *after_newest = code;
    after_newest = &code->next;
    bool is_replacement = code->function->code != NULL;
    code->function->code = code;
    link_calls(code);

    details.bytes = jb_wanted() & JB_WANT_BYTES ? code->start : NULL;
    code->id = jb_code_load(code->function->name, code->start, code->size, &details);
    code->function->entry = (entry_point *)code->start;
    if (is_replacement) {
        has_garbage = true; /* The old code stays for now, since it may be running. */
        link_all_calls();
    }
}

static void report_calls(const struct code *code)
{
    if (!code->calls)
        return;
    jb_jit_report(&(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                         .kind = JB_JIT_EXECUTED,
                                         .code = code->id,
                                         .count = *code->calls});
    *code->calls = 0;
}

void code_heap_report_calls(void)
{
    for (const struct code *code = oldest; code; code = code->next)
        report_calls(code);
}

static void discard(struct code *code)
{
    report_calls(code);
    jb_jit_report(&(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                         .kind = JB_JIT_FREED,
                                         .code = code->id,
                                         .reason = "replaced"});
    jb_code_unload(code->id);
    free((void *)code->calls);
    free(code->call_sites);
    free(code);
}

void code_heap_compact(void)
{
    if (!has_garbage)
        return;
    has_garbage = false;
    /* A perf map has no times, so perf would misname code at an address that was used before. */
    if (jb_sink_status("perfmap") != 1 || used > HEAP_BYTES / 2)
        used = 0;
    /* A debugger's breakpoints are bytes in the code, and must not be copied with it. */
    bool is_debugged = jb_sink_status("gdb") == 1;
    if (is_debugged)
        jb_disable("gdb");
    jb_batch_begin();
    for (after_newest = &oldest; *after_newest;) {
        struct code *code = *after_newest;
        if (code->function->code != code) {
            *after_newest = code->next;
            discard(code);
            continue;
        }
        uint8_t *start = place(code->start, code->size);
        if (start != code->start)
            jb_code_move(code->id, start);
        code->start = start;
        code->function->entry = (entry_point *)start;
        after_newest = &code->next;
    }
    link_all_calls();
    jb_batch_end();
    if (is_debugged)
        jb_enable("gdb");
}
