"""The command line: help, wrong usage, exit statuses, and where output goes."""

import json
import os
import re
import shlex
import signal

import pytest


def test_version(box):
    assert re.fullmatch(r"jitbeacon \d+\.\d+\.\d+\n", box.jitbeacon("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("", "Usage: jitbeacon"),
        ("reprot", "did you mean 'report'?"),
        ("help recrod", "did you mean 'record'?"),
        ("--verison", "did you mean '--version'?"),
        ("report --limt 3", "did you mean '--limit'?"),
        ("report -json", "did you mean '--json'?"),
        ("report --by threads", "did you mean 'thread'?"),
        ("report --json=yes", "--json takes no value"),
        ("report --limit", "--limit needs a value"),
        ("report --from 1,5", "expected a time such as"),
        ("report --from 2 --to 1", "--to must be later"),
        ("report --tree --by tier", "takes no --by"),
        ("check a b", "unexpected argument 'b'"),
        ("export", "--format folded"),
        ("export --format xml", "expected folded"),
        ("record", "needs a command"),
        ("record -o - true", "cannot go to standard output"),
        ("record -F 0 true", "from 1 to"),
    ],
)
def test_wrong_usage_gets_advice_and_status_2(box, arguments, advice):
    result = box.jitbeacon(*arguments.split(), status=2)
    assert advice in result.stderr
    assert result.stdout == ""
    assert box.files() == []


def test_a_missing_profile_is_one_message_with_a_next_step(box):
    message, step = box.jitbeacon("report", status=1).stderr.splitlines()
    assert re.fullmatch(r"jitbeacon: .*jitbeacon\.jbp: No such file or directory", message)
    assert "jitbeacon record" in step


def test_an_error_does_not_pass_escapes_to_the_terminal(box):
    assert r"a\x1b[2J\n" in box.jitbeacon("report", "a\x1b[2J\n", status=1).stderr


def test_a_full_standard_output_is_a_failure(box):
    with open("/dev/full", "w") as full:
        result = box.jitbeacon("--help", stdout=full, status=1)
    assert "standard output: No space left on device" in result.stderr


def test_a_closed_pipe_is_quiet(box):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert box.jitbeacon("--help", stdout=pipe).stderr == ""


def test_record_leaves_options_after_the_command_to_it(box):
    result = box.jitbeacon("record", "sh", "-c", 'echo "$@"; exit 7', "sh", "-o", "-h", status=7)
    assert result.stdout == "-o -h\n"
    assert result.stderr.endswith("next: jitbeacon report\n")


def test_record_dies_of_the_commands_signal_after_its_summary(box):
    result = box.record("sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
    assert "wrote jitbeacon.jbp" in result.stderr


@pytest.mark.parametrize("name", ["it's a $file.jbp", "-x.jbp"])
def test_the_suggested_command_can_be_pasted(box, name):
    summary = box.record("true", flags=["-o", name]).stderr
    program, *arguments = shlex.split(summary.split("next: ")[1])
    assert program == "jitbeacon"
    assert json.loads(box.jitbeacon(*arguments, "--json").stdout)["command"] == "true"


def test_record_to_a_device_gives_no_figures(box):
    assert box.record("true", flags=["-o", "/dev/null"]).stderr == "jitbeacon: wrote /dev/null\n"


def test_doctor_finds_perf_events_and_the_runtimes_on_path(box):
    julia = box.write("julia", "#!/bin/sh\n", mode=0o755)
    report = json.loads(box.jitbeacon("doctor", "--json", env={"PATH": str(box.dir)}).stdout)
    checks = {check["title"]: check for check in report["checks"]}
    assert report["can_record"]
    assert checks["Perf events"]["status"] == "ok"
    assert checks["Julia"]["value"] == str(julia)
    assert checks["Node"]["value"] == "no node on PATH"
    assert os.uname().release in box.jitbeacon("doctor").stdout


def test_doctor_fails_with_a_fix_where_perf_events_do_not_open(box):
    result = box.run("prlimit", "--nofile=4", box.stage.jitbeacon, "doctor", status=1)
    assert re.search(r"problem +Perf events +not available: .*\n +fix: ", result.stdout)
