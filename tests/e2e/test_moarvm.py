"""A MoarVM profile gives the totals that SQLite finds in it."""

import json
import sqlite3
import subprocess
from collections import Counter
from dataclasses import dataclass

import pytest

from harness.stage import REPOSITORY, tool

pytestmark = pytest.mark.extra

NAME = "iif(r.name = '', '(anonymous)', r.name)"
SELF_NS = "1000 * iif(exclusive_time BETWEEN 0 AND 1e14, exclusive_time, 0)"
PROGRAMS = ("tree", "threads")


@dataclass
class Profile:
    box: object
    name: str
    database: sqlite3.Connection

    def report(self, *flags, file=None):
        result = self.box.jitbeacon("report", "--json", file or f"{self.name}.sql", *flags)
        return json.loads(result.stdout)

    def query(self, sql):
        return Counter(self.database.execute(sql).fetchall())


def run_profiled(box, file, *arguments):
    """MoarVM's profiler sometimes crashes."""
    command = (tool("raku"), f"--profile={file}", *arguments)
    if box.run(*command, status=None).status:
        box.run(*command)


@pytest.fixture(scope="module")
def profiles(module_box):
    run_profiled(module_box, "tree.sql", module_box.stage.workload("tree.raku"), "0", "6")
    saved = REPOSITORY / "tests/data/moarvm-threads.sql.zst"
    module_box.write("threads.sql", subprocess.check_output(["zstd", "-dc", saved]))
    made = {}
    for name in PROGRAMS:
        module_box.run(tool("sqlite3"), f"{name}.db", f".read {name}.sql")
        made[name] = Profile(module_box, name, sqlite3.connect(module_box.dir / f"{name}.db"))
    yield made
    for profile in made.values():
        profile.database.close()


@pytest.fixture(params=PROGRAMS)
def profile(request, profiles):
    return profiles[request.param]


def pick(rows, *keys):
    return Counter(tuple(row[key] for key in keys) for row in rows)


def test_each_routine_has_its_calls_and_time(profile):
    rows = [row | {"file": row["file"] or ""} for row in profile.report()["rows"] if row["calls"]]
    keys = ("calls", "inlined_calls", "osr_count", "deoptimization_count", "self_ns")
    assert pick(rows, "name", "file", "line", *keys) == profile.query(
        f"""SELECT {NAME}, file, iif(line > 0, line, NULL), sum(entries), sum(inlined_entries),
                   sum(osr), sum(deopt_one + deopt_all), sum({SELF_NS})
            FROM calls JOIN routines r ON r.id = routine_id GROUP BY 1, 2, 3"""
    )


def test_each_path_has_its_calls(profile):
    flags = ("--format", "folded", "--metric", "calls")
    lines = profile.box.jitbeacon("export", f"{profile.name}.sql", *flags).stdout.splitlines()
    paths = (line.rsplit(" ", 1) for line in lines)
    assert Counter((path, int(count)) for path, count in paths) == profile.query(
        f"""WITH RECURSIVE paths(id, path, entries) AS (
                SELECT c.id, {NAME}, entries
                FROM calls c JOIN routines r ON r.id = routine_id WHERE c.id = parent_id
              UNION ALL
                SELECT c.id, path || ';' || replace({NAME}, ';', ':'), c.entries
                FROM paths JOIN calls c ON parent_id = paths.id AND c.id != parent_id
                     JOIN routines r ON r.id = routine_id)
            SELECT path, sum(entries) FROM paths GROUP BY 1"""
    )


def test_each_type_has_its_allocations(profile):
    keys = ("avoided_allocations", "specialized_allocations", "compiled_allocations")
    rows = profile.report("--by", "type")["rows"]
    assert pick(rows, "name", "allocations", "bytes", *keys) == profile.query(
        """SELECT name, sum(count), sum(count * (extra_info ->> 'managed_size')),
                  sum(replaced), sum(spesh), sum(jit)
           FROM allocations JOIN types ON id = type_id GROUP BY 1"""
    )


def test_collections_and_what_they_freed_are_all_there(profiles):
    profile = profiles["threads"]
    report = profile.report("--gc")
    rows = [row | {"tid": row["thread"]["tid"]} for row in report["rows"]]
    keys = ("kept_bytes", "promoted_bytes", "freed_bytes", "old_roots")
    assert pick(rows, "tid", "time_ns", "duration_ns", *keys) == profile.query(
        """SELECT thread_id, 1000 * start_time, 1000 * time, retained_bytes, promoted_bytes,
                  max(cleared_bytes, 0), gen2_roots FROM gcs"""
    )
    assert report["traced"]["gc_runs"] >= 2
    assert pick([report["traced"]], "gc_runs", "gc_ns") == profile.query(
        "SELECT count(DISTINCT sequence_num), 1000 * sum(time) FROM gcs"
    )
    assert pick(report["deallocations"], "name", "fresh", "survivors", "old") == profile.query(
        """SELECT name, sum(nursery_fresh), sum(nursery_seen), sum(gen2)
           FROM deallocations JOIN types ON id = type_id GROUP BY 1"""
    )


def test_each_thread_has_its_life_its_parent_and_its_calls(profile):
    report = profile.report("--threads")
    rows = [row | {"parent": (row["origin"] or {"tid": 0})["tid"]} for row in report["rows"]]
    assert pick(rows, "tid", "parent", "start_ns", "lifetime_ns", "calls") == profile.query(
        """SELECT thread_id, parent_thread_id, 1000 * p.first_entry_time, 1000 * total_time,
                  (SELECT coalesce(sum(entries), 0) FROM calls
                   WHERE id BETWEEN root.id AND root.highest_child_id)
           FROM profile p LEFT JOIN calls root ON root.id = root_node"""
    )
    assert pick([report["traced"]], "optimizing_ns") == profile.query(
        "SELECT 1000 * sum(spesh_time) FROM profile"
    )


def test_a_dump_of_the_database_says_the_same(profiles):
    profile = profiles["threads"]
    profile.box.write("dump.sql", profile.box.run(tool("sqlite3"), "threads.db", ".dump").stdout)
    for view in ("--calls", "--gc", "--threads"):
        ours, dumped = profile.report(view), profile.report(view, file="dump.sql")
        assert sorted(map(json.dumps, ours["rows"])) == sorted(map(json.dumps, dumped["rows"]))
        assert ours["traced"] == dumped["traced"]


def test_other_forms_are_refused_with_the_next_step(profiles):
    box = profiles["tree"].box
    run_profiled(box, "p.json", "-e", "say 1")
    box.write("p.html", "<!DOCTYPE html>\n<html><head><title>MoarVM Profiler Results</title>")
    box.write("wide.sql", (box.dir / "tree.sql").read_text().encode("utf-16"))
    box.write("cut.sql", (box.dir / "tree.sql").read_bytes()[:2000])
    for file, advice in {
        "p.json": "raku --profile=profile.sql",
        "p.html": "raku --profile=profile.sql",
        "tree.db": "sqlite3 tree.db .dump",
        "wide.sql": "iconv -f UTF-16",
        "cut.sql": "cut short",
    }.items():
        assert advice in " ".join(box.jitbeacon("report", file, status=1).stderr.split())
