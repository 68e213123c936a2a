#include "formats/object/object_code.h"

#include "base/span.h"
#include "base/vec.h"
#include "lib/eh_frame.h"
#include "unit.h"

#include <errno.h>
#include <stdio.h>

struct found {
    char name[64], file[32], inlined[64];
    uint64_t address, size;
    uint32_t line;
    bool has_rules;
};

struct findings {
    VEC(struct found) all;
};

static uint64_t far_apart(void *context, size_t index, const char *name)
{
    (void)context;
    return strcmp(name, ".text.dropped") == 0 ? 0 : UINT64_C(0x7f0000000000) + (index << 20);
}

/* The longest chain of inlined calls that some line is in, innermost first. */
static void find_deepest(const struct jb_code_opts *opts, char *text, size_t size)
{
    for (size_t i = 0; i < opts->line_count; i++) {
        char chain[64] = "";
        for (uint32_t at = opts->lines[i].inlined; at; at = opts->inlines[at - 1].caller) {
            assert_true(at <= opts->inline_count && opts->inlines[at - 1].caller < at);
            size_t length = strlen(chain);
            snprintf(chain + length, sizeof chain - length, "%s:%u ", opts->inlines[at - 1].name,
                     opts->inlines[at - 1].call_line);
        }
        assert_true(!i || opts->lines[i - 1].offset < opts->lines[i].offset);
        if (strlen(chain) > strlen(text))
            snprintf(text, size, "%s", chain);
    }
}

static int collect(void *context, const struct object_function *function)
{
    struct findings *findings = context;
    const struct jb_code_opts *opts = &function->opts;
    struct found found = {.address = function->address, .size = function->size, .line = opts->line};
    snprintf(found.name, sizeof found.name, "%s", function->name ? function->name : "");
    snprintf(found.file, sizeof found.file, "%s", opts->file ? file_name_of(opts->file) : "");
    find_deepest(opts, found.inlined, sizeof found.inlined);
    struct jbi_fde fde;
    found.has_rules = jbi_cfi_scan(&(struct jbi_table){.data = opts->eh_frame, opts->eh_frame_size},
                                   function->address, &fde);
    const struct found *last =
        findings->all.count ? &findings->all.items[findings->all.count - 1] : NULL;
    assert_true(found.size && (!last || last->address + last->size <= found.address));
    assert_true(!opts->line_count || opts->lines[opts->line_count - 1].offset < found.size);
    VEC_PUSH(findings->all, found);
    return 0;
}

static uint8_t *read_fixture(const char *name, size_t *size)
{
    enum { MAX_BYTES = 1 << 16 };
    AUTO(free) char *path = xformat(TESTS_BINARY_DIR "/fixtures/%s", name);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    uint8_t *bytes = xmalloc(MAX_BYTES);
    *size = fread(bytes, 1, MAX_BYTES, file);
    fclose(file);
    return bytes;
}

static int read_image(const uint8_t *image, size_t size, struct findings *findings)
{
    return object_code_read(
        &(struct object_code){image, size, far_apart, .on_function = collect, .context = findings});
}

static struct findings findings_of(const char *fixture)
{
    size_t size;
    AUTO(free) uint8_t *image = read_fixture(fixture, &size);
    struct findings findings = {0};
    assert_int_equal(read_image(image, size, &findings), 0);
    return findings;
}

static const struct found *find(const struct findings *findings, const char *name)
{
    VEC_FOR (found, findings->all)
        if (strcmp(found->name, name) == 0)
            return found;
    return NULL;
}

static const char *const fixtures[] = {"object_4.o", "object_5.o", "object_linked"};

TEST(an_internal_function_has_its_place_its_inlined_calls_and_its_rules)
{
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        AUTO(vec) struct findings findings = findings_of(fixtures[i]);
        const struct found *internal = find(&findings, "internal");
        assert_non_null(internal);
        assert_string_equal(internal->file, "object.c");
        assert_int_equal(internal->line, 17);
        assert_string_equal(internal->inlined, "square:13 sum:19 ");
        assert_true(internal->has_rules);
    }
}

TEST(an_inlined_call_without_a_linkage_name_has_its_scopes_or_its_symbol)
{
    static const struct {
        const char *caller, *callee;
    } calls[] = {
        {"uses_member", "outer::(anonymous namespace)::Box::Lid::open:"},
        {"uses_both", "_ZN5outer12_GLOBAL__N_14bothImEEvv:"},
        {"uses_c", "in_c:"},
        {"uses_lambda", "uses_lambda::{lambda}::operator():"},
    };
    AUTO(vec) struct findings findings = findings_of("private.o");
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const struct found *caller = find(&findings, calls[i].caller);
        assert_non_null(caller);
        assert_memory_equal(caller->inlined, calls[i].callee, strlen(calls[i].callee));
    }
}

TEST(a_function_without_a_symbol_is_named_by_its_debug_entry)
{
    AUTO(vec) struct findings findings = findings_of("object_private.o");
    assert_non_null(find(&findings, "internal"));
}

TEST(a_symbol_without_a_size_does_not_take_in_the_code_after_it)
{
    AUTO(vec) struct findings findings = findings_of("object_5.o");
    const struct found *sizeless = find(&findings, "sizeless");
    assert_non_null(sizeless);
    assert_int_equal(sizeless->size, 2);
    assert_string_equal(sizeless[1].name, "");
    assert_int_equal(sizeless[1].address, sizeless->address + 2);
    assert_true(sizeless[1].has_rules);
}

TEST(a_section_that_was_not_loaded_has_no_functions)
{
    AUTO(vec) struct findings findings = findings_of("object_5.o");
    assert_null(find(&findings, "dropped"));
    assert_non_null(find(&findings, "exported"));
}

TEST(other_bytes_are_refused)
{
    static const uint8_t text[100] = "\177ELF, and then nothing that makes sense";
    AUTO(vec) struct findings findings = {0};
    assert_int_equal(read_image(text, sizeof text, &findings), -ENOEXEC);
    assert_int_equal(read_image(text, 0, &findings), -ENOEXEC);
}

TEST(a_damaged_image_gives_functions_that_are_in_order)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        size_t size;
        AUTO(free) uint8_t *sound = read_fixture(fixtures[i], &size);
        for (int round = 0; round < 2000; round++) {
            AUTO(free) uint8_t *image = xmemdup(sound, size);
            for (uint64_t left = 1 + random_below(&seed, 8); left; left--)
                image[random_below(&seed, size)] = (uint8_t)random_below(&seed, 256);
            AUTO(vec) struct findings findings = {0};
            int rc = read_image(image, size, &findings);
            assert_true(rc == 0 || rc == -ENOEXEC);
        }
    }
}

TEST_MAIN(cmocka_unit_test(an_internal_function_has_its_place_its_inlined_calls_and_its_rules),
          cmocka_unit_test(an_inlined_call_without_a_linkage_name_has_its_scopes_or_its_symbol),
          cmocka_unit_test(a_function_without_a_symbol_is_named_by_its_debug_entry),
          cmocka_unit_test(a_symbol_without_a_size_does_not_take_in_the_code_after_it),
          cmocka_unit_test(a_section_that_was_not_loaded_has_no_functions),
          cmocka_unit_test(other_bytes_are_refused),
          cmocka_unit_test(a_damaged_image_gives_functions_that_are_in_order))
