"""`tune` on a stand-in that declares knobs, and on real runtimes."""

import json
import signal

import pytest

from harness.process import wait_until
from harness.stage import tool

pytestmark = pytest.mark.slow


def tune(box, *command, trials=20, **options):
    flags = ["--json", "--seed", "1", "--trials", str(trials)]
    result = box.jitbeacon("tune", *flags, "--", *command, **options)
    return json.loads(result.stdout), result.stderr


def runs(box):
    lines = map(json.loads, (box.dir / "jitbeacon-tune.jsonl").read_text().splitlines())
    return [line for line in lines if line["type"] == "run"]


def test_the_knob_that_helps_is_found_and_faster_cheats_are_rejected(box):
    found, said = tune(box, box.stage.program("knobbed"))
    assert list(found["settings"]) == ["batch"]
    assert found["settings"]["batch"] > 15
    assert found["speedup"] > 1.5
    assert "many times" in said
    tricks = {(run["settings"].get("trick"), run["status"]) for run in runs(box)}
    assert len({trick for trick, _ in tricks} & {"crash", "hang", "lie"}) >= 2
    assert {trick for trick, status in tricks if status == "ok"} <= {None, "none"}


def test_words_that_vary_by_themselves_are_not_compared_and_the_others_are(box):
    found, said = tune(box, "sh", "-c", 'echo pid $$; exec "$0"', box.stage.program("knobbed"))
    assert "are not compared: 1 of 3" in said
    assert list(found["settings"]) == ["batch"]
    lies = {run["status"] for run in runs(box) if run["settings"].get("trick") == "lie"}
    assert "different_output" in lies
    assert "ok" not in lies


def test_ctrl_c_keeps_the_runs_and_an_edit_drops_them(box):
    script = box.write("run.sh", f"true 1; exec {box.stage.program('knobbed')}\n")
    flags = ["--json", "--seed", "1", "--trials", "8"]
    first = box.start(box.stage.jitbeacon, "tune", *flags, "--", "sh", script)
    log = box.dir / "jitbeacon-tune.jsonl"
    wait_until(lambda: log.exists() and log.read_text().count("\n") > 5, "some runs")
    first.signal(signal.SIGINT)
    stopped = first.wait()
    assert (stopped.status, stopped.stdout) == (-signal.SIGINT, "")
    earlier = runs(box)

    found, said = tune(box, "sh", script, trials=8)
    assert f"resuming after the {len(earlier)} runs" in said
    assert runs(box)[: len(earlier)] == earlier
    assert found["runs"] == len(runs(box))

    script.write_text(script.read_text().replace("true 1", "true 2"))
    assert "resuming" not in tune(box, "sh", script, trials=1)[1]


def test_a_pause_is_not_taken_for_a_runs_time(box):
    pause = "kill -STOP $PPID; sleep 1; kill -CONT $PPID"
    script = f'[ -e paused ] || {{ touch paused; {pause}; }}; exec "$0"'
    box.env["JITBEACON_KNOBS"] = "batch=99"
    tune(box, "sh", "-c", script, box.stage.program("knobbed"), trials=1)
    assert runs(box)[0]["spent"] < 1


def test_no_file_and_no_run_is_lost(box):
    program = box.stage.program("knobbed")
    box.env["JITBEACON_KNOBS"] = "batch=99"  # Short runs.
    notes = box.write("notes", "mine\n")
    assert "not a log" in box.jitbeacon("tune", "--log", notes, "--", program, status=1).stderr
    assert notes.read_text() == "mine\n"

    log = box.dir / "jitbeacon-tune.jsonl"
    tune(box, program, trials=1)
    *lines, _ = [line for line in log.read_text().splitlines(True) if '"confirm"' not in line]
    stale = next(line for line in lines if '"search", "settings"' in line)
    lines.insert(lines.index(stale), stale.replace('"stretch": ', '"stretch": -'))
    log.write_text("".join(lines))
    tune(box, program, trials=1)
    assert [run["phase"] for run in runs(box)].count("search") == 2

    logs = []
    for _ in range(2):
        logs.append(log.read_text())
        tune(box, program, trials=1)
    assert [(box.dir / f"{log.name}.{number}").read_text() for number in (1, 2)] == logs


@pytest.mark.extra
def test_a_script_that_keeps_settings_from_the_runtime_is_refused(box):
    script = f"PYTHONPATH=src {tool('pypy3')} -c pass"
    assert "cannot reach" in box.jitbeacon("tune", "--", "sh", "-c", script, status=1).stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [(("true",), "ran no JIT with knobs"), (("sleep", "60"), "too long for a budget of 3s")],
)
def test_a_command_that_cannot_be_tuned_is_refused(box, command, cause):
    result = box.jitbeacon("tune", "--budget", "3", "--", *command, status=1)
    assert cause in result.stderr
    assert result.stdout == ""


def test_a_baseline_that_fails_is_an_error(box):
    result = box.jitbeacon("tune", "--", tool("luajit"), "-e", "error('broken')", status=1)
    assert "broken" in result.stderr


@pytest.mark.parametrize(
    ("runtime", "flag", "program"),
    [
        ("luajit", "-e", "local s = 0 for i = 1, 1e5 do s = s + i end print(s)"),
        pytest.param("pypy3", "-c", "print(sum(i for i in range(99999)))", marks=pytest.mark.extra),
    ],
)
def test_a_real_runtime_takes_settings_and_gives_statistics(box, runtime, flag, program):
    tune(box, tool(runtime), flag, program, trials=3)
    assert any(run["settings"] for run in runs(box))
    assert any(any(run["statistics"].values()) for run in runs(box) if run["status"] == "ok")
