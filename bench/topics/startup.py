from collections.abc import Iterator

from measure import Bench
from results import Row, TimesBetter


def measure(bench: Bench) -> Iterator[Row]:
    """Time to record a program that does nothing, beside perf record -g"""
    ours, peer = bench.medians(
        lambda trial: trial.run(bench.record(["true"])).ms,
        lambda trial: trial.run(["perf", "record", "-g", "true"]).ms,
        repeats=11,
    )
    yield Row("record -- true", "ms", ours, peer, TimesBetter(20))
