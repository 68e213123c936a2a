"""A PYPYLOG file is read in whatever state it comes."""

import json
import re
import subprocess

import pytest

from harness.stage import REPOSITORY

MARKER = r"(?m)^\[[0-9a-f]+\] .*$"


@pytest.fixture(scope="module")
def log():
    sample = REPOSITORY / "tests/data/pypy-bridges.log.zst"
    return subprocess.check_output(["zstd", "-dc", sample], text=True)


def read(box, text):
    """Returns the traces, and the warnings."""
    result = box.jitbeacon("code", "--json", box.write("log", text).name)
    traces = [load for load in json.loads(result.stdout) if load["tier"] != "stub"]
    return traces, " ".join(result.stderr.split())


def notes(box):
    return " ".join(box.jitbeacon("code", "log").stderr.split())


def select(log, *prefixes):
    """As if PYPYLOG had listed only these."""
    kept, levels = [], []
    for line in log.splitlines(keepends=True):
        marker = re.match(r"\[[0-9a-f]+\] (\{?)(.*)", line)
        if marker and marker[1]:
            levels.append(marker[2].startswith(prefixes))
        if levels[-1]:
            kept.append(line)
        if marker and not marker[1]:
            levels.pop()
    return "".join(kept)


def column(traces, key):
    return [trace[key] for trace in traces]


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


def test_the_sample_gives_its_own_figures(module_box, log):
    traces, warnings = read(module_box, log)
    assert warnings == ""
    assert "own totals: loops 1 (0 freed), bridges 12 (0 freed)" in notes(module_box)
    assert column(traces, "unit") == ["loop"] + ["bridge"] * 12
    assert set(column(traces, "function")) == {"branchy"}
    assert sum(column(traces, "guards")) == 102
    assert (traces[0]["executions"], traces[0]["iterations"]) == (2833, 14693079 + 26805870)
    assert sum(len(trace.get("patches", ())) for trace in traces) == 12
    # The log's own ranges leave out the entry code and the exits.
    bodies = [trace["notes"][-1]["offset"] for trace in traces]
    assert sum(bodies) - (0xAAB - 0xA20) == 4181
    # The summary has 8.8 ms of tracing and 3.9 in the backend, out of 305.
    assert sum(column(traces, "compile_ns")) == pytest.approx(12e6, rel=0.1)
    assert traces[-1]["time_ns"] == pytest.approx(253e6, rel=0.02)


def in_chunks(dump):
    digits = dump[2]
    starts = range(0, len(digits), 64)
    return "\n".join(f"CODE_DUMP @{dump[1]} +{i // 2}  {digits[i : i + 64]}" for i in starts)


@pytest.mark.parametrize(
    "change",
    [
        lambda log: log.replace("\n", "\r\n"),
        lambda log: log.replace("\n", "\r"),
        lambda log: "\ufeff" + log.rstrip("\n"),
        lambda log: "What the program printed\n" + log.replace("\n", " \n\n"),
        lambda log: re.sub(MARKER + "\n", "\033[1m\033[31m\\g<0>\033[0m", log),
        lambda log: re.sub(r"CODE_DUMP @(\w+) \+0  (\w+)", in_chunks, log),
    ],
    ids=["crlf", "cr", "bom", "blanks", "colors", "chunks"],
)
def test_its_form_makes_no_difference(module_box, log, change):
    assert read(module_box, change(log)) == read(module_box, log)


def test_without_addresses_they_are_made_up_and_it_says_so(module_box, log):
    traces, warnings = read(module_box, select(log, "jit-log-opt", "jit-backend-counts"))
    whole, _ = read(module_box, log)
    assert "addresses are made up" in warnings
    for key in ("function", "unit", "guards", "operations", "executions", "iterations", "bridges"):
        assert column(traces, key) == column(whole, key)


def test_without_operations_a_bridge_is_placed_by_its_patch(module_box, log):
    traces, _ = read(module_box, select(log, "jit-backend"))
    whole, _ = read(module_box, log)
    for key in ("function", "address", "size", "parent", "executions"):
        assert column(traces, key) == column(whole, key)


def test_without_a_summary_no_time_is_claimed(module_box, log):
    traces, _ = read(module_box, select(log, "jit-log-opt", "jit-backend", "jit-tracing"))
    times = column(traces, "time_ns")
    assert times == sorted(set(times))
    assert times[-1] < 1000
    assert not any(column(traces, "compile_ns"))
    assert "only the order of events is known" in notes(module_box)


@pytest.mark.parametrize(
    ("closing", "fault"), [("", "is never closed"), ("[1] other}", "is closed under another name")]
)
def test_a_bad_section_is_reported_by_line_and_the_rest_loads(module_box, log, closing, fault):
    text = select(log, "jit-log-opt", "jit-backend")
    text = re.sub(r"\[\w+\] jit-log-opt-bridge\}", closing, text, count=1)
    traces, warnings = read(module_box, text)
    line = line_of(text, "{jit-log-opt-bridge")
    assert f"line {line}: the section jit-log-opt-bridge {fault}" in warnings
    assert warnings.count("the section") == 1
    assert [bool(guards) for guards in column(traces, "guards")] == [True, False] + [True] * 11


def test_a_cut_log_keeps_what_came_before(module_box, log):
    traces, warnings = read(module_box, log[: log.index("bridge 140301384822560:10596711") + 26])
    assert "jit-backend-counts is still open where the log ends" in warnings
    assert column(traces, "executions") == [2833, 242] + [None] * 11


def test_a_trace_at_a_used_address_frees_the_whole_loop_and_each_keeps_its_counts(module_box, log):
    traces_end, counts = log.rindex("\n[", 0, log.index("{jit-summary")), log.index("entry 1:")
    first_loop = log[: log.index("jit-tracing}\n")] + "jit-tracing}\n"
    text = log[:traces_end] + "\n" + first_loop + "[1] {jit-backend-counts\n" + log[counts:]
    traces, _ = read(module_box, re.sub(r"\[\w+\] jit-backend-counts\}", "entry 1:7\n\\g<0>", text))
    assert column(traces, "is_replaced") == [True] * 13 + [False]
    assert (traces[0]["executions"], traces[-1]["executions"]) == (2833, 7)


def test_a_log_without_traces_says_which_sections_to_select(module_box, log):
    module_box.write("other", select(log, "jit-mem"))
    assert "PYPYLOG=jit-log-opt," in module_box.jitbeacon("code", "other", status=1).stderr
    assert "0 of the 13 traces" in read(module_box, select(log, "jit-summary"))[1]


def test_the_later_of_two_traces_owns_their_address_from_its_load(module_box, log):
    first_loop = log[: log.index("jit-tracing}\n")] + "jit-tracing}\n"
    [earlier], _ = read(module_box, first_loop)
    again = first_loop.replace(earlier["name"].split()[0] + ";", "successor;")
    again = re.sub(r"(?m)^\[([0-9a-f]+)\]", lambda at: f"[{int(at[1], 16) + 10**9:x}]", again)
    (earlier, later), _ = read(module_box, first_loop + again)
    assert later["address"] == earlier["address"]
    assert later["name"] != earlier["name"]

    def owner(*flags):
        return module_box.jitbeacon("symbolize", "-f", "-e", "log", *flags, later["address"]).stdout

    between = f"{(earlier['time_ns'] + later['time_ns']) / 2e9:.9f}"
    assert "successor" in owner()
    assert earlier["name"].split()[0] in owner("--at", between)
    assert "successor" not in owner("--at", between)
