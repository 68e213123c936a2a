/* Small inputs that claim a lot, or refer to the same bytes again and again, must stay cheap. */
#include "collect.h"
#include "unit.h"

#include "base/file.h"
#include "formats/core_file.h"
#include "formats/description.h"
#include "formats/jbp.h"
#include "formats/jbp/block.h"
#include "formats/jbp/samples.h"
#include "formats/perf_data.h"
#include "lib/registry/pool.h"
#include "record/announced/image.h"
#include "record/announced/registry.h"

#include <elf.h>
#include <sys/mman.h>

enum { REPEATS = 200 };

static void put_sample_block(struct column *file, uint64_t era, uint64_t lost_stacks)
{
    CLEANUP(draft_free) struct draft draft = {0};
    const uint64_t header[] = {era, 1 + lost_stacks, 1, 1000};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        put_number(&draft.columns[COLUMN_SAMPLE_HEADER], header[i]);
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    block_pack(BLOCK_SAMPLES, &draft, compressor, file);
    ZSTD_freeCCtx(compressor);
}

TEST(a_small_profile_cannot_have_lost_millions_of_stacks)
{
    AUTO(vec) struct column file = {0};
    put_bytes(&file, JBP_MAGIC "\1\0\0", JBP_MAGIC_BYTES + sizeof(uint32_t));
    put_sample_block(&file, 1, JBP_MAX_STACKS - 1);
    put_sample_block(&file, 2, 600000);
    put_sample_block(&file, 3, 600000); /* A new era gives no new allowance. */
    CLEANUP(collector_free) struct collector seen = collector_new();
    assert_null(jbp_format.read(&(struct source_file){"x", file.bytes.items, file.bytes.count},
                                &seen.sink));
    assert_int_equal(collector_count_notes(&seen, NOTE_WARNING, "is damaged at"), 2);
}

/* How many notes are read, of `count` that all have one text. */
static size_t notes_read(size_t count, int text_bytes)
{
    AUTO(free) char *text = xformat("%*s", text_bytes, "");
    AUTO(free) struct jb_note *notes = xcalloc(count, sizeof *notes);
    for (size_t i = 0; i < count; i++)
        notes[i].text = text;
    struct jb_code_opts opts = {sizeof opts, .notes = notes, .note_count = count};
    CLEANUP(jbi_buffer_free) struct jbi_buffer block = {0};
    assert_int_equal(jbi_description_build(&block, "f", 0x1000, 16, &opts), 0);
    CLEANUP(description_reader_free) struct description_reader reader = {0};
    struct code_load_event load = {.address = 0x1000};
    description_read(&reader, (struct jbi_description){(void *)block.data, (uint32_t)block.size},
                     &load);
    assert_string_equal(load.name, "f");
    return load.details->note_count;
}

TEST(rows_may_share_a_text_but_not_multiply_a_huge_one)
{
    assert_int_equal(notes_read(20000, 1000), 20000);
    assert_in_range(notes_read(20000, 1 << 20), 1, 200);
}

static Elf64_Ehdr header_of(uint16_t type, uint16_t segment_count)
{
    return (Elf64_Ehdr){{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                        type,
                        EM_X86_64,
                        EV_CURRENT,
                        .e_phoff = sizeof(Elf64_Ehdr),
                        .e_ehsize = sizeof(Elf64_Ehdr),
                        sizeof(Elf64_Phdr),
                        segment_count};
}

TEST(a_core_does_not_get_threads_from_the_same_notes_again)
{
    struct made_core {
        Elf64_Ehdr header;
        Elf64_Phdr segments[REPEATS];
        struct __attribute__((packed)) thread_note {
            Elf64_Nhdr header;
            char owner[8];
            struct elf_prstatus status;
        } notes[REPEATS];
    };
    AUTO(free) struct made_core *made = xcalloc(1, sizeof *made);
    made->header = header_of(ET_CORE, REPEATS);
    for (int i = 0; i < REPEATS; i++) {
        made->segments[i] = (Elf64_Phdr){PT_NOTE, .p_offset = offsetof(struct made_core, notes),
                                         .p_filesz = sizeof made->notes};
        made->notes[i] = (struct thread_note){
            {sizeof "CORE", sizeof(struct elf_prstatus), NT_PRSTATUS}, "CORE", {.pr_pid = 1 + i}};
    }
    AUTO(close) int fd = memfd_create("core", 0);
    assert_int_equal(file_write_all(fd, made, sizeof *made), 0);
    AUTO(free) char *path = xformat("/proc/self/fd/%d", fd);
    CLEANUP(core_file_close) struct core_file core;
    assert_null(core_file_open(path, &core));
    assert_int_equal(core.threads.count, REPEATS);
}

TEST(the_events_of_a_perf_data_do_not_read_the_same_ids_again)
{
    enum { IDS = 4000 };
    struct made_recording {
        uint64_t header[13];
        struct {
            struct perf_event_attr attributes;
            uint64_t ids_offset, ids_size;
        } events[REPEATS];
        uint64_t ids[IDS];
    };
    AUTO(free) struct made_recording *made = xcalloc(1, sizeof *made);
    const uint64_t header[] = {0x32454c4946524550,  sizeof made->header, sizeof *made->events,
                               sizeof made->header, sizeof made->events, sizeof *made};
    memcpy(made->header, header, sizeof header);
    for (int i = 0; i < REPEATS; i++) {
        made->events[i].ids_offset = offsetof(struct made_recording, ids);
        made->events[i].ids_size = sizeof made->ids;
    }
    made->ids[0] = 7;
    CLEANUP(collector_free) struct collector seen = collector_new();
    struct source_file file = {"x", (const uint8_t *)made, sizeof *made};
    CLEANUP(perf_data_close) struct perf_data data = {0};
    error_free(perf_data_open(&file, &seen.sink, &data));
    assert_int_equal(data.events.count, REPEATS);
    assert_in_range(u64map_get(&data.events_by_id, 7), 1, 2); /* The last event that read it. */
}

/* Its addresses are offsets in `bytes`. */
struct counting_memory {
    struct target_memory memory;
    const void *bytes;
    size_t size, asked_bytes;
};

static size_t read_and_count(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
    struct counting_memory *counting = (struct counting_memory *)memory;
    counting->asked_bytes += size;
    size = address < counting->size ? MIN(size, counting->size - address) : 0;
    if (size)
        memcpy(to, (const uint8_t *)counting->bytes + address, size);
    return size;
}

TEST(a_module_is_searched_for_only_so_many_bytes_of_notes)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[REPEATS];
    } module = {header_of(ET_DYN, REPEATS), {{.p_type = PT_LOAD}}};
    for (int i = 1; i < REPEATS; i++)
        module.segments[i] = (Elf64_Phdr){PT_NOTE, .p_filesz = UINT32_MAX};
    struct counting_memory counting = {{.read = read_and_count}, &module, .size = sizeof module};
    AUTO(vec) registry_addresses found = {0};
    registry_find_in_module(&counting.memory, 0, &found);
    assert_in_range(counting.asked_bytes, sizeof module, 2 << 20);
}

TEST(no_room_is_made_for_a_debuggers_image_that_is_not_there)
{
    struct counting_memory counting = {{.read = read_and_count}, "\177ELF", .size = SELFMAG};
    struct image *image =
        image_copy(&counting.memory, 8, &(struct gdb_entry){.file_size = 1 << 30});
    assert_null(image->bytes);
    assert_in_range(counting.asked_bytes, 1, 1 << 20);
    shared_release(&image->shared);
}

static bool is_always_new(const void *context, uint32_t index, const struct jbi_entry *entry)
{
    (void)context, (void)index, (void)entry;
    return true;
}

TEST(entries_that_all_have_one_large_description_count_as_damaged)
{
    struct made_registry {
        struct jbi_entry entries[REPEATS];
        uint32_t words[1 << 18];
    };
    AUTO(free) struct made_registry *made = xcalloc(1, sizeof *made);
    made->words[0] = sizeof made->words;
    uint64_t place = offsetof(struct made_registry, words);
    while (jbi_block_bounds(place).size < sizeof made->words)
        place += UINT64_C(1) << JBI_CLASS_SHIFT;
    for (int i = 0; i < REPEATS; i++)
        made->entries[i] = (struct jbi_entry){0x1000, 1, place, 16, .generation = 1};
    struct counting_memory counting = {{.read = read_and_count}, made, .size = sizeof *made};
    CLEANUP(registry_copy_free) struct registry_copy copy;
    registry_copy(&counting.memory, &(struct jbi_registry){.entries.count = REPEATS}, is_always_new,
                  NULL, &copy);
    assert_in_range(REPEATS - copy.damaged_count, 2, 10);
}

TEST_MAIN(cmocka_unit_test(a_small_profile_cannot_have_lost_millions_of_stacks),
          cmocka_unit_test(rows_may_share_a_text_but_not_multiply_a_huge_one),
          cmocka_unit_test(a_core_does_not_get_threads_from_the_same_notes_again),
          cmocka_unit_test(the_events_of_a_perf_data_do_not_read_the_same_ids_again),
          cmocka_unit_test(a_module_is_searched_for_only_so_many_bytes_of_notes),
          cmocka_unit_test(no_room_is_made_for_a_debuggers_image_that_is_not_there),
          cmocka_unit_test(entries_that_all_have_one_large_description_count_as_damaged))
