"""The recorded command behaves as it does without us."""

import os
import resource
import signal

import pytest

from harness.terminal import Terminal

EITHER_SAMPLER = pytest.mark.parametrize(
    "flags", [[], ["--sampler=ptrace"]], ids=["perf", "ptrace"]
)


def test_streams_pass_through_byte_for_byte(box):
    data = bytes(range(256)) * 1024
    with box.write("input", data).open("rb") as stdin:
        result = box.record("sh", "-c", "cat; echo complaint >&2", stdin=stdin)
    assert result.stdout.encode(errors="surrogateescape") == data
    assert "complaint\n" in result.stderr


def test_arguments_pass_through_unread(box):
    result = box.record("printf", "<%s>", "-o", "--help", "", "a b", "--")
    assert result.stdout == "<-o><--help><><a b><-->"


def test_a_script_without_an_interpreter_line_runs_as_in_a_shell(box):
    box.write("script", "echo ran\n", mode=0o755)
    assert box.record("./script").stdout == "ran\n"


@pytest.mark.parametrize("status", [0, 1, 2, 42, 127, 255])
def test_the_exit_status_passes_through(box, status):
    box.record("sh", "-c", f"exit {status}", status=status)
    assert box.files() == ["jitbeacon.jbp"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM])
def test_death_by_a_signal_passes_through_and_leaves_a_profile(box, number):
    script = f'ulimit -c 0; "$0" chain; kill -{int(number)} $$'
    box.record("sh", "-c", script, box.stage.program("native"), status=-number)
    assert box.machine_stacks().ending_in("hot").total > 200
    assert box.files() == ["jitbeacon.jbp"]


def unusual_state():
    for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGTERM})
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, 1000))
    os.umask(0o027)
    os.nice(1)


@pytest.mark.parametrize("prepare", [None, unusual_state])
@pytest.mark.parametrize(
    "command",
    [
        ["grep", "-E", "^(Sig(Blk|Ign)|Umask|Cpus_allowed|NoNewPrivs)", "/proc/self/status"],
        ["cat", "/proc/self/limits"],
        ["nice"],
    ],
    ids=["signals", "limits", "priority"],
)
def test_inherited_state_is_unchanged(box, command, prepare):
    alone = box.run(*command, preexec_fn=prepare)
    assert box.record(*command, preexec_fn=prepare).stdout == alone.stdout


@pytest.mark.parametrize("redirection", ["", "7</dev/null", "<&-", "2>&-", "<&- 2>&-"])
def test_the_command_has_the_descriptors_it_was_given_and_no_others(box, redirection):
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh"]
    command = ["ls", "/proc/self/fd"]
    alone = box.run(*shell, *command)
    assert box.run(*shell, *box.record_argv(*command)).stdout == alone.stdout
    assert box.json("report")["notes"] == [], "no message has gone into the profile by mistake"


def test_the_users_environment_is_kept(box):
    alone = box.run("env", env={"MINE": "a b"}).stdout.splitlines()
    assert set(alone) <= set(box.record("env", env={"MINE": "a b"}).stdout.splitlines())


def test_the_recorder_does_not_wait_for_a_daemon(box):
    box.record("sh", "-c", "sleep 1000 &", timeout=30)


def test_the_command_has_the_terminal(box):
    script = "test -t 0 && test -t 1 && test -t 2 && stty size && read x </dev/tty && echo got $x"
    with Terminal(box, *box.record_argv("sh", "-c", script), rows=31, columns=97) as terminal:
        terminal.wait_for_output("31 97\n")
        terminal.type("hello\n")
        assert terminal.wait() == 0
        assert "got hello\n" in terminal.output


@EITHER_SAMPLER
def test_ctrl_c_reaches_the_command_once_and_still_gives_a_profile(box, flags):
    with Terminal(
        box, *box.record_argv(box.stage.program("native"), "count", flags=flags)
    ) as terminal:
        terminal.wait_for_output("ready")
        terminal.type("\x03")
        assert terminal.wait() == 0
        assert "signals=1\n" in terminal.output
    assert box.machine_stacks().ending_in("hot").total > 280, "what ran after Ctrl-C is sampled too"


def test_ctrl_c_that_kills_the_command_still_gives_a_profile(box):
    with Terminal(box, *box.record_argv(box.stage.program("native"), "halves")) as terminal:
        terminal.wait_for_output("half")
        terminal.type("\x03")
        assert terminal.wait() == -signal.SIGINT
        assert "jitbeacon report" in terminal.output
    assert box.machine_stacks().through("first_half").total > 350


@EITHER_SAMPLER
def test_ctrl_z_and_fg_work_in_a_shell(box, flags):
    command = " ".join(
        map(str, box.record_argv(box.stage.program("native"), "halves", flags=flags))
    )
    with Terminal(box, "bash", "--norc", "-i", columns=500) as terminal:
        terminal.type(command + "\n")
        terminal.wait_for_output("half\n")
        terminal.type("\x1a")
        terminal.wait_for_output("Stopped")
        terminal.type("touch go exit; fg; exit\n")
        assert terminal.wait() == 0
    assert box.machine_stacks().through("second_half").total > 350


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
@EITHER_SAMPLER
def test_a_signal_sent_to_the_recorder_reaches_the_command_once(box, flags, number):
    recorder = box.start(*box.record_argv(box.stage.program("native"), "count", flags=flags))
    recorder.wait_for_output("ready")
    recorder.signal(number)
    result = recorder.wait()
    assert (result.status, result.stdout) == (0, "ready\nsignals=1\n")
    assert box.machine_stacks().ending_in("hot").total > 280
