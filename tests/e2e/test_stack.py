"""stack shows every thread of a running process or a core, and disturbs nothing."""

import json
import os
import random
import re
import signal

import pytest

from harness.cores import allow_cores, both_writers, dump_core
from harness.marks import both_formats
from harness.process import wait_until
from harness.running import (
    ANNOUNCING,
    WITHOUT_LEAK_CHECK,
    start_contained,
    start_running,
    states,
    wait_for_state,
)
from harness.stage import tool

JIT_NAME = "jit \x1b[1mcaller"


def threads_of(box, *arguments):
    result = box.jitbeacon("stack", "--json", "--no-inline", *arguments)
    return json.loads(result.stdout)["threads"]


def names(thread):
    return [frame["function"] for frame in thread["frames"]]


def assert_sure(thread):
    assert thread["end"] == "whole"
    assert not any(frame["is_inferred"] for frame in thread["frames"])


def assert_calls(thread, *functions):
    assert "\0".join(functions) in "\0".join(names(thread))
    assert_sure(thread)


def test_every_thread_has_its_name_state_and_stack(box):
    target = start_running(box, "crowd", 2)
    wait_until(lambda: states(target.pid).count("S") == 3, "the threads to rest")
    main, first, second, spinner = threads = threads_of(box, "-p", target.pid)
    assert [(t["name"], t["state"]) for t in threads] == [
        ("running", "sleeping"),
        ("resting", "sleeping"),
        ("resting", "sleeping"),
        ("spinner", "running"),
    ]
    assert_calls(main, "pause", "run_crowd", "main")
    assert_calls(spinner, "spin")
    text = box.jitbeacon("stack", "-p", target.pid).stdout
    assert f"Threads {first['tid']} {second['tid']} (resting), sleeping" in text


def test_addresses_are_those_that_gdb_gives(box):
    target = start_running(box, "crowd", 2)
    target.signal(signal.SIGSTOP)
    wait_until(lambda: set(states(target.pid)) == {"T"}, "the process to stop")
    ours = {
        t["tid"]: [f["address"] for f in t["frames"]] for t in threads_of(box, "-p", target.pid)
    }
    script = """import gdb
gdb.execute("set backtrace past-main on")
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, addresses = gdb.newest_frame(), []
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            addresses.append(hex(frame.pc()))
        frame = frame.older()
    print("stack", thread.ptid[1], *addresses)"""
    gdb = box.run(tool("gdb"), "-batch", "-p", target.pid, "-x", box.write("walk.py", script))
    found = re.findall(r"^stack (\d+) (.*)", gdb.stdout, re.MULTILINE)
    assert ours == {int(tid): addresses.split() for tid, addresses in found}


@both_formats
def test_generated_code_is_named_and_stays_text(box, how):
    target = start_running(box, "crash", ANNOUNCING[how])
    assert_calls(threads_of(box, "-p", target.pid)[1], "inner_frame", JIT_NAME, "crash_under_jit")
    assert r"jit \x1b[1mcaller" in box.jitbeacon("stack", "-p", target.pid).stdout


def test_unannounced_code_is_unwound_and_shown_by_region(box):
    result = box.jitbeacon("stack", "-p", start_running(box, "jit").pid)
    assert re.search(r"busy_frame.*\n.*\[generated code at .*\n.*run_jit", result.stdout)
    assert "To get names" in result.stderr


def test_a_process_in_a_container_is_named(box):
    script = 'cp "$1" /tmp/inside; exec /tmp/inside jit 2'
    _, pid = start_contained(box, script, box.stage.program("running"))
    assert_calls(threads_of(box, "-p", pid)[0], "busy_frame", "jit_caller", "run_jit")


def test_deep_recursion_is_whole_in_json_and_folded_in_text(box):
    target = box.start(box.stage.program("minijit"), "-d", "5000", "-s", "100")

    def deep_stack():
        thread = threads_of(box, "-p", target.pid)[0]
        return names(thread).count("jit_recurse") == 5000 and thread

    assert_sure(wait_until(deep_stack, "a stack at its deepest"))
    text = wait_until(
        lambda: (
            "4,999 more times" in (out := box.jitbeacon("stack", "-p", target.pid).stdout) and out
        ),
        "a folded stack",
    )
    assert re.search(r"^5001 .* jit_outer", text, re.MULTILINE)
    assert len(text.splitlines()) < 20


def test_the_process_sees_no_interruption_and_loses_no_signal_or_timeout(box):
    target = start_running(box, "sensitive")
    for _ in range(30):
        assert len(threads_of(box, "-p", target.pid)) == 3
    # A stop that started the timeout afresh would keep it from ever running out.
    timeouts = target.stdout.count("timed out")
    wait_until(
        lambda: (
            threads_of(box, "-p", target.pid) and target.stdout.count("timed out") > timeouts + 2
        ),
        "timeouts while we keep looking",
    )
    box.write("exit", "")
    assert set(target.wait().stdout.splitlines()[1:]) == {"timed out", "lost 0"}


def test_a_stopped_process_stays_stopped(box):
    target = start_running(box, "crowd", 1)
    target.signal(signal.SIGSTOP)
    wait_until(lambda: set(states(target.pid)) == {"T"}, "the process to stop")
    threads = threads_of(box, "-p", target.pid)
    assert {thread["state"] for thread in threads} == {"stopped"}
    assert_calls(threads[2], "spin")
    wait_until(lambda: set(states(target.pid)) == {"T"}, "the process to be stopped still")
    target.signal(signal.SIGCONT)
    wait_until(lambda: states(target.pid)[2] == "R", "the process to go on")


def test_nobody_is_left_stopped_if_we_are_killed(box):
    target = box.start(box.stage.program("minijit"), "-d", "50000", "-s", "100")

    def kill_one_that_holds_it():
        looker = box.start(box.stage.jitbeacon, "stack", "-p", target.pid)
        while looker.popen.poll() is None:
            if states(target.pid) == ["t"]:
                looker.signal(signal.SIGKILL)
        return looker.wait().status == -signal.SIGKILL

    wait_until(kill_one_that_holds_it, "a kill in the midst of a stop")
    wait_for_state(target.pid, "R")


def test_a_thread_in_uninterruptible_sleep_is_shown(box):
    target = start_running(box, "stuck")
    wait_for_state(target.pid, "D")
    [thread] = threads_of(box, "-p", target.pid)
    assert thread["state"] == "in uninterruptible sleep"
    assert "clone" in names(thread)[0]


def test_a_first_thread_that_has_ended_has_no_stack(box):
    target = start_running(box, "headless")
    wait_for_state(target.pid, "Z")
    ended, spinner = threads_of(box, "-p", target.pid)
    assert (ended["state"], ended["frames"]) == ("ended", [])
    assert_calls(spinner, "spin")


def test_a_refusal_is_explained(box):
    """A seccomp filter stands in for Yama, which not every kernel has."""
    box.env |= WITHOUT_LEAK_CHECK
    target = start_running(box, "crowd")
    command = [box.stage.jitbeacon, "stack", "-p", target.pid]
    result = box.run(box.stage.program("deny"), "ptrace,memory", *command, status=1)
    assert re.search("cannot read the memory.*\n.*run jitbeacon", result.stderr)
    result = box.run(box.stage.program("deny"), "ptrace", *command)
    assert "run_crowd" in result.stdout
    assert "No stack: it could not be stopped" in result.stdout


def make_core(box, writer, how="dump", program=None):
    """Returns the core of `running crash`."""
    target = start_running(box, "crash", ANNOUNCING[how], program=program, preexec_fn=allow_cores)
    return dump_core(box, target, writer, signal.SIGSEGV)


def crasher_in(threads):
    [thread] = [t for t in threads if t["frames"] and "main" not in names(t)]
    return thread


@both_writers
@both_formats
def test_a_core_gives_every_thread_with_generated_code_named(box, writer, how):
    core = make_core(box, writer, how)
    threads = threads_of(box, core)
    assert_calls(crasher_in(threads), "inner_frame", JIT_NAME, "crash_under_jit")
    assert [thread["end"] for thread in threads] == ["whole", "whole"]
    assert box.jitbeacon("stack", core).stderr == ""
    if writer == "kernel":
        assert threads[0] is crasher_in(threads)
        assert (threads[0]["signal"], threads[0]["fault_address"]) == ("SIGSEGV", "0x0")
    assert [thread["signal"] for thread in threads].count(None) == (2 if writer == "gcore" else 1)


def test_a_map_that_is_newer_than_the_core_is_not_believed(box):
    core = make_core(box, "gcore", "map")
    os.utime(f"/tmp/perf-{core.suffix[1:]}.map", (0, core.stat().st_mtime + 1))
    result = box.jitbeacon("stack", core)
    assert re.search(r"\[generated code at .*\n.*crash_under_jit", result.stdout)
    assert "after the core" in result.stderr


@both_writers
@pytest.mark.parametrize("has_build_id", [True, False])
def test_another_binary_gives_a_gap_and_the_right_one_is_found_under_a_root(
    box, writer, has_build_id
):
    program = box.copy_in(box.stage.program("running"))
    if not has_build_id:
        box.run(tool("objcopy"), "--remove-section=.note.gnu.build-id", program)
    core = make_core(box, writer, "none", program)
    root = box.dir / "root"
    (root / "kept").mkdir(parents=True)
    (root / box.dir.relative_to("/")).parent.mkdir(parents=True)
    (root / box.dir.relative_to("/")).symlink_to("/kept")
    program.rename(root / "kept/running")
    box.copy_in(box.stage.program("native")).rename(program)
    os.utime(program, (0, 0))

    result = box.jitbeacon("stack", core, "--json")
    frames = [f for thread in json.loads(result.stdout)["threads"] for f in thread["frames"]]
    assert {f["function"] for f in frames if f["library"] == "running"} == {"[running]"}
    assert f"{program} is missing, unreadable or was replaced" in result.stderr
    assert_calls(crasher_in(threads_of(box, core, "--root", root)), "crash_under_jit")


def test_a_core_that_is_cut_short_gives_what_it_has(box):
    core = make_core(box, "kernel")
    os.truncate(core, 100_000)
    result = box.jitbeacon("stack", core)
    assert re.search(r"got SIGSEGV.*\n.*\n0 .* inner_frame .*\nThe stack is cut", result.stdout)
    assert "cut short" in result.stderr


def test_a_damaged_core_never_crashes_us(box):
    whole = make_core(box, "kernel").read_bytes()
    generator = random.Random(1)
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(20):
            damaged[generator.randrange(generator.choice([2000, 8000, 40000]))] ^= 0xFF
        assert box.jitbeacon("stack", box.write("damaged", damaged), status=None).status in (0, 1)


def test_what_is_no_core_is_refused(box):
    for file, words in [
        (box.write("text", "hello\n"), "not a core file"),
        (box.write("empty", ""), "is empty"),
        (box.write("packed", b"\x28\xb5\x2f\xfd...."), "zstd -d"),
        (box.stage.program("running"), "a program or a library"),
        (box.dir, "not a regular file"),
        ("absent", "No such file"),
    ]:
        assert words in box.jitbeacon("stack", file, status=1).stderr
    assert "stack -p 4242" in box.jitbeacon("stack", "4242", status=2).stderr
    box.jitbeacon("stack", status=2)
