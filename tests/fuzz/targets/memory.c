/* What is read from another process's memory. An address is an offset in the input. */
#include "base/file.h"
#include "cli/ctl_changes.h"
#include "harness/flat_memory.h"
#include "harness/outputs.h"
#include "harness/seeds.h"
#include "record/announced/image.h"
#include "record/announced/library_code.h"
#include "record/control.h"
#include "record/sbcl/lisp_code.h"
#include "report/ctl/statistics.h"

#include <sys/mman.h>

static bool read_registry(struct input input)
{
    struct flat_memory flat = flat_memory_at(0, input.data, input.size);
    AUTO(vec) registry_addresses found = {0};
    registry_find_in_module(&flat.memory, 0, &found);
    struct jbi_registry header;
    if (!found.count || !registry_read_header(&flat.memory, found.items[0], &header))
        return false;
    struct profile_builder *builder = profile_builder_new();
    CLEANUP(library_code_free) struct library_code code = {.sink = profile_builder_sink(builder)};
    for (uint64_t time_ns = 1; time_ns <= 2; time_ns++)
        library_code_look(&code, &flat.memory, &header, time_ns);
    return use_builder(builder, input.variant);
}

static void seed_registry(struct seeds *seeds)
{
    add_seed(seeds, module_with_registry(0));
}

static bool read_gdb_list(struct input input)
{
    enum { MAX_ENTRIES = 4 };
    struct flat_memory flat = flat_memory_at(0, input.data, input.size);
    struct gdb_list list = {.lacks_back_links = input.variant % 2};
    if (!gdb_read_descriptor(&flat.memory, 0, &list.seen))
        return false;
    struct gdb_entry entry;
    size_t count = 0;
    for (uint64_t at = list.seen.first;
         at && count < MAX_ENTRIES && gdb_is_linked(&flat.memory, &list, at, &entry);
         at = entry.next, count++) {
        struct image *image = image_copy(&flat.memory, at, &entry);
        REQUIRE(!image->bytes || image->fingerprint == gdb_read_fingerprint(&flat.memory, &entry));
        image_parse(image);
        shared_release(&image->shared);
    }
    return count;
}

static void seed_gdb_list(struct seeds *seeds)
{
    const uint64_t first = sizeof(struct gdb_descriptor), second = first + sizeof(struct gdb_entry);
    byte_list memory = {0};
    PUT(&memory, struct gdb_descriptor, {GDB_VERSION, GDB_REGISTER, first, first});
    PUT(&memory, struct gdb_entry, {second, 0, 8, 64}, {0, first, 16, 32});
    add_seed(seeds, memory);
}

static struct ctl_output ctl_output_for(unsigned variant)
{
    static struct terminal out;
    out = discarding_terminal(variant);
    return (struct ctl_output){&out, SEED_PID, .is_json = variant % 2};
}

static bool read_statistics(struct input input)
{
    struct jbi_snapshot_request request = {(const void *)input.data, .size = input.size / 8 * 8};
    AUTO(free) struct jbi_snapshot *snapshot = NULL;
    if (jbi_snapshot_copy(&request, &snapshot) < 0)
        return false;
    struct ctl_output output = ctl_output_for(input.variant);
    ctl_print_statistics(&output, snapshot, 0);
    return snapshot->head.unit_count;
}

/* The library's own tables, from the file in which it mirrors them. */
static void seed_statistics(struct seeds *seeds)
{
    REQUIRE(jb_enable("stats") == 0);
    int64_t code = jb_code_load("hot", seed_code, SEED_CODE_BYTES, NULL);
    for (uint32_t kind = JB_JIT_COMPILED; kind <= JB_JIT_DEOPTIMIZED; kind++)
        jb_jit_report(&(struct jb_jit_event){sizeof(struct jb_jit_event), kind, .code = code,
                                             .name = "hot", .file = "a.js", .reason = "too long"});
    enum { MAX_DESCRIPTOR = 256 };
    for (int fd = 0; fd < MAX_DESCRIPTOR; fd++) {
        CLEANUP(file_view_close) struct file_view view = {0};
        const struct jbi_stats_mirror *mirror =
            fcntl(fd, F_GET_SEALS) & F_SEAL_SHRINK && file_view_open(fd, &view)
                ? (const void *)view.data
                : NULL;
        if (mirror && mirror->magic == JBI_STATS_MAGIC)
            seeds->add(seeds, mirror->words,
                       ((const struct jbi_stats_tables *)mirror->words)->size);
    }
    jb_code_unload(code);
    jb_disable("stats");
}

/* An input is the start of a request, the start of what is shown, and then rules. */
enum {
    SLOT_BYTES = offsetof(struct jbi_slot, request.text) + 16,
    SHOWN_BYTES = offsetof(struct jbi_shown, knobs) + 2 * sizeof(struct jbi_shown_knob),
};

static int control_page_of(struct input input)
{
    AUTO(free) struct jbi_control_page *page = xcalloc(1, sizeof *page);
    page->magic = JBI_CONTROL_MAGIC;
    page->version = JBI_CONTROL_VERSION;
    page->pid = (uint32_t)getpid();
    struct cursor bytes = cursor_over(input.data, input.size);
    cursor_copy(&bytes, page->slots, SLOT_BYTES);
    cursor_copy(&bytes, &page->shown, SHOWN_BYTES);
    cursor_copy(&bytes, page->shown.rules, MIN(cursor_left(&bytes), sizeof page->shown.rules));
    int fd = memfd_create(JBI_CONTROL_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    REQUIRE(file_write_all(fd, page, sizeof *page) == 0 &&
            fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
    return fd;
}

static bool read_knobs(struct input input)
{
    AUTO(close) int fd = control_page_of(input);
    CLEANUP(control_close) struct control control;
    if (fd < 0 || !succeeded(control_open(getpid(), &control)))
        return false;
    struct ctl_output output = ctl_output_for(input.variant);
    ctl_print_state(&output, &control.state);
    AUTO(vec) change_list changes = {0};
    succeeded(plan_set(&control.state, (char *[]){"depth=3", "mode=small", NULL}, &changes));
    succeeded(plan_reset(&control.state, (char *[]){"mode", NULL}, &changes));
    succeeded(plan_enable(&control.state, (char *[]){"stats", NULL}, &changes));
    VEC_FOR (change, changes)
        change->outcome = CHANGE_APPLIED;
    ctl_print_changes(&output, &control.state, &changes);
    return changes.count;
}

static void seed_knobs(struct seeds *seeds)
{
    static const char rules[] = "-hot*@a.js:3\0+f";
    static const struct jbi_slot slot = {JBI_SLOT_WAITING,
                                         .request = {JBI_REQUEST_SET, 0, 1, "mode"}};
    static const struct jbi_shown shown = {
        .knob_count = 2,
        .switch_count = 1,
        .rule_count = 2,
        .rules_size = sizeof rules,
        .switches = {{.name = "stats"}},
        .knobs = {{"depth", JB_KNOB_INTEGER, .max = 100, .value = 5, .help = "How deep"},
                  {"mode", JB_KNOB_CHOICE, .max = 1, .choice_count = 2, .choices = "fast\0small"}}};
    byte_list page = {0};
    put(&page, &slot, SLOT_BYTES);
    put(&page, &shown, SHOWN_BYTES);
    put(&page, rules, sizeof rules);
    add_seed(seeds, page);
}

/* The first words say where the packages and the assembler routines are, and what to look up. */
enum { PACKAGES_WORD, ROUTINES_WORD, FIRST_ADDRESS_WORD, ROOT_WORDS = 6 };

static bool read_lisp(struct input input)
{
    struct flat_memory flat = flat_memory_at(0, input.data, input.size);
    struct lisp_image image = {.heap.memory = &flat.memory};
    image.routines = lisp_word(&image.heap, (uint64_t)ROUTINES_WORD * LISP_WORD);
    if (!lisp_image_check(&image))
        return false;
    bool has_all = true;
    for (uint64_t word = FIRST_ADDRESS_WORD; word < ROOT_WORDS; word++) {
        uint64_t address = lisp_word(&image.heap, word * LISP_WORD);
        CLEANUP(lisp_code_free) struct lisp_code code = {0};
        bool is_found = lisp_code_find(&image, address, &code);
        REQUIRE(!is_found || address - code.address < code.size);
        has_all &= is_found && lisp_code_has_mark(&image, address, code.mark);
    }
    return has_all;
}

static lisp_object put_object(byte_list *heap, enum lowtag lowtag, const uint64_t *words,
                              size_t size)
{
    pad(heap, LISP_ALIGNMENT);
    return put(heap, words, size) + lowtag;
}

#define OBJECT(heap, lowtag, ...)                                                                  \
    put_object(heap, lowtag, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define INSTANCE(heap, ...) OBJECT(heap, LOWTAG_INSTANCE, 8 << 10 | WIDETAG_INSTANCE, __VA_ARGS__)

static lisp_object put_vector(byte_list *heap, unsigned widetag, const void *bytes, size_t size)
{
    lisp_object vector = OBJECT(heap, LOWTAG_OTHER, widetag, 2 * size);
    put(heap, bytes, size);
    return vector;
}

static lisp_object put_string(byte_list *heap, const char *text)
{
    return put_vector(heap, WIDETAG_BASE_STRING, text, strlen(text));
}

/* Returns the address of its instructions, which take four words with their table of entries. */
static uint64_t put_code(byte_list *heap, lisp_object debug_info, uint64_t entry_count)
{
    enum { BOXED_BYTES = 32, WORDS = 10, ENTRY_WORD = 6 };
    uint64_t trailer = entry_count ? UINT64_C(8) << 48 | entry_count << 37 | LISP_ALIGNMENT : 0;
    return BOXED_BYTES + OBJECT(heap, 0, (uint64_t)WORDS << 32 | WIDETAG_CODE, BOXED_BYTES,
                                debug_info, 0, 1, 0, ENTRY_WORD << 8 | WIDETAG_SIMPLE_FUNCTION, 0,
                                0, trailer);
}

static void seed_lisp(struct seeds *seeds)
{
    enum { BYTE_VECTOR = 0x9d, AFTER_ENTRY = 33 };
    static const uint8_t packed_map[] = {0, 0x40, 0, 0, 36, 0, 4, 0, 1, 5, 1, 'a', 36, 0, 1};
    byte_list heap = {0};
    VEC_GROW_TO(heap, (size_t)ROOT_WORDS * LISP_WORD);
    lisp_object nil = heap.count + LOWTAG_LIST;
    OBJECT(&heap, LOWTAG_LIST, nil, nil);
    lisp_object text = put_string(&heap, "SB-VM"), package = INSTANCE(&heap, text);
    lisp_object packages = OBJECT(&heap, LOWTAG_OTHER, WIDETAG_SIMPLE_VECTOR, 4, 0, package);
    lisp_object symbol =
        OBJECT(&heap, LOWTAG_OTHER, WIDETAG_SYMBOL, 0, 0, 0, 0, UINT64_C(1) << 48 | text);
    lisp_object rest = OBJECT(&heap, LOWTAG_LIST, 16, nil),
                range = OBJECT(&heap, LOWTAG_LIST, 0, rest);
    lisp_object name = OBJECT(&heap, LOWTAG_LIST, symbol, range);
    lisp_object pairs = OBJECT(&heap, LOWTAG_OTHER, WIDETAG_SIMPLE_VECTOR, 8, 0, 0, symbol, range);
    uint64_t routines = put_code(&heap, INSTANCE(&heap, 0, 0, 0, 0, pairs), 0);
    lisp_object chain = INSTANCE(&heap, name, 0, 0, 0, 0, 0, 2 * (40 << 8), nil);
    uint64_t chained = put_code(&heap, INSTANCE(&heap, name, package, chain, 0, 0, 0), 1);
    lisp_object map = put_vector(&heap, BYTE_VECTOR, packed_map, sizeof packed_map);
    uint64_t packed = put_code(&heap, INSTANCE(&heap, name, package, package, map, symbol, 0), 1);
    memcpy(heap.items,
           (uint64_t[ROOT_WORDS]){packages, routines - 32, routines + 1, chained + AFTER_ENTRY,
                                  packed + AFTER_ENTRY, packed + AFTER_ENTRY + 3},
           (size_t)ROOT_WORDS * LISP_WORD);
    add_seed(seeds, heap);
}

TARGET(memory, {"the registry", read_registry, seed_registry},
       {"the GDB JIT list", read_gdb_list, seed_gdb_list},
       {"statistics", read_statistics, seed_statistics},
       {"the control page", read_knobs, seed_knobs}, {"SBCL's heap", read_lisp, seed_lisp});
