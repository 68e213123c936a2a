/* The call profiler's file: at rest, and as a recorder sees it change. */
#include "../../unit/calls_file_fixture.h"
#include "formats/calls_file.h"
#include "harness/outputs.h"
#include "harness/seeds.h"

static bool read_file(struct input input)
{
    return use_source(&calls_format, "x.calls", input);
}

static uint32_t announce_thread(struct calls_owner *owner, const struct calls_thread *thread,
                                uint32_t id)
{
    id = id == NO_ID ? thread->number : id;
    EMIT(owner->sink, EVENT_THREAD, 0, .thread = {id, 0, thread->tid, thread->name});
    return id;
}

/* The halves of the input are the file at two moments. */
static bool read_live(struct input input)
{
    size_t size = input.size / 2;
    AUTO(free) uint8_t *earlier = xmemdup(input.data, size);
    AUTO(free) uint8_t *later = xmemdup(input.data + size, size);
    struct profile_builder *builder = profile_builder_new();
    struct calls_numbering numbering = {0};
    struct calls_owner owner = {profile_builder_sink(builder), &numbering,
                                .announce_thread = announce_thread};
    struct calls_reader *reader = calls_reader_new(&owner, "x.calls");
    if (succeeded(input.variant % 2 ? calls_reader_skip(reader, earlier, size, FIRST_NS)
                                    : calls_reader_update(reader, earlier, size)) &&
        succeeded(calls_reader_update(reader, later, size)))
        succeeded(calls_reader_finish(reader, later, size, CALLS_END_PROCESS, 2ULL * FIRST_NS));
    calls_reader_free(reader);
    return use_builder(builder, input.variant);
}

static void seed_file(struct seeds *seeds)
{
    MADE_FILE(file);
    made_everything(&file);
    seeds->add(seeds, file.header, file.header->end);
}

static void seed_live(struct seeds *seeds)
{
    MADE_FILE(file);
    made_everything(&file);
    byte_list twice = {0};
    put(&twice, file.header, file.header->end);
    put(&twice, file.header, file.header->end);
    add_seed(seeds, twice);
}

TARGET(calls, {"calls files", read_file, seed_file}, {"live calls files", read_live, seed_live});
