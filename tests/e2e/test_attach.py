"""record -p profiles a process that is running already, and leaves it as it was."""

import os
import re
import resource
import signal
from pathlib import Path

import pytest

from harness.marks import both_formats
from harness.process import wait_until
from harness.running import (
    ANNOUNCING,
    WITHOUT_LEAK_CHECK,
    attach,
    start_contained,
    start_running,
    wait_for_state,
)
from harness.stage import tool

REGION = r"\[generated code at .*\]"


def processor_ms(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) * 1000 // os.sysconf("SC_CLK_TCK")


def let_work(pid, ms=300):
    goal = processor_ms(pid) + ms
    wait_until(lambda: processor_ms(pid) >= goal, "the process to work")


def finish(recorder):
    result = recorder.wait()
    assert result.status == 0, result.stderr
    return result


def record_a_while(box, pid, *flags, stop=signal.SIGINT, **options):
    recorder = attach(box, pid, *flags, **options)
    let_work(pid)
    recorder.signal(stop)
    return finish(recorder)


def assert_jit_frame(box, name):
    busy = box.machine_stacks().through("busy_frame")
    assert busy.total > 100
    assert busy.through("_start", "run_jit", name, "busy_frame").share_of(busy) == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording_and_not_the_process(box, stop):
    target = start_running(box, "crowd", 2)
    record_a_while(box, target.pid, stop=stop)
    let_work(target.pid, 20)
    assert box.machine_stacks("--thread", "spinner").whole().ending_in("spin").total > 100


def test_the_duration_ends_the_recording(box):
    target = start_running(box, "crowd")
    box.jitbeacon("record", "-p", target.pid, "--duration", "0.5")
    assert 0 < box.machine_stacks().total <= 1000
    assert target.popen.poll() is None


def test_old_and_new_threads_and_children_are_sampled_until_the_process_ends(box):
    recorder = attach(box, start_running(box, "family").pid)
    box.write("go", "")
    finish(recorder)
    stacks = box.machine_stacks().whole()
    for function in ("early_work", "late_work", "child_work"):
        assert 240 <= stacks.through(function).total <= 360
    assert box.machine_stacks("--thread", "early").through("early_work").total >= 240


def test_threads_that_start_during_the_attach_are_sampled_once(box):
    recorder = attach(box, start_running(box, "growing", 1000).pid, "--sampler", "perf")
    box.write("go", "")
    finish(recorder)
    assert 800 <= box.machine_stacks("--thread", "gated").through("gated_work").total <= 1150


def limit_descriptors(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_a_thousand_threads_need_no_higher_soft_limit(box):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    target = start_running(box, "crowd", 1000)
    record_a_while(box, target.pid, preexec_fn=limit_descriptors(1024, hard))
    assert box.machine_stacks().ending_in("spin").total > 100


def test_too_few_descriptors_are_explained(box):
    target = start_running(box, "crowd", 1000)
    flags = ["-p", target.pid, "--sampler", "perf"]
    result = box.jitbeacon("record", *flags, status=1, preexec_fn=limit_descriptors(1024, 1024))
    assert re.search(r"1002 threads.*\n.*ulimit -Hn", result.stderr)
    assert box.files() == []


def test_a_process_whose_first_thread_has_ended_is_recorded(box):
    target = start_running(box, "headless")
    wait_for_state(target.pid, "Z")
    record_a_while(box, target.pid)
    assert box.machine_stacks().whole().ending_in("spin").total > 100


@both_formats
def test_code_from_before_the_attach_has_its_latest_name_and_its_file_stays(box, how):
    target = start_running(box, "jit", ANNOUNCING[how])
    file = (
        box.dir / f"jit-{target.pid}.dump" if how == "dump" else Path(f"/tmp/perf-{target.pid}.map")
    )
    written = file.read_bytes()
    result = record_a_while(box, target.pid)
    assert_jit_frame(box, "jit_caller")
    assert file.read_bytes() == written
    assert "warning" not in result.stderr


def test_a_map_that_is_older_than_the_process_is_not_believed(box):
    target = start_running(box, "jit", ANNOUNCING["map"])
    path = Path(f"/tmp/perf-{target.pid}.map")
    os.utime(path, (0, path.stat().st_mtime - 60))
    result = record_a_while(box, target.pid)
    assert_jit_frame(box, REGION)
    assert "To get names" in result.stderr


@both_formats
def test_pid_1_of_a_container_is_named_from_its_own_files_after_it_ends(box, how):
    script = f'cp "$1" /tmp/inside; JIT_DIR=/tmp exec /tmp/inside jit {ANNOUNCING[how]}'
    _, pid = start_contained(box, script, box.stage.program("running"))
    recorder = attach(box, pid)
    let_work(pid)
    box.write("exit", "")
    finish(recorder)
    assert_jit_frame(box, "jit_caller")


def test_absolute_links_in_a_container_stay_inside_it(box):
    script = """
        mkdir -p /tmp/root/usr /tmp/root/scratch /tmp/root/kept /tmp/root/work; cd /tmp/root
        mount --rbind /usr usr; mount --bind "$2" work
        ln -s usr/lib lib; ln -s usr/lib64 lib64; ln -s /scratch tmp
        objcopy --only-keep-debug "$1" kept/inside.debug
        objcopy --strip-all --add-gnu-debuglink=kept/inside.debug "$1" inside
        ln -s /kept/inside.debug inside.debug
        exec unshare --root=. --wd=/work /inside jit 2"""
    _, pid = start_contained(box, script, box.stage.program("running"), box.dir)
    record_a_while(box, pid)
    assert_jit_frame(box, "jit_caller")


def test_a_replaced_program_keeps_its_own_names(box):
    program = box.copy_in(box.stage.program("running"))
    target = start_running(box, "crowd", program=program)
    box.copy_in(box.stage.program("native")).rename(program)
    record_a_while(box, target.pid)
    assert box.machine_stacks().whole().ending_in("spin").total > 100


@pytest.mark.parametrize("is_root", [False, pytest.param(True, marks=pytest.mark.root)])
def test_a_replaced_library_gives_its_own_names_or_none(box, is_root):
    library = box.copy_in("/lib/x86_64-linux-gnu/libc.so.6")
    target = start_running(box, "jit", env={"LD_LIBRARY_PATH": str(box.dir)})
    box.copy_in("/lib/x86_64-linux-gnu/libm.so.6").rename(library)
    result = record_a_while(box, target.pid)
    callers = {stack[1] for stack in box.machine_stacks().through("_start", "main").counts}
    assert len(callers) == 1
    assert callers.pop().startswith("__libc_start_main" if is_root else "[libc.so.6")
    assert ("was replaced" in result.stderr) != is_root


def test_a_runtime_that_announces_nothing_is_told_how_to(box):
    program = "console.log('ready'); for (;;);"
    target = box.start(tool("node"), "--jitless", "-e", program)
    target.wait_for_output("ready")
    assert "start Node with --perf-prof" in record_a_while(box, target.pid).stderr


def test_node_with_its_own_flag_is_named(box):
    program = "function work() { for (;;); } console.log('ready'); work()"
    target = box.start(tool("node"), "--perf-basic-prof", "-e", program)
    box.remove_at_end(Path(f"/tmp/perf-{target.pid}.map"))
    target.wait_for_output("ready")
    let_work(target.pid)
    result = record_a_while(box, target.pid)
    stacks = box.machine_stacks()
    assert stacks.through("_start|node::Start.*", "work").share_of(stacks) > 0.9
    assert "To get names" not in result.stderr


def refusal(box, pid):
    box.write("jitbeacon.jbp", "old")
    result = box.jitbeacon("record", "-p", pid, status=1)
    assert (box.files(), box.profile.read_text()) == (["jitbeacon.jbp"], "old")
    assert len(result.stderr.splitlines()) == 2
    return result.stderr


def test_what_is_no_process_of_ours_is_refused(box):
    assert "there is no process" in refusal(box, 2**31 - 1)
    crowd = start_running(box, "crowd")
    thread = max(
        {int(task.name) for task in Path(f"/proc/{crowd.pid}/task").iterdir()} - {crowd.pid}
    )
    assert f"use -p {crowd.pid}" in refusal(box, thread)
    assert "undumpable" in refusal(box, start_running(box, "undumpable").pid)
    zombie = box.start("true")
    wait_for_state(zombie.pid, "Z")
    assert "zombie" in refusal(box, zombie.pid)
    itself = box.run("sh", "-c", 'exec "$0" record -p $$', box.stage.jitbeacon, status=1)
    assert "itself" in itself.stderr


def test_another_users_process_is_refused(box):
    if os.geteuid() != 0:
        pytest.skip("needs root, to start a process of another user")
    target = start_running(box, "crowd", user=54321)
    assert "belongs to user 54321" in refusal(box, target.pid)


@pytest.mark.parametrize("flags", [["-p", "1"], ["--duration", "1"]])
def test_options_for_a_process_are_refused_with_a_command(box, flags):
    assert flags[0] in box.record("touch", "ran", flags=flags, status=2).stderr
    assert box.files() == []


def test_where_memory_may_not_be_read_names_stay_and_the_gap_is_explained(box):
    """A seccomp filter on the recorder stands in for Yama, which not every kernel has."""
    box.env |= WITHOUT_LEAK_CHECK
    target = start_running(box, "jit", ANNOUNCING["dump"])
    result = record_a_while(box, target.pid, before=[box.stage.program("deny"), "ptrace,memory"])
    assert box.machine_stacks().through("jit_caller", "busy_frame").total > 100
    assert re.search("reading the memory of running was refused.*run jitbeacon", result.stderr)


@both_formats
def test_without_perf_events_ptrace_attaches(box, how):
    target = start_running(box, "jit", ANNOUNCING[how])
    result = record_a_while(box, target.pid, before=[box.stage.program("deny"), "perf"])
    assert "sampling with ptrace" in result.stderr
    assert_jit_frame(box, "jit_caller")
    let_work(target.pid, 20)


def test_a_map_that_misses_the_hot_code_gets_a_note(box):
    target = box.start(box.stage.program("minijit"), "-a", "none", "-s", "100")
    path = box.remove_at_end(Path(f"/tmp/perf-{target.pid}.map"))
    let_work(target.pid, 50)
    path.write_text("1000 10 compiled_before_the_map_was_dumped\n")
    box.give(path)
    assert "only some of its code" in record_a_while(box, target.pid).stderr
