#include "base/file_view.h"
#include "unit.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static int one_page_of_text(void)
{
    int fd = memfd_create("page", MFD_CLOEXEC);
    for (int i = 0; i < getpagesize(); i += 8)
        assert_int_equal(write(fd, "abcdefgh", 8), 8);
    return fd;
}

TEST(a_string_at_the_end_of_the_last_page_ends)
{
    AUTO(close) int fd = one_page_of_text();
    CLEANUP(file_view_close) struct file_view view = {0};
    assert_true(file_view_open(fd, &view));
    assert_int_equal(strlen((const char *)view.data), getpagesize());
}

TEST(a_bus_error_outside_our_mappings_is_still_fatal)
{
    AUTO(close) int fd = one_page_of_text();
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        signal(SIGBUS, SIG_DFL);
        struct file_view guarded;
        const volatile char *unguarded = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
        _exit(file_view_open(fd, &guarded) && ftruncate(fd, 0) == 0 ? *unguarded : 1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGBUS);
}

TEST_MAIN(cmocka_unit_test(a_string_at_the_end_of_the_last_page_ends),
          cmocka_unit_test(a_bus_error_outside_our_mappings_is_still_fatal))
