"""The call profiler, as the example language uses it, against that language's own counters."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.sandbox import Sandbox

ALL_TIERS = ("--osr", "1000", "--specialize")
OTHER_ENGINES = [("--no-inline",), ("--no-jit",), ("--hot", "0")]
ROUNDS = 2


@dataclass
class Run:
    box: Sandbox
    file: Path
    printed: list
    own: dict

    def report(self, *flags):
        return self.box.json("report", *flags, file=self.file)

    def paths(self):
        counts = self.box.stacks("--metric", "calls", file=self.file).counts
        return {";".join(path): count for path, count in counts.items()}


def trace(box, way, flags, program, *arguments):
    """`way` is a mode for $JITBEACON, or "record" and a mode."""
    command = (box.stage.example("duo"), "--counters", *flags, program, *arguments)
    before = set(box.dir.iterdir())
    if way.startswith("record"):
        output = f"{len(before)}.jbp"
        result = box.record(*command, flags=("--trace", way.split()[1], "-o", output))
    else:
        result = box.run(*command, env={"JITBEACON": way})
    [file] = set(box.dir.iterdir()) - before
    *printed, own = result.stdout.splitlines()
    return Run(box, file, [int(number) for number in printed], json.loads(own))


def orchard(box, way, flags, rounds=ROUNDS):
    return trace(box, way, flags, box.stage.example("orchard.duo"), rounds)


def by_name(rows, *keys):
    return {row["name"]: [row[key] for key in keys] for row in rows}


@pytest.fixture(scope="module", params=["timed", "record timed", "record calls"])
def way(request):
    return request.param


@pytest.fixture(scope="module")
def run(module_box, way):
    return orchard(module_box, way, ALL_TIERS)


def test_paths_are_the_same_however_the_calls_ran(run, way):
    paths = run.paths()
    places = [(x, y) for x in range(1, 20 * ROUNDS + 1) for y in range(1500)]
    assert paths["survey;measure;usable;height_at;spot"] == len(places)
    assert paths["survey;measure;usable;check;throw"] == sum(x * y % 16 == 0 for x, y in places)
    assert paths["farm;harvest"] == 2 * ROUNDS * 201
    assert sum(paths.values()) == sum(run.own["calls"].values())
    for flags in OTHER_ENGINES:
        other = orchard(run.box, way, flags)
        assert (other.own["calls"]["inlined"] > 0) == (flags[0] == "--hot")
        assert (other.printed, other.paths()) == (run.printed, paths)


def test_each_call_says_how_it_ran(run):
    tiers = run.report("--calls", "--by", "tier")
    assert {row["name"]: row["calls"] for row in tiers["rows"]} == run.own["calls"]
    assert min(run.own["calls"].values()) > 0
    assert tiers["traced"]["skipped_leaves"] == tiers["traced"]["stale_leaves"] == 0


def test_changes_of_tier_count_for_the_call_that_made_them(run):
    rows = by_name(run.report("--calls")["rows"], "osr_count", "deoptimization_count")
    assert rows["survey"] == [1, 0]
    assert rows["measure"] == [0, 1]
    totals = [sum(column) for column in zip(*rows.values(), strict=True)]
    assert totals == [run.own["osr"], run.own["deoptimizations"]]


def test_allocations_match_by_type_and_are_on_their_paths(run):
    rows = run.report("--allocations", "--by", "type")["rows"]
    own = {name: [t["objects"], t["bytes"], t["avoided"]] for name, t in run.own["types"].items()}
    assert by_name(rows, "allocations", "bytes", "avoided_allocations") == own
    assert own["Spot"][2] > own["Spot"][0] > 0
    rows = run.report("--allocations", "--by", "path")["rows"]
    makers = {(row["type"], row["path"][-1]["name"]) for row in rows}
    assert makers == {("Tree", "grow"), ("Link", "plant"), ("Spot", "spot")}


def test_collections_and_what_they_freed_match(run):
    report = run.report("--gc")
    sums = Counter({kind["kind"]: kind["runs"] for kind in report["kinds"]})
    for kind in report["kinds"]:
        sums.update({key: count for key, count in kind.items() if key.endswith("_bytes")})
    assert sums == run.own["gc"]
    assert min(sums.values()) > 0
    own = {
        name: [counts[f"freed_{age}"] for age in ("fresh", "survivor", "old")]
        for name, counts in run.own["types"].items()
    }
    freed = by_name(report["deallocations"], "fresh", "survivors", "old")
    assert freed == {name: counts for name, counts in own.items() if any(counts)}


def test_each_thread_has_the_path_that_started_it(run):
    origins = {
        row["name"]: row["origin"] and ";".join(step["name"] for step in row["origin"]["path"])
        for row in run.report("--threads")["rows"]
        if row["calls"]  # A sanitizer's leak check starts a thread of its own.
    }
    assert origins == {
        "main": None,
        "manager": "<top>",
        "north": "<top>;farm_twice",
        "south": "<top>;farm_twice",
        "surveyor": "manage;hire_surveyor",
    }


GARBAGE = """
type Link(item, rest)
fn chain(n) { while n > 0 { list = Link(n, list) n = n - 1 } return list }
while round < 40 { chain(20000) round = round + 1 }
"""


@pytest.mark.parametrize("timed", ["timed", "record timed"])
def test_the_collectors_share_matches(box, timed):
    program = box.write("garbage.duo", GARBAGE)

    def ratio():
        run = trace(box, timed, ("--osr", "10"), program)
        return run.report("--gc")["traced"]["gc_share"] * run.own["total_ns"] / run.own["gc_ns"]

    # The two read their clocks a moment apart, and a run may lose its processor just then.
    assert any(ratio() == pytest.approx(1, abs=0.1) for _ in range(5))


THROWS = """
fn raise(x) { return throw(x) }
fn through(x) { return raise(x) + 1 }
fn again(x) { try { through(x) } catch e { raise(e + 1) } }
fn early(x) { try { try { return x } catch e { } } catch e { } }
fn retry(n) { try { if n > 0 { recur(n - 1) } again(early(5)) } catch e { return e } }
while i < 9 { sum = sum + retry(2) i = i + 1 }
try { through(sum) } catch e { print(e) }
"""


@pytest.mark.parametrize("flags", [("--hot", "0"), ("--hot", "4"), ("--no-jit",)], ids=" ".join)
def test_exceptions_and_tail_calls_leave_no_call_open(box, flags):
    run = trace(box, "calls", flags, box.write("throws.duo", THROWS))
    assert run.printed == [54]
    once = ["", ";through", ";through;raise", ";through;raise;throw", ";print"]
    in_retry = ["early", "again", "again;raise", "again;raise;throw", "again;through"]
    in_retry += ["again;through;raise", "again;through;raise;throw"]
    assert run.paths() == {
        "<top>;retry": 27,
        **{f"<top>{path}": 1 for path in once},
        **{f"<top>;retry;{path}": 9 for path in in_retry},
    }


LATE = """
fn square(x) { return x * x }
fn work(x) { return square(x) }
fn phase(n) { while n > 0 { work(n) n = n - 1 } }
fn all() { phase(100) profile(1) phase(7) profile(0) phase(100) }
all()
"""


def test_code_that_was_compiled_before_tracing_is_traced(box):
    run = trace(box, "", ("--hot", "0"), box.write("late.duo", LATE))
    assert run.paths() == {"phase": 1, "phase;work": 7, "phase;work;square": 7, "profile": 1}


def test_samples_are_whole_and_have_the_inlined_calls(module_box):
    run = orchard(module_box, "record calls", ALL_TIERS, rounds=40)
    samples = run.box.stacks("--metric", "samples", file=run.file)
    ours = samples.through("grow|branches|measure|usable|check")
    assert ours.total > 30
    assert ours.whole().through("farm|survey").share_of(ours) > 0.97
    assert ours.through("survey", "measure", "usable").total > 0
