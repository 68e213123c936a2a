/* A thread that does jobs in order, so that the recorder need not wait for them. */
#pragma once

#include "base/error.h"

struct worker;

/* It is embedded as a first member. `run` frees it. */
struct job {
    void (*run)(struct job *job);
    struct job *next;
};

struct error *worker_start(struct worker **result);
void worker_add(struct worker *worker, struct job *job);

/* The jobs that are not done yet. */
size_t worker_backlog(struct worker *worker);

/* Waits for them, and frees it. */
void worker_finish(struct worker *worker);
