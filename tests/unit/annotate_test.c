#include "scene.h"

#include "report/annotate/annotate.h"
#include "report/annotate/layout.h"

#include <elf.h>

#define BYTES(...) .bytes = (const uint8_t[]){__VA_ARGS__}, .size = sizeof((uint8_t[]){__VA_ARGS__})
#define LOAD(scene, ...)                                                                           \
    EMIT((scene)->sink, EVENT_CODE_LOAD, (scene)->time_ns, .load = {__VA_ARGS__})
#define SAMPLE(scene, count, ...) sample(scene, count, (const uint64_t[]){__VA_ARGS__, 0})
#define ANNOTATE(scene, wanted, ...)                                                               \
    annotate(scene, (struct request){.name = (wanted), __VA_ARGS__})

enum { A = 0x10000000, B = 0x10001000 };

struct request {
    const char *name;
    uint64_t at_ns;
    enum syntax syntax;
    bool is_json, takes_all;
};

static void sample(struct scene *scene, unsigned count, const uint64_t *addresses)
{
    EMIT(scene->sink, EVENT_STACK, 0, .stack = {0});
    for (scene->stack_count++; *addresses; addresses++)
        EMIT(scene->sink, EVENT_STACK, 0, .stack = {scene->stack_count++, .address = *addresses});
    for (; count--; scene->time_ns += NS_PER_MS)
        EMIT(scene->sink, EVENT_SAMPLE, scene->time_ns, .sample = {0, .stack = scene->stack_count});
}

/* What is printed, or else the error, with each run of spaces as one. */
static const char *annotate(struct scene *scene, struct request request)
{
    struct annotator_options options = {.syntax = request.syntax,
                                        .at_ns = request.at_ns ? request.at_ns : NO_TIME};
    AUTO(annotator_close) struct annotator *annotator = NULL;
    assert_null(annotator_open(scene_profile(scene), &options, &annotator));
    CLEANUP(choice_free) struct choice choice = {0};
    const struct terminal *out = scene_start_printing(scene);
    AUTO(error_free)
    struct error *error = choice_make(annotator, request.name, request.takes_all, &choice);
    struct annotate_options output = {.limit = SIZE_MAX, .is_json = request.is_json};
    if (!error)
        error = annotate_print(annotator, &choice, &output, out);
    else
        annotate_print_candidates(annotator, &choice, out);
    fputs(error ? error->what : "", out->stream);
    char *text = (char *)scene_printed(scene), *end = text;
    for (const char *at = text; *at; at++)
        if (*at != ' ' || at[1] != ' ')
            *end++ = *at;
    *end = '\0';
    return text;
}

static void load_caller(struct scene *scene)
{
    LOAD(scene, .address = A, .name = "caller",
         BYTES(0xff, 0xc9, 0xe8, 0xf9, 0x0f, 0, 0, 0x77, 0xf7, 0xff, 0xd0, 0xc3));
}

TEST(samples_go_to_their_instructions_and_calls)
{
    SCENE(scene);
    load_caller(&scene);
    LOAD(&scene, .address = B, .name = "callee", BYTES(0x90, 0xc3));
    SAMPLE(&scene, 1, A);
    SAMPLE(&scene, 5, A + 6, B);
    SAMPLE(&scene, 4, A + 10, B + 1);
    assert_contains(ANNOTATE(&scene, "caller"), "10 samples (100.0% of all), 1 in its own "
                                                "instructions\n\n Self Calls\n"
                                                " 10.0% 10000000 ,> dec ecx\n"
                                                " 50.0% 10000002 | call 0x10001000 ; callee\n"
                                                " 10000007 `- ja 0x10000000 ; loop, 60.0%\n"
                                                " 40.0% 10000009 call rax ; reached callee\n"
                                                " 1000000b ret\n");
    assert_contains(ANNOTATE(&scene, "caller", .syntax = SYNTAX_ATT), "call *%rax");
}

TEST(unloaded_code_is_told_from_replaced_code)
{
    SCENE(scene);
    load_caller(&scene);
    LOAD(&scene, .address = B, .name = "old", BYTES(0x90, 0xc3));
    scene.time_ns += NS_PER_MS;
    EMIT(scene.sink, EVENT_CODE_UNLOAD, scene.time_ns, .unload = {0, A, 12});
    LOAD(&scene, .address = B, .name = "new", BYTES(0x90, 0xc3));
    assert_contains(ANNOTATE(&scene, "caller"), ", unloaded at 0.001s\n");
    assert_contains(ANNOTATE(&scene, "old"), ", replaced at 0.001s\n");
    assert_contains(ANNOTATE(&scene, "new"), ", loaded at 0.001s\n");
}

TEST(a_recursion_counts_once)
{
    SCENE(scene);
    load_caller(&scene);
    SAMPLE(&scene, 3, A + 10, A + 10, A + 10, A);
    SAMPLE(&scene, 1, A);
    const char *text = ANNOTATE(&scene, "caller");
    assert_contains(text, "4 samples (100.0% of all), 4 in");
    assert_contains(text, " 75.0% 10000009 call rax");
}

TEST(a_target_is_named_by_what_was_there_at_the_time)
{
    SCENE(scene);
    LOAD(&scene, .address = B, .name = "old", BYTES(0xc3));
    scene.time_ns += NS_PER_S;
    LOAD(&scene, .address = B, .name = "right", BYTES(0xc3));
    LOAD(&scene, .address = A, .name = "caller",
         BYTES(0x49, 0xbb, 0, 0x10, 0, 0x10, 0, 0, 0, 0, 0x41, 0xff, 0xd3, 0x41, 0xff, 0xd3, 0xff,
               0x25, 0, 0, 0, 0, 0, 0x10, 0, 0x10, 0, 0, 0, 0));
    SAMPLE(&scene, 1, A);
    LOAD(&scene, .address = B, .name = "new", BYTES(0xc3));
    assert_contains(ANNOTATE(&scene, "caller"), " 1000000a call r11 ; right\n"
                                                " 1000000d call r11\n"
                                                " 10000010 jmp [rip] ; right\n"
                                                " 10000016 .byte 0x00, 0x10,");
}

TEST(data_does_not_hide_the_code_behind_it)
{
    SCENE(scene);
    /* Read straight on, 48 b8 would swallow the eight bytes after it. */
    LOAD(&scene, .address = A, .name = "f",
         BYTES(0xeb, 2, 0x48, 0xb8, 0xff, 0xe0, 0x48, 0xb8, 0xff, 0xc1, 0xff, 0xc2, 0xff, 0xc3,
               0x90, 0xc3, 4, 0, 0, 0x10, 0, 0, 0, 0));
    SAMPLE(&scene, 1, A + 8);
    const char *text = ANNOTATE(&scene, "f");
    assert_contains(text, "10000002 | .byte 0x48, 0xb8\n 10000004 `> jmp rax\n");
    assert_contains(text, "100.0% 10000008 inc ecx\n");
    assert_contains(text, "10000010 .quad 0x10000004\n");
}

TEST(a_slow_path_that_jumps_back_is_no_loop)
{
    SCENE(scene);
    LOAD(&scene, .address = A, .name = "slow", BYTES(0x70, 2, 0x90, 0xc3, 0x90, 0xeb, 0xfb));
    LOAD(&scene, .address = B, .name = "rotated", BYTES(0xeb, 1, 0x90, 0x75, 0xfd, 0xc3));
    assert_null(strstr(ANNOTATE(&scene, "slow"), "loop"));
    assert_contains(ANNOTATE(&scene, "rotated"), "jne 0x10001002 ; loop\n");
}

TEST(a_patch_is_shown_with_what_it_replaced)
{
    SCENE(scene);
    LOAD(&scene, .address = A, .name = "f", BYTES(0xff, 0xc1, 0xff, 0xc2, 0x90, 0xc3));
    SAMPLE(&scene, 2, A + 5);
    EMIT(scene.sink, EVENT_CODE_PATCH, scene.time_ns,
         .patch = {.address = A, BYTES(0xb8, 7, 0, 0, 0)});
    SAMPLE(&scene, 8, A + 5);
    assert_contains(ANNOTATE(&scene, "f"), " *10000000 mov eax, 0x7\n"
                                           " was: inc ecx ; changed by 0.002s\n"
                                           " was: inc edx\n was: nop\n");
    const char *early = ANNOTATE(&scene, "f", .at_ns = NS_PER_MS);
    assert_contains(early, "It was changed later; --at 0.00");
    assert_contains(early, " 10000000 inc ecx\n 10000002 inc edx\n");
}

TEST(bytes_that_are_not_known_are_not_shown)
{
    SCENE(scene);
    LOAD(&scene, .address = A, .name = "f", BYTES(0xb8, 7, 0, 0, 0, 0xc3));
    EMIT(scene.sink, EVENT_CODE_PATCH, scene.time_ns + 1, .patch = {.address = A + 1, .size = 4});
    assert_contains(ANNOTATE(&scene, "f"), "*10000000 mov ? ; the bytes that ran here are not");
    assert_contains(ANNOTATE(&scene, "f", .is_json = true), "\"b8\?\?\?\?\?\?\?\?\"");
}

TEST(an_inlined_function_shows_the_body_that_holds_it)
{
    SCENE(scene);
    struct code_details details = {"top",
                                   "a.src",
                                   1,
                                   &(struct inlined_call){"inner", "b.src", 7, .call_line = 3},
                                   1,
                                   (uint32_t[]){0, 1},
                                   &(struct code_note){1, "v1 = \033[2J\nv2"},
                                   1};
    LOAD(&scene, .address = A, .name = "outer", BYTES(0x90, 0x90, 0xc3), .details = &details,
         .lines = (struct source_line[]){{0, 2, "a.src"}, {1, 8, "b.src"}}, .line_count = 2);
    SAMPLE(&scene, 1, A);
    SAMPLE(&scene, 3, A + 1);
    const char *text = ANNOTATE(&scene, "inner");
    assert_contains(text, "inner is inlined here, and has 75.0% of them");
    assert_contains(text, " # a.src:2\n 25.0% 10000000 nop\n # a.src:3\n # inlined inner b.src:8\n"
                          " ; v1 = \\x1b[2J\n ; v2\n 75.0% 10000001 nop\n");
    assert_contains(ANNOTATE(&scene, "b.src:8"), "outer a.src:1\n");
}

TEST(a_name_chooses_one_function_with_its_hottest_body_first)
{
    SCENE(scene);
    static const char *const names[] = {"parse", "parse", "parse_list", "Lexer.next(int)"};
    for (uint64_t i = 0; i < COUNT_OF(names); i++)
        LOAD(&scene, .address = A + 16 * i, .name = names[i], BYTES(0x90, 0xc3));
    SAMPLE(&scene, 2, A);
    const char *text = ANNOTATE(&scene, "parse");
    assert_true(strstr(text, "Body 0,") && strstr(text, "Body 0,") < strstr(text, "Body 1,"));
    assert_null(strstr(text, "parse_list"));
    assert_contains(ANNOTATE(&scene, "pars"),
                    " 2 parse_list 0x10000020 generated\n'pars' matches 2");
    assert_contains(ANNOTATE(&scene, "pars", .takes_all = true), "Body 2,");
    assert_contains(ANNOTATE(&scene, "next"), "Body 3,");
    assert_contains(ANNOTATE(&scene, "2"), "parse_list");
    assert_contains(ANNOTATE(&scene, "0x10000021"), "parse_list");
    assert_contains(ANNOTATE(&scene, NULL), "Body 0,");
    assert_string_equal(ANNOTATE(&scene, "99"), "no code matches '99'");
}

/* Checks that rows tile the bytes, and that each sampled place starts one. */
static void lay_out_noise(struct disassembler *disassembler, uint64_t *seed)
{
    uint8_t bytes[300];
    size_t size = 1 + random_below(seed, sizeof bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(random_below(seed, 4) ? random_below(seed, 256) : 0);
    struct layout_hints hints = {0};
    for (size_t i = random_below(seed, 4); i-- > 0;)
        VEC_PUSH(hints.sure, random_below(seed, size) & -(uint64_t)disassembler->alignment);
    AUTO(free)
    uint8_t *roles = layout_find(disassembler, (struct machine_code){bytes, size, A}, &hints);
    VEC_FOR (offset, hints.sure)
        assert_int_not_equal(roles[*offset] & BYTE_ROLE, BYTE_WITHIN);
    VEC_FREE(hints.sure);
    for (size_t at = 0, end; at < size; at = end) {
        for (end = at + 1; (roles[end] & BYTE_ROLE) == BYTE_WITHIN;)
            end++;
        struct decoded decoded;
        struct machine_code rest = {bytes + at, size - at, A + at};
        char text[INSTRUCTION_TEXT_BYTES];
        assert_in_range(roles[at] & BYTE_ROLE, BYTE_INSTRUCTION, BYTE_POINTER);
        if ((roles[at] & BYTE_ROLE) != BYTE_INSTRUCTION)
            continue;
        assert_true(
            disassembler->describe(disassembler, rest, &(struct constants){0}, &decoded, text));
        assert_int_equal(decoded.length, end - at);
    }
}

TEST(any_bytes_can_be_laid_out)
{
    uint64_t seed = 1;
    for (int kind = 0; kind < 3; kind++) {
        struct disassembler *disassembler = NULL;
        assert_null(disassembler_open(kind < 2 ? EM_X86_64 : EM_AARCH64,
                                      kind ? SYNTAX_ATT : SYNTAX_INTEL, &disassembler));
        for (int i = 0; i < 1000; i++)
            lay_out_noise(disassembler, &seed);
        disassembler->close(disassembler);
    }
}

TEST_MAIN(cmocka_unit_test(samples_go_to_their_instructions_and_calls),
          cmocka_unit_test(unloaded_code_is_told_from_replaced_code),
          cmocka_unit_test(a_recursion_counts_once),
          cmocka_unit_test(a_target_is_named_by_what_was_there_at_the_time),
          cmocka_unit_test(data_does_not_hide_the_code_behind_it),
          cmocka_unit_test(a_slow_path_that_jumps_back_is_no_loop),
          cmocka_unit_test(a_patch_is_shown_with_what_it_replaced),
          cmocka_unit_test(bytes_that_are_not_known_are_not_shown),
          cmocka_unit_test(an_inlined_function_shows_the_body_that_holds_it),
          cmocka_unit_test(a_name_chooses_one_function_with_its_hottest_body_first),
          cmocka_unit_test(any_bytes_can_be_laid_out))
