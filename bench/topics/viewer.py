import json
import statistics
from collections.abc import Iterator

from measure import REPOSITORY, Bench, Trial
from results import AtMost, Row

SAMPLES, FUNCTIONS = 1_000_000, 100_000


def measure(bench: Bench) -> Iterator[Row]:
    """The page of `view` in Chromium, with a million samples and 100,000 functions"""
    trial, profile, page = Trial(bench.dir), bench.dir / "large.jbp", bench.dir / "large.html"
    trial.run([bench.build / "bench/large_profile", str(SAMPLES), str(FUNCTIONS), profile])
    written = trial.run([bench.jitbeacon, "view", profile, "-o", page])
    yield Row("write the page", "ms", written.ms, None, None)
    runs = [
        json.loads(trial.run(["node", REPOSITORY / "bench/viewer.js", page]).stdout)
        for _ in range(bench.forced_repeats or 5)
    ]
    for what in runs[0]:
        target = AtMost(1000 if what == "first drawing" else 100)
        yield Row(what, "ms", statistics.median(run[what] for run in runs), None, target)
