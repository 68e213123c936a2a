from collections.abc import Callable, Iterator
from functools import partial

from measure import Bench, BenchError, Command, Trial, perf_record
from results import AtMost, Row


def peak_mb(recorder: Callable[[Command], Command], command: Command, trial: Trial) -> float:
    """The kernel reports the greatest peak of a process and its children, so both are taken."""

    def measured(name: str, inner: Command) -> Command:
        return ["time", "--format=%M", f"--output={name}", *inner]

    trial.run(measured("both", recorder(measured("child", command))))
    both_kib, child_kib = (int((trial.dir / name).read_text()) for name in ("both", "child"))
    if both_kib <= child_kib:
        raise BenchError(f"the recorder's peak is hidden by that of {command[0]}")
    return both_kib * 1024 / 1e6


def measure(bench: Bench) -> Iterator[Row]:
    """The recorder's peak resident memory, beside that of perf record -g"""
    workloads: dict[str, Command] = {
        "100,000 functions": [bench.program("minijit"), "-f", "-n", "100000", "-s", "3"],
        "1,000,000 recompilations": [bench.program("jit"), "recompile", "dump"],
    }
    for name, command in workloads.items():
        ours, peer = bench.medians(
            partial(peak_mb, bench.record, command),
            partial(peak_mb, perf_record, command),
            repeats=3,
        )
        yield Row(f"peak memory, {name}", "MB", ours, peer, AtMost(100))
