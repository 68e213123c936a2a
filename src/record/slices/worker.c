#include "record/slices/worker.h"

#include <malloc.h>
#include <pthread.h>

struct worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    struct job *first, **end;
    _Atomic size_t backlog;
    bool is_ending;
};

static struct job *wait_for_job(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    while (!worker->first && !worker->is_ending)
        pthread_cond_wait(&worker->has_news, &worker->lock);
    struct job *job = worker->first;
    if (job && !(worker->first = job->next))
        worker->end = &worker->first;
    pthread_mutex_unlock(&worker->lock);
    return job;
}

static void *work(void *context)
{
    struct worker *worker = context;
    for (struct job *job; (job = wait_for_job(worker)); worker->backlog--) {
        job->run(job);
        malloc_trim(0);
    }
    return NULL;
}

struct error *worker_start(struct worker **result)
{
    AUTO(free) struct worker *worker = xmalloc(sizeof *worker);
    *worker = (struct worker){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_news = PTHREAD_COND_INITIALIZER,
                              .end = &worker->first};
    int os_errno = pthread_create(&worker->thread, NULL, work, worker);
    if (os_errno)
        return error_os(os_errno, "cannot start a thread");
    *result = TAKE(worker);
    return NULL;
}

void worker_add(struct worker *worker, struct job *job)
{
    job->next = NULL;
    worker->backlog++;
    pthread_mutex_lock(&worker->lock);
    *worker->end = job;
    worker->end = &job->next;
    pthread_cond_signal(&worker->has_news);
    pthread_mutex_unlock(&worker->lock);
}

size_t worker_backlog(struct worker *worker)
{
    return worker->backlog;
}

void worker_finish(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->is_ending = true;
    pthread_cond_signal(&worker->has_news);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    free(worker);
}
