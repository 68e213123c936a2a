"""report chooses between samples and traced calls to suit the view."""

import json

import pytest

from harness.running import WITHOUT_LEAK_CHECK


@pytest.fixture(scope="module")
def traced(module_box):
    program = module_box.stage.program("calling")
    module_box.record(program, "family", flags=["--trace", "timed"], env=WITHOUT_LEAK_CHECK)
    return module_box


@pytest.mark.parametrize(
    ("flags", "view", "metric"),
    [
        (["--calls"], "calls", "time"),
        (["--sort", "calls"], "calls", "time"),
        (["--metric", "calls"], "calls", "calls"),
        (["--calls", "--tree"], "tree", "time"),
        (["--calls", "--by", "tier"], "tier", "calls"),
        (["--paths", "in_thread"], "paths", "time"),
        (["--threads"], "threads", "time"),
    ],
)
def test_a_view_of_calls_gets_a_metric_of_calls(traced, flags, view, metric):
    report = json.loads(traced.jitbeacon("report", "--json", *flags).stdout)
    assert (report["view"], report["metric"]) == (view, metric)
    assert report["rows"]


def test_the_plain_report_shows_the_calls(traced):
    lines = traced.jitbeacon("report").stdout.splitlines()
    assert any({"brief", "1,000"} <= set(line.split()) for line in lines)


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--gc"], 1, "no garbage collections"),
        (["--calls", "--paths", "absent"], 1, "no traced function matches"),
        (["--gc", "--threads"], 2, "different views"),
        (["--allocations", "--from", "1s"], 2, "whole run"),
    ],
)
def test_a_view_that_cannot_be_shown_says_why(traced, flags, status, cause):
    assert cause in traced.jitbeacon("report", *flags, status=status).stderr
