"""The SQLite export, as the sqlite3 program reads it."""

import json
import re
from collections import Counter

import pytest

from harness.stage import REPOSITORY, tool

pytestmark = pytest.mark.extra

MANUAL = (REPOSITORY / "docs/sqlite.md").read_text()
FILES = ("jitbeacon.jbp", "pypy-bridges.log.zst", "moarvm-threads.sql.zst")


@pytest.fixture(scope="module")
def stored(module_box):
    """A database with samples of a recursion, JIT events and traced calls."""
    module_box.record(module_box.stage.program("minijit"), "-n", 2, "-d", 4, "-r", "-s", 0.3)
    for name in FILES[1:]:
        module_box.copy_in(REPOSITORY / "tests/data" / name)
    module_box.jitbeacon("export", *FILES, "-f", "sqlite", "-o", "all.db")
    return module_box


def query(box, sql, database="all.db"):
    text = box.run(tool("sqlite3"), "-json", database, sql).stdout
    return [tuple(row.values()) for row in json.loads(text or "[]")]


def output(box, command, *flags):
    return json.loads(box.jitbeacon(command, *FILES, "--json", *flags).stdout)


def columns(rows, *keys):
    return Counter(tuple(row[key] for key in keys) for row in rows)


def test_it_is_sound_and_every_table_and_view_is_documented(stored):
    assert query(stored, "PRAGMA integrity_check") == [("ok",)]
    assert query(stored, "PRAGMA foreign_key_check") == []
    listed = "SELECT name FROM sqlite_schema WHERE type != 'index' AND name NOT LIKE 'sqlite%'"
    names = [name for (name,) in query(stored, listed)]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []
    counts = " UNION ALL ".join(f"SELECT '{name}', count(*) FROM {name}" for name in names)
    assert {name for name, count in query(stored, counts) if not count} <= {
        "hot_lines",
        "jit_changes",
    }


def test_the_documented_queries_have_answers(stored):
    queries = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    assert queries
    assert [sql for sql in queries if not query(stored, sql)] == []


@pytest.mark.parametrize("flags", [(), ("--from", "50ms", "--thread", "minijit")])
def test_samples_are_those_of_report(stored, flags):
    stored.jitbeacon("export", *FILES, "-f", "sqlite", "-o", "some.db", *flags)
    report = output(stored, "report", "--metric", "samples", *flags)
    keys = ("name", "self_samples", "total_samples", "self_ns")
    rows = query(stored, f"SELECT {', '.join(keys)} FROM hot_functions", "some.db")
    assert Counter(rows) == columns(report["rows"], *keys)
    totals = "SELECT count(*), (SELECT sum(self_samples) FROM stacks) FROM named_samples"
    assert query(stored, totals, "some.db") == [(report["samples"],) * 2]


def test_a_recursive_call_counts_once_for_a_sample(stored):
    folded = stored.jitbeacon("export", *FILES, "-f", "folded").stdout
    stacks = [line.rsplit(" ", 1) for line in folded.splitlines()]
    expected = [
        (caller, sum(int(count) for stack, count in stacks if f"{caller};jit_recurse" in stack))
        for caller in ("jit_outer", "jit_recurse")
    ]
    callers = "SELECT caller, samples FROM call_graph WHERE callee = 'jit_recurse'"
    assert set(expected) <= set(query(stored, callers))


def test_traced_calls_are_those_of_report(stored):
    keys = ("name", "calls", "self_ns", "total_ns")
    rows = query(stored, f"SELECT {', '.join(keys)} FROM hot_calls")
    assert Counter(rows) == columns(output(stored, "report", "--calls")["rows"], *keys)
    calls = """SELECT sum(calls) + (SELECT sum(calls) FROM edges) FROM traced_paths
               JOIN stacks s ON s.id = stack_id WHERE depth = 1"""
    assert query(stored, calls) == [(sum(row[1] for row in rows),)]
    allocated = output(stored, "report", "--metric", "bytes")["amount"]
    inside = "SELECT sum(bytes) FROM allocation_sites WHERE function_id IS NOT NULL"
    assert query(stored, inside) == [(allocated,)]


def test_code_is_that_of_code(stored):
    keys = ("id", "tier", "unit", "size", "end_ns", "self_samples", "total_samples")
    rows = query(stored, f"SELECT {', '.join(keys)} FROM code")
    assert Counter(rows) == columns(output(stored, "code"), *keys)


def test_any_name_is_valid_text(box):
    box.write("perf-1.map", b"7f0000001000 20 '); DROP TABLE code; --\x1b[2J\xff\xc3\xa9\n")
    box.jitbeacon("export", "perf-1.map", "-f", "sqlite", "-o", "all.db")
    assert query(box, "SELECT name FROM compiles") == [("'); DROP TABLE code; --\x1b[2J\ufffdé",)]
