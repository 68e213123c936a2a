import statistics
from collections.abc import Iterator

from measure import Bench, Trial
from results import AtMost, Row

SAMPLES = 10_000_000


def measure(bench: Bench) -> Iterator[Row]:
    """Time for `report` on ten million samples of a made-up program"""
    trial, profile = Trial(bench.dir), bench.dir / "large.jbp"
    for functions in (5_000, 25_000, 100_000):
        trial.run([bench.build / "bench/large_profile", str(SAMPLES), str(functions), profile])
        runs = range(bench.forced_repeats or 5)
        ms = statistics.median(trial.run([bench.jitbeacon, "report", profile]).ms for _ in runs)
        yield Row(
            f"{functions:,} functions, {6 * functions:,} stacks", "ms", ms, None, AtMost(1000)
        )
