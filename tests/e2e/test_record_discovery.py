"""record finds the code that a JIT announces, and believes only the JIT's own files."""

import os
import re
from pathlib import Path

import pytest

from harness.marks import both_formats
from harness.sandbox import isolated
from harness.sink_host import host, loads, names

# Where `jit once` puts its code.
FALSE_MAP = "200000000000 1000 impostor\n"
UNNAMED = r"\[.*0x200000000000.*\]"


def assert_named(box, *names):
    stacks = box.machine_stacks().through("call_code")
    for name in names:
        assert stacks.through("_start", "main").ending_in(name).total > 100
    assert stacks.named().share_of(stacks) >= 0.95


@both_formats
def test_code_in_a_memfd_that_is_mapped_twice_is_named(box, how):
    box.record_isolated(box.stage.program("jit"), "memfd", how)
    assert_named(box, "in_memfd")


@both_formats
def test_code_in_three_regions_is_named_with_no_path_given(box, how):
    result = box.record_isolated(box.stage.program("jit"), "regions", how)
    assert_named(box, "region_0", "region_1", "region_2")
    assert not re.search("ELF|warning", result.stderr), "a mapped jitdump is no library"


@both_formats
def test_a_jit_that_is_pid_1_with_its_own_tmp_is_named_from_outside(box, how):
    box.record(*isolated('JIT_DIR=/tmp exec "$@"', box.stage.program("jit"), "once", how))
    assert_named(box, "only")


@pytest.mark.parametrize(
    ("scenario", "how"),
    [("presized", "dump"), ("presized", "map"), ("rewritten", "map"), ("renamed", "map")],
)
def test_a_file_is_followed_though_it_is_not_appended_to(box, scenario, how):
    result = box.record_isolated(box.stage.program("jit"), scenario, how)
    assert_named(box, "step_0", "step_1_longer", "step_2_longer_still")
    assert "warning" not in result.stderr


def test_a_silent_jit_is_shown_by_address_with_a_hint(box):
    result = box.record(box.stage.program("jit"), "once", "none")
    assert box.machine_stacks().through("_start", "call_code").ending_in(UNNAMED).total > 200
    assert re.search("jitdump|perf map", result.stderr)


def test_the_programs_own_jitdump_stays_whole(box):
    box.record(box.stage.program("minijit"), "-f", "-n", "50000", "-s", "1")
    [dump] = box.dir.glob("jit-*.dump")
    assert dump.read_bytes().count(b"early_") == 50000


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
@pytest.mark.parametrize("offset", [-5, 100000])
@pytest.mark.parametrize("who", ["jit", "both"])
def test_a_time_namespace_changes_no_name(box, who, offset, sampler):
    unshare = ["unshare", "--map-root-user", "--time", f"--monotonic={offset}", "--fork"]
    jit = [box.stage.program("minijit"), "-r", "-n", "3", "-s", "0.6"]
    flags = ["--sampler", sampler]
    if who == "jit":
        result = box.record(*unshare, *jit, flags=flags)
    else:
        result = box.run(*unshare, *box.record_argv(*jit, flags=flags))
    assert "CLOCK_MONOTONIC" not in result.stderr
    stacks = box.machine_stacks()
    for half in ("early", "late"):
        assert stacks.ending_in(rf"{half}_\d").share_of(stacks) > 0.15


def start_waiting(box, how):
    """Returns the recorder, and the path of the perf map of a JIT that has compiled nothing yet."""
    recorder = box.start(*box.record_argv(box.stage.program("jit"), "after-go", how))
    recorder.wait_for_output("\n")
    return recorder, Path(f"/tmp/perf-{int(recorder.stdout)}.map")


def finish(box, recorder):
    box.write("go", "")
    assert recorder.wait(timeout=30).status == 0


def test_the_programs_own_perf_map_stays_whole(box):
    recorder, path = start_waiting(box, "map")
    box.remove_at_end(path)
    finish(box, recorder)
    assert_named(box, "only")
    assert path.read_text() == "200000000000 13 only\n"


def plant_link(box, path):
    path.symlink_to(box.write("target", FALSE_MAP))
    box.give(path)


def plant_pipe(box, path):
    os.mkfifo(path)
    box.give(path)


def plant_foreign(_, path):
    if os.geteuid() != 0:
        pytest.skip("needs root, to make a file of another user")
    with path.open("x") as file:
        file.write(FALSE_MAP)
    os.chown(path, 54321, 54321)


@pytest.mark.parametrize(
    "plant",
    [plant_link, plant_pipe, plant_foreign, pytest.param(plant_foreign, marks=pytest.mark.root)],
)
def test_a_map_that_the_program_did_not_write_is_neither_believed_nor_removed(box, plant):
    recorder, path = start_waiting(box, "none")
    plant(box, path)
    planted = box.remove_at_end(path).lstat()
    finish(box, recorder)
    assert box.machine_stacks().ending_in(UNNAMED).total > 200
    assert (path.lstat().st_ino, path.lstat().st_size) == (planted.st_ino, planted.st_size)


@pytest.mark.parametrize(("how", "name"), [("none", UNNAMED), ("map", "only")])
def test_a_map_of_an_earlier_process_with_the_same_pid_is_neither_believed_nor_removed(
    box, how, name
):
    # In a new namespace the program's pid is known to be small.
    script = f"""for pid in $(seq 50); do printf '{FALSE_MAP}' >/tmp/perf-$pid.map; done
                 sleep 0.1; "$@"; ls /tmp"""
    result = box.run(*isolated(script, *box.record_argv(box.stage.program("jit"), "once", how)))
    stacks = box.machine_stacks()
    assert stacks.ending_in(name).total > 200
    assert stacks.through("impostor").total == 0
    assert len(result.stdout.split()) == 50


def test_100_functions_of_11_bytes_back_to_back_are_all_named_and_unwound(box):
    runs = [f"run:{11 * n}:4" for n in range(100)]
    box.record(*host(box, *loads(100, kind="frameless", stride=11), *runs), flags=["-F", "4999"])
    generated = box.machine_stacks().ending_in(r"fn_\d+|\[.*code.*\]")
    assert {stack[-1] for stack in generated.counts} == set(names(100))
    assert generated.whole().called_by("main;run;").total == generated.total
