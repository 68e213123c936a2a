from collections.abc import Iterator

from measure import Bench, Trial
from results import AtMost, Row


def measure(bench: Bench) -> Iterator[Row]:
    """Time to unwind 50 different frames once their rules are cached"""
    cases = {
        "native code": (["native"], AtMost(5)),
        "generated code": (["generated"], AtMost(5)),
        "generated code, read again": (["generated", "recheck"], None),
    }
    for name, (arguments, target) in cases.items():
        result = Trial(bench.dir).run([bench.build / "bench/unwind_time", *arguments])
        yield Row(f"unwind 50 frames, {name}", "us", float(result.stdout), None, target)
