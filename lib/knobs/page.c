#include "lib/knobs/page.h"

#include "lib/calls/switch.h"
#include "lib/files.h"
#include "lib/knobs/knobs.h"
#include "lib/knobs/rules.h"
#include "lib/registry/layout.h"
#include "lib/sinks.h"
#include "lib/stats/stats.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct jbi_control_page *jbi_page;
uint32_t jbi_page_generation;
bool jbi_page_has_stale_switches;

static struct jbi_file file = {.fd = -1};
static void *address;
static uint32_t sequence;

static struct jbi_shown *begin_showing(void)
{
    if (!jbi_page)
        return NULL;
    JBI_STORE(jbi_page->sequence, ++sequence);
    JBI_FENCE(__ATOMIC_RELEASE); /* The stores that follow must not pass it. */
    return &jbi_page->shown;
}

static void end_showing(void)
{
    JBI_STORE(jbi_page->sequence, ++sequence);
}

void jbi_page_show_knob(uint32_t index)
{
    struct jbi_shown *shown = begin_showing();
    if (!shown)
        return;
    shown->knobs[index] = *jbi_knob_at(index);
    shown->knob_count = jbi_knob_count();
    end_showing();
}

void jbi_page_show_rules(void)
{
    struct jbi_shown *shown = begin_showing();
    if (!shown)
        return;
    jbi_rules_show(shown);
    end_showing();
}

void jbi_page_show_switches(void)
{
    jbi_page_has_stale_switches = false;
    struct jbi_shown *shown = begin_showing();
    if (!shown)
        return;
    uint32_t count = 0;
    for (const char *name; count < JBI_MAX_SWITCHES && (name = jbi_sinks_name(count)); count++) {
        struct jbi_shown_switch *row = &shown->switches[count];
        strncpy(row->name, name, sizeof row->name - 1);
        row->status = jbi_sinks_status(name);
        row->is_tracing = jbi_switch_mode_named(name, strlen(name)) != 0;
    }
    shown->switch_count = count;
    end_showing();
}

/* Sealed, since a client that shrank it would kill the host. */
static bool create_file(void)
{
    if (jbi_file_adopt(&file, memfd_create(JBI_CONTROL_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING)) < 0)
        return false;
    return fchmod(file.fd, S_IRUSR | S_IWUSR) == 0 &&
           jbi_file_allocate(&file, 0, sizeof *jbi_page) == 0 &&
           fcntl(file.fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

static bool map(int flags, int fd)
{
    void *mapped = mmap(address, sizeof *jbi_page, PROT_READ | PROT_WRITE,
                        flags | (address ? MAP_FIXED : 0), fd, 0);
    if (mapped != MAP_FAILED)
        address = mapped;
    return mapped != MAP_FAILED;
}

static int make(void)
{
    if (!create_file() || !map(MAP_SHARED, file.fd)) {
        jbi_file_close(&file);
        if (!jbi_page && !map(MAP_PRIVATE | MAP_ANONYMOUS, -1))
            return -ENOMEM;
    }
    jbi_page_generation++;
    JBI_STORE(jbi_page, address);
    jbi_page->version = JBI_CONTROL_VERSION;
    jbi_page->pid = (uint32_t)getpid();
    for (uint32_t index = 0; index < jbi_knob_count(); index++)
        jbi_page_show_knob(index);
    jbi_page_show_rules();
    jbi_page_show_switches();
    JBI_STORE(jbi_page->magic, JBI_CONTROL_MAGIC);
    return 0;
}

int jbi_page_open(void)
{
    bool is_private = file.fd < 0;
    if (jbi_page && (is_private || jbi_file_is_ours(&file)))
        return 0;
    jbi_stats_show_again(); /* A daemon closes all its descriptors at once. */
    return make();
}

void jbi_page_disinherit(void)
{
    if (!address)
        return;
    jbi_file_close(&file);
    JBI_STORE(jbi_page, NULL);
    make();
}
