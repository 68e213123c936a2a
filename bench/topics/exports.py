import statistics
from collections.abc import Iterator

from measure import Bench, Trial
from results import Row

SAMPLES, FUNCTIONS = 1_000_000, 100_000


def measure(bench: Bench) -> Iterator[Row]:
    """Time for `export` on a million samples in 100,000 functions of a made-up program"""
    trial, profile = Trial(bench.dir), bench.dir / "large.jbp"
    trial.run([bench.build / "bench/large_profile", str(SAMPLES), str(FUNCTIONS), profile])
    for name in ("pprof", "speedscope", "firefox", "chrome", "callgrind"):
        flags = ("--format", name, "-o", "/dev/null")
        runs = range(bench.forced_repeats or 3)
        times = [trial.run([bench.jitbeacon, "export", profile, *flags]).ms for _ in runs]
        yield Row(name, "ms", statistics.median(times), None, None)
