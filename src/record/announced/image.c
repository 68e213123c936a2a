#include "record/announced/image.h"

#include "formats/object/object_code.h"
#include "lib/sinks/gdb_list.h"

#include <elf.h>
#include <errno.h>

enum {
    MAX_FILE_BYTES = 1 << 30,
    /* A long name can be used any number of times. */
    DESCRIBED_BYTES_PER_BYTE = 128,
    MAX_DESCRIBED_BYTES = 1 << 30,
    MAX_FUNCTION_BYTES = 16 << 20,
};

struct reading {
    struct image *image;
    struct jbi_buffer description;
    uint64_t budget;
};

static void free_image(struct shared *shared)
{
    struct image *image = (struct image *)shared;
    VEC_FOR (function, image->functions)
        free(function->description);
    VEC_FREE(image->functions);
    free(image->bytes);
    free(image->better_name);
    free(image);
}

/* QEMU registers its whole buffer, before there is any code in it. */
static bool is_region(const struct object_function *function)
{
    return function->size > MAX_FUNCTION_BYTES || strcmp(function->name, "code_gen_buffer") == 0;
}

static int add_function(void *context, const struct object_function *function)
{
    struct reading *reading = context;
    bool has_name = function->name && !is_region(function);
    if (!has_name && !function->opts.eh_frame_size)
        return 0;
    /* One detail that is unsound need not cost the others. */
    struct jb_code_opts without_rules = function->opts;
    without_rules.eh_frame_size = 0;
    const struct jb_code_opts *choices[] = {&function->opts, &without_rules, NULL};
    int rc = -EINVAL;
    for (size_t i = 0; i < COUNT_OF(choices) && rc < 0; i++) {
        jbi_buffer_reset(&reading->description);
        rc = jbi_description_build(&reading->description, has_name ? function->name : "",
                                   function->address, (uint32_t)function->size, choices[i]);
        if (reading->description.size > reading->budget)
            return -E2BIG;
        reading->budget -= reading->description.size;
    }
    if (rc < 0)
        return rc;
    VEC_PUSH(
        reading->image->functions,
        (struct image_function){function->address, (uint32_t)function->size, has_name,
                                xmemdup(reading->description.data, reading->description.size)});
    reading->image->has_names |= has_name;
    return 0;
}

/* libjitbeacon puts a file right after its entry, and gives it one string table, which is first. */
static bool is_of_library(struct target_memory *memory, uint64_t address,
                          const struct gdb_entry *entry)
{
    Elf64_Ehdr header;
    return entry->file == address + sizeof(struct jbi_gdb_image) &&
           target_read_exactly(memory, entry->file, &header, sizeof header) &&
           header.e_type == ET_EXEC && header.e_phnum == 0 && header.e_shstrndx == 1;
}

/* A damaged entry can state any size, so room is made for a large file only if its end is there. */
static bool may_be_whole(struct target_memory *memory, const struct gdb_entry *entry)
{
    enum { LARGE_FILE_BYTES = 1 << 20 };
    return entry->file_size < LARGE_FILE_BYTES ||
           target_read_exactly(memory, entry->file + entry->file_size - 1, &(uint8_t){0}, 1);
}

void image_parse(struct image *image)
{
    AUTO(free) uint8_t *file = TAKE(image->bytes);
    if (!file)
        return;
    struct reading reading = {
        image, .budget = MIN(image->file_size * DESCRIBED_BYTES_PER_BYTE, MAX_DESCRIBED_BYTES)};
    int rc = object_code_read(&(struct object_code){
        file, image->file_size, .on_function = add_function, .context = &reading});
    jbi_buffer_free(&reading.description);
    /* A file in another format is for a reader that its JIT loads into the debugger. */
    if (rc == -ENOEXEC && image->file_size >= SELFMAG && memcmp(file, ELFMAG, SELFMAG) == 0)
        image->problem = "is damaged";
    else if (rc < 0 && rc != -ENOEXEC)
        image->problem = "describes more than there is room for";
}

struct image *image_copy(struct target_memory *memory, uint64_t address,
                         const struct gdb_entry *entry)
{
    struct image *image = xmalloc(sizeof *image);
    *image = (struct image){.shared = {1, free_image},
                            .entry = address,
                            .file = entry->file,
                            .file_size = entry->file_size,
                            .shortest_life_ns = UINT64_MAX};
    if (entry->file_size > MAX_FILE_BYTES) {
        image->problem = "is larger than 1 GiB";
    } else if (!is_of_library(memory, address, entry) && may_be_whole(memory, entry)) {
        image->bytes = xmalloc(entry->file_size + 1);
        /* JITLink unmaps the file of code that it frees, and leaves its entry. */
        if (!target_read_exactly(memory, entry->file, image->bytes, entry->file_size))
            free(TAKE(image->bytes));
    }
    image->fingerprint = image->bytes ? gdb_fingerprint_of(image->bytes, entry->file_size)
                                      : gdb_read_fingerprint(memory, entry);
    return image;
}
