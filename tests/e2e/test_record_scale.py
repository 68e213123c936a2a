"""Large and real programs."""

import pytest

from harness.chains import assert_whole
from harness.stage import tool
from harness.survivor import SAMPLERS, assert_unharmed, survivor

pytestmark = pytest.mark.slow


@pytest.mark.extra
@pytest.mark.parametrize("node", ["node", "node26"])
def test_the_typescript_compiler_is_named_and_unwound_and_leaves_only_the_profile(box, node):
    typescript = box.stage.npm_package("typescript")
    tsc = [
        typescript / "bin/tsc",
        "--noEmit",
        "--target",
        "es2020",
        typescript / "lib/typescript.d.ts",
    ]
    # The compiler's own cache would be a file in /tmp.
    box.record(tool(node), *tsc, env={"NODE_DISABLE_COMPILE_CACHE": "1"})
    stacks = box.machine_stacks()
    assert stacks.named().share_of(stacks) >= 0.99
    assert_whole(stacks)
    checking = stacks.whole().through("checkSourceFile")
    assert checking.share_of(stacks) >= 0.05
    assert checking.through("node::Start", "executeCommandLine").share_of(checking) >= 0.99
    assert (box.files(), box.left_in_tmp()) == (["jitbeacon.jbp"], [])


def test_200000_functions_are_named_with_no_file_for_each(box):
    box.record(box.stage.program("minijit"), "-f", "-n", "200000")
    stacks = box.machine_stacks().through("run_phase", "jit_outer")
    assert stacks.total > 20
    assert stacks.ending_in(r"early_\d+|jit_.*").share_of(stacks) >= 0.99
    assert len(box.json("code")) == 200002
    assert "early_" in box.run("prlimit", "--cpu=10", box.stage.jitbeacon, "report").stdout
    assert len(box.files()) == 2, "the profile, and the program's own jitdump"
    assert (box.left_in_tmp(), list(box.home.iterdir())) == ([], [])


def test_a_slot_that_is_recompiled_1000_times_is_named_by_the_body_that_ran(box):
    box.record(box.stage.program("jit"), "recompile", "dump")
    stacks = box.machine_stacks()
    assert stacks.ending_in("last").total > 100
    # The program runs one body in 499.
    ran = [int(stack[-1].removeprefix("body_")) for stack in stacks.ending_in("body_.*").counts]
    assert ran
    assert [number for number in ran if number % 499] == []


def test_a_million_recompilations_take_the_recorder_under_100_mb(box):
    if box.stage.is_sanitized:
        pytest.skip("ASan holds on to freed memory")
    record = box.record_argv(box.stage.program("jit"), "recompile", "dump")
    box.run(tool("time"), "--format=%M", "--output=peak", *record)
    assert int((box.dir / "peak").read_text()) * 1024 < 100e6


def test_hundreds_of_short_processes_need_few_descriptors(box):
    script = 'for i in $(seq 200); do "$0" -f -n 10 -s 0.002; done >/dev/null; "$1" once dump'
    programs = [box.stage.program("minijit"), box.stage.program("jit")]
    box.run("prlimit", "--nofile=128", *box.record_argv("sh", "-c", script, *programs))
    assert box.machine_stacks().ending_in("only").total > 200


def record_in_bounded_memory(box, command, *flags):
    """With the usual soft limit on descriptors as the hard one. Returns the summary."""
    timed = ["prlimit", "--nofile=1024", tool("time"), "--quiet", "--format=%M", "--output=peak"]
    result = box.run(*timed, *box.record_argv(*command, flags=flags), status=None, timeout=900)
    assert_unharmed(result.stdout, result.status)
    peak = int((box.dir / "peak").read_text()) * 1024
    print(f"{result.stderr}{peak / 1e6:.0f} MB at most")
    assert box.stage.is_sanitized or peak < 100e6
    assert box.left_in_tmp() == []
    return result.stderr


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_many_threads_at_once_are_sampled(box, size, sampler):
    count = size(200, 1000)
    command = survivor(box, "threads", "library", count)
    record_in_bounded_memory(box, command, "--sampler", sampler)
    stacks = box.machine_stacks()
    working = stacks.through("work_among_many", "shared_0")
    # ptrace knows how long a thread has run, even if it had no processor on which to catch it.
    uncaught = stacks.ending_in(r"\[unknown\]")
    assert working.total + uncaught.total == pytest.approx(2 * count, rel=0.4)
    assert working.total > (1.2 * count if sampler == "perf" else 10)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("how", ["library", "dump"])
def test_each_of_many_short_processes_has_its_own_code(box, size, sampler, how):
    count = size(100, 10_000)
    command = survivor(box, "processes", how, count)
    record_in_bounded_memory(box, command, "--sampler", sampler, "-F", "2000")
    children = box.machine_stacks().through("run_own_code")
    named = children.ending_in(r"child_\d+")
    assert named.total > 0.2 * count
    assert children.ending_in(r"\[.*code.*\]").share_of(named) < 0.02
    assert max(named.counts.values()) < 30, "one child's name went to others"
    assert len({load["name"] for load in box.json("code")}) >= 0.99 * count


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_endless_recompiling_through_the_library_misnames_nothing(box, size, sampler):
    command = survivor(box, "recompile", "library", size(50_000, 1_000_000))
    record_in_bounded_memory(box, command, "--sampler", sampler)
    stacks = box.machine_stacks()
    assert stacks.ending_in("last_0").total > 10
    ran = [int(stack[-1].removeprefix("body_")) for stack in stacks.ending_in("body_.*").counts]
    assert ran
    assert [number for number in ran if number % 499] == []
