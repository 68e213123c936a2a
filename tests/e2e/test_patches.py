"""The bytes of generated code as they ran, which the recorder reads from the process."""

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


def test_memory_that_was_freed_or_reused_is_no_patch(loads):
    assert [changes(loads[name]) for name in ("replaced", "successor", "freed")] == [[], [], []]


def test_a_forked_childs_patch_is_seen_but_zeros_announced_early_are_no_patch(loads):
    assert changes(loads["announced_early"]) == [(CONSTANT_AT, "05")]


def test_a_patch_is_seen_in_a_process_that_was_running(box):
    target = start_running(box, "running", program=box.stage.program("patcher"))
    recorder = attach(box, target.pid)
    box.write("patch", "")
    target.wait_for_output("patched")
    box.write("end", "")
    recorder.wait()
    [load] = box.json("code")
    assert changes(load) == [(CONSTANT_AT, "02")]
