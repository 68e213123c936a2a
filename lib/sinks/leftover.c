#include "lib/sinks/leftover.h"

#include "lib/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { START_TIME_FIELD = 22 };

bool jbi_is_open_elsewhere(const struct stat *file, int own_fd)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return true;
    bool is_open = false;
    for (struct dirent *entry; !is_open && (entry = readdir(descriptors));) {
        char *end;
        int fd = (int)strtol(entry->d_name, &end, 10);
        struct stat status;
        is_open = !*end && fd != own_fd && fstat(fd, &status) == 0 &&
                  status.st_dev == file->st_dev && status.st_ino == file->st_ino;
    }
    closedir(descriptors);
    return is_open;
}

/* On CLOCK_BOOTTIME, rounded down to a tick; 0 if it is not known. */
static uint64_t process_start_ns(void)
{
    char text[1024] = "";
    int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    /* The second field is the command's name in brackets, and may hold anything. */
    const char *at = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) * (JBI_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK)) : 0;
}

bool jbi_predates_process(const struct stat *file)
{
    /* Files are stamped from a clock that lags by up to a tick. */
    const uint64_t lag_ns = JBI_NS_PER_S / 100;
    uint64_t boot_ns = jbi_clock_ns(CLOCK_REALTIME) - jbi_clock_ns(CLOCK_BOOTTIME);
    return jbi_timespec_ns(file->st_mtim) + lag_ns < boot_ns + process_start_ns();
}
