/* What only AArch64 has. libgcc judges the unwind rules, and the C library's tables the decoder. */
#if defined(__aarch64__)

#include "lib/crash/sites.h"
#include "lib/eh_frame.h"
#include "lib/registry/registry.h"
#include "support.h"

#include <gnu/libc-version.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unwind.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define DECLARE(name) extern const char name[], name##_end[]
#define FUNCTION(name) name, (size_t)(name##_end - name)
#define STEPS(list) OPTS(.unwind_steps = list, .unwind_step_count = COUNT(list))

DECLARE(record_below);
DECLARE(record_above);
DECLARE(signs_and_saves_d8);
DECLARE(loses_its_link);

typedef void generated(void (*callback)(void));

static const struct jb_unwind_step below_steps[] = {
    {4, JB_UNWIND_ALLOCATE, 0, 48},     {4, JB_UNWIND_SAVE, JB_X29, 0},
    {4, JB_UNWIND_SAVE, JB_X30, 8},     {8, JB_UNWIND_SET_FRAME, JB_X29, 0},
    {12, JB_UNWIND_SAVE, JB_X19, 16},   {28, JB_UNWIND_RESET_SP, 0, 0},
    {36, JB_UNWIND_RESTORE, JB_X29, 0}, {36, JB_UNWIND_ALLOCATE, 0, -48}};

static const struct jb_unwind_step above_steps[] = {
    {4, JB_UNWIND_ALLOCATE, 0, 64},      {8, JB_UNWIND_SAVE, JB_X29, 48},
    {8, JB_UNWIND_SAVE, JB_X30, 56},     {12, JB_UNWIND_SET_FRAME, JB_X29, 48},
    {20, JB_UNWIND_RESTORE, JB_X29, 48}, {24, JB_UNWIND_ALLOCATE, 0, -64}};

static const struct jb_unwind_step signing_steps[] = {
    {4, JB_UNWIND_SIGN, 0, 0},       {8, JB_UNWIND_ALLOCATE, 0, 32},
    {8, JB_UNWIND_SAVE, JB_X19, 0},  {8, JB_UNWIND_SAVE, JB_X30, 8},
    {12, JB_UNWIND_SAVE, JB_D8, 16}, {32, JB_UNWIND_ALLOCATE, 0, -32},
    {36, JB_UNWIND_SIGN, 0, 0}};

static char *copy(const char *bytes, size_t size)
{
    char *code =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(code, MAP_FAILED);
    __builtin___clear_cache(code, mempcpy(code, bytes, size));
    return code;
}

static char *load(const char *bytes, size_t size, const struct jb_code_opts *opts)
{
    char *code = copy(bytes, size);
    assert_int_equal(jb_enable("unwind"), 0);
    assert_true(jb_code_load("generated", code, size, opts) > 0);
    return code;
}

static jmp_buf landing;
static bool has_kept_registers;

static _Unwind_Reason_Code go_on(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                 struct _Unwind_Exception *exception,
                                 struct _Unwind_Context *context, void *argument)
{
    (void)version, (void)kind, (void)exception, (void)context, (void)argument;
    if (actions & _UA_END_OF_STACK)
        longjmp(landing, 1);
    return _URC_NO_REASON;
}

static void unwind(void)
{
    static struct _Unwind_Exception exception;
    _Unwind_ForcedUnwind(&exception, go_on, NULL);
}

/* It runs in a landing pad, with the registers that the unwinder has restored. */
__attribute__((always_inline)) static inline void check_registers(const int *unused)
{
    uint64_t general, vector;
    __asm__ volatile("mov %0, x19; fmov %1, d8" : "=r"(general), "=r"(vector) : "r"(unused));
    has_kept_registers = general == 1234 && vector == 1234;
    longjmp(landing, 1);
}

__attribute__((noinline)) static void call_with_cleanup(const char *code)
{
    __attribute__((cleanup(check_registers))) int guard = 0;
    __asm__ volatile("mov x19, 1234; fmov d8, x19" : : : "x19", "d8");
    ((generated *)code)(unwind);
}

static bool can_throw_through(const char *code)
{
    has_kept_registers = false;
    if (!setjmp(landing))
        call_with_cleanup(code);
    return has_kept_registers;
}

TEST(an_exception_passes_by_steps_and_restores_registers)
{
    assert_true(getauxval(AT_HWCAP) & HWCAP_PACA);
    assert_true(can_throw_through(load(FUNCTION(record_below), STEPS(below_steps))));
    assert_true(can_throw_through(load(FUNCTION(record_above), STEPS(above_steps))));
    assert_true(can_throw_through(load(FUNCTION(signs_and_saves_d8), STEPS(signing_steps))));
    assert_false(can_throw_through(copy(FUNCTION(record_below))));
}

TEST(rules_are_derived_only_if_nothing_is_in_doubt)
{
    assert_true(can_throw_through(load(FUNCTION(record_below), NULL)));
    assert_true(can_throw_through(load(FUNCTION(record_above), NULL)));
    assert_null(_Unwind_FindEnclosingFunction(load(FUNCTION(signs_and_saves_d8), NULL) + 4));
    assert_null(_Unwind_FindEnclosingFunction(load(FUNCTION(loses_its_link), NULL) + 4));
}

static struct jbi_description description_at(const char *code)
{
    struct jbi_sighting sighting;
    assert_true(jbi_registry_sight((uintptr_t)code, &sighting));
    return sighting.description;
}

TEST(a_section_with_signed_returns_is_taken_and_follows_a_move)
{
    size_t size = (size_t)(signs_and_saves_d8_end - signs_and_saves_d8);
    char *model = load(FUNCTION(signs_and_saves_d8), STEPS(signing_steps));
    char *code = copy(model, size), *moved = copy(model, size);
    struct jbi_buffer section = {0};
    jbi_eh_frame_place(&section, description_at(model),
                       &(struct jbi_eh_frame_placement){.code_address = (uintptr_t)code});
    int64_t id = jb_code_load("f", code, size,
                              OPTS(.eh_frame = section.data, .eh_frame_size = section.size));
    jbi_buffer_free(&section);
    assert_true(id > 0 && can_throw_through(code));
    assert_true(jb_code_move(id, moved) == 0 && can_throw_through(moved));
}

static struct jbi_rule stated_rule(const char *code, uint64_t offset)
{
    struct jbi_table table = jbi_eh_frame_table(description_at(code), 0);
    struct jbi_fde fde;
    struct jbi_rule rule;
    assert_true(jbi_cfi_scan(&table, offset, &fde) && jbi_cfi_rule(&fde, offset, &rule));
    assert_true(fde.code_alignment == 4 && fde.return_register == JB_X30);
    return rule;
}

TEST(the_frame_is_right_at_each_instruction)
{
    const struct {
        unsigned base;
        int offset;
        bool is_saved;
    } truths[] = {{JBI_SP, 0, false}, {JBI_SP, 64, false}, {JBI_SP, 64, true}, {JBI_FP, 16, true},
                  {JBI_FP, 16, true}, {JBI_SP, 64, true},  {JBI_SP, 0, false}};
    char *code = load(FUNCTION(record_above), STEPS(above_steps));
    for (size_t i = 0; i < COUNT(truths); i++) {
        struct jbi_rule rule = stated_rule(code, 4 * i);
        assert_int_equal(rule.cfa.base, truths[i].base);
        assert_int_equal(rule.cfa.offset, truths[i].offset);
        assert_int_equal(rule.terms[0].is_loaded, truths[i].is_saved);
    }
    struct jbi_rule leaf =
        stated_rule(load(FUNCTION(loses_its_link), OPTS(.flags = JB_CODE_FRAMELESS)), 4);
    assert_true(leaf.cfa.base == JBI_SP && leaf.cfa.offset == 0 && leaf.terms[0].base == JB_X30);
}

TEST(steps_that_fit_no_instruction_are_refused)
{
    const struct jb_unwind_step bad[] = {{2, JB_UNWIND_ALLOCATE, 0, 16},
                                         {4, JB_UNWIND_ALLOCATE, 0, -16},
                                         {4, JB_UNWIND_SAVE, JB_D8 + 8, 0},
                                         {4, JB_UNWIND_SET_FRAME, JB_D8, 0},
                                         {4, JB_UNWIND_PUSH, 32, 0}};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_int_equal(jb_code_load("f", at(0x1000), 16,
                                      OPTS(.unwind_steps = &bad[i], .unwind_step_count = 1)),
                         -EINVAL);
}

TEST(addresses_that_differ_only_above_48_bits_are_told_apart)
{
    uint64_t low = 0xffffffff0000, high = low | UINT64_C(0xf) << 48;
    assert_true(jb_code_load("low", at(low), 16, NULL) > 0 &&
                jb_code_load("high", at(high), 16, NULL) > 0);
    struct jb_frame frame;
    char name[8];
    assert_true(jb_lookup(at(low), &frame, 1, name, sizeof name) == 1 && !strcmp(name, "low"));
    assert_true(jb_lookup(at(high), &frame, 1, name, sizeof name) == 1 && !strcmp(name, "high"));
    assert_int_equal(jb_lookup(at(low | UINT64_C(1) << 48), &frame, 1, name, sizeof name), 0);
}

struct tally {
    unsigned calls, compared, wrong;
};

static void compare_at_call(struct jbi_sites *sites, const struct jbi_fde *fde, uint64_t after,
                            struct tally *tally)
{
    struct jbi_rule truth;
    struct jbi_reading read;
    struct jbi_frame frame = {.registers.value[JBI_PC] = after, .is_at_return = true};
    sites->follower.steps_left = UINT32_MAX;
    jbi_follow(&sites->follower, fde->start, fde->end, &frame, &read);
    tally->calls++;
    if (read.reach != JBI_REACHES || !jbi_cfi_rule(fde, after - 1, &truth) ||
        truth.kind != JBI_RULE_CALL)
        return;
    /* A table may count from sp where there is a frame record, which then gives the distance. */
    int32_t cfa =
        read.rule.cfa.base == truth.cfa.base ? truth.cfa.offset : 8 - truth.terms[0].offset;
    tally->compared++;
    tally->wrong +=
        read.rule.cfa.offset != cfa || read.rule.terms[0].offset != truth.terms[0].offset;
}

TEST(reading_the_c_library_agrees_with_its_tables)
{
    struct jbi_sites *sites = calloc(1, sizeof *sites);
    jbi_sites_open(sites);
    struct jbi_module libc = *jbi_module_at(&sites->modules, (uintptr_t)gnu_get_libc_version);
    struct tally tally = {0};
    for (uint64_t address = libc.code_start; address < libc.code_end; address += 4) {
        struct jbi_fde fde;
        struct jbi_rule first;
        if (jbi_arch_decode(at(address), 4, address).flow == JBI_FLOW_CALL &&
            jbi_module_fde(&sites->modules, &libc, address, &fde) && fde.end - fde.start < 1024 &&
            jbi_cfi_rule(&fde, fde.start, &first) && first.kind == JBI_RULE_CALL &&
            !first.terms[0].is_loaded)
            compare_at_call(sites, &fde, address + 4, &tally);
    }
    print_message("%u calls, %u compared, %u wrong\n", tally.calls, tally.compared, tally.wrong);
    assert_true(tally.calls > 5000 && tally.compared > tally.calls * 0.95);
    assert_int_equal(tally.wrong, 0);
    jbi_sites_close(sites);
    free(sites);
}

TEST_MAIN(cmocka_unit_test(an_exception_passes_by_steps_and_restores_registers),
          cmocka_unit_test(rules_are_derived_only_if_nothing_is_in_doubt),
          cmocka_unit_test(a_section_with_signed_returns_is_taken_and_follows_a_move),
          cmocka_unit_test(the_frame_is_right_at_each_instruction),
          cmocka_unit_test(steps_that_fit_no_instruction_are_refused),
          cmocka_unit_test(addresses_that_differ_only_above_48_bits_are_told_apart),
          cmocka_unit_test(reading_the_c_library_agrees_with_its_tables))

#endif
