"""libjitbeacon-instrument: the exact call paths of programs built with -finstrument-functions."""

import re
from collections import Counter

import pytest

from harness.stage import REPOSITORY, tool

SOURCES = REPOSITORY / "tests/instrumented"
HOOKED = "-finstrument-functions"
AFTER_INLINING = "-finstrument-functions-after-inlining"
TRACE = ["--trace", "calls"]

PATHS = {
    "shapes": {";inlined": 3, ";inlined;leaf": 3, ";roomy": 3, ";roomy;leaf": 3, ";many": 3},
    "jumps": {";doomed": 400, ";doomed;thrower": 400}
    | dict.fromkeys((";leaf", ";roomy", ";roomy;leaf", ";compare"), 100),
    "dispatch": {";thrower": 10, ";leaf": 20, ";doomed": 10, ";doomed;thrower": 10},
    "unnest": {";nest" * depth: 1 for depth in range(1, 5)} | {";leaf": 1},
    "threads": {},
    "coroutines": {";leaf": 6},
}
ROOTS = {"worker": 3, "worker;leaf": 3, "worker;quit": 3}
ROOTS |= {"task": 2, "task;yield": 4, "task;yield;leaf": 4}
THROWS = {"main": 1, "main;leaf": 10, "main;catches_ints": 30, "main;catches_ints;leaf": 10} | {
    f"main;catches_ints;cleans{path}": 30
    for path in ("", ";passes", ";passes;thrower", ";~", ";~;leaf")
}


def paths_of(*scenes):
    paths = {f"main;{s}{path}": n for s in scenes for path, n in ({"": 1} | PATHS[s]).items()}
    return {"main": 1} | paths


def counted(box, *files):
    """Calls by path, in these files or else in the profile."""
    paths = Counter()
    for file in files or [box.profile]:
        stacks = box.stacks("--metric", "calls", file=file)
        paths.update({";".join(stack): count for stack, count in stacks.counts.items()})
    return dict(paths)


def by_function(paths):
    functions = Counter()
    for path, count in paths.items():
        functions[path.rpartition(";")[2]] += count
    return functions


def run_alone(box, *command, mode="calls", **env):
    """Without the recorder. Returns the result and the calls by path."""
    result = box.run(*command, env={"JITBEACON": mode} | env)
    files = sorted(box.dir.glob("*.calls"))
    assert files
    return result, counted(box, *files)


def libraries(box):
    return next((box.stage.dir / "prefix").rglob("libjitbeacon-instrument.so")).parent


def linking(box):
    return [f"-L{libraries(box)}", f"-Wl,-rpath,{libraries(box)}", "-ljitbeacon-instrument"]


def build(box, compiler, *flags, source="paths.c", output="program"):
    box.copy_in(SOURCES / source)
    box.run(tool(compiler), source, "-pthread", *flags, "-o", output)
    return box.dir / output


@pytest.fixture(scope="module")
def program(module_box):
    """It knows nothing of us."""
    return build(module_box, "gcc", "-O2", HOOKED)


@pytest.fixture
def preloaded(box):
    return {"LD_PRELOAD": str(libraries(box) / "libjitbeacon-instrument.so")}


@pytest.mark.parametrize(
    "compiler",
    ["gcc -O0", "gcc -O2", "clang-14 -O2", f"clang-14 -O2 {AFTER_INLINING}"],
)
def test_every_call_has_its_true_caller(box, compiler):
    expected = paths_of(*PATHS) | ROOTS
    if AFTER_INLINING in compiler:
        del expected["main;shapes;inlined"]
        expected["main;shapes;leaf"] = expected.pop("main;shapes;inlined;leaf")
    else:
        compiler += f" {HOOKED}"
    linked = build(box, *compiler.split(), *linking(box))
    assert run_alone(box, linked, *PATHS)[1] == expected


@pytest.mark.parametrize("compiler", ["g++", "clang++-14"])
def test_exceptions_close_the_calls_that_they_pass(box, preloaded, compiler):
    thrower = build(box, compiler, "-O1", HOOKED, source="throws.cpp")
    _, paths = run_alone(box, thrower, mode="timed", **preloaded)
    assert {re.sub(r"Guard::~Guard[^;]*", "~", path): n for path, n in paths.items()} == THROWS


def test_deep_recursion_is_counted_and_left(box, program, preloaded):
    box.run(program, "deep", env={"JITBEACON": "calls"} | preloaded)
    (file,) = box.dir.glob("*.calls")
    paths = counted(box, file)
    assert by_function(paths)["descend"] == 50000
    assert paths["main;deep;leaf"] == 1


def test_a_handler_that_interrupts_a_hook_is_counted(box, program, preloaded):
    result, paths = run_alone(box, program, "signals", **preloaded)
    signals, leaves = map(int, result.stdout.split())
    assert paths["main;signals;interrupted;leaf"] == leaves
    handled = {path: n for path, n in paths.items() if path.endswith("in_handler")}
    assert sum(handled.values()) == signals
    assert all(re.fullmatch(r"main;signals;interrupted(;leaf)?;handler;\w+", p) for p in handled)


def test_counting_goes_on_after_a_handler_jumps_out_of_a_hook(box, program, preloaded):
    _, paths = run_alone(box, program, "timeouts", **preloaded)
    assert paths["main;timeouts;roomy"] == paths["main;timeouts;roomy;leaf"] == 50


def test_an_instrumented_malloc_is_no_obstacle(box):
    linked = build(box, "gcc", HOOKED, "-DOWN_MALLOC", *linking(box))
    _, paths = run_alone(box, linked, *PATHS)
    assert by_function(paths)["malloc"] > 0
    assert {p: n for p, n in paths.items() if "malloc" not in p} == paths_of(*PATHS) | ROOTS


def test_a_static_program_switches_tracing_in_mid_call(box):
    flags = ["-static", "-DSWITCHES", f"-I{box.stage.dir}/prefix/include", *linking(box)]
    flags += ["-Wl,--wrap=pthread_create,--wrap=swapcontext"]
    # The installed archive of a sanitized build cannot be linked statically.
    archive = "libjitbeacon_unsanitized.a" if box.stage.is_sanitized else "libjitbeacon.a"
    linked = build(box, "gcc", HOOKED, *flags, box.copy_in(box.stage.build / archive))
    _, paths = run_alone(box, linked, "switches", mode="")
    assert paths == {"leaf": 2, "roomy": 2, "roomy;leaf": 2, "switch_to": 1}


def test_record_traces_a_program_that_was_only_compiled_for_it(box, program):
    result = box.record("sh", "-c", '"$0" jumps forks; true', program, flags=TRACE)
    forks = {f"main;forks{path}": 1 for path in ("", ";leaf", ";in_child", ";in_child;leaf")}
    assert counted(box) == paths_of("jumps") | forks
    assert "ld.so" not in result.stderr


def test_each_thread_has_the_path_that_started_it(box, program):
    box.record(program, "threads", flags=TRACE)
    report = box.jitbeacon("report", "--threads").stdout
    assert re.search(r"main\W+threads", report), report


OWN_HOOKS = """
#include <unistd.h>
void __cyg_profile_func_enter(void *function, void *site) { write(1, "(", 1); }
void __cyg_profile_func_exit(void *function, void *site) { write(1, ")", 1); }
"""


def test_record_leaves_a_program_its_own_hooks(box, program):
    box.write("hooks.c", OWN_HOOKS)
    box.run(tool("gcc"), "-shared", "-fPIC", "hooks.c", "-o", "hooks.so")
    linked = build(box, "gcc", HOOKED, box.dir / "hooks.so")
    assert box.record(linked, "threads", flags=TRACE).stdout.startswith("(((()(")
    script = f'echo "$LD_PRELOAD"; exec {program}'
    env = {"LD_PRELOAD": "./hooks.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    output = box.record("sh", "-c", script, flags=TRACE, env=env).stdout
    assert re.fullmatch(r"\./hooks\.so:.*\n\(\)", output)


def test_record_traces_a_sanitized_program(box):
    sanitized = build(box, "gcc", HOOKED, "-fsanitize=address")
    box.record("env", "ASAN_OPTIONS=detect_leaks=0", sanitized, "shapes", "unnest", flags=TRACE)
    assert counted(box) == paths_of("shapes", "unnest")


PICTURES = """
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_NO_SIMD
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>

int main(void)
{
    static unsigned char small[40 * 30 * 3], large[96 * 64 * 3];
    for (unsigned i = 0; i < sizeof small; i++)
        small[i] = i * i / 97;
    stbir_resize_uint8_srgb(small, 40, 30, 0, large, 96, 64, 0, 3, -1, 0);
    stbi_write_png("0", 96, 64, 3, large, 0);
    stbi_write_jpg("1", 96, 64, 3, large, 80);
    stbi_write_bmp("2", 96, 64, 3, large);
    stbi_write_tga("3", 96, 64, 3, large);
    for (char name[] = "0"; *name < '4'; ++*name)
        if (!stbi_load(name, &(int){0}, &(int){0}, &(int){0}, 4))
            return 1;
}
"""


@pytest.mark.extra
def test_a_real_program_has_the_counts_that_uftrace_finds(box):
    box.write("pictures.c", PICTURES)
    box.run(tool("gcc"), HOOKED, "pictures.c", "-lm", "-o", "pictures")
    box.run(tool("uftrace"), "record", "--no-libcall", "--no-event", "./pictures")
    report = box.run(tool("uftrace"), "report", "--no-event", "-f", "call").stdout
    theirs = {name: int(n) for n, name in re.findall(r"^ +(\d+) +(\w+)$", report, re.MULTILINE)}
    assert len(theirs) > 100
    box.record("./pictures", flags=TRACE)
    assert by_function(counted(box)) == theirs


def test_plug_ins_that_take_each_others_addresses_keep_their_names(box, preloaded):
    for name in ("alpha", "omega"):
        source = box.write(f"{name}.c", f"void {name}(void) {{}}")
        box.run(tool("gcc"), "-shared", "-fPIC", HOOKED, source, "-o", f"{name}.so")
    host = """#include <dlfcn.h>
    int main(void) {
        const char *names[] = {"./alpha.so", "alpha", "./omega.so", "omega"};
        for (int i = 0; i < 12; i += 2) {
            void *handle = dlopen(names[i % 4], RTLD_NOW);
            ((void (*)(void))dlsym(handle, names[i % 4 + 1]))();
            dlclose(handle);
        }
    }"""
    box.run(tool("gcc"), HOOKED, box.write("host.c", host), "-o", "host")
    expected = {"main": 1, "main;alpha": 3, "main;omega": 3}
    assert run_alone(box, "./host", **preloaded)[1] == expected
