/* Another JIT in the process may use the same descriptor under a lock of its own. So our images lie
 * between two empty ones that stay for good: it writes only their outer links, and we the inner. */
#include "lib/sinks/gdb_list.h"

#include "lib/elf/image.h"
#include "lib/loader.h"
#include "lib/registry/layout.h"

#include <errno.h>
#include <stdlib.h>

enum action { ACTION_NONE, ACTION_REGISTER, ACTION_UNREGISTER };

enum { MAX_REPEATS = 4 };

struct descriptor {
    uint32_t version, action;
    struct jbi_gdb_image *relevant, *first;
};

#define DESCRIPTOR_NAME "__jit_debug_descriptor"
#define FUNCTION_NAME "__jit_debug_register_code"

/* Weak, so that another definer's take their place in a static link. */
#define SHARED_AS(name) __asm__(name) __attribute__((weak, visibility("default")))

extern struct descriptor jbi_gdb_descriptor SHARED_AS(DESCRIPTOR_NAME);
void jbi_gdb_register_code(void) SHARED_AS(FUNCTION_NAME);

struct descriptor jbi_gdb_descriptor = {.version = 1};

__attribute__((noinline)) void jbi_gdb_register_code(void)
{
    __asm__ volatile("nop" ::: "memory"); /* Or the linker may fold it with any empty function. */
}

static struct jbi_gdb_image *head, *tail;
static enum action last_action;
static struct descriptor *descriptor = &jbi_gdb_descriptor;
static void (*register_code)(void) = jbi_gdb_register_code;

/* LLDB watches only the first definer. If that is libLLVM, symbol versions keep the loader from
 * binding us to it. This cannot wait until we hold our lock, since dlsym takes the loader's. */
__attribute__((constructor)) static void bind_to_first_definer(void)
{
    if (!jbi_dlsym || !jbi_dlerror || head)
        return;
    int os_errno = errno;
    void *first_descriptor = jbi_dlsym(RTLD_DEFAULT, DESCRIPTOR_NAME);
    void *first_function = jbi_dlsym(RTLD_DEFAULT, FUNCTION_NAME);
    if (first_descriptor && first_function) {
        descriptor = first_descriptor;
        register_code = (void (*)(void))(uintptr_t)first_function;
    }
    jbi_dlerror(); /* A failure is not the host's. */
    errno = os_errno;
}

bool jbi_gdb_is_watched(void)
{
#if defined(__x86_64__)
    enum { INT3 = 0xcc, ENDBR64_FIRST_BYTE = 0xf3, ENDBR64_BYTES = 4 };
    const volatile uint8_t *code = (const volatile uint8_t *)(uintptr_t)register_code;
    return code[0] == INT3 || (code[0] == ENDBR64_FIRST_BYTE && code[ENDBR64_BYTES] == INT3);
#else
    const uint32_t brk = 0xd4200000, bti_c = 0xd503245f;
    const volatile uint32_t *code = (const volatile uint32_t *)(uintptr_t)register_code;
    return code[code[0] == bti_c] == brk;
#endif
}

/* Returns false if another JIT wrote to the descriptor, perhaps before the debugger read it. */
static bool stop_in_debugger(enum action action, struct jbi_gdb_image *image)
{
    JBI_STORE(descriptor->relevant, image);
    JBI_STORE(descriptor->action, action);
    register_code();
    return JBI_LOAD(descriptor->relevant) == image && JBI_LOAD(descriptor->action) == action;
}

static void notify(enum action action, struct jbi_gdb_image *image)
{
    last_action = action;
    for (int i = 0; !stop_in_debugger(action, image) && i < MAX_REPEATS; i++)
        if (action == ACTION_REGISTER)
            stop_in_debugger(ACTION_UNREGISTER, image); /* It must not have it twice. */
}

struct jbi_gdb_image *jbi_gdb_image_new(struct jbi_buffer *file)
{
    struct jbi_gdb_image *image = file->failed ? NULL : malloc(sizeof *image + file->size);
    if (image)
        *image = (struct jbi_gdb_image){.file = memcpy(image + 1, file->data, file->size),
                                        .file_size = file->size};
    jbi_buffer_free(file);
    return image;
}

static struct jbi_gdb_image *empty_image(void)
{
    struct jbi_buffer file = {0};
    jbi_elf_write(&file, NULL, 0, (struct jbi_elf_options){0});
    return jbi_gdb_image_new(&file);
}

int jbi_gdb_list_open(void)
{
    if (head)
        return 0;
    struct jbi_gdb_image *first = empty_image(), *last = empty_image();
    if (!first || !last) {
        free(first);
        free(last);
        return -ENOMEM;
    }
    head = last->previous = first;
    tail = first->next = last;
    while (!__atomic_compare_exchange_n(&descriptor->first, &tail->next, head, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        continue;
    if (tail->next)
        tail->next->previous = tail;
    notify(ACTION_REGISTER, head);
    return 0;
}

struct jbi_gdb_image *jbi_gdb_list_first(void)
{
    return head->next;
}

struct jbi_gdb_image *jbi_gdb_list_end(void)
{
    return tail;
}

/* A core or an attaching debugger follows `next`, which is whole at every moment. */
void jbi_gdb_list_insert(struct jbi_gdb_image *image, struct jbi_gdb_image *before)
{
    image->next = before;
    image->previous = before->previous;
    JBI_STORE(before->previous->next, image);
    before->previous = image;
    notify(ACTION_REGISTER, image);
}

struct jbi_gdb_image *jbi_gdb_list_remove(struct jbi_gdb_image *image)
{
    struct jbi_gdb_image *next = image->next;
    JBI_STORE(image->previous->next, next);
    next->previous = image->previous;
    notify(ACTION_UNREGISTER, image);
    free(image);
    return next;
}

/* GDB takes its breakpoints out of removed code only at the next registration. By then the memory
 * may hold other code, into which it would write the bytes that it saved. */
void jbi_gdb_list_settle(void)
{
    if (last_action != ACTION_UNREGISTER)
        return;
    notify(ACTION_UNREGISTER, head);
    notify(ACTION_REGISTER, head);
}
