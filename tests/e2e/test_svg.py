"""Flame graphs in SVG, read by an XML parser and used in a browser."""

import json
import subprocess

import pytest

from harness.running import WITHOUT_LEAK_CHECK
from harness.stage import REPOSITORY, tool
from harness.svg import boxes_of

MARKUP = "</title>]]><script>alert(1)</script>&amp;\"'"
NAMES = f"{MARKUP} esc\x1b[31m\uffff".encode() + b" bad\xff plain plain"


@pytest.fixture(scope="module")
def traced(module_box):
    (module_box.dir / "names").write_bytes(NAMES)
    module_box.give(module_box.dir / "names")
    script = '"$1" 5 5 5 5; "$0" serve < names > /dev/null'
    programs = [module_box.stage.program(name) for name in ("calling", "stages")]
    flags = ["--trace", "timed"]
    module_box.record("sh", "-c", script, *programs, flags=flags, env=WITHOUT_LEAK_CHECK)
    return module_box


def draw(box, *flags):
    return boxes_of(box.jitbeacon("export", "--format", "svg", *flags).stdout)


def test_the_totals_are_those_of_the_report(traced):
    report, boxes = traced.json("report"), draw(traced)
    assert (boxes[0].name, boxes[0].amount) == ("all", report["samples"])
    for name in ("parse", "check", "layout", "emit"):
        (total,) = (row["total_samples"] for row in report["rows"] if row["name"] == name)
        own = [box for box in boxes if box.name == name]
        assert sum(box.amount for box in own) == total
        share = sum(box.width for box in own) / boxes[0].width
        assert share == pytest.approx(total / report["samples"], abs=0.001)
        assert "native" in own[0].title


def test_names_stay_text(traced):
    assert {box.name: box.amount for box in draw(traced, "--metric", "calls")} == {
        "all": 506,
        "before": 5,
        "serving": 501,
        "plain": 200,
        MARKUP: 100,
        "esc\\x1b[31m\ufffd": 100,
        "bad\\xff": 100,
    }


def test_a_shortened_stack_keeps_its_innermost_frame(traced):
    whole, short = draw(traced), draw(traced, "--depth", "1")
    assert "[deeper]" in {box.name for box in short}
    assert short[0].amount == whole[0].amount
    assert "parse" in {box.name for box in short}


def test_a_profile_without_samples_says_so(box):
    box.write("code.map", "1000 10 f\n")
    text = box.jitbeacon("export", "code.map", "--format", "svg").stdout
    assert (boxes_of(text), "has no samples" in text) == ([], True)


@pytest.mark.extra
def test_a_browser_zooms_and_searches(traced):
    if traced.stage.is_sanitized:
        pytest.skip("the browser is the same as without sanitizers")
    traced.jitbeacon("export", "--format", "svg", "--metric", "calls", "-o", "flame.svg")
    traced.jitbeacon(
        "diff", "jitbeacon.jbp", "jitbeacon.jbp", "--metric", "calls", "-o", "diff.svg"
    )
    files = [traced.dir / name for name in ("flame.svg", "diff.svg")]
    command = [tool("node"), REPOSITORY / "tests/web/svg.js", *files]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert run.returncode == 0, run.stderr
    seen = {
        "zoomed": ["all", "serving", MARKUP],
        "fills": True,
        "found": "39.5% matched",
        "nested": "99.0% matched",
        "shown": 7,
        "faults": [],
    }
    assert json.loads(run.stdout) == [seen, seen]
