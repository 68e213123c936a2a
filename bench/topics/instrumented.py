from collections.abc import Callable, Iterator

from measure import Bench, Trial
from results import AtMost, Row, TimesBetter


def measure(bench: Bench) -> Iterator[Row]:
    """-finstrument-functions: the time of a whole call, beside uftrace"""

    def figure(calls: int, *launcher: str) -> Callable[[Trial], float]:
        command = [*launcher, str(bench.build / "bench/instrumented_time"), str(calls)]
        return lambda trial: float(trial.run(command).stdout)

    def ours(mode: str) -> Callable[[Trial], float]:
        library = bench.build / "libjitbeacon-instrument.so"
        return figure(10**7, "env", f"LD_PRELOAD={library}", f"JITBEACON={mode}")

    uftrace = figure(10**6, "uftrace", "record", "--no-libcall", "--no-event")
    cases: list[tuple[str, str, Callable[[Trial], float], TimesBetter | AtMost]] = [
        ("calls", "counted, beside uftrace", uftrace, TimesBetter(10)),
        ("timed", "timed, beside uftrace", uftrace, TimesBetter(2)),
        ("", "off, beside empty hooks", figure(10**7), AtMost(8)),
    ]
    for mode, title, peer, target in cases:
        pairs = bench.pairs(ours(mode), peer, repeats=5)
        least, peers_least = min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)
        yield Row(f"instrumented call, {title}", "ns", least, peers_least, target)
