#include "formats/merge.h"

#include "formats/merge/internal.h"

static uint32_t first_pid(const struct merged_file *file)
{
    return file->processes.count ? file->processes.items->facts.pid : 0;
}

/* A copy, or the same recording in another form. A forked child's perf map may well equal its
 * parent's, so the pid counts too. */
static bool are_alike(const struct merged_file *a, const struct merged_file *b)
{
    if (first_pid(a) != first_pid(b) || a->start_ns != b->start_ns)
        return false;
    const struct source_file *one = &a->source.file, *other = &b->source.file;
    return (a->realtime_ns && a->realtime_ns == b->realtime_ns &&
            a->sample_count == b->sample_count && a->call_count == b->call_count &&
            a->processes.count == b->processes.count) ||
           (one->size == other->size && memcmp(one->data, other->data, one->size) == 0);
}

static struct error *add_file(struct merge *merge, const char *path)
{
    AUTO(merged_file_free) struct merged_file *file = NULL;
    TRY(merged_file_survey(path, &file));
    VEC_FOR (earlier, merge->files) {
        if (!are_alike(*earlier, file))
            continue;
        if (strcmp(path, path_of(*earlier)) == 0)
            emit_note(merge->sink, NOTE_WARNING, "%s was given twice, and counts once", path);
        else
            emit_note(merge->sink, NOTE_WARNING, "%s holds the same as %s, and counts once", path,
                      path_of(*earlier));
        return NULL;
    }
    VEC_PUSH(merge->files, TAKE(file));
    return NULL;
}

static struct error *add_files(struct merge *merge, const char *const *paths)
{
    AUTO(error_free) struct error *first_error = NULL;
    size_t count = 0;
    for (; paths[count]; count++) {
        AUTO(error_free) struct error *error = add_file(merge, paths[count]);
        if (!error)
            continue;
        AUTO(free) char *message = error_message(error);
        emit_note(merge->sink, NOTE_WARNING, "skipped a file: %s", message);
        first_error = first_error ? first_error : TAKE(error);
    }
    if (merge->files.count)
        return NULL;
    return error_wrap(TAKE(first_error), "none of the %zu files can be read", count);
}

static void drop_left_out(struct merge *merge)
{
    size_t kept = 0;
    VEC_FOR (file, merge->files) {
        if ((*file)->is_left_out)
            merged_file_free(*file);
        else
            merge->files.items[kept++] = *file;
    }
    merge->files.count = kept;
}

static void merge_free(struct merge *merge)
{
    VEC_FOR (file, merge->files)
        merged_file_free(*file);
    VEC_FREE(merge->files);
    u64map_free(&merge->shared_threads);
    string_pool_free(&merge->notes);
}

struct error *sources_read(const char *const *paths, struct event_sink *sink, const char **format)
{
    if (!paths[1])
        return source_read(paths[0], sink, format);
    CLEANUP(merge_free) struct merge merge = {.sink = sink};
    TRY(add_files(&merge, paths));
    merge_find_hosts(&merge);
    drop_left_out(&merge);
    *format = NULL;
    VEC_FOR (file, merge.files) {
        const char *name = (*file)->source.format->name;
        *format = !*format || *format == name ? name : "merged";
    }
    merge_settle_time(&merge);
    return merge_relay(&merge);
}
