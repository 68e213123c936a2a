from collections.abc import Iterator

from measure import PERF_RECORD, Bench
from results import Row, TimesBetter


def measure(bench: Bench) -> Iterator[Row]:
    """Time to record a program that does nothing, beside perf record -g"""
    ours, peer = bench.medians(
        lambda trial: trial.run(bench.record(["true"])).ms,
        lambda trial: trial.run([*PERF_RECORD, "true"]).ms,
        repeats=11,
    )
    yield Row("record -- true", "ms", ours, peer, TimesBetter(20))
