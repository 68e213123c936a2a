import json
from collections.abc import Iterator
from pathlib import Path

from measure import REPOSITORY, Bench, BenchError, Command, Trial
from results import Row, TimesBetter

DEPTH = 17


def large_profile(bench: Bench) -> Path:
    """Kept in the build directory, since MoarVM takes a long while to write it."""
    profile = bench.build / f"bench-moarvm-{DEPTH}.sql"
    if not profile.exists():
        unfinished = profile.with_suffix(".part.sql")
        workload = REPOSITORY / "tests/workloads/tree.raku"
        Trial(bench.dir).run(["raku", f"--profile={unfinished}", workload, "0", str(DEPTH)])
        unfinished.rename(profile)
    return profile


def measure(bench: Bench) -> Iterator[Row]:
    """`report` on a MoarVM profile of 84 MB, beside loading it into sqlite3"""
    profile = large_profile(bench)
    report: Command = [bench.jitbeacon, "report", "--json", profile]
    trial = Trial(bench.dir)
    ours = trial.median_cost(report, bench.forced_repeats or 5)
    query = "SELECT sum(entries) FROM calls"
    peer = trial.cost(["sqlite3", ":memory:", f".read '{profile}'", query])
    calls = int(peer.stdout)
    if json.loads(ours.stdout)["traced"]["calls"] != calls:
        raise BenchError(f"the report does not have the {calls} calls that sqlite3 counts")
    size = f"{profile.stat().st_size / 1e6:.0f} MB"
    yield Row("MoarVM profile: processor time", "ms", ours.ms, peer.ms, TimesBetter(10), size)
    yield Row("MoarVM profile: peak memory", "MB", ours.mb, peer.mb, TimesBetter(5))
