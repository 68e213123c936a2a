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


def cost_of(bench: Bench, command: Command) -> tuple[float, float, str]:
    """Processor time in ms, peak memory in MiB, and the output."""
    usage = bench.dir / "usage"
    finished = Trial(bench.dir).run(["time", "-o", usage, "-f", "%U %S %M", *command])
    user_s, system_s, peak_kib = map(float, usage.read_text().split())
    return 1000 * (user_s + system_s), peak_kib / 1024, finished.stdout


def measure(bench: Bench) -> Iterator[Row]:
    """`report` on a MoarVM profile of 84 MB, beside loading it into sqlite3"""
    profile = large_profile(bench)
    report: Command = [bench.jitbeacon, "report", "--json", profile]
    runs = sorted(cost_of(bench, report) for _ in range(bench.forced_repeats or 5))
    ms, mib, output = runs[len(runs) // 2]
    query = "SELECT sum(entries) FROM calls"
    peer_ms, peer_mib, calls = cost_of(bench, ["sqlite3", ":memory:", f".read '{profile}'", query])
    if json.loads(output)["traced"]["calls"] != int(calls):
        raise BenchError(f"the report does not have the {int(calls)} calls that sqlite3 counts")
    size = f"{profile.stat().st_size / 1e6:.0f} MB"
    yield Row("MoarVM profile: processor time", "ms", ms, peer_ms, TimesBetter(10), size)
    yield Row("MoarVM profile: peak memory", "MiB", mib, peer_mib, TimesBetter(5))
