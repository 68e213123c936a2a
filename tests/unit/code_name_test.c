#include "code_fixture.h"
#include "runtimes/runtime.h"
#include "unit.h"

struct example {
    const char *raw;
    const char *parsed; /* runtime|function|file|line|column|tier */
};

static char *parse(const char *raw)
{
    AUTO(free) char *exact = xstrdup(raw); /* So that ASan sees a read past the end. */
    struct code_name name;
    const struct runtime *runtime = runtime_parse_name(exact, &name);
    return xformat("%s|%.*s|%.*s|%u|%u|%s", runtime ? runtime->name : "", (int)name.function.length,
                   name.function.text, (int)name.file.length, name.file.text, name.line,
                   name.column, name.tier ? name.tier : "");
}

static size_t count_takers(const char *raw)
{
    size_t count = 0;
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        count += (*runtime)->parse_name && (*runtime)->parse_name(raw, &(struct code_name){0});
    return count;
}

static const struct example examples[] = {
    {"JS:~hot_a /d/chain.js:4:15", "Node|hot_a|/d/chain.js|4|15|interpreted"},
    {"JS:^hot_a /d/chain.js:4:15", "Node|hot_a|/d/chain.js|4|15|baseline"},
    {"JS:o+hot_a /d/chain.js:4:15", "Node|hot_a|/d/chain.js|4|15|mid-tier"},
    {"JS:*'hot_a /d/chain.js:4:15", "Node|hot_a|/d/chain.js|4|15|optimized"},
    {"JS:o*outer /d/chain.js:4:15", "Node|outer|/d/chain.js|4|15|optimized"},
    {"JS:outer /d/chain.js:4:15", "Node|outer|/d/chain.js|4|15|"},
    {"LazyCompile:*f /d/a.js:4", "Node|f|/d/a.js|4|0|optimized"},
    {"Function:^f fs.js:4", "Node|f|fs.js|4|0|baseline"},
    {"InterpretedFunction:f /d/a.js:4", "Node|f|/d/a.js|4|0|interpreted"},
    {"Eval:~ /d/a.js:1:1", "Node|(anonymous)|/d/a.js|1|1|interpreted"},
    {"Script:~ [worker eval]:1:1", "Node|(anonymous)|[worker eval]|1|1|interpreted"},
    {"JS:+' node:internal/realm:230:11", "Node|(anonymous)|node:internal/realm|230|11|mid-tier"},
    {"JS:*early_0 :3:24", "Node|early_0||3|24|optimized"},
    {"JS:~set lastIndex node:util:6:1", "Node|set lastIndex|node:util|6|1|interpreted"},
    {"JS:~get size my lib.js:6:1", "Node|get size|my lib.js|6|1|interpreted"},
    {"JS:~get lib.js:6:1", "Node|get|lib.js|6|1|interpreted"},
    {"JS:*GET /users /my app/a b.js:2:3", "Node|GET /users|/my app/a b.js|2|3|optimized"},
    {"JS:*f file:///my%20app/%C3%A9%.mjs:2:3", "Node|f|/my app/é%.mjs|2|3|optimized"},
    {"JS:*f /a%20b.js:2:3", "Node|f|/a%20b.js|2|3|optimized"},
    {"JS:*a b https://h:80/x.js:2:3", "Node|a b|https://h:80/x.js|2|3|optimized"},
    {"JS:add-3-liftoff", "Node|add||0|0|baseline"},
    {"JS:wasm-function[3]-3-turbofan", "Node|wasm-function[3]||0|0|optimized"},
    {"JS:<wasm-unnamed>-3-turbofan", "Node|<wasm-unnamed>-3||0|0|optimized"},
    {"RegExp.< src: 'a'+' flags: 'g'", "Node|RegExp:/a'+/g||0|0|optimized"},
    {"RegExp.> src: 'a+' flags: ''", "Node|RegExp:/a+/||0|0|optimized"},
    {"RegExp:(a|b)", "Node|RegExp:(a|b)||0|0|optimized"},
    {"Builtin:ArrayMap", "Node|Builtin:ArrayMap||0|0|stub"},
    {"BytecodeHandler:Wide", "Node|BytecodeHandler:Wide||0|0|interpreted"},

    {"py::A.f.<locals>.g:/a b/c:d.py", "CPython|A.f.<locals>.g|/a b/c:d.py|0|0|interpreted"},
    {"py::jit:7:A.f:/a:b.py", "CPython|A.f|/a:b.py|7|0|optimized"},
    {"_ZN5shape4areaEi", "LLVM|shape::area||0|0|"},
    {"__orc_lcl._ZL3hotv.12", "LLVM|hot||0|0|"},
    {"__orc_lcl.hot_a.0", "LLVM|hot_a||0|0|"},
    {"py::jit:executor", "CPython|py::jit:executor||0|0|optimized"},

    {"int32 [Chain] Chain::f(int32)[QuickJitted]", ".NET|Chain::f(int32)|Chain|0|0|baseline"},
    {"int32 [Chain] Chain::f(int64)[PreJIT]", ".NET|Chain::f(int64)|Chain|0|0|precompiled"},
    {"void [A] B::f(string[])[OptimizedTier1OSR]", ".NET|B::f(string[])|A|0|0|optimized"},
    {"void [A] B::f()[InstrumentedTierOptimized]", ".NET|B::f()|A|0|0|mid-tier"},
    {"void [A] B::f()[ATierOfTheFuture]", ".NET|B::f()|A|0|0|"},
    {"void [A] B::f()", ".NET|B::f()|A|0|0|"},
    {"instance class [R]S.Uri[] [My App] L`1[S.Char]::get(class [R]S.T)[Optimized]",
     ".NET|L`1[S.Char]::get(class [R]S.T)|My App|0|0|optimized"},
    {"void [A] dynamicClass::IL_STUB_PInvoke()[Optimized]",
     ".NET|dynamicClass::IL_STUB_PInvoke()|A|0|0|stub"},
    {"stub Allocate<FixupPrecode>", ".NET|Allocate<FixupPrecode>||0|0|stub"},

    {"chain:hot_a/3", "Erlang|chain:hot_a/3||0|0|baseline"},
    {"$chain:hot_a/3-CodeInfoPrologue", "Erlang|chain:hot_a/3||0|0|stub"},
    {"'Elixir.A':'-f/2-lc$^0/1-0-'/2", "Erlang|'Elixir.A':'-f/2-lc$^0/1-0-'/2||0|0|baseline"},
    {"$global::apply_fun_shared", "Erlang|global::apply_fun_shared||0|0|stub"},
    {"init::codeFooter", "Erlang|init::codeFooter||0|0|stub"},

    {"TRACE-12$A\\B::hot_a$6", "PHP|A\\B::hot_a||0|0|optimized"},
    {"TRACE-1${closure}$6", "PHP|{closure}||6|0|optimized"},
    {"TRACE-1$/d/a.php$6", "PHP|{main}|/d/a.php|0|0|optimized"},
    {"JIT$hot_a", "PHP|hot_a||0|0|optimized"},
    {"JIT$$leave_top", "PHP|JIT$$leave_top||0|0|stub"},

    {"julia_hot_2_57", "Julia|hot_2||0|0|optimized"},
    {"japi1_push!_9", "Julia|push!||0|0|optimized"},
    {"evalexpr_2_4", "PostgreSQL|evalexpr||0|0|"},
    {"deform_10_0", "PostgreSQL|deform||0|0|"},
    {"jfptr_hot_a_58", "Julia|hot_a||0|0|stub"},

    {"hot_a(chain.raku:5)", "MoarVM|hot_a|chain.raku|5|0|optimized"},
    {"(a.nqp:527)", "MoarVM|(anonymous)|a.nqp|527|0|optimized"},
    {"circumfix:<( )>(s#A1 (A::B):7)", "MoarVM|circumfix:<( )>|s#A1 (A::B)|7|0|optimized"},

    {"int Chain.hot_a(int, int)", "HotSpot|Chain.hot_a(int, int)||0|0|"},
    {"Interpreter", "HotSpot|Interpreter||0|0|interpreted"},

    {"[JIT] hot_a@chain.rb:4", "Ruby|hot_a|chain.rb|0|0|optimized"},
    {"[JIT] -@@/a@1/b.rb:4", "Ruby|-@|/a@1/b.rb|0|0|optimized"},
};

TEST(each_form_is_taken_apart_by_one_runtime)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        AUTO(free) char *parsed = parse(examples[i].raw);
        assert_string_equal(parsed, examples[i].parsed);
        assert_int_equal(count_takers(examples[i].raw), 1);
    }
}

TEST(every_name_in_a_real_file_is_read_by_its_own_runtime)
{
    static const struct {
        const char *file, *runtime;
        size_t of_no_form; /* Most of HotSpot's stubs have names that anyone might use. */
    } samples[] = {
        {"cpython.jitdump", "CPython", 0},
        {"dotnet.jitdump", ".NET", 0},
        {"dotnet.map", ".NET", 0},
        {"erlang-excerpt.jitdump", "Erlang", 0},
        {"java.map", "HotSpot", 45},
        {"julia.jitdump", "Julia", 0},
        {"lli-mcjit.jitdump", "", 5},
        {"moarvm.map", "MoarVM", 0},
        {"node20-excerpt.jitdump", "Node", 0},
        {"node26-excerpt.jitdump", "Node", 0},
        {"php.jitdump", "PHP", 0},
        {"ruby-yjit.map", "Ruby", 0},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        AUTO(free) char *path = xformat(TESTS_SOURCE_DIR "/data/%s.zst", samples[i].file);
        COLLECTOR(seen);
        const char *format = NULL;
        assert_null(source_read(path, &seen.sink, &format));
        size_t of_no_form = 0;
        VEC_FOR (event, seen.events) {
            if (event->kind != EVENT_CODE_LOAD)
                continue;
            const struct runtime *runtime =
                runtime_parse_name(event->load.name, &(struct code_name){0});
            assert_int_equal(count_takers(event->load.name), runtime != NULL);
            if (runtime)
                assert_string_equal(runtime->name, samples[i].runtime);
            of_no_form += !runtime;
        }
        assert_true(collector_count(&seen, EVENT_CODE_LOAD) > 0);
        assert_int_equal(of_no_form, samples[i].of_no_form);
    }
}

TEST(a_name_of_no_known_form_stays_whole)
{
    static const char *const names[] = {
        "",
        "hot_a",
        "JS::Call(int)",
        "Stub::run",
        "Handler::on(x)",
        "py::detail::f",
        "void ns::f(int)",
        "deform_2",
        "deform_mesh_2_5",
        "julia_set",
        "f (a.js:3)",
        "(FLET F :IN G)",
        "ns::f/2",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(free) char *parsed = parse(names[i]);
        AUTO(free) char *whole = xformat("|%s||0|0|", names[i]);
        assert_string_equal(parsed, whole);
    }
}

TEST(pieces_of_two_names_still_give_a_function)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200000; round++) {
        const char *first = examples[random_below(&seed, COUNT_OF(examples))].raw;
        const char *second = examples[random_below(&seed, COUNT_OF(examples))].raw;
        int kept = (int)random_below(&seed, strlen(first) + 1);
        AUTO(free)
        char *raw =
            xformat("%.*s%s", kept, first, second + random_below(&seed, strlen(second) + 1));
        struct code_name name;
        runtime_parse_name(raw, &name);
        assert_true(name.function.length > 0 || !raw[0]);
        assert_int_equal(strnlen(name.function.text, name.function.length), name.function.length);
        assert_int_equal(strnlen(name.file.text, name.file.length), name.file.length);
    }
}

TEST(a_mapped_binary_gives_its_runtime_away)
{
    assert_string_equal(runtime_of_binary("/usr/lib/libnode.so.108")->name, "Node");
    assert_string_equal(runtime_of_binary("/usr/bin/python3.12")->name, "CPython");
    assert_string_equal(runtime_of_binary("/usr/bin/php8.2")->name, "PHP");
    assert_null(runtime_of_binary("/opt/node/lib/libc.so.6"));
}

TEST_MAIN(cmocka_unit_test(each_form_is_taken_apart_by_one_runtime),
          cmocka_unit_test(every_name_in_a_real_file_is_read_by_its_own_runtime),
          cmocka_unit_test(a_name_of_no_known_form_stays_whole),
          cmocka_unit_test(pieces_of_two_names_still_give_a_function),
          cmocka_unit_test(a_mapped_binary_gives_its_runtime_away))
