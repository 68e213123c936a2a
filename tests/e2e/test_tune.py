"""`tune` on a stand-in that declares knobs, and on real runtimes."""

import json

import pytest

from harness.stage import tool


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
