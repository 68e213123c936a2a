"""Large and real programs."""

import pytest

from harness.chains import assert_whole
from harness.stage import tool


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
    assert "early_" in box.jitbeacon("report").stdout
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
