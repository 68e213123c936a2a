"""The LLVM adapter and its examples, as an author would try them."""

import re
import signal

import pytest

from harness.chains import assert_whole
from harness.sandbox import isolated
from harness.stage import REPOSITORY, tool
from test_instrument import SOURCES, THROWS, counted
from test_lib_gdb import TRACED, Gdb, Lldb
from test_lib_perf import perf
from test_lib_perf import record as perf_record

pytestmark = pytest.mark.extra

GUEST = REPOSITORY / "examples/llvm/guest.c"
LINKERS = ["mcjit", "rtdyld", "jitlink"]
EVERY = [(linker, version) for linker in LINKERS for version in (14, 19)]
# For what is slow: each of these has every linker and both versions, and together they have all.
HALF, OTHER_HALF = [EVERY[i] for i in (0, 3, 4)], [EVERY[i] for i in (1, 2, 5)]


def each(pairs):
    return pytest.mark.parametrize(("linker", "version"), pairs)


def line_of(text):
    lines = GUEST.read_text().split("\n")
    return next(number for number, line in enumerate(lines, start=1) if text in line)


class Llvm:
    """Commands that use the installed libraries."""

    def __init__(self, box):
        self.stage = box.stage
        self.prefix = box.stage.dir / "prefix"
        self.libraries = next(self.prefix.glob("lib*/libjitbeacon.so")).parent
        box.copy_in(GUEST)
        # Each linker meets both versions of DWARF.
        self.guests = {14: box.dir / "dwarf4.bc", 19: box.dir / "dwarf5.bc"}
        for dwarf, guest in zip((4, 5), self.guests.values(), strict=True):
            flags = ["-O2", f"-gdwarf-{dwarf}", "-emit-llvm", "-c"]
            box.run(tool("clang-14"), *flags, "guest.c", "-o", guest)

    def require(self, version):
        if not (self.libraries / f"libjitbeacon-llvm-{version}.so").exists():
            pytest.fail(f"the build found no LLVM {version}: scripts/test --all installs it")

    def example(self, linker, version, *arguments):
        self.require(version)
        return [self.stage.example(f"llvm-{linker}-{version}"), self.guests[version], *arguments]

    def host(self, name, version, *arguments):
        self.require(version)
        return [self.stage.program(f"llvm_{name}_{version}"), *arguments]


@pytest.fixture(scope="module")
def llvm(module_box):
    return Llvm(module_box)


@pytest.fixture(autouse=True)
def _find_libraries(box, llvm):
    box.env["LD_LIBRARY_PATH"] = str(llvm.libraries)


@each(EVERY)
def test_linked_code_is_announced_and_withdrawn(box, llvm, linker, version):
    """tests/llvm/adapter_test.c: linkages, relocation, trackers, failed links and threads."""
    assert "PASSED" in box.run(*llvm.host("adapter", version, linker)).stderr


@each(EVERY)
def test_a_crash_trace_names_an_internal_function(box, llvm, linker, version):
    result = box.run(*llvm.example(linker, version, "crash"), status=-signal.SIGILL)
    assert re.findall(r" (\w+)\+0x\w+ at \S*/guest\.c:(\d+) \[jit\]", result.stderr) == [
        ("give_up", str(line_of("__builtin_trap"))),
        ("main", str(line_of("return give_up"))),
    ]
    assert "__libc_start_main" in result.stderr


@each(EVERY)
def test_record_splits_the_time_between_inlined_calls(box, llvm, linker, version):
    box.record(*llvm.example(linker, version, "0.4"), flags=["-F", "4999"])
    stacks = box.stacks()
    hot = stacks.ending_in("hot_[ab]")
    unnamed = stacks.ending_in(r"\[generated code.*")
    assert hot.total > 1200
    assert unnamed.share_of(hot) <= 0.01
    assert hot.called_by("main;main;outer;middle;").whole().share_of(hot) >= 0.99
    assert hot.ending_in("hot_a").share_of(hot) == pytest.approx(0.75, abs=0.05)


@each(OTHER_HALF)
def test_code_at_a_reused_address_keeps_its_own_samples_and_callers(box, llvm, linker, version):
    result = box.record(*llvm.host("reuse", version, linker), flags=["-F", "4999"])
    addresses = result.stdout.split()
    assert len(set(addresses)) < len(addresses), "no address was reused"
    turns = box.stacks().ending_in(r"turn_\d")
    assert turns.called_by("main;").whole().share_of(turns) >= 0.99
    for turn in range(6):
        share = turns.ending_in(f"turn_{turn}").share_of(turns)
        assert share == pytest.approx((3 if turn % 2 else 1) / 12, rel=0.5)
    assert "announc" not in result.stderr


@pytest.mark.parametrize(
    ("debugger", "linker", "version"),
    [*((Gdb, *pair) for pair in HALF), *((Lldb, *pair) for pair in OTHER_HALF)],
)
def test_a_pending_breakpoint_stops_with_source_lines(box, llvm, debugger, linker, version):
    program, *arguments = llvm.example(linker, version, "0")
    commands = [debugger.break_at_line("guest.c", line_of("x >> 5")), "run", "bt"]
    output = box.run(*debugger.argv(commands, program, arguments), env=TRACED).stdout
    frames = [
        f"{name.split(' [inlined] ')[-1]} {place.split('/')[-1]}"
        for name, place in debugger.FRAME.findall(output)
        if "guest.c" in place
    ]
    assert frames[-4:] == [
        f"hot_b guest.c:{line_of('x >> 5')}",
        f"middle guest.c:{line_of('return hot_b')}",
        f"outer guest.c:{line_of('return middle')}",
        f"main guest.c:{line_of('x = outer')}",
    ], output


@each(OTHER_HALF)
def test_perf_annotate_shows_source_and_relocated_code(box, llvm, linker, version):
    perf_record(box, *llvm.example(linker, version, "0.1"), flags=(), env={"JITBEACON": "jitdump"})
    listing = perf(box, "annotate", "--stdio", "-s", "middle")
    assert "x = (x * x) ^ (x >> 3) ^ i;" in listing
    shares = re.findall(r"^\s*(\d+\.\d+) +:\s+[0-9a-f]+:\s+\w+", listing, re.MULTILINE)
    assert sum(map(float, shares)) > 99
    # perf keeps a file for each function. Unrelocated, a call goes to 0 or to the next instruction.
    code = box.run(tool("objdump"), "-d", *box.dir.glob("jitted-*.so")).stdout
    assert re.search(r"movabs \$0x[0-9a-f]{9}|e8 .*\tcall", code)
    assert not re.search(r"movabs \$0x0,|e8 00 00 00 00", code)


LISP_CALLERS = ";".join(
    map(
        re.escape,
        [
            *("main", "core::eval", "core::funcall<int>", "COMMON-LISP-USER::RUN ALL"),
            *("cc_apply", "core::funcall<int>"),
            "(METHOD SHARED-INITIALIZE :AFTER (STANDARD-OBJECT T))",
            *("cc_apply", "core::funcall<int>", "(LAMBDA (X) IN RUN ALL)"),
            *("(FLET NEXT STEP)", ""),
        ],
    )
)


@pytest.mark.parametrize("way", ["adapter", "gdb"])
@each([("rtdyld", 14), ("jitlink", 19)])
def test_a_lisp_with_a_runtime_in_cpp_has_whole_named_stacks(box, llvm, linker, version, way):
    command = llvm.host("lisp", version, box.stage.workload("lisp.ll"), linker, way, "0.4")
    box.record_isolated(*command)
    running = box.stacks().ending_in(r"core::next|_ZN4core.*|\([A-Z].*|\[generated code.*")
    assert running.total > 200
    assert_whole(running)
    true = running.ending_in("core::next").called_by(LISP_CALLERS)
    assert true.share_of(running) >= 0.99, running.without(true)
    lambdas = [code for code in box.json("code") if "LAMBDA" in code["name"]]
    assert [(code["file"], code["line"]) for code in lambdas] == [("/src/run all.lisp", 30)]


@each(HALF)
def test_generated_code_still_catches_with_the_unwind_sink(box, llvm, linker, version):
    command = llvm.host("lisp", version, box.stage.workload("lisp.ll"), linker, "adapter", "0")
    assert box.run(*isolated('"$@"', *command), env={"JITBEACON": "unwind"}).stdout == "caught 7\n"


def test_the_installed_source_needs_only_installed_files(box, llvm):
    shim = llvm.prefix / "share/jitbeacon/llvm/shim.cpp"
    flags = box.run(tool("llvm-config-19"), "--cxxflags").stdout.split()
    needed = box.run(tool("g++"), *flags, f"-I{llvm.prefix}/include", "-MM", shim).stdout
    assert f"{llvm.prefix}/include/jitbeacon/llvm.h" in needed
    assert f"{shim.parent}/linked_object.h" in needed


def run_counted(box, llvm, linker, version, ir, status=0):
    box.run(*llvm.host("counted", version, linker, ir), env={"JITBEACON": "calls"}, status=status)
    (file,) = box.dir.glob("*.calls")
    return file


@each(HALF)
def test_instrumented_calls_keep_their_paths_through_inlining(box, llvm, linker, version):
    source = box.copy_in(SOURCES / "throws.cpp")
    flags = ["-O1", "-g", "-fPIC", "-Xclang", "-disable-llvm-passes", "-DCALLED=", "-emit-llvm"]
    box.run(tool(f"clang++-{version}"), *flags, "-S", source.name, "-o", "throws.ll")
    file = run_counted(box, llvm, linker, version, "throws.ll")
    paths = {re.sub(r"Guard::~Guard[^;]*", "~", p): n for p, n in counted(box, file).items()}
    assert paths == {path: 3 * count for path, count in THROWS.items()}
    line = source.read_text().split("\n").index("CALLED void passes(int kind)") + 1
    assert f"throws.cpp:{line}" in box.jitbeacon("report", file).stdout


@each(OTHER_HALF)
def test_instrumented_tail_calls_and_unwinding_are_exact(box, llvm, linker, version):
    ir = box.copy_in(REPOSITORY / "tests/llvm/counted.ll")
    assert counted(box, run_counted(box, llvm, linker, version, ir, status=3)) == {
        "main": 3,
        "main;square": 6,
        "main;even": 1500003,
        "main;odd": 1500000,
        "main;spin": 3000000,
        "main;wants_double": 3,
        "main;wants_double;passes": 3,
    }
