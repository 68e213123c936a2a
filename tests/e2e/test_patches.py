"""The bytes of generated code as they ran, which the recorder reads from the process."""

import itertools
import re

import pytest

from harness.running import attach, start_running

CONSTANT_AT = 1


def changes(load):
    return [(patch["offset"], patch["bytes"]) for patch in load.get("patches", [])]


@pytest.fixture(scope="module")
def loads(module_box):
    module_box.record(module_box.stage.program("patcher"), "all-kinds")
    return {load["name"]: load for load in module_box.json("code")}


def test_a_patch_that_nobody_announced_is_seen(loads):
    assert changes(loads["patched"]) == [(CONSTANT_AT, "02")]
    [patch] = loads["patched"]["patches"]
    assert patch["is_seen"]
    assert loads["patched"]["time_ns"] <= patch["earliest_ns"] < patch["time_ns"]


def test_memory_that_was_freed_or_reused_is_no_patch(loads):
    assert [changes(loads[name]) for name in ("replaced", "successor", "freed")] == [[], [], []]


def test_a_forked_childs_patch_is_seen_but_zeros_announced_early_are_no_patch(loads):
    assert changes(loads["announced_early"]) == [(CONSTANT_AT, "05")]


def constant(box, name, *flags):
    """The operand of the first instruction, or None without bytes."""
    result = box.jitbeacon("annotate", "jitbeacon.jbp", name, *flags, status=None)
    found = re.search(r"mov eax, 0x(\w+)", result.stdout)
    return found and int(found[1], 16)


def test_both_the_emitted_and_the_running_bytes_are_kept(module_box, loads):
    body = loads["patched"]["id"]
    assert (constant(module_box, body, "--emitted"), constant(module_box, body)) == (1, 2)
    assert constant(module_box, "announced_early", "--emitted") == 3


def test_an_unsampled_body_is_kept_only_for_a_sampled_function(module_box, loads):
    assert constant(module_box, loads["patched"]["id"] - 2) == 1
    assert constant(module_box, "idle") is None


def test_unnamed_code_is_kept_around_its_samples(module_box, loads):
    assert "dec ecx" in module_box.jitbeacon("annotate", "jitbeacon.jbp", "generated code").stdout


def test_code_that_never_stops_changing_is_read_ever_less_often(box):
    box.record(box.stage.program("patcher"), "restless")
    [load] = box.json("code")
    times_ns = sorted({patch["time_ns"] for patch in load["patches"]})
    assert len(times_ns) >= 4
    for number, (earlier, later) in enumerate(itertools.pairwise(times_ns[1:-1])):
        assert later - earlier >= 10_000_000 << number // 16


def test_a_patch_is_seen_in_a_process_that_was_running(box):
    target = start_running(box, "running", program=box.stage.program("patcher"))
    recorder = attach(box, target.pid)
    box.write("patch", "")
    target.wait_for_output("patched")
    box.write("end", "")
    recorder.wait()
    [load] = box.json("code")
    assert changes(load) == [(CONSTANT_AT, "02")]
