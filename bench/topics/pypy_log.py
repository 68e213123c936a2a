import re
from collections.abc import Iterator
from pathlib import Path

from measure import REPOSITORY, Bench, Trial
from results import AtMost, Row

LOG_BYTES = 500_000_000
LEAST_BYTES_PER_S = 200_000_000
SELECTIONS = ("jit", "jit-log-opt,jit-backend", "jit-log-opt")


def write_large_log(directory: Path, sections: str) -> Path:
    """Repeats a real run's traces, each time at other addresses, so that all of them stay live."""
    log = directory / "pypy.log"
    workload = REPOSITORY / "tests/workloads/stdlib.py"
    Trial(directory).run(["env", f"PYPYLOG={sections}:{log}", "pypy3", "-B", workload, "2"])
    traces = re.split(rb"(?m)^\S+ \{jit-(?:summary|backend-counts)$", log.read_bytes())[0]
    parts = re.split(rb"(?:(?<=0x)|(?<=@))7[0-9a-f]{2}(?=[0-9a-f]{9}\b)", traces)
    with log.open("wb") as file:
        for copy in range(LOG_BYTES // len(traces) + 1):
            file.write((b"%x" % (0x100 + copy)).join(parts))
    return log


def measure(bench: Bench) -> Iterator[Row]:
    """Processor time and memory for `code` on a PYPYLOG of 500 MB"""
    for sections in SELECTIONS:
        log = write_large_log(bench.dir, sections)
        cost = Trial(bench.dir).median_cost(
            [bench.jitbeacon, "code", log], bench.forced_repeats or 3
        )
        size = log.stat().st_size
        target = AtMost(round(1000 * size / LEAST_BYTES_PER_S))
        note = f"{size / cost.ms / 1000:.0f} MB/s, {cost.mb:.0f} MB at the peak"
        yield Row(f"PYPYLOG={sections}", "ms", cost.ms, None, target, note)
