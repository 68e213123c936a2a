/* Which file stands for a mapping. Kernels before 6.18 give a file in an overlay the inode number
 * of its layer. Later ones cannot show that, so the file system's kind is a stand-in here. */
#include "unit.h"

#include "base/clock.h"
#include "base/file.h"
#include "unwind/binary.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

static long file_system;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int statfs(const char *path __attribute__((unused)), struct statfs *system)
{
    *system = (struct statfs){.f_type = file_system};
    return 0;
}

/* Of this very program, in a process that has ended. */
static bool is_found(long kind, uint64_t inode_error)
{
    AUTO(free) char *path = realpath("/proc/self/exe", NULL);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    file_system = kind;
    CLEANUP(binaries_free) struct binaries binaries = {0};
    struct mapped_file file = {path, status.st_ino + inode_error, "", .mapped_ns = now_ns()};
    return binaries_get(&binaries, &file, "", 0)->elf != NULL;
}

TEST(another_inode_is_another_file_except_in_an_overlay)
{
    assert_true(is_found(EXT4_SUPER_MAGIC, 0));
    assert_false(is_found(EXT4_SUPER_MAGIC, 1));
    assert_true(is_found(OVERLAYFS_SUPER_MAGIC, 1));
}

TEST_MAIN(cmocka_unit_test(another_inode_is_another_file_except_in_an_overlay))
