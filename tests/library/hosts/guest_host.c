/* usage: guest_host COUNT [kill|close]
 * Announces f0, f1 and so on where nothing is mapped, and prints how the journal has fared. */
#include <fcntl.h>
#include <jitbeacon/jitbeacon.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { CODE_BYTES = 64, DESCRIPTORS = 300 };

/* As a daemon does; and then every number is that of a file of its own. */
static void reuse_descriptors(void)
{
    int own = open("own", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    for (int fd = 3; fd < DESCRIPTORS; fd++)
        dup2(own, fd);
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    const char *mode = argc > 2 ? argv[2] : "";
    for (long i = 0; i < count; i++) {
        const void *start = (const void *)(0x100000000000 + i * CODE_BYTES);
        char name[32], text[32];
        struct jb_frame frame;
        snprintf(name, sizeof name, "f%ld", i);
        if (jb_code_load(name, start, CODE_BYTES, NULL) < 0 ||
            jb_lookup(start, &frame, 1, text, sizeof text) != 1 || strcmp(frame.name, name) != 0)
            return 1;
        if (i == 0 && strcmp(mode, "close") == 0)
            reuse_descriptors();
    }
    if (strcmp(mode, "kill") == 0)
        raise(SIGKILL);
    printf("journal %d, secure %lu\n", jb_sink_status("journal"), getauxval(AT_SECURE));
    return 0;
}
