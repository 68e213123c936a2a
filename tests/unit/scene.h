/* Makes a profile from stacks written as text, and catches what the views print of it. */
#pragma once

#include "unit.h"

#include "base/clock.h"
#include "model/builder.h"
#include "report/report/report.h"

struct scene {
    struct profile_builder *builder;
    struct event_sink *sink;
    struct string_pool names;
    struct u64map addresses;
    uint32_t stack_count;
    uint64_t time_ns;

    /* For the samples that follow. Threads 0 and 1 are in process 100, thread 2 in 200. */
    uint32_t thread;
    enum stack_root root;

    struct sample_filter filter;
    struct terminal terminal;

    struct profile *profile;
    struct selection *selection;
    char *printed;
    size_t printed_size;
    json_t *json;
};

#define SCENE(name) CLEANUP(scene_free) struct scene name = scene_new()

struct scene scene_new(void);
void scene_free(struct scene *scene);

/* `frames` is "root|caller|leaf", as announced; "?" is code with no name. Samples are 1 ms apart.
 */
void scene_sample(struct scene *scene, const char *frames, unsigned count);

/* From here on no more samples can be added. Each result is valid until the next call. */
struct profile *scene_profile(struct scene *scene);
struct error *scene_try_select(struct scene *scene);
const struct selection *scene_select(struct scene *scene);
const struct terminal *scene_start_printing(struct scene *scene);
const char *scene_printed(struct scene *scene);
json_t *scene_printed_json(struct scene *scene);

/* Takes the members of struct report_options. */
#define REPORT(scene, ...) scene_report(scene, (struct report_options){__VA_ARGS__})

const char *scene_report(struct scene *scene, struct report_options options);

/* The report's JSON rows as "name self/total", separated by ", ". In a tree, a dot for each level
 * comes before the name. */
#define ASSERT_ROWS(scene, expected, ...)                                                          \
    assert_rows(scene, expected, (struct report_options){.is_json = true, __VA_ARGS__})

void assert_rows(struct scene *scene, const char *expected, struct report_options options);
void assert_contains(const char *text, const char *part);
