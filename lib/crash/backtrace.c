/* jb_backtrace. It works on a stack of its own, since a host's handler may have little to spare. */
#include "lib/crash/crash.h"
#include "lib/crash/signals.h"
#include "lib/crash/stacks.h"
#include "lib/crash/walker.h"

#include <errno.h>
#include <limits.h>

enum { STACK_BYTES = 128 << 10, MAX_IDLE_WORKSPACES = 64, MAX_OWN_FRAMES = 8 };

/* One trace at a time has it, so what it remembers of the code needs no lock. */
struct workspace {
    char stack[STACK_BYTES];
    struct jbi_sites sites;
};

static struct workspace *idle_workspaces[MAX_IDLE_WORKSPACES];

static struct workspace *take_workspace(void)
{
    for (size_t i = 0; i < MAX_IDLE_WORKSPACES; i++) {
        struct workspace *idle = __atomic_exchange_n(&idle_workspaces[i], NULL, __ATOMIC_ACQUIRE);
        if (idle)
            return idle;
    }
    return jbi_stack_map(sizeof(struct workspace));
}

static void give_back(struct workspace *workspace)
{
    for (size_t i = 0; i < MAX_IDLE_WORKSPACES; i++) {
        struct workspace *none = NULL;
        if (__atomic_compare_exchange_n(&idle_workspaces[i], &none, workspace, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            return;
    }
    jbi_stack_unmap(workspace, sizeof *workspace);
}

struct request {
    struct jbi_sites *sites;
    struct jbi_origin origin;
    uint64_t first_pc; /* Frames before this one are the library's. */
    struct jb_frame *frames;
    size_t capacity, count;
    struct jbi_text text;
};

static void fill_frames(void *argument)
{
    struct request *request = argument;
    jbi_sites_open(request->sites);
    struct jbi_walker walker = jbi_walker_start(request->sites, &request->origin);
    struct jbi_stop stop;
    for (int i = 0;
         i < MAX_OWN_FRAMES && walker.at.frame.registers.value[JBI_PC] != request->first_pc; i++)
        jbi_walker_next(&walker, &stop);
    if (walker.at.frame.registers.value[JBI_PC] == request->first_pc)
        while (request->count < request->capacity && jbi_walker_next(&walker, &stop))
            request->count += jbi_name_stop(request->sites, stop, request->frames + request->count,
                                            request->capacity - request->count, &request->text);
    jbi_sites_close(request->sites);
}

int jbi_backtrace(const void *context, const void *return_address, struct jb_frame *frames,
                  size_t frame_capacity, char *text, size_t text_capacity)
{
    if (!frames || !frame_capacity || (text_capacity && !text))
        return -EINVAL;
    struct request request = {.origin.frame.is_at_return = true,
                              .first_pc = (uintptr_t)return_address,
                              .frames = frames,
                              .capacity = frame_capacity < INT_MAX ? frame_capacity : INT_MAX,
                              .text.left = text_capacity};
    request.text.next = text;
    if (context) {
        request.origin = jbi_origin_of(&((const ucontext_t *)context)->uc_mcontext);
        request.first_pc = request.origin.frame.registers.value[JBI_PC];
    } else {
        jbi_arch_capture(&request.origin.frame.registers);
    }
    int os_errno = errno;
    /* While we are away, the kernel takes the alternate stack to be free, and would start another
     * handler on top of the one that called us. */
    sigset_t mask;
    jbi_block_other_signals(SIG_BLOCK, &mask);
    struct workspace *workspace = take_workspace();
    if (workspace) {
        uint64_t way_back;
        request.sites = &workspace->sites;
        jbi_arch_call_on_stack(&request, fill_frames, workspace->stack + STACK_BYTES, &way_back);
        give_back(workspace);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = os_errno;
    return workspace ? (int)request.count : -ENOMEM;
}
