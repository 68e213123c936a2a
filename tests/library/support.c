#include "support.h"

#include <dirent.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { HANG_SECONDS = 60 };

static char scratch[32];

void check_failed(const char *file, int line, const char *condition)
{
    dprintf(STDERR_FILENO, "%s:%d: %s is false\n", file, line, condition);
    _exit(1);
}

bool is_named(const void *address, const char *name)
{
    struct jb_frame frame;
    char text[256];
    int count = jb_lookup(address, &frame, 1, text, sizeof text);
    return name ? count == 1 && strcmp(frame.name, name) == 0 : count == 0;
}

uint8_t *map_code(size_t size)
{
    void *code = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    return code;
}

int run_in_child(void (*body)(void))
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL); /* cmocka's handler would carry on with the next test. */
        alarm(HANG_SECONDS);
        body();
        _exit(0);
    }
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    remove_perf_map(child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void remove_perf_map(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
    unlink(path);
}

void enter_scratch_directory(void)
{
    snprintf(scratch, sizeof scratch, "/tmp/library-test-XXXXXX");
    CHECK(mkdtemp(scratch) && chdir(scratch) == 0 && unsetenv("JITBEACON_DIR") == 0);
}

void leave_scratch_directory(void)
{
    DIR *directory = opendir(scratch);
    CHECK(directory);
    for (const struct dirent *entry; (entry = readdir(directory));)
        unlinkat(dirfd(directory), entry->d_name, 0);
    closedir(directory);
    CHECK(chdir("/") == 0 && rmdir(scratch) == 0);
    remove_perf_map(getpid());
}
