/* Reads a jitdump, a perf map or a journal while a process is writing it. */
#pragma once

#include "formats/code_stream.h"
#include "runtimes/runtime.h"

#include <sys/stat.h>

struct follower_options {
    enum announcement_kind kind;
    int fd;            /* Taken over. */
    const char *path;  /* As the process knows it. */
    uint64_t offset;   /* What comes before it is left from an earlier process. */
    uint64_t since_ns; /* Nothing that counts was written before this. */
    uint64_t lead_ns;  /* Of its writer's CLOCK_MONOTONIC over ours, modulo 2^64. */
    uint32_t process;
    struct event_sink *sink;
    bool is_finished; /* Its writer is long gone, and its clock may not be ours. */
};

struct follower;

struct follower *follower_new(const struct follower_options *options);

/* Passes on what has been written since the last call, or a fair part of it. */
void follower_poll(struct follower *follower);

/* The same, however much it is. */
void follower_catch_up(struct follower *follower);

/* Reads to the end, and frees it. */
void follower_finish(struct follower *follower);

bool follower_reads(const struct follower *follower, const struct stat *file);

/* The errno value that ended a journal early, once all that it has has been read; else 0. */
int follower_writer_error(const struct follower *follower);

/* Whether someone else has removed the file, or renamed another over it. */
bool follower_was_orphaned(const struct follower *follower);

/* The file is ours: removes its name, which is `location` to us, and from now on frees the parts
 * that have been read. */
void follower_consume(struct follower *follower, const char *location);
