#include "record/control.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/sort.h"
#include "record/proc.h"
#include "runtimes/hints.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* How long `shown` may stay in mid-change, and how often we look whether the process has ended. */
#define READ_PATIENCE_NS (500 * NS_PER_MS)
#define LOOK_PERIOD_NS (50 * NS_PER_MS)

enum { MAX_UNKNOWN_NAMES = 100 };

#define END_TEXT(array) ((array)[sizeof(array) - 1] = '\0')

static bool links_to_page(const char *path)
{
    char target[sizeof JBI_CONTROL_LINK];
    return readlink(path, target, sizeof target) == sizeof target - 1 &&
           memcmp(target, JBI_CONTROL_LINK, sizeof target - 1) == 0;
}

static void unmap_page(struct control *control)
{
    if (control->page)
        munmap(control->page, sizeof *control->page);
    auto_close(&control->fd);
    control->page = NULL;
    control->fd = -1;
}

/* Leaves `page` NULL if the descriptor is no page that this process serves. */
static struct error *map_page(struct control *control, int directory_fd, const char *name)
{
    /* The process could put another file under that number, so hold it and look again. */
    AUTO(close) int held = openat(directory_fd, name, O_PATH | O_CLOEXEC);
    AUTO(free) char *path = xformat("/proc/self/fd/%d", held);
    struct stat status;
    if (held < 0 || !links_to_page(path) || fstat(held, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    control->fd = open(path, O_RDWR | O_CLOEXEC);
    if (control->fd < 0)
        return error_suggest(error_os(errno, "cannot open its control page"),
                             "only its owner can: run jitbeacon as the user who started it");
    /* One that could shrink would kill us with SIGBUS. */
    int seals = fcntl(control->fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(control->fd, &status) < 0 ||
        (size_t)status.st_size < offsetof(struct jbi_control_page, slots))
        return NULL;
    struct jbi_control_page *page =
        mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, control->fd, 0);
    if (page == MAP_FAILED)
        return error_os(errno, "cannot map its control page");
    control->page = page;
    struct proc_identity identity = {.inner_pid = control->process.pid};
    proc_read_identity(control->process.live_tid, &identity);
    if (__atomic_load_n(&page->magic, __ATOMIC_ACQUIRE) != JBI_CONTROL_MAGIC ||
        page->pid != (uint32_t)identity.inner_pid)
        unmap_page(control);
    else if (page->version != JBI_CONTROL_VERSION || (size_t)status.st_size < sizeof *page)
        return error_suggest(error_new("its control page is of another version"),
                             "use the jitbeacon that came with its libjitbeacon");
    return NULL;
}

static struct error *find_page(struct control *control)
{
    PROC_DESCRIPTORS(descriptors, control->process.live_tid);
    if (!descriptors.directory)
        return error_suggest(error_os(errno, "cannot read /proc/%d/fd", control->process.live_tid),
                             "run jitbeacon as the user who owns the process");
    while (proc_descriptors_next(&descriptors)) {
        if (strcmp(descriptors.target, JBI_CONTROL_LINK) != 0)
            continue;
        TRY(map_page(control, descriptors.directory_fd, descriptors.name));
        if (control->page)
            return NULL;
        unmap_page(control);
    }
    return error_suggest(error_new("it has no control page"),
                         "start PyPy as 'pypy3 -m jitbeacon SCRIPT'; another JIT gets one when it "
                         "declares a knob with libjitbeacon's jb_knob_declare");
}

static struct error *make_safe(struct jbi_shown *shown)
{
    bool is_sound = shown->knob_count <= JBI_MAX_KNOBS && shown->switch_count <= JBI_MAX_SWITCHES &&
                    shown->rules_size <= sizeof shown->rules;
    for (size_t i = 0; i < JBI_MAX_SWITCHES; i++)
        END_TEXT(shown->switches[i].name);
    for (size_t i = 0; is_sound && i < shown->knob_count; i++) {
        struct jbi_shown_knob *knob = &shown->knobs[i];
        END_TEXT(knob->name);
        END_TEXT(knob->help);
        END_TEXT(knob->refused_text);
        is_sound = jbi_knob_type_name(knob->type) != NULL;
    }
    END_TEXT(shown->rules);
    return is_sound ? NULL
                    : error_suggest(error_new("its control page is damaged"),
                                    "something has written over it; restart the process");
}

static struct error *read_shown(struct control *control)
{
    control->state.shown = xmalloc(sizeof *control->state.shown);
    uint64_t deadline_ns = now_ns() + READ_PATIENCE_NS;
    while (!jbi_control_read(control->page, control->state.shown)) {
        if (now_ns() > deadline_ns)
            return error_suggest(error_new("it is in the middle of a change"),
                                 "if it is stopped, let it go on; then try again");
        usleep(200);
    }
    return make_safe(control->state.shown);
}

static bool is_pending(uint32_t slot_state)
{
    return slot_state == JBI_SLOT_WAITING || slot_state == JBI_SLOT_RUNNING;
}

static void read_pending(struct control *control)
{
    for (size_t i = 0; i < JBI_SLOT_COUNT; i++) {
        const struct jbi_slot *slot = &control->page->slots[i];
        if (!is_pending(__atomic_load_n(&slot->state, __ATOMIC_ACQUIRE)))
            continue;
        struct change change = {slot->request, CHANGE_PENDING, .ticket = slot->ticket};
        END_TEXT(change.request.text);
        VEC_PUSH(control->state.pending, change);
    }
    VEC_SORT_BY(control->state.pending, .ticket);
}

static void find_unknown_names(struct control *control)
{
    static const char blanks[] = " \t\r\n";
    AUTO(free) char **environment = proc_read_strings(control->process.live_tid, "environ");
    const char *at = environment_value(environment, JBI_KNOBS_VARIABLE);
    for (; at && control->state.unknown_names.count < MAX_UNKNOWN_NAMES; at = strchr(at, ',')) {
        at += *at == ',';
        at += strspn(at, blanks);
        size_t length = strcspn(at, "=,");
        while (length && strchr(blanks, at[length - 1]))
            length--;
        AUTO(free) char *name = xformat("%.*s", (int)length, at);
        if (length && !steering_knob(&control->state, name))
            VEC_PUSH(control->state.unknown_names, TAKE(name));
    }
}

struct error *control_open(int pid, struct control *control)
{
    *control = (struct control){.fd = -1};
    TRY(running_process_open(pid, &control->process));
    struct error *error = find_page(control);
    if (!error && control->page) {
        /* In this order, a request that is served meanwhile shows in one of the two at least. */
        read_pending(control);
        error = read_shown(control);
        if (!error)
            find_unknown_names(control);
    }
    return error ? error_wrap(error, "cannot steer process %d (%s)", pid, control->process.name)
                 : NULL;
}

void control_close(struct control *control)
{
    unmap_page(control);
    running_process_close(&control->process);
    free(control->state.shown);
    VEC_FREE(control->state.pending);
    VEC_FOR (name, control->state.unknown_names)
        free(*name);
    VEC_FREE(control->state.unknown_names);
}

static void take_result(struct change *change)
{
    int32_t result = change->slot->result;
    change->outcome = result < 0 ? CHANGE_REFUSED : CHANGE_APPLIED;
    change->os_errno = result < 0 ? -MAX(result, -INT32_MAX) : 0;
    change->is_from_hook = change->slot->is_from_hook;
    change->slot = NULL;
}

static void await(const struct control *control, struct change *change, uint64_t deadline_ns)
{
    while (change->outcome == CHANGE_PENDING) {
        bool has_ended = running_process_has_ended(&control->process);
        uint32_t state = __atomic_load_n(&change->slot->state, __ATOMIC_ACQUIRE);
        uint64_t time_ns = now_ns();
        if (state == JBI_SLOT_DONE)
            take_result(change);
        else if (has_ended || !is_pending(state))
            change->outcome = CHANGE_LOST;
        else if (time_ns >= deadline_ns)
            return;
        else
            jbi_futex_wait(&change->slot->state, state, MIN(deadline_ns - time_ns, LOOK_PERIOD_NS));
    }
}

static bool submit(struct control *control, change_list *changes, struct change *change)
{
    struct jbi_slot *slot = jbi_control_claim(control->page, control->fd);
    if (!slot)
        return false;
    VEC_FOR (earlier, *changes)
        if (earlier->slot == slot) /* We get one of our own again once it has been served. */
            await(control, earlier, 0);
    slot->request = change->request;
    change->slot = slot;
    change->outcome = CHANGE_PENDING;
    jbi_control_submit(control->page, slot);
    return true;
}

void control_change(struct control *control, change_list *changes, uint64_t timeout_ns)
{
    uint64_t deadline_ns = now_ns() + timeout_ns;
    VEC_FOR (change, *changes) {
        while (!submit(control, changes, change) && now_ns() < deadline_ns)
            usleep(1000);
        if (change->outcome == CHANGE_UNSENT)
            break; /* No later one may overtake it. */
    }
    VEC_FOR (change, *changes)
        await(control, change, deadline_ns);
}
