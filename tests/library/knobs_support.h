/* For the tests of knobs: the client's side of the control page. Knobs last as long as their
 * process, so each test has a child of its own. */
#pragma once

#include "lib/knobs/page_format.h"
#include "support.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/param.h>

#define KNOB(...) (&(struct jb_knob){.size = sizeof(struct jb_knob), __VA_ARGS__})

#define CHILD_TEST(name)                                                                           \
    static void name##_in_child(void);                                                             \
    TEST(name)                                                                                     \
    {                                                                                              \
        assert_int_equal(run_in_child(name##_in_child), 0);                                        \
    }                                                                                              \
    static void name##_in_child(void)

struct client {
    int fd;
    struct jbi_control_page *page;
};

/* -1 if this process has no page. */
static inline int open_own_page(void)
{
    int fd = -1;
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory);
    for (const struct dirent *entry; fd < 0 && (entry = readdir(directory));) {
        char link[sizeof JBI_CONTROL_LINK + 1] = "";
        if (readlinkat(dirfd(directory), entry->d_name, link, sizeof link - 1) > 0 &&
            strcmp(link, JBI_CONTROL_LINK) == 0)
            fd = openat(dirfd(directory), entry->d_name, O_RDWR | O_CLOEXEC);
    }
    closedir(directory);
    return fd;
}

static inline struct client connect_to_self(void)
{
    struct client client = {.fd = open_own_page()};
    client.page = mmap(NULL, sizeof *client.page, PROT_READ | PROT_WRITE, MAP_SHARED, client.fd, 0);
    CHECK(client.page != MAP_FAILED);
    return client;
}

static inline struct jbi_slot *submit(struct client client, enum jbi_request_kind kind,
                                      const char *text, double value)
{
    struct jbi_slot *slot = jbi_control_claim(client.page, client.fd);
    CHECK(slot);
    slot->request = (struct jbi_request){.kind = kind, .value = value};
    memcpy(slot->request.text, text, MIN(strlen(text), sizeof slot->request.text));
    jbi_control_submit(client.page, slot);
    return slot;
}
