"""The library's registry, read from another process or a core with nothing switched on."""

import json
import signal
from pathlib import Path

import pytest

from harness.cores import allow_cores, both_writers, dump_core
from harness.marks import both_samplers
from harness.running import attach, stop_recorder
from harness.scripted import assert_described, assert_ran, host, live_code, names, reach
from harness.stage import tool

PARKED = ("load=gone", "unload", "many=3000", "load=outer", "move", "run=parked")


def start(box, command, word, **options):
    target = box.start(*command, **options)
    reach(target, word)
    return target


def advance(box, target, word, next_word):
    box.write(word, "")
    reach(target, next_word)


def has_journal(target):
    return "jitbeacon-recorder" in Path(f"/proc/{target.pid}/maps").read_text()


def assert_parked_stack(box, *arguments):
    [thread] = json.loads(box.jitbeacon("stack", "--json", *arguments).stdout)["threads"]
    at = [frame["function"] for frame in thread["frames"]].index("inner")
    frames = thread["frames"][at : at + 3]
    assert [(f["function"], f["file"], f["line"], f["is_inlined"]) for f in frames] == [
        ("inner", "lib.src", 33, True),
        ("middle", "lib.src", 22, True),
        ("outer", "main.src", 12, False),
    ]
    assert len({frame["address"] for frame in frames}) == 1
    assert thread["end"] == "whole"
    assert not any(frame["is_inferred"] for frame in thread["frames"])


def assert_parked_code(loads):
    assert len(loads) == 3001
    assert all(load["name"] == f"at_{load['address']}" for load in loads[:-1])
    assert_described(loads[-1])


@pytest.mark.parametrize("linking", ["static", "shared"])
def test_a_stripped_host_gives_its_stack_and_code(box, linking):
    program, *steps = host(box, *PARKED, linking=linking)
    box.run(tool("objcopy"), "--strip-all", program, "stripped")
    target = start(box, ["./stripped", *steps], "parked")
    assert_parked_stack(box, "-p", target.pid)
    assert_parked_code(live_code(box, target.pid))
    assert not has_journal(target)


@both_writers
@pytest.mark.parametrize("linking", ["static", "shared"])
def test_so_does_a_core(box, writer, linking):
    if linking == "shared" and box.stage.is_sanitized:
        pytest.skip("the core of a sanitized host would hold terabytes of shadow memory")
    target = start(box, host(box, *PARKED, linking=linking), "parked", preexec_fn=allow_cores)
    core = dump_core(box, target, writer, signal.SIGABRT)
    assert_parked_stack(box, core)
    assert_parked_code(box.json("code", file=core))
    assert box.stacks(file=core).through("outer", "middle", "inner").total == 1


def test_entries_that_change_under_the_reader_are_never_mixed_up(box):
    target = start(box, host(box, "load=steady", "await=.", "churn"), ".")
    for _ in range(10):
        steady, *others = live_code(box, target.pid)
        assert steady["name"] == "steady"
        assert all(load["name"] == f"at_{load['address']}" for load in others)


def test_a_map_of_the_librarys_own_adds_nothing_stale(box):
    command = host(box, "load=old", "replace=new", "await=end")
    target = start(box, command, "end", env={"JITBEACON": "perfmap,jitdump"})
    box.remove_at_end(Path(f"/tmp/perf-{target.pid}.map"))
    assert names(live_code(box, target.pid)) == ["new"]


@both_samplers
def test_attaching_starts_a_journal_and_leaving_ends_it(box, sampler):
    during = ("run", "patch", "load=brief", "unload", "load=new", "run")
    child = ("fork", "replace=child", "run", "exit")
    after = ("await=b", "load=later", "await=c")
    target = start(box, host(box, "load=old", "await=a", *during, *child, *after), "a")
    recorder = attach(box, target.pid, "--sampler", sampler)
    advance(box, target, "a", "b")
    assert has_journal(target)
    stop_recorder(recorder)
    loads = box.json("code")
    assert names(loads) == ["old", "brief", "new", "child"]
    assert len(loads[0]["patches"]) == 1
    assert [load["is_replaced"] for load in loads] == [False, True, False, False]
    assert_ran(box, "old", "new", "child")
    advance(box, target, "b", "c")
    assert not has_journal(target)


def test_a_killed_recorders_journal_is_replaced(box):
    steps = ("load=old", "await=a", "run", "load=new", "await=b", "run", "patch", "await=c")
    target = start(box, host(box, *steps), "a")
    killed = attach(box, target.pid)
    advance(box, target, "a", "b")
    killed.kill_group()
    recorder = attach(box, target.pid)
    advance(box, target, "b", "c")
    stop_recorder(recorder)
    old, new = box.json("code")
    assert (old["name"], new["name"], len(new["patches"])) == ("old", "new", 1)


def test_a_second_recorder_polls_and_the_first_keeps_its_journal(box):
    steps = ("load=old", "await=a", "run", "patch", "replace=new", "run", "run", "await=b")
    target = start(box, host(box, *steps), "a")
    first = attach(box, target.pid, "-o", "first.jbp")
    second = attach(box, target.pid)
    advance(box, target, "a", "b")
    assert "another recorder" in stop_recorder(second).stderr
    assert names(box.json("code")) == ["old", "new"]
    assert box.stacks().through("new", "busy_frame").total > 10
    assert "another recorder" not in stop_recorder(first).stderr
    assert len(box.json("code", file="first.jbp")[0]["patches"]) == 1


@both_samplers
def test_a_library_that_comes_after_the_attach_is_found(box, sampler):
    steps = ("await=a", "load=late", "run", "run", "await=b")
    target = start(box, host(box, *steps, linking="shared"), "a")
    recorder = attach(box, target.pid, "--sampler", sampler)
    advance(box, target, "a", "b")
    stop_recorder(recorder)
    assert names(box.json("code")) == ["late"]
    assert_ran(box, "late")
