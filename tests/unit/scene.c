#include "scene.h"

#define START_NS (50 * NS_PER_S)

enum { CODE_SIZE = 0x100, UNNAMED_ADDRESS = 0x10 };

struct scene scene_new(void)
{
    struct scene scene = {.builder = profile_builder_new(), .time_ns = START_NS};
    struct event_sink *sink = scene.sink = profile_builder_sink(scene.builder);
    EMIT(sink, EVENT_RECORDING, START_NS,
         .recording = {"demo app", "perf", .period_ns = NS_PER_MS});
    EMIT(sink, EVENT_PROCESS, START_NS, .process = {0, 100, NO_ID, 0, "demo"});
    EMIT(sink, EVENT_PROCESS, START_NS, .process = {1, 200, NO_ID, 0, "child"});
    EMIT(sink, EVENT_THREAD, START_NS, .thread = {0, 0, 100, "worker-1"});
    EMIT(sink, EVENT_THREAD, START_NS, .thread = {1, 0, 101, "worker-10"});
    EMIT(sink, EVENT_THREAD, START_NS, .thread = {2, 1, 200, "child"});
    return scene;
}

void scene_free(struct scene *scene)
{
    auto_selection_free(&scene->selection);
    profile_close(scene_profile(scene));
    string_pool_free(&scene->names);
    u64map_free(&scene->addresses);
    json_decref(scene->json);
    free(scene->printed);
}

static uint64_t address_of(struct scene *scene, uint32_t process, const char *frame, size_t length)
{
    const char *name = string_pool_add(&scene->names, frame, length);
    if (strcmp(name, "?") == 0)
        return UNNAMED_ADDRESS;
    uint64_t *address = u64map_slot(&scene->addresses, 2 * (uintptr_t)name + process);
    if (!*address) {
        *address = scene->addresses.count * CODE_SIZE;
        EMIT(scene->sink, EVENT_CODE_LOAD, scene->time_ns,
             .load = {process, *address, CODE_SIZE, .name = name});
    }
    return *address;
}

void scene_sample(struct scene *scene, const char *frames, unsigned count)
{
    uint32_t process = scene->thread / 2;
    EMIT(scene->sink, EVENT_STACK, 0, .stack = {.root = scene->root, .address = process});
    scene->stack_count++;
    for (size_t length; *frames; frames += length + (frames[length] == '|')) {
        length = (size_t)(strchrnul(frames, '|') - frames);
        uint64_t address = address_of(scene, process, frames, length);
        EMIT(scene->sink, EVENT_STACK, 0, .stack = {scene->stack_count++, .address = address});
    }
    for (; count--; scene->time_ns += NS_PER_MS)
        EMIT(scene->sink, EVENT_SAMPLE, scene->time_ns,
             .sample = {scene->thread, .stack = scene->stack_count});
}

struct profile *scene_profile(struct scene *scene)
{
    if (scene->builder)
        scene->profile = profile_builder_finish(TAKE(scene->builder));
    return scene->profile;
}

struct error *scene_try_select(struct scene *scene)
{
    auto_selection_free(&scene->selection);
    scene->selection = NULL;
    return selection_new(scene_profile(scene), &scene->filter, &scene->selection);
}

const struct selection *scene_select(struct scene *scene)
{
    assert_null(scene_try_select(scene));
    return scene->selection;
}

const struct terminal *scene_start_printing(struct scene *scene)
{
    free(scene->printed);
    scene->terminal.stream = open_memstream(&scene->printed, &scene->printed_size);
    return &scene->terminal;
}

const char *scene_printed(struct scene *scene)
{
    if (scene->terminal.stream)
        fclose(TAKE(scene->terminal.stream));
    return scene->printed;
}

json_t *scene_printed_json(struct scene *scene)
{
    json_decref(scene->json);
    scene->json = json_loads(scene_printed(scene), JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(scene->json);
    return scene->json;
}

const char *scene_report(struct scene *scene, struct report_options options)
{
    options.min_percent = options.min_percent > 0 ? options.min_percent : DEFAULT_MIN_PERCENT;
    assert_null(report_print(scene_select(scene), &options, scene_start_printing(scene)));
    return scene_printed(scene);
}

void assert_rows(struct scene *scene, const char *expected, struct report_options options)
{
    scene_report(scene, options);
    json_t *rows = json_object_get(scene_printed_json(scene), "rows");
    AUTO(vec) text_buffer seen = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *name;
        int depth = 0, self, total;
        assert_int_equal(json_unpack(json_array_get(rows, i), "{s:s, s?i, s:i, s:i}", "name", &name,
                                     "depth", &depth, "self_samples", &self, "total_samples",
                                     &total),
                         0);
        AUTO(free)
        char *row =
            xformat("%s%.*s%s %d/%d", i ? ", " : "", depth, "..........", name, self, total);
        text_append(&seen, span_of(row));
    }
    assert_string_equal(text_end(&seen), expected);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no \"%s\" in:\n%s", part, text);
}
