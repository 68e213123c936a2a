/* Stands in for libopagent, after opagent.h, and prints what it is told. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct debug_line_info {
    unsigned long vma;
    unsigned lineno;
    const char *filename;
};

static const void *last_code;

static void check_handle(void *handle)
{
    if ((intptr_t)handle != getpid())
        abort();
}

void *op_open_agent(void)
{
    dprintf(1, "[\"open\"]\n");
    return (void *)(intptr_t)getpid();
}

int op_close_agent(void *handle)
{
    check_handle(handle);
    dprintf(1, "[\"close\"]\n");
    return 0;
}

int op_write_native_code(void *handle, const char *name, uint64_t vma, const void *code,
                         unsigned size)
{
    check_handle(handle);
    last_code = code;
    dprintf(1, "[\"code\", \"%s\", %zu, \"", name, vma);
    for (unsigned i = 0; i < size; i++)
        dprintf(1, "%02x", ((const uint8_t *)code)[i]);
    dprintf(1, "\"]\n");
    return getenv("DISK_IS_FULL") ? -1 : 0;
}

int op_write_debug_line_info(void *handle, const void *code, size_t count,
                             const struct debug_line_info *lines)
{
    check_handle(handle);
    dprintf(1, "[\"lines\"");
    for (size_t i = 0; i < count; i++)
        dprintf(1, ", [%lu, %u, \"%s\"]", lines[i].vma, lines[i].lineno, lines[i].filename);
    dprintf(1, "]\n");
    return code == last_code ? 0 : -1;
}

int op_unload_native_code(void *handle, uint64_t vma)
{
    check_handle(handle);
    dprintf(1, "[\"unload\", %zu]\n", vma);
    return 0;
}
