"""Processes to attach to."""

import signal
from pathlib import Path

from harness.process import wait_until
from harness.sandbox import isolated

# How `running jit` and `running crash` announce their code.
ANNOUNCING = {"none": 0, "dump": 1, "map": 2}

# LeakSanitizer needs ptrace itself.
WITHOUT_LEAK_CHECK = {"LSAN_OPTIONS": "detect_leaks=0"}


def start_running(box, *arguments, program=None, **options):
    """Starts a scenario of tests/programs/running.c, and waits until it is ready."""
    target = box.start(program or box.stage.program("running"), *arguments, **options)
    box.remove_at_end(Path(f"/tmp/perf-{target.pid}.map"))
    target.wait_for_output("ready")
    return target


def start_contained(box, script, *arguments):
    """Runs a script that execs a scenario as pid 1. Returns it, and its pid as we see it."""
    outer = box.start(*isolated(script, *arguments))
    outer.wait_for_output("ready")
    return outer, int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())


def states(pid):
    """The state letter of each thread."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [(task / "stat").read_text().rpartition(") ")[2][0] for task in tasks]


def wait_for_state(pid, letter):
    wait_until(lambda: states(pid)[0] == letter, f"process {pid} to be in state {letter}")


def attach(box, pid, *flags, before=(), **options):
    recorder = box.start(*before, box.stage.jitbeacon, "record", "-p", pid, *flags, **options)
    wait_until(
        lambda: "recording process" in recorder.stderr or recorder.popen.poll() is not None,
        "the recording to begin",
    )
    return recorder


def stop_recorder(recorder):
    """As Ctrl-C does. It must end well."""
    recorder.signal(signal.SIGINT)
    result = recorder.wait()
    assert result.status == 0, result.stderr
    return result
