/* Loading the agent into the JVMs of a command. A JVM that cannot load an agent, or may not have
 * one, refuses to start. So the option names a file that outlasts the recording and loads with any
 * C library, and is left out wherever we can see trouble coming. */
#include "base/file.h"
#include "runtimes/adapters.h"
#include "runtimes/hotspot.h"
#include "runtimes/lookahead.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <xxhash.h>

#define VARIABLE "JAVA_TOOL_OPTIONS"
#define LOADER_NAME "loader.so"
#define PUBLIC_COPIES "/var/cache/jitbeacon"

/* Java 8 ignores the whole of a longer value. */
enum { JAVA_8_MAX_OPTIONS_BYTES = 1023 };

int hotspot_write_file(int directory_fd, const char *name, struct span contents)
{
    AUTO(close) int fd = openat(directory_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    int os_errno =
        fchmod(fd, 0644) < 0 ? errno : file_write_all(fd, contents.text, contents.length);
    if (os_errno)
        unlinkat(directory_fd, name, 0);
    return os_errno;
}

static bool copy_into(int directory_fd, const char *path)
{
    size_t size;
    AUTO(free) char *bytes = file_read_text(path, &size);
    return bytes &&
           !hotspot_write_file(directory_fd, file_name_of(path), (struct span){bytes, size});
}

static bool anyone_can_read(const char *path)
{
    AUTO(free) char *part = xstrdup(path);
    struct stat status;
    for (mode_t needed = S_IROTH; *part; needed = S_IXOTH) {
        if (stat(part, &status) < 0 || !(status.st_mode & needed))
            return false;
        *strrchr(part, '/') = '\0';
    }
    return true;
}

static uint64_t hash_file(const char *path, uint64_t seed)
{
    size_t size;
    AUTO(free) char *bytes = file_read_text(path, &size);
    return bytes ? XXH3_64bits_withSeed(bytes, size, seed) : seed;
}

static void make_public_copy(const char *loader, const char *agent, const char *directory)
{
    if (mkdir(PUBLIC_COPIES, 0755) == 0)
        chmod(PUBLIC_COPIES, 0755);
    AUTO(free) char *draft = xformat("%s-XXXXXX", directory);
    AUTO(close) int fd = mkdtemp(draft) ? open(draft, O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd >= 0 && (!copy_into(fd, loader) || !copy_into(fd, agent) || fchmod(fd, 0755) < 0 ||
                    rename(draft, directory) < 0))
        remove_tree(draft);
}

/* A command of root's may start its JVM as another user, who cannot look into root's home. */
static char *find_loader(void)
{
    AUTO(free) char *loader = adapter_find("jvm/" LOADER_NAME);
    AUTO(free) char *agent = loader && geteuid() == 0 ? adapter_find(HOTSPOT_AGENT) : NULL;
    if (!agent || anyone_can_read(loader))
        return TAKE(loader);
    AUTO(free)
    char *directory =
        xformat(PUBLIC_COPIES "/jvm-%016" PRIx64, hash_file(agent, hash_file(loader, 0)));
    AUTO(free) char *copy = xformat("%s/" LOADER_NAME, directory);
    if (access(copy, R_OK) < 0)
        make_public_copy(loader, agent, directory);
    return anyone_can_read(copy) ? TAKE(copy) : TAKE(loader);
}

static bool is_32_bit(const char *path)
{
    AUTO(free) char *start = path ? read_file_start(path, EI_NIDENT) : NULL;
    return start && starts_with(start, ELFMAG) && start[EI_CLASS] == ELFCLASS32;
}

static bool java_is_32_bit(const struct hints *hints)
{
    const char *home = hints_user_value(hints, "JAVA_HOME");
    if (starts_with(file_name_of(hints_program(hints)), "java"))
        return is_32_bit(hints_program(hints));
    AUTO(free) char *java = home ? xformat("%s/bin/java", home) : lookahead_which(hints, "java");
    return is_32_bit(java);
}

static bool writes_class_archive(const struct hints *hints)
{
    const char *const *options =
        LIST("-Xshare:dump", "-XX:ArchiveClassesAtExit", "-XX:+AutoCreateSharedArchive",
             "-XX:+RecordDynamicDumpInfo", "-XX:AOTCacheOutput", "-XX:AOTMode=record",
             "-XX:AOTMode=create", "--generate-cds-archive");
    for (const char *const *option = options; *option; option++)
        for (char *const *variable = hints_environment(hints); *variable; variable++)
            if (strstr(*variable, *option))
                return true;
    return lookahead_finds(hints, options);
}

/* These keep the environment and change the file system. A mere mention in a file does not count,
 * since the JVM's launch scripts have some of these words in their comments. */
static bool changes_root(const struct hints *hints)
{
    const char *const *programs = LIST("chroot", "bwrap", "nsenter", "proot", "apptainer",
                                       "singularity", "flatpak", "toolbox", "distrobox");
    for (char *const *argument = hints_arguments(hints); *argument; argument++)
        for (const char *const *program = programs; *program; program++)
            if (strcmp(file_name_of(*argument), *program) == 0)
                return true;
    return false;
}

/* The value for the variable, which the caller frees; or NULL and the reason. */
static char *make_options(const struct hints *hints, const char **obstacle)
{
    AUTO(free) char *loader = find_loader();
    const char *theirs = hints_user_value(hints, VARIABLE);
    theirs = theirs ? theirs : "";
    const char *quote = loader && strpbrk(loader, " \t\n'") ? "\"" : "";
    AUTO(free)
    char *options = xformat("%s%s%s-agentpath:%s%s", theirs, *theirs ? " " : "", quote,
                            loader ? loader : "", quote);
    if (!loader)
        *obstacle = HOTSPOT_NO_AGENT;
    else if (strpbrk(loader, "=\"$"))
        *obstacle = "a JVM cannot load an agent whose path has one of =\"$ in it; install "
                    "jitbeacon somewhere else";
    else if (strlen(theirs) <= JAVA_8_MAX_OPTIONS_BYTES &&
             strlen(options) > JAVA_8_MAX_OPTIONS_BYTES)
        *obstacle = "with our agent, " VARIABLE " would be too long for Java 8; shorten it, or "
                    "attach with 'record -p'";
    else if (java_is_32_bit(hints))
        *obstacle = "a 32-bit JVM cannot load our agent";
    else if (writes_class_archive(hints))
        *obstacle = "a JVM that writes a class archive (CDS or AOT) does not start with an agent; "
                    "leave that option out, or attach with 'record -p'";
    else if (changes_root(hints))
        *obstacle = "under another root directory a JVM might not find our agent, and would not "
                    "start; attach with 'record -p'";
    else
        return TAKE(options);
    return NULL;
}

void hotspot_add_hints(struct hints *hints)
{
    const char *obstacle;
    AUTO(free) char *options = make_options(hints, &obstacle);
    if (options)
        hints_set(hints, VARIABLE, "%s", options);
}

const char *hotspot_obstacle(const struct hints *hints)
{
    const char *obstacle = NULL;
    if (hints && !hints_our_value(hints, VARIABLE))
        free(make_options(hints, &obstacle));
    return obstacle;
}
