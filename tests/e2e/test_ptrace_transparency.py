"""A program does not notice the ptrace sampler."""

import os
import signal

import pytest

from harness.stage import tool

PTRACE = ["--sampler", "ptrace"]
OFTEN = [*PTRACE, "-F", "5000"]


@pytest.mark.parametrize("scenario", ["waits", "ignored", "signals", "jobs", "transfers"])
@pytest.mark.parametrize("flags", [OFTEN, ["--wall"]], ids=["often", "wall"])
def test_system_calls_and_signals_are_undisturbed(box, scenario, flags):
    box.record(box.stage.program("touchy"), scenario, flags=flags, timeout=60)


@pytest.mark.parametrize(("script", "status"), [("exit 42", 42), ("kill $$", -signal.SIGTERM)])
def test_the_exit_status_passes_through(box, script, status):
    box.record("sh", "-c", script, flags=PTRACE, status=status)


def test_a_program_that_cannot_start_is_reported(box):
    box.write("script", "#!/nowhere\n", mode=0o755)
    assert "interpreter" in box.record("./script", flags=PTRACE, status=1).stderr


def test_a_pipeline_gives_the_same_bytes(box):
    command = ["sh", "-c", "seq 300000 | sort -r | gzip | gunzip | head -c 1000000 | cksum"]
    assert box.record(*command, flags=OFTEN).stdout == box.run(*command).stdout


@pytest.mark.parametrize("attempt", range(4))
def test_a_killed_recorder_leaves_no_thread_stopped_and_loses_no_signal(box, attempt):
    flags = [*PTRACE, "-F", str(1000 + 2500 * attempt)]
    recorder = box.start(*box.record_argv(box.stage.program("touchy"), "restless", flags=flags))
    recorder.wait_for_output("ready")
    recorder.signal(signal.SIGKILL)
    recorder.wait()
    box.write("go", "")
    recorder.wait_for_output("done")


def test_a_child_that_outlives_the_command_runs_on(box):
    script = '"$0" restless >out & until grep -q ready out; do sleep 0.01; done'
    box.record("sh", "-c", script, box.stage.program("touchy"), flags=OFTEN)
    box.run("sh", "-c", "touch go; until grep -q done out; do sleep 0.01; done", timeout=30)


def test_a_debugger_is_let_go(box):
    result = box.record(tool("gdb"), "-batch", "-ex", "run", "/bin/true", flags=PTRACE)
    assert "exited normally" in result.stdout
    assert "gdb needs ptrace for itself" in result.stderr


def test_a_leak_check_still_works(box):
    box.write("clean.c", "int main(void) { return 0; }")
    box.run("cc", "-fsanitize=address", "clean.c", "-o", "clean")
    assert "detect_leaks=0" in box.record("./clean", flags=PTRACE).stderr
    unchecked = ["env", "LSAN_OPTIONS=detect_leaks=0", "./clean"]
    assert "not sampled" not in box.record(*unchecked, flags=PTRACE).stderr


def test_a_set_uid_program_keeps_its_privileges(box):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    program = box.copy_in("/usr/bin/id")
    os.chown(program, 65533, -1)
    program.chmod(0o4755)
    alone = box.run("./id", "-u").stdout
    if alone != "65533\n":
        pytest.skip("the file system ignores set-uid")
    for command in (["./id", "-u"], ["sh", "-c", "./id -u; true"]):
        result = box.record(*command, flags=PTRACE)
        assert result.stdout == alone
        assert "id has privileges of its own" in result.stderr
