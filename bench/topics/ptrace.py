from collections.abc import Iterator

from measure import Bench, Command
from results import AtMost, Row

POINTS_ALLOWED = 2


def compare(bench: Bench, title: str, program: Command) -> Row:
    recorder: Command = [bench.jitbeacon, "record", "--sampler", "ptrace", "--"]
    ours, peer = bench.medians(
        lambda trial: float(trial.run([*recorder, *program]).stdout),
        lambda trial: float(trial.run([bench.program("bare_ptrace"), *program]).stdout),
        repeats=9,
    )
    return Row(title, "%", ours, peer, AtMost(round(peer + POINTS_ALLOWED, 1)))


def measure(bench: Bench) -> Iterator[Row]:
    """Time that a busy thread loses to the ptrace sampler, beside a bare ptrace loop"""
    stolen = bench.program("stolen")
    yield compare(bench, "ptrace: time lost", [stolen, "0", "0"])
    yield compare(bench, "ptrace: time lost, 200 KiB of stack", [stolen, "200", "0"])
    yield compare(bench, "ptrace: time lost, 1,000 idle threads", [stolen, "0", "1000"])
