#include "base/vec.h"
#include "formats/demangle.h"
#include "unit.h"

static void check(const char *symbol, const char *expected)
{
    AUTO(free) char *readable = demangle_symbol(symbol);
    assert_string_equal(readable ? readable : "", expected);
}

/* `start`, `count` times `middle`, and `end`. The caller frees it. */
static char *repeat(const char *start, const char *middle, size_t count, const char *end)
{
    char *text = xmalloc(strlen(start) + count * strlen(middle) + strlen(end) + 1);
    char *at = stpcpy(text, start);
    while (count-- > 0)
        at = stpcpy(at, middle);
    stpcpy(at, end);
    return text;
}

TEST(cxx_names_lose_parameters_and_clone_suffixes)
{
    check("_ZNK2v88internal4Heap4SizeEv", "v8::internal::Heap::Size");
    check("_ZN4Heap5SweepEi.isra.0.cold", "Heap::Sweep");
    check("slot_tp_init.lto_priv.0.cold", "slot_tp_init");
    check("sweep.cold", "sweep");
    check("main.partition", "");
    check("_ZN4Heap5SweepEi@plt", "Heap::Sweep@plt");
    check("_Z3maxIiET_S0_S0_", "max<int>");
    check("_ZNK3FooclEi", "Foo::operator()");
    check("_ZThn8_NK3FooclEPFviE", "non-virtual thunk to Foo::operator()");
    check("_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work");
    AUTO(free) char *many_parameters = repeat("_ZN4Heap5SweepE", "6Object", 2000, "");
    check(many_parameters, "Heap::Sweep");
}

TEST(rust_names_lose_their_hashes)
{
    check("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
    check("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write");
    check("_ZN28_$LT$T$u20$as$u20$a..Any$GT$2id17h0123456789abcdefE.cold", "<T as a::Any>::id");
    check("_RNvNtCs1234_7mycrate3foo3bar.llvm.9", "mycrate::foo::bar");
}

TEST(d_names_lose_parameters)
{
    check("_D3std5stdio4File5closeMFiZv", "std.stdio.File.close");
    check("_D3app4File4sizeMxFZi.part.0", "app.File.size");
    check("_Dmain", "D main");
}

TEST(other_names_are_left_alone)
{
    const char *names[] = {"", "_", "_Z", "main", "malloc@plt", "_DYNAMIC", "_Reset", "_Z9x"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check(names[i], "");
}

TEST(deeply_nested_names_are_refused)
{
    static const char *const parts[][2] = {
        {"_Z1fI", "P"},  {"_Z1fI", "1aI"},  {"_Z", "Z"},         {"_R", "Nv"},
        {"_RIC1a", "R"}, {"_D1aF", "S1aF"}, {"_D1a__T1bT", "A"},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        for (size_t depth = 100; depth <= 100000; depth *= 10) {
            AUTO(free) char *symbol = repeat(parts[i][0], parts[i][1], depth, "");
            check(symbol, "");
        }
    }
}

/* A template whose argument `opening` starts, with types that each hold the one before twice. */
static char *doubling_name(const char *opening)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    char *name = xformat("_Z1fI%s1aIS0_", opening);
    for (size_t i = 0; i + 1 < sizeof digits; i++) {
        AUTO(free) char *shorter = name;
        name = xformat("%sS0_IS%c_S%c_S%c_E", shorter, digits[i], digits[i], digits[i]);
    }
    AUTO(free) char *unfinished = name;
    return xformat("%sEEv", unfinished);
}

TEST(names_that_expand_without_end_are_refused)
{
    AUTO(free) char *endless_output = doubling_name("");
    check(endless_output, "");
    AUTO(free) char *endless_search = doubling_name("Dp");
    check(endless_search, "");
    check("_RNvMINtC1a1bFGzzzzzzzzzz_EuEu1c", "");
}

TEST_MAIN(cmocka_unit_test(cxx_names_lose_parameters_and_clone_suffixes),
          cmocka_unit_test(rust_names_lose_their_hashes), cmocka_unit_test(d_names_lose_parameters),
          cmocka_unit_test(other_names_are_left_alone),
          cmocka_unit_test(deeply_nested_names_are_refused),
          cmocka_unit_test(names_that_expand_without_end_are_refused))
