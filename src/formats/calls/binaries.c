/* Names the addresses that lie in binaries, but only from the very build that ran. */
#include "base/clock.h"
#include "base/file.h"
#include "base/span.h"
#include "formats/calls/internal.h"
#include "formats/debug_info.h"
#include "lib/cursor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

struct traced_binary {
    struct shared shared;
    char *strings;
    const char *path, *build_id;
    uint64_t bias;
    bool was_sought, was_told_stripped;
    struct elf_file *elf;
    struct debug_info *debug_info;
    struct u64map names; /* From its own addresses to our ids. */
};

static void free_binary(struct shared *shared)
{
    struct traced_binary *binary = (struct traced_binary *)shared;
    debug_info_close(binary->debug_info);
    if (binary->elf)
        elf_file_close(binary->elf);
    u64map_free(&binary->names);
    free(binary->strings);
    free(binary);
}

bool calls_add_binary(struct calls_reader *reader, uint64_t offset, size_t size)
{
    struct jbi_module_chunk chunk;
    calls_load(reader, offset, &chunk, sizeof chunk);
    AUTO(free) char *copy = xmemdup(reader->data + offset + sizeof chunk, size - sizeof chunk);
    struct cursor strings = cursor_over(copy, size - sizeof chunk);
    const char *path = cursor_string(&strings), *build_id = cursor_string(&strings);
    if (strings.failed || chunk.start >= chunk.end)
        return false;
    struct traced_binary *binary = xmalloc(sizeof *binary);
    *binary =
        (struct traced_binary){{1, free_binary}, TAKE(copy), path, build_id, .bias = chunk.bias};
    range_map_set(&reader->binaries, (struct range){chunk.start, chunk.end, &binary->shared});
    shared_release(&binary->shared);
    return true;
}

/* Returns why the file at `place` is of no use, or NULL. Its debug file is sought near `path`. */
static const char *try_file(const struct calls_reader *reader, struct traced_binary *binary,
                            const char *place, const char *path)
{
    /* Merely opening a device can have effects, and opening a FIFO can block. */
    AUTO(held) struct held_file held = file_hold("", place);
    struct stat status;
    if (stat(held.path, &status) != 0 || !S_ISREG(status.st_mode))
        return "is missing";
    AUTO(elf_file_close)
    struct elf_file *elf = elf_file_open(open(held.path, O_RDONLY | O_CLOEXEC), path, "");
    if (!elf)
        return "cannot be read";
    if (strcmp(elf_file_build_id(elf), binary->build_id) != 0)
        return "is not the build that ran";
    if (!*binary->build_id && timespec_ns(status.st_ctim) > reader->header.realtime_ns)
        return "has no build id, and has changed since tracing began";
    binary->debug_info = debug_info_open(elf);
    binary->elf = TAKE(elf);
    return NULL;
}

static void seek(struct calls_reader *reader, struct traced_binary *binary)
{
    struct calls_owner *owner = reader->owner;
    binary->was_sought = true;
    AUTO(free)
    char *located = owner->locate_binary ? owner->locate_binary(owner, binary->path) : NULL;
    const char *fault = try_file(reader, binary, located ? located : binary->path, binary->path);
    if (!fault)
        return;
    const char *next_step = "";
    if (!*binary->build_id) {
        next_step = "; link it with -Wl,--build-id and trace it again";
    } else if (located && !try_file(reader, binary, binary->path, binary->path)) {
        return;
    } else if (owner->spare_directory) {
        AUTO(free)
        char *spare = xformat("%s/%s", owner->spare_directory, file_name_of(binary->path));
        if (!try_file(reader, binary, spare, spare))
            return;
        next_step = "; put the build that ran there, or beside the calls file";
    }
    emit_note(reader->sink, NOTE_WARNING, "%s %s, so its functions have no names%s", binary->path,
              fault, next_step);
}

static uint32_t emit_function(struct calls_reader *reader, struct traced_binary *binary,
                              uint64_t address, const char *symbol)
{
    struct call_name_event name = {
        .kind = CALL_NAME_NATIVE, .name = symbol, .library = binary->path};
    struct source_frames frames =
        binary->elf ? debug_info_find(binary->debug_info, address) : (struct source_frames){0};
    if (frames.count) {
        const struct source_frame *own = &frames.items[frames.count - 1];
        name.name = *symbol ? symbol : own->function;
        name.file = own->function_file ? own->function_file : own->file;
        name.line = own->function_file ? own->function_line : 0;
    }
    if (name.name && *name.name)
        return calls_emit_name(reader, name);

    if (binary->elf && !binary->was_told_stripped)
        emit_note(reader->sink, NOTE_INFO,
                  "%s has no symbols for some traced functions; use a build that is not stripped, "
                  "or install its debug file",
                  binary->path);
    binary->was_told_stripped = true;
    /* The address keeps their counts apart, and `symbolize` can name it from another copy. */
    AUTO(free) char *gap = xformat("[%s+0x%" PRIx64 "]", file_name_of(binary->path), address);
    name.name = gap;
    return calls_emit_name(reader, name);
}

uint32_t calls_name_in_binary(struct calls_reader *reader, uint64_t address)
{
    const struct range *range = range_map_find(&reader->binaries, address);
    if (!range)
        return 0;
    struct traced_binary *binary = (struct traced_binary *)range->value;
    address -= binary->bias;
    uint64_t known = u64map_get(&binary->names, address);
    if (known)
        return (uint32_t)known;
    if (!binary->was_sought)
        seek(reader, binary);

    struct native_symbol symbol;
    if (!binary->elf || !elf_file_find_symbol(binary->elf, address, &symbol))
        symbol = (struct native_symbol){.address = address, .name = ""};
    uint64_t *of_function = u64map_slot(&binary->names, symbol.address);
    if (!*of_function)
        *of_function = emit_function(reader, binary, symbol.address, symbol.name);
    uint32_t name = (uint32_t)*of_function;
    *u64map_slot(&binary->names, address) = name;
    return name;
}
