"""A sample is named by the code that was at its address, in its process, at its moment."""

import re
import struct

import pytest

from harness.marks import both_formats
from harness.sandbox import isolated
from harness.stage import tool


@both_formats
@pytest.mark.parametrize("scenario", ["reuse", "overwrite"])
def test_two_functions_that_share_an_address_get_half_each(box, how, scenario):
    box.record_isolated(box.stage.program("jit"), scenario, how)
    stacks = box.machine_stacks()
    assert stacks.through("first_phase", "second").total == 0
    assert stacks.through("second_phase", "first").total == 0
    assert stacks.ending_in("first").share_of(stacks) == pytest.approx(0.5, abs=0.1)
    assert stacks.ending_in("second").share_of(stacks) == pytest.approx(0.5, abs=0.1)


def test_a_bare_map_gives_the_later_name_and_reports_the_overlap(box):
    box.run(*isolated('"$@"; cp /tmp/perf-*.map .', box.stage.program("jit"), "reuse", "map"))
    [path] = box.dir.glob("perf-*.map")
    assert "overlap" in box.jitbeacon("code", path).stderr
    assert (
        box.jitbeacon("symbolize", "-f", "-e", path, "200000000004").stdout.split()[0] == "second"
    )


@both_formats
def test_a_forked_child_keeps_the_names_it_inherited(box, how):
    box.record_isolated(box.stage.program("jit"), "fork", how)
    stacks = box.machine_stacks()
    child = stacks.through("in_child")
    assert child.ending_in("inherited").share_of(child) >= 0.9
    assert child.ending_in("parent_only").total == 0
    assert stacks.ending_in("parent_only").total > 150


def test_what_a_child_adds_to_its_parents_jitdump_is_the_childs_code(box):
    box.record_isolated(box.stage.program("jit"), "heir", "dump")
    stacks = box.machine_stacks()
    assert stacks.through("in_child").ending_in("childs").total > 200
    assert stacks.through("in_child", "parents").total == 0
    assert stacks.ending_in("parents").total > 200


@both_formats
@pytest.mark.parametrize(("scenario", "after"), [("exec", "only"), ("exec-silent", r"\[.*")])
def test_names_do_not_survive_an_exec(box, how, scenario, after):
    box.record_isolated(box.stage.program("jit"), scenario, how)
    stacks = box.machine_stacks()
    assert stacks.through("run_once", "before_exec").total == 0
    assert stacks.through("run_once").ending_in(after).total > 200
    assert stacks.through("run_then_exec", "only").total == 0
    assert stacks.ending_in("before_exec").total > 200


def assert_phases_meet_at(box, seconds):
    before, after = (box.machine_stacks(flag, f"{seconds:.6f}") for flag in ("--to", "--from"))
    assert before.through("late_.*").total == 0
    assert after.through("early_.*").total == 0
    assert before.ending_in("early_.*").share_of(before) > 0.02
    assert after.ending_in("late_.*").share_of(after) > 0.02


def load_time_ns(box, name):
    """Since the start of the profile."""
    return next(load["time_ns"] for load in box.json("code") if load["name"] == name)


def test_minijit_with_a_jitdump_gives_no_sample_a_name_from_the_wrong_phase(box):
    box.record(box.stage.program("minijit"), "-f", "-r")
    assert_phases_meet_at(box, load_time_ns(box, "late_0") / 1e9)


def test_minijit_with_a_perf_map_gives_no_sample_a_name_from_the_wrong_phase(box):
    box.record_isolated(box.stage.program("minijit"), "-f", "-r", "-a", "map")
    # A map has no times, so this bisects for the first sample that is called late.
    low, high = 0.1, box.json("report")["duration_ns"] / 1e9
    while high - low > 0.0002:
        middle = (low + high) / 2
        has_late = box.machine_stacks("--to", f"{middle:.6f}").through("late_.*").total
        low, high = (low, middle) if has_late else (middle, high)
    assert_phases_meet_at(box, low)


@pytest.mark.parametrize("node", ["node", pytest.param("node26", marks=pytest.mark.extra)])
def test_churn_gives_no_sample_a_name_from_the_wrong_phase(box, node):
    # The small jitdump that is written first ties the profile's times to the program's clock.
    programs = [box.stage.program("jit"), tool(node), box.stage.workload("churn.js")]
    result = box.record("sh", "-c", '"$0" once dump; "$1" "$2" 2', *programs)
    [dump] = box.dir.glob("dump-*/jit-*.dump")
    [stamp_ns] = struct.unpack_from("<Q", dump.read_bytes(), 48)
    start_ns = stamp_ns - load_time_ns(box, "only")
    switch_ns = int(re.search(r"switch_ns=(\d+)", result.stdout)[1])
    assert_phases_meet_at(box, (switch_ns - start_ns) / 1e9)
