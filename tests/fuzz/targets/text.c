/* The small parsers of text. */
#include "base/text.h"
#include "cli/values.h"
#include "formats/demangle.h"
#include "formats/kernel_symbols.h"
#include "harness/confinement.h"
#include "harness/outputs.h"
#include "harness/seeds.h"
#include "lib/knobs/pattern.h"
#include "lib/knobs/value.h"
#include "record/proc.h"
#include "report/selection.h"
#include "runtimes/knobs/tunable.h"
#include "tune/log.h"

static char *text_of(struct input input)
{
    return must_allocate(strndup((const char *)input.data, input.size));
}

static bool read_name(struct input input)
{
    AUTO(free) char *raw = text_of(input);
    struct code_name name;
    runtime_parse_name(raw, &name);
    free(xformat("%.*s %.*s", (int)name.function.length,
                 name.function.length ? name.function.text : "", (int)name.file.length,
                 name.file.length ? name.file.text : ""));
    free((input.variant % 2 ? demangle_signature : demangle_symbol)(raw));
    free(text_shell_word(raw));
    free(text_valid_utf8(raw));
    AUTO(free) char *printable = text_printable(raw);
    REQUIRE(!strpbrk(printable, "\a\n\r\x1b"));
    runtime_of_binary(raw);
    return name.function.length;
}

struct naming {
    struct event_sink sink;
    struct seeds *seeds;
    size_t load_count;
};

static void take_name(struct event_sink *sink, const struct event *event)
{
    struct naming *naming = (struct naming *)sink;
    if (event->kind != EVENT_CODE_LOAD)
        return;
    size_t number = ++naming->load_count;
    if (powerof2(number) && *event->load.name)
        add_text_seed(naming->seeds, event->load.name);
}

/* A few from all through each file. */
static void seed_names(struct seeds *seeds)
{
    static const char *const files[] = {
        "cpython.jitdump", "dotnet.map", "erlang-excerpt.jitdump", "java.map",
        "julia.jitdump",   "moarvm.map", "node26-excerpt.jitdump", "php.map",
        "ruby-yjit.map"};
    static const char *const names[] = {"JS:*f file:///my%20app/a.mjs:2:3",
                                        "JS:wasm-function[3]-3-turbofan",
                                        "RegExp.< src: 'a+' flags: 'g'",
                                        "py::jit:7:A.f:/a.py",
                                        "__orc_lcl._ZL3hotv.12",
                                        "_ZN5shape4areaIiEEvT_.cold@plt",
                                        "TRACE_12::a.lua:3",
                                        "_D3app4mainFiZv",
                                        "_ZN4core3fmt5write17h0123456789abcdefE"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        add_text_seed(seeds, names[i]);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO(free) char *path = xformat(TESTS_SOURCE_DIR "/data/%s.zst", files[i]);
        struct naming naming = {{take_name}, .seeds = seeds};
        REQUIRE(!source_read(path, &naming.sink, NULL));
    }
}

static void count_mapping(void *count, const struct observed_mapping *mapping)
{
    free(proc_path_before_deletion(mapping->file.path));
    ++*(size_t *)count;
}

static bool read_proc(struct input input)
{
    (void)input;
    size_t mappings = 0;
    uint64_t lead_ns;
    char name[THREAD_NAME_BYTES];
    struct proc_stat stat;
    struct proc_identity identity = {0};
    free(proc_read_strings(IMAGINARY_PID, "cmdline"));
    proc_read_name(IMAGINARY_PID, name);
    proc_read_clock_lead(IMAGINARY_PID, &lead_ns);
    proc_read_identity(IMAGINARY_PID, &identity);
    proc_list_mappings(IMAGINARY_PID, count_mapping, &mappings);
    return proc_read_stat(IMAGINARY_PID, &stat) || mappings || identity.inner_pid;
}

static void seed_proc(struct seeds *seeds)
{
    add_text_seed(seeds, "7 (a) b) S 1 7 7 0 -1 4194304 1 0 0 0 0 0 0 0 20 0 1 0 12345 0\n");
    add_text_seed(seeds, "monotonic 1 2\nTgid:\t7\nUid:\t1\t1\t1\t1\nNStgid:\t7\t1\nNSpid:\t7\n");
    add_text_seed(seeds, "1000-2000 r-xp 00001000 08:01 12  /a b (deleted)\n"
                         "2000-3000 rwxs 00000000 00:00 0 \n");
}

static bool read_kernel_symbols(struct input input)
{
    struct kernel_symbols *symbols =
        (input.variant % 2 ? kernel_symbols_open : kernel_symbols_open_copy)(input_file());
    size_t found = 0;
    for (uint64_t i = 0; i < 8; i++) {
        uint64_t address = UINT64_C(0xffffffff81000000) + 16 * i;
        struct native_symbol symbol;
        if (kernel_symbols_find(symbols, address, &symbol))
            found += strlen(symbol.name);
    }
    kernel_symbols_close(symbols);
    return found;
}

static void seed_kernel_symbols(struct seeds *seeds)
{
    add_text_seed(seeds, "0000000000000000 A fixed\nffffffff81000000 T _text\n"
                         "ffffffff81000000 T startup\nffffffff81000020 t helper\n"
                         "ffffffff81000040 T _etext\nffffffff81000050 D data\n"
                         "ffffffffc0000000 t probe\t[driver]\n");
}

/* A knob's value, a pattern, or the value of an option. */
static bool read_setting(struct input input)
{
    AUTO(free) char *text = text_of(input);
    struct jbi_shown_knob knob = {.type = input.variant % 4,
                                  .min = -1e15,
                                  .max = 1e15,
                                  .choice_count = 2,
                                  .choices = "fast\0small"};
    double value, again;
    char shown[JBI_VALUE_TEXT_BYTES];
    if (knob.type == JB_KNOB_BOOLEAN || knob.type == JB_KNOB_CHOICE)
        knob.min = 0, knob.max = 1;
    if (jbi_knob_parse(&knob, text, &value) == 0)
        REQUIRE(jbi_knob_parse(&knob, jbi_knob_text(&knob, value, shown), &again) == 0 &&
                again == value);
    if (input.size < JBI_REQUEST_TEXT_BYTES) {
        struct jbi_pattern pattern = jbi_pattern_of(text);
        jbi_pattern_fits(&pattern, text, text, 3);
        jbi_pattern_fits(&pattern, "hot_aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "/app/a.js", 3);
    }
    name_matches(text, "hot_aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa");
    __typeof__(value_time) *const readers[] = {value_count, value_limit, value_percent,
                                               value_growth, value_duration};
    uint64_t target;
    succeeded(readers[input.variant / 4 % COUNT_OF(readers)](
        &(struct option_spec){"option", .target = &target, .max = INT32_MAX}, text));
    return *text;
}

static void seed_settings(struct seeds *seeds)
{
    static const char *const texts[] = {"12", "-1.5e3", "on", "Small", "200ms", "h?t*@*.js:3"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        add_text_seed(seeds, texts[i]);
}

/* What the library writes at exit, for tune. */
static bool read_summary(struct input input)
{
    scratch_write("1.summary", input.data, input.size);
    struct statistics statistics = {0};
    struct knob_space space = {0};
    declared_tunable.collect(scratch_directory(), &statistics, &space);
    for (const struct knob *knob = space.knobs; knob < space.knobs + space.count; knob++)
        if (knob->choices)
            REQUIRE(knob->choices[(size_t)knob->max]);
    arena_free(&space.storage);
    return space.count && statistics.count;
}

static void seed_summary(struct seeds *seeds)
{
    add_text_seed(seeds, "total\tcompiles\t12\nknob\tdepth\tinteger\t0\t1\t9\t3\t3\n"
                         "knob\tmode\tchoice\t0\t0\t1\t0\t1\tfast\tsmall\n"
                         "knob\tinline\tboolean\t0\t0\t1\t1\t1\n");
}

static bool read_tune_log(struct input input)
{
    (void)input;
    CLEANUP(log_close) struct tune_log log = {0};
    if (!succeeded(log_open(&log, input_file())) ||
        !succeeded(log_begin(&log, json_pack("{ss}", "type", "start"), true)))
        return false;
    json_auto_t *settings = json_object();
    struct logged_run run;
    for (size_t left = log_count_baselines(&log); left; left--)
        log_play_back(&log, PHASE_BASELINE, settings, &run);
    return log.played;
}

static void seed_tune_log(struct seeds *seeds)
{
    add_text_seed(seeds, "{\"type\":\"start\"}\n{\"type\":\"run\",\"phase\":\"baseline\","
                         "\"settings\":{},\"status\":\"ok\",\"seconds\":1.5,\"spent\":2,"
                         "\"stretch\":1,\"statistics\":{\"compiles\":3}}\n");
}

TARGET(text, {"names", read_name, seed_names}, {"/proc", read_proc, seed_proc},
       {"kallsyms", read_kernel_symbols, seed_kernel_symbols},
       {"settings", read_setting, seed_settings}, {"summaries", read_summary, seed_summary},
       {"tune's log", read_tune_log, seed_tune_log});
