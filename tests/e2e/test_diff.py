"""diff on real recordings. Its rates of error are measured in tests/unit/diff_noise_test.c."""

import json

import pytest

from harness.running import WITHOUT_LEAK_CHECK
from harness.svg import boxes_of


@pytest.fixture(scope="module")
def runs(module_box):
    """In the last, one function adds a tenth to the program."""
    program = module_box.stage.program("stages")
    for name, emit in [("old", "5"), ("again", "5"), ("slow", "13")]:
        module_box.record(program, "35", "25", "15", emit, flags=["-o", f"{name}.jbp"])
    return module_box


def diff(box, *arguments, status=0):
    return json.loads(box.jitbeacon("diff", "--json", *arguments, status=status).stdout)


def changes(result):
    """Those of the program: the kernel's part depends on what else the machine is doing."""
    rows = [row for row in result["rows"] if row["is_significant"] and row["library"] == "stages"]
    return {row["name"]: row["verdict"] for row in rows}


def test_two_runs_of_one_program_show_no_change(runs):
    result = diff(runs, "old.jbp", "again.jbp", "--fail-above", "5", "--compare", "shares")
    assert (changes(result), result["failure"]) == ({}, None)


def test_a_profile_is_the_same_as_itself(runs):
    text = runs.jitbeacon("diff", "old.jbp", "old.jbp", "--fail-above", "0").stdout
    assert "No change beyond noise." in text
    assert "smallest that these profiles would likely have shown" in text


def test_a_planted_regression_is_found_and_fails_the_limit(runs):
    run = runs.jitbeacon("diff", "old.jbp", "slow.jbp", "--json", "--fail-above", "5%", status=1)
    result = json.loads(run.stdout)
    assert changes(result) == {"emit": "slower"}
    assert "emit grew by" in run.stderr
    reported = runs.json("report", file="slow.jbp")["rows"]
    assert {
        row["name"]: row["total_samples"] for row in reported if row["library"] == "stages"
    } == {
        row["name"]: row["new"]["total_samples"]
        for row in result["rows"]
        if row["library"] == "stages" and row["new"] and row["new"]["total_samples"]
    }


def test_a_limit_leaves_gains_and_other_functions_alone(runs):
    limit = ["--fail-above", "5", "--compare", "shares"]
    assert changes(diff(runs, "slow.jbp", "old.jbp", *limit)) == {"emit": "faster"}
    assert changes(diff(runs, "old.jbp", "slow.jbp", *limit, "--name", "layout")) == {}


def test_the_flame_graph_colours_only_what_changed(runs):
    runs.jitbeacon("diff", "old.jbp", "slow.jbp", "-o", "diff.svg")
    boxes = {box.name: box for box in boxes_of((runs.dir / "diff.svg").read_text())}
    assert boxes["all"].amount == runs.json("report", file="slow.jbp")["samples"]
    assert "slower" in boxes["emit"].title
    assert boxes["parse"].colour == boxes["check"].colour != boxes["emit"].colour


def test_traced_calls_are_compared_exactly(box):
    program = box.stage.program("calling")
    for name, words in [("old", "a " * 10 + "b"), ("new", "a " * 11 + "c")]:
        script = f'echo {words} | "$0" serve'
        flags = ["--trace", "calls", "-o", f"{name}.jbp"]
        box.record("sh", "-c", script, program, flags=flags, env=WITHOUT_LEAK_CHECK)
    files = ["old.jbp", "new.jbp", "--metric", "calls"]
    rows = diff(box, *files, "--fail-above", "10")["rows"]
    assert {row["name"]: (row["verdict"], row["change_percent"]) for row in rows} == {
        "a": ("more", 10),
        "b": ("gone", -100),
        "c": ("new", None),
        "before": ("same", 0),
        "serving": ("same", 0),
    }
    assert "a grew by 10.0%" in diff(box, *files, "--fail-above", "9.9", status=1)["failure"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["old.jbp"], 2, "needs two profiles"),
        (["old.jbp", "absent.jbp"], 1, "absent.jbp"),
        (["old.jbp", "slow.jbp", "--fail-above", "much"], 2, "a percentage"),
        (["old.jbp", "slow.jbp", "--metric", "calls"], 1, "no traced calls"),
        (["old.jbp", "slow.jbp", "--name", "absent"], 1, "no sampled function matches"),
        (["old.jbp", "slow.jbp", "-o", "slow.jbp"], 1, "slow.jbp"),
        (["old.jbp", "code.map"], 1, "cannot compare code.map"),
    ],
)
def test_what_cannot_be_compared_says_why(runs, arguments, status, cause):
    runs.write("code.map", "1000 10 f\n")
    assert cause in runs.jitbeacon("diff", *arguments, status=status).stderr
