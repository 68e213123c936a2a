from collections.abc import Callable, Iterator

from measure import Bench, Trial
from results import AtMost, Row, TimesBetter

SIZES = {"256-byte functions": 256, "mixed sizes": 0}
SPACINGS = {"16 bytes apart": 16, "2 KiB apart": 2048, "mixed sizes": 0}
SNAPSHOTS = (("snapshot", 1000, None), ("snapshot", 10_000, None), ("changes", 10_000, AtMost(100)))
SNAPSHOT_TITLES = {"snapshot": "a snapshot of", "changes": "a snapshot of ten changes among"}


def measure(bench: Bench) -> Iterator[Row]:
    """libjitbeacon: announcing beside a flushed jitdump record, jb_lookup, snapshots and memory"""

    def figure(name: str, spacing: int) -> Callable[[Trial], float]:
        command = [str(bench.build / "bench/library_time"), name, str(spacing)]
        return lambda trial: float(trial.run(command).stdout)

    # Other programs' use of the shared cache only ever adds time, so the least counts.
    for name, title, ratio in (("announce", "by default", 5), ("journal", "with the journal", 2)):
        pairs = bench.pairs(figure(name, 256), figure("fflush", 256), repeats=9)
        ours, peer = min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)
        yield Row(f"announce 256 bytes, {title}", "ns", ours, peer, TimesBetter(ratio))
    trial = Trial(bench.dir)

    def least(name: str, argument: int) -> float:
        return min(figure(name, argument)(trial) for _ in range(bench.forced_repeats or 5))

    yield Row("announce 256 bytes, with stats", "ns", least("stats", 256), None, None)
    # A hundred a second take 1% of a core at 100 microseconds each.
    for name, units, target in SNAPSHOTS:
        title = f"{SNAPSHOT_TITLES[name]} {units:,} live units"
        yield Row(title, "us", least(name, units) / 1000, None, target)
    for title, spacing in SIZES.items():
        ours = min(figure("lookup", spacing)(trial) for _ in range(bench.forced_repeats or 15))
        yield Row(f"jb_lookup among 100,000, {title}", "ns", ours, None, AtMost(100))
    for title, spacing in SPACINGS.items():
        ours = figure("hold", spacing)(trial)
        yield Row(f"memory for each of a million, {title}", "B", ours, None, AtMost(100))
    for title, spacing in {"same addresses": 0, "new addresses": 256}.items():
        ours = figure("churn", spacing)(trial)
        yield Row(f"growth in ten million reloads, {title}", "KiB", ours, None, AtMost(64))
