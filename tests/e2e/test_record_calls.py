"""record --trace collects exact call counts beside the samples."""

import resource
import signal
import subprocess
import time

import pytest

from harness.marks import both_samplers
from harness.process import wait_until
from harness.running import WITHOUT_LEAK_CHECK, attach, stop_recorder

FAMILY = {"top": 1, "early": 1000, "brief": 1000, "before_exec": 7, "after_exec": 9}
FAMILY |= {"killed": 11, "crashed": 13, "late": 3, "in_thread": 1}


def by_function(box, metric="calls", *flags):
    totals = {}
    for stack, count in box.stacks("--metric", metric, *flags).counts.items():
        totals[stack[-1]] = totals.get(stack[-1], 0) + count
    return totals


def record(box, scenario, *flags, **env):
    program = box.stage.program("calling")
    return box.record(program, scenario, flags=flags, env=WITHOUT_LEAK_CHECK | env)


def start_server(box, *before, env=None, **options):
    argv = [*before, box.stage.program("calling"), "serve"]
    env = WITHOUT_LEAK_CHECK | (env or {})
    server = box.start(*argv, stdin=subprocess.PIPE, env=env, **options)
    server.wait_for_output("ready")
    return server


def is_traced(server, name):
    server.popen.stdin.write(f"{name}\n".encode())
    server.popen.stdin.flush()
    server.wait_for_output(f"{name} is ")
    return f"{name} is traced" in server.stdout


@both_samplers
@pytest.mark.parametrize("mode", ["calls", "timed"])
def test_counts_are_exact_however_a_process_ends(box, sampler, mode):
    record(box, "family", "--trace", mode, "--sampler", sampler)
    assert by_function(box) == FAMILY
    assert box.stacks("--metric", "calls").through("top", "late").total == 3
    assert box.files() == ["jitbeacon.jbp"]
    assert box.left_in_tmp() == []
    # The sampler knows the thread by another name, so only a shared row has both.
    assert by_function(box, "calls", "--thread", "worker") == {"in_thread": 1}
    assert box.machine_stacks("--thread", "worker").through("work_in_thread").total > 0


def test_a_thread_in_another_pid_namespace_has_one_row(box):
    contained = ["unshare", "--map-root-user", "--pid", "--fork", box.stage.program("calling")]
    box.record(*contained, "family", flags=["--trace", "timed"], env=WITHOUT_LEAK_CHECK)
    assert by_function(box) == FAMILY
    assert box.machine_stacks("--thread", "worker").through("work_in_thread").total > 0


@both_samplers
def test_files_that_the_host_asked_for_are_collected_and_stay(box, sampler):
    record(box, "family", "--sampler", sampler, JITBEACON="timed")
    assert by_function(box) == FAMILY
    assert sum(name.endswith(".calls") for name in box.files()) == 25


def test_sampled_time_is_near_the_truth_and_leaves_out_pauses(box):
    working_ns, sleeping_ns = map(int, record(box, "shares", "--trace", "calls").stdout.split())
    times = by_function(box, "time")
    both = times["working"] + times["sleeping"]
    truth = working_ns / (working_ns + sleeping_ns)
    assert times["working"] / both == pytest.approx(truth, abs=0.12)
    assert times.get("pausing", 0) < times["sleeping"] / 4


@both_samplers
def test_each_attach_counts_its_own_calls_and_switches_tracing_off(box, sampler):
    server = start_server(box)
    for name, mode in (("first", "calls"), ("second", "timed")):
        recorder = attach(box, server.pid, "--trace", mode, "--sampler", sampler)
        assert is_traced(server, name)
        stop_recorder(recorder)
        assert by_function(box) == {name: 100}
        assert not is_traced(server, f"after_{name}")


@both_samplers
def test_a_child_that_is_forked_during_an_attach_is_counted_and_switched_off(box, sampler):
    server = start_server(box)
    recorder = attach(box, server.pid, "--trace", "calls", "--sampler", sampler)
    assert is_traced(server, "parent")
    assert is_traced(server, "fork")
    stop_recorder(recorder)
    assert by_function(box) == {"parent": 100, "fork": 100}
    assert not is_traced(server, "after")


def test_an_attach_undoes_the_request_of_a_killed_recorder(box):
    server = start_server(box)
    killed = attach(box, server.pid, "--trace", "calls")
    assert is_traced(server, "lost")
    killed.signal(signal.SIGKILL)
    killed.wait()
    recorder = attach(box, server.pid, "--trace", "calls")
    assert is_traced(server, "kept")
    stop_recorder(recorder)
    assert by_function(box) == {"kept": 100}
    assert not is_traced(server, "after")


def test_a_host_that_traces_already_is_counted_from_the_attach_and_left_on(box):
    server = start_server(box, env={"JITBEACON": "timed"})
    time.sleep(0.5)  # In an open call, whose time the library has yet to add.
    start = time.monotonic()
    recorder = attach(box, server.pid, "--trace", "calls")
    assert is_traced(server, "during")
    result = stop_recorder(recorder)
    span = time.monotonic() - start
    assert "its mode stays 'timed'" in result.stderr
    assert by_function(box) == {"during": 100}
    assert 0 < by_function(box, "time")["serving"] < span * 1e9
    assert is_traced(server, "after")
    assert f"jitbeacon-{server.pid}.calls" in box.files()


def test_a_failure_to_start_tracing_is_reported(box):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    server = start_server(box, preexec_fn=limit_file_size)
    recorder = attach(box, server.pid, "--trace", "calls")
    assert not is_traced(server, "refused")
    assert "could not make a file for its calls: File too large" in stop_recorder(recorder).stderr


def test_a_killed_recorder_leaves_calls(box):
    recorder = start_server(box, *box.record_argv(flags=["--trace", "timed"]))
    assert is_traced(recorder, "early")

    def is_saved():
        export = ["export", box.profile, "--format", "folded", "--metric", "calls"]
        return "serving;early 100" in box.jitbeacon(*export, status=None).stdout

    wait_until(is_saved, "the calls to reach the profile")
    recorder.signal(signal.SIGKILL)
    assert is_saved()


@pytest.mark.parametrize("flag", ["--timeline", "--trace=timeline"])
def test_a_program_that_marks_no_calls_gets_an_explanation(box, flag):
    stderr = box.record("true", flags=[flag]).stderr
    assert "did not call jb_enter while it was recorded" in stderr
    assert "docs/instrumenting.md" in stderr


@pytest.mark.parametrize("other", ["--timeline", "--no-hints"])
def test_options_that_contradict_the_mode_are_refused(box, other):
    assert other in box.record("true", flags=["--trace", "calls", other], status=2).stderr
