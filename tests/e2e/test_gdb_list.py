"""The images that a process registers for debuggers name its code, and never name it wrongly."""

import re
import signal

import pytest

from harness.chains import (
    ANY,
    GENERATED,
    HOT,
    Truth,
    assert_three_to_one,
    assert_true_stacks,
    hot_phase,
    libraries_of_code,
)
from harness.cores import dump_core
from harness.marks import both_samplers
from harness.running import WITHOUT_LEAK_CHECK, attach
from harness.scripted import host, live_code, names, reach
from harness.stage import tool

extra = pytest.mark.extra
VANISHED = re.compile(r"(\d+) samples have no name because their code may have come and gone")


def play(box, *arguments, sampler="perf", program=None):
    command = [program or box.stage.program("gdb_jit"), *arguments]
    return box.record(*command, flags=["--sampler", sampler], env=WITHOUT_LEAK_CHECK)


def start(box, scenario):
    target = box.start(box.stage.program("gdb_jit"), scenario)
    target.wait_for_output("ready")
    return target


def loads(box):
    return names(box.json("code"))


def named_rightly(stacks, name):
    """How many samples are in gdb_jit's function `name`, once none is seen to be another's."""
    named = stacks.ending_in(name)
    others = named.called_by(rf"run_(?!{name}){ANY};")
    assert others.total == 0, f"these are not in {name}: {others}"
    return named.total


@both_samplers
def test_code_that_reuses_every_address_gets_its_own_name(box, sampler):
    play(box, "reuse", sampler=sampler)
    stacks = box.machine_stacks()
    assert named_rightly(stacks, "first") > 100
    assert named_rightly(stacks, "second") > 100
    assert set(loads(box)) == {"first", "second"}


@both_samplers
def test_code_that_is_gone_before_it_is_read_is_counted_and_not_misnamed(box, sampler):
    summary = play(box, "churn", sampler=sampler).stderr
    stacks = box.machine_stacks()
    named = named_rightly(stacks, "first") + named_rightly(stacks, "second")
    unnamed = stacks.ending_in(GENERATED).total
    assert named + unnamed > 100
    assert int(VANISHED.search(summary)[1]) == pytest.approx(unnamed, rel=0.4)


def test_a_process_that_ends_a_few_milliseconds_after_it_registers_is_named(box):
    """A busy machine may leave the recorder without a turn for that long, but not every time."""
    assert any(
        play(box, "brief") and box.machine_stacks().ending_in("first").total for _ in range(30)
    )


def test_a_child_starts_with_its_parents_code_and_replaces_only_its_own(box):
    play(box, "forks")
    stacks = box.machine_stacks()
    assert named_rightly(stacks, "first") > 220
    assert named_rightly(stacks, "second") > 40
    assert loads(box) == ["first", "second"]


def test_the_list_is_found_with_no_symbol(box):
    box.run(tool("strip"), "-o", "stripped", box.stage.program("gdb_jit"))
    play(box, "plain", program="./stripped")
    assert box.machine_stacks().ending_in("first").total > 100


def test_the_list_of_a_library_that_is_loaded_later_is_found(box):
    play(box, "in", box.stage.program("libgdb_jit_library.so"), "plain")
    assert named_rightly(box.machine_stacks(), "first") > 100


@pytest.mark.parametrize(
    ("scenario", "name"), [("map", "(LAMBDA (X) IN FIRST)"), ("dump", "first")]
)
def test_code_that_is_announced_twice_is_one_load_with_the_better_name(box, scenario, name):
    play(box, scenario)
    assert loads(box) == [name]
    assert box.machine_stacks().ending_in(re.escape(name)).total > 100


def test_the_librarys_own_images_add_no_loads(box):
    command = host(box, "load=one", "load=two", "await=end")
    target = box.start(*command, env={"JITBEACON": "gdb"})
    reach(target, "end")
    assert sorted(names(live_code(box, target.pid))) == ["one", "two"]


def test_a_list_with_a_loop_and_damaged_images_still_gives_the_sound_one(box):
    summary = play(box, "damaged").stderr
    assert "registered for debuggers is damaged" in summary
    assert "is larger than 1 GiB" in summary
    assert loads(box) == ["first"]


def test_an_old_entry_of_a_long_list_is_named_until_it_leaves_in_silence(box):
    target = start(box, "many")
    recorder = attach(box, target.pid)
    box.write("go", "")
    assert recorder.wait().status == 0
    stacks = box.machine_stacks()
    assert named_rightly(stacks, "first") > 150
    assert stacks.ending_in(GENERATED).total > 75


def test_stack_and_code_read_a_running_process_and_its_core(box):
    target = start(box, "spin")
    assert sorted(names(live_code(box, target.pid))) == ["first", "second"]
    live = box.jitbeacon("stack", "-p", target.pid, env=WITHOUT_LEAK_CHECK).stdout
    dead = box.jitbeacon("stack", dump_core(box, target, "gcore", signal.SIGSEGV)).stdout
    for shown in (live, dead):
        assert re.search(r"\bfirst\b.*\bmain\b", shown, re.DOTALL)


@extra
@pytest.mark.parametrize(
    ("version", "kind"),
    [(19, "orc"), (14, "orc"), (19, "orc-lazy"), (14, "orc-lazy"), (19, "mcjit")],
)
def test_lli_has_its_true_callers_with_names_and_lines(box, version, kind):
    source = box.copy_in(box.stage.workload("chain.c"))
    box.run(tool(f"clang-{version}"), "-O2", "-g", "-emit-llvm", "-c", source)
    box.record(tool(f"lli-{version}"), f"-jit-kind={kind}", "chain.bc", "0.8", flags=["-F", "9999"])
    entry = "llvm::MCJIT::runFunction" if kind == "mcjit" else "llvm::orc::runAsMain"
    stacks = hot_phase(box)
    assert_true_stacks(stacks, Truth(HOT, f"{entry};main;outer;middle;"))
    assert stacks.ending_in(GENERATED).share_of(stacks.ending_in(HOT)) <= 0.01
    assert_three_to_one(stacks)
    assert libraries_of_code(box) == {"LLVM"}
    assert box.json("code", "--findings") == []
    hot = [load for load in box.json("code") if load["name"] == "hot_a"]
    assert [load["file"] for load in hot] == [str(source)]


CPLUSPLUS = """
namespace shape {
static inline __attribute__((always_inline)) unsigned long grow(unsigned long x, long n)
{
    while (n--) x = x * 33 ^ x >> 3;
    return x;
}
template <class T> struct Box {
    __attribute__((noinline)) static T area(T x, long n) { return grow(x, n) + 1; }
};
}
int main(int count, char **) { return shape::Box<unsigned long>::area(count, count * 2e8) == 1; }
"""


@extra
@pytest.mark.parametrize(("kind", "dwarf"), [("orc", 5), ("mcjit", 4)])
def test_lli_shows_cplusplus_demangled_with_its_inlined_calls(box, kind, dwarf):
    box.write("shape.cpp", CPLUSPLUS)
    box.run(tool("clang++-19"), "-O1", f"-gdwarf-{dwarf}", "-emit-llvm", "-c", "shape.cpp")
    box.record(tool("lli-19"), f"-jit-kind={kind}", "shape.bc")
    inlined = box.stacks().ending_in("shape::grow")
    assert inlined.called_by("main;shape::Box<unsigned long>::area;").total > 30


@extra
def test_the_traces_of_cpythons_jit_are_named_by_their_functions(box, chain):
    box.record(*chain("python3.15 with its JIT"))
    stacks = hot_phase(box)
    # The rules that CPython gives a trace leave out the shim by which it is entered.
    assert_true_stacks(stacks, Truth(HOT, r"_PyEval_EvalFrameDefault(\.cold)?;"))
    unnamed = stacks.ending_in(f"{GENERATED}|py::jit:executor")
    assert unnamed.share_of(stacks.ending_in(HOT)) < 0.05
    optimized = [load for load in box.json("code") if load["tier"] == "optimized"]
    assert {("hot_a", 8), ("hot_b", 14)} <= {(load["name"], load["line"]) for load in optimized}


@extra
def test_the_image_of_qemus_whole_buffer_is_no_name(box, chain):
    summary = box.record(*chain("qemu")[:-1], "0.2").stderr
    assert "ran generated code without announcing it" in summary
    assert "code_gen_buffer" not in box.jitbeacon("export", "--format", "folded").stdout


@extra
def test_a_program_on_llvm_that_announces_nothing_is_told_of_the_adapter(box):
    script = 'exec env LD_PRELOAD=libLLVM-14.so.1 "$0" unlisted'
    summary = box.record("sh", "-c", script, box.stage.program("gdb_jit")).stderr
    assert "jb_llvm_attach" in summary
