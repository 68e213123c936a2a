#include "deoptimized.h"

#include "lib/buffer.h"
#include "lib/clock.h"

#include <jitbeacon/jitbeacon.h>
#include <pthread.h>

enum { PAUSE_NS_PER_METHOD = 5000 };

struct watched {
    int64_t id;
    struct nmethod nmethod;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct jbi_buffer list;
static uint64_t next_look_ns;

void deoptimized_watch(int64_t id, const struct compilation *compilation)
{
    pthread_mutex_lock(&lock);
    jbi_buffer_put(&list, &(struct watched){id, compilation->nmethod}, sizeof(struct watched));
    pthread_mutex_unlock(&lock);
}

/* Returns how many are left to watch. */
static size_t look_at(struct watched *all, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        enum nmethod_state state = internals_state_of(all[i].nmethod);
        if (state == NMETHOD_IN_USE)
            all[kept++] = all[i];
        else if (state == NMETHOD_NOT_ENTRANT)
            jb_jit_report(&(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                                 .kind = JB_JIT_DEOPTIMIZED,
                                                 .code = all[i].id,
                                                 .reason = "made not entrant"});
    }
    return kept;
}

void deoptimized_report(bool is_last_time)
{
    pthread_mutex_lock(&lock);
    uint64_t now_ns = jbi_now_ns();
    if (is_last_time || now_ns >= next_look_ns) {
        size_t count = look_at((void *)list.data, list.size / sizeof(struct watched));
        list.size = count * sizeof(struct watched);
        next_look_ns = now_ns + count * PAUSE_NS_PER_METHOD;
    }
    pthread_mutex_unlock(&lock);
}
