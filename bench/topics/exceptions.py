import statistics
from collections.abc import Iterator

from measure import Bench, Trial
from results import AtMost, Row


def measure(bench: Bench) -> Iterator[Row]:
    """Processor time to load and unload functions with the unwind sink on, throwing between"""

    def median_ms(unwinder: str, count: int, order: str) -> float:
        command = [str(bench.program(f"thrower_{unwinder}")), "scale", str(count), order]
        runs = range(bench.forced_repeats or 5)
        return statistics.median(float(Trial(bench.dir).run(command).stdout) for _ in runs)

    for unwinder in ("libgcc", "llvm", "nongnu"):
        for order in ("oldest", "newest", "random"):
            half, full = (median_ms(unwinder, count, order) for count in (50_000, 100_000))
            title = f"{unwinder}, {order} first"
            yield Row(f"{title}, 50,000 functions", "ms", half, None, None)
            yield Row(f"{title}, 100,000 functions", "ms", full, None, None)
            yield Row(f"{title}, growth on doubling", "x", full / half, None, AtMost(2.5))
