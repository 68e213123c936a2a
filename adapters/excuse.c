#include "adapters/excuse.h"

#include "lib/files.h"
#include "lib/journal_format.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void adapter_excuse(const char *format, ...)
{
    int host_errno = errno;
    const char *directory = secure_getenv(JBI_RECORDER_VARIABLE);
    char name[32];
    snprintf(name, sizeof name, JBI_EXCUSE_PREFIX "%d", getpid());
    struct jbi_file file = {.fd = -1};
    if (directory && jbi_file_may_grow_to(JBI_MAX_EXCUSE_BYTES) &&
        jbi_file_create(&file, directory, name, 0) == 0) {
        va_list arguments;
        va_start(arguments, format);
        vdprintf(file.fd, format, arguments);
        va_end(arguments);
        jbi_file_close(&file);
    }
    errno = host_errno;
}
