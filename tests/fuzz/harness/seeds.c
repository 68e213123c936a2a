#include "harness/seeds.h"

#include "formats/source.h"
#include "lib/description.h"
#include "lib/registry/layout.h"
#include "lib/registry/pool.h"

#include <elf.h>
#include <glob.h>

size_t put(byte_list *list, const void *data, size_t size)
{
    VEC_RESERVE(*list, size);
    if (size)
        memcpy(list->items + list->count, data, size);
    list->count += size;
    return list->count - size;
}

size_t pad(byte_list *list, size_t alignment)
{
    VEC_GROW_TO(*list, roundup(list->count, alignment));
    return list->count;
}

void add_seed(struct seeds *seeds, byte_list bytes)
{
    seeds->add(seeds, bytes.items, bytes.count);
    VEC_FREE(bytes);
}

void add_text_seed(struct seeds *seeds, const char *text)
{
    seeds->add(seeds, text, strlen(text));
}

static byte_list contents_of(const char *path)
{
    CLEANUP(source_close) struct opened_source source;
    REQUIRE(!source_open(path, &source));
    byte_list bytes = {0};
    put(&bytes, source.file.data, source.file.size);
    return bytes;
}

byte_list data_file(const char *name)
{
    AUTO(free) char *path = xformat(TESTS_SOURCE_DIR "/data/%s.zst", name);
    return contents_of(path);
}

byte_list fixture_file(const char *name)
{
    AUTO(free) char *path = xformat(TESTS_BINARY_DIR "/fixtures/%s", name);
    return contents_of(path);
}

void add_data_seeds(struct seeds *seeds, const char *suffix, size_t max_size)
{
    AUTO(free) char *pattern = xformat(TESTS_SOURCE_DIR "/data/*%s.zst", suffix);
    CLEANUP(globfree) glob_t found = {0};
    REQUIRE(glob(pattern, 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        byte_list bytes = contents_of(found.gl_pathv[i]);
        bytes.count = MIN(bytes.count, max_size);
        add_seed(seeds, bytes);
    }
}

/* clang-format off */
const uint8_t seed_code[SEED_CODE_BYTES] = {
    0x55,                         /* push rbp */
    0x48, 0x89, 0xe5,             /* mov rbp, rsp */
    0x53,                         /* push rbx */
    0x48, 0x83, 0xec, 0x08,       /* sub rsp, 8 */
    0xe8, 0xf2, 0xff, 0xff, 0xff, /* call itself */
    0xff, 0xcb,                   /* dec ebx */
    0x75, 0xf7,                   /* jnz to the call */
    0x48, 0x83, 0xc4, 0x08,       /* add rsp, 8 */
    0x5b, 0x5d, 0xc3,             /* pop rbx; pop rbp; ret */
};
/* clang-format on */

size_t put_description(byte_list *list)
{
    const struct jb_line lines[] = {{.offset = 0, .line = 3},
                                    {.offset = 9, .line = 20, .inlined = 1},
                                    {.offset = 14, .line = 31, .inlined = 2}};
    const struct jb_inline inlines[] = {{.name = "inner", .file = "b.js", .call_line = 4},
                                        {.name = "leaf", .caller = 1, .call_line = 21}};
    const struct jb_note note = {.offset = 16, .text = "guard"};
    const struct jb_unwind_step steps[] = {{1, JB_UNWIND_PUSH, JB_RBP, 0},
                                           {4, JB_UNWIND_SET_FRAME, JB_RBP, 0}};
    const struct jb_code_opts opts = {sizeof opts,
                                      "optimized",
                                      "a.js",
                                      3,
                                      .lines = lines,
                                      .line_count = COUNT_OF(lines),
                                      .inlines = inlines,
                                      .inline_count = COUNT_OF(inlines),
                                      .notes = &note,
                                      .note_count = 1,
                                      .unwind_steps = steps,
                                      .unwind_step_count = COUNT_OF(steps)};
    CLEANUP(jbi_buffer_free) struct jbi_buffer block = {0};
    REQUIRE(jbi_description_build(&block, "hot", SEED_CODE, SEED_CODE_BYTES, &opts) == 0);
    put(list, block.data, block.size);
    return block.size;
}

byte_list module_with_registry(uint64_t base)
{
    struct module {
        Elf64_Ehdr header;
        Elf64_Phdr segments[2];
        struct {
            Elf64_Nhdr header;
            char name[roundup(sizeof JBI_NOTE_NAME, 4)];
            int32_t distance;
        } note;
        struct jbi_registry registry;
        struct jbi_entry entries[2];
    } module = {
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                   .e_phoff = offsetof(struct module, segments),
                   .e_phnum = 2},
        .segments = {{.p_type = PT_LOAD},
                     {PT_NOTE, .p_vaddr = offsetof(struct module, note),
                      .p_filesz = sizeof module.note, .p_align = 4}},
        .note = {{sizeof JBI_NOTE_NAME, sizeof(int32_t), JBI_NOTE_TYPE},
                 JBI_NOTE_NAME,
                 offsetof(struct module, registry) - offsetof(struct module, note.distance)},
        .registry = {JBI_REGISTRY_MAGIC, JBI_REGISTRY_VERSION, .change_count = 2,
                     .entries = {{(uint8_t *)(base + offsetof(struct module, entries))},
                                 .count = 2}},
    };
    AUTO(vec) byte_list description = {0};
    uint64_t place = base + sizeof module;
    for (put_description(&description); jbi_block_bounds(place).size < description.count;)
        place += UINT64_C(1) << JBI_CLASS_SHIFT;
    for (uint64_t i = 0; i < COUNT_OF(module.entries); i++)
        module.entries[i] = (struct jbi_entry){SEED_CODE + i * SEED_CODE_BYTES, 1 + i, place,
                                               SEED_CODE_BYTES, .generation = 1};
    byte_list bytes = {0};
    put(&bytes, &module, sizeof module);
    put(&bytes, description.items, description.count);
    return bytes;
}
