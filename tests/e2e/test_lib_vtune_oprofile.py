"""The vtune and oprofile sinks, against the stand-ins of tests/programs/stand_ins."""

import json

import pytest

from harness.sink_host import ARENA, ARENA_END, FRAMED, FRAMELESS, host, loads, names

LOAD, UNLOAD, UPDATE, INLINE = 13, 14, 15, 16


def calls(box, *steps, **environment):
    """What the stand-ins were told, and the errors that the host got."""
    collector = box.stage.program("libvtune_stand_in.so")
    paths = {"INTEL_JIT_PROFILER64": str(collector), "LD_LIBRARY_PATH": str(collector.parent)}
    lines = box.run(*host(box, *steps), env=paths | environment).stdout.splitlines()
    return [json.loads(line) if line.startswith("[") else line for line in lines]


def test_vtune_gets_one_plain_load_for_each_function(box):
    first, *told = calls(box, *loads(5), "enable:vtune", *loads(5, 5))
    assert first == ["initialize"]
    assert [[kind, *rest] for kind, _, _, *rest in told] == [
        [LOAD, name, ARENA + 16 * n, 11, "", []] for n, name in enumerate(names(10))
    ]
    assert len({call[1] for call in told} - {0}) == 10


def test_vtune_gets_inlined_calls_and_lines_by_where_they_end(box):
    _, *told = calls(box, "enable:vtune", "inlined:outer:0")
    outer, middle, inner, again = (call[1] for call in told)
    outer_lines = [[1, 0], [3, 1], [5, 2], [8, 2], [10, 3], [12, 2], [14, 0]]
    assert len({outer, middle, inner, again}) == 4
    assert told == [
        [LOAD, outer, 0, "outer", ARENA, 14, "outer.src", outer_lines],
        [INLINE, middle, outer, "middle", ARENA + 3, 5, "middle.src", [[2, 21], [5, 22]]],
        [INLINE, inner, middle, "inner", ARENA + 5, 3, "inner.src", [[3, 31]]],
        [INLINE, again, outer, "middle", ARENA + 10, 2, "middle.src", [[2, 23]]],
    ]


def test_vtune_follows_patches_moves_and_unloads_but_hears_of_no_unreadable_code(box):
    steps = ("unreadable:bad", "load:f:0", "patch:0", "move:0:64", "unload:64")
    _, *told = calls(box, "enable:vtune", *steps)
    old, new = told[0][1], told[-1][1]
    assert [(call[0], call[1], call[4] - ARENA, call[5]) for call in told] == [
        (LOAD, old, 0, 11),
        (UPDATE, old, 9, 1),
        (UNLOAD, old, 0, 11),
        (LOAD, new, 64, 11),
        (UNLOAD, new, 64, 11),
    ]


@pytest.mark.parametrize(
    ("environment", "error"),
    [
        ({"INTEL_JIT_PROFILER64": ""}, "ENOENT"),
        ({"INTEL_JIT_PROFILER64": "libc.so.6"}, "ELIBBAD"),
        ({"NOTHING_RUNNING": "1"}, "ENODEV"),
    ],
)
def test_without_vtune_the_host_runs_on(box, environment, error):
    assert calls(box, "enable:vtune", *loads(1), **environment)[-1] == error


def test_oprofile_gets_code_then_lines_and_follows_moves(box):
    def loaded(at):
        lines = [[at + offset, line, "loop.src"] for offset, line in ((0, 11), (8, 12), (14, 12))]
        return [["code", "f", at, FRAMED.hex()], ["lines", *lines], ["unload", at]]

    told = calls(box, "enable:oprofile", "framed:f:0", "move:0:64", "unload:64", "unreadable:bad")
    unreadable = ["code", "bad", ARENA_END - 4, "00" * 14]
    assert told == [["open"], *loaded(ARENA), *loaded(ARENA + 64), unreadable]


def test_oprofile_has_one_handle_for_each_process(box):
    steps = ("enable:oprofile", "disable:oprofile", "enable:oprofile", *loads(1), "fork")
    first, second = (["code", f"fn_{n}", ARENA + 16 * n, FRAMELESS.hex()] for n in (0, 1))
    assert calls(box, *steps, *loads(1, 1)) == [["open"], first, ["open"], first, second]


def test_a_failing_agent_is_switched_off(box):
    told = calls(box, "enable:oprofile", *loads(3), "status:oprofile", DISK_IS_FULL="1")
    assert (len(told), told[-1]) == (3, "EIO")
