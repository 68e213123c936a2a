"""A line of the table. In every figure, less is better."""

import math
import statistics
from dataclasses import dataclass

LAYOUT = "{:52} {:>10} {:>10} {:>8}  {:10} {}"
HEADER = LAYOUT.format("benchmark", "ours", "peer", "ratio", "target", "").rstrip()


@dataclass(frozen=True)
class TimesBetter:
    ratio: float


@dataclass(frozen=True)
class AtMost:
    value: float


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    ours: float
    peer: float | None
    target: TimesBetter | AtMost | None
    note: str = ""

    def distance(self) -> float:
        """Ours over what the target allows: above 1, it is missed."""
        if isinstance(self.target, TimesBetter):
            return self.ours * self.target.ratio / self.peer if self.peer else math.inf
        if self.target and self.target.value:
            return self.ours / self.target.value
        return math.inf if self.target and self.ours > 0 else 0

    def is_met(self) -> bool:
        return self.distance() <= 1

    def __str__(self) -> str:
        target = verdict = peer = ratio = ""
        if isinstance(self.target, AtMost):
            target = f"<= {self.target.value:g} {self.unit}"
        elif self.target:
            target = f">= {self.target.ratio:g}x"
        if self.target:
            verdict = "met" if self.is_met() else "MISSED"
        if self.peer is not None:
            peer, ratio = f"{self.peer:.1f} {self.unit}", f"{self.peer / self.ours:.1f}x"
        ours = f"{self.ours:.1f} {self.unit}"
        remarks = "  ".join(filter(None, (verdict, self.note)))
        return LAYOUT.format(self.title, ours, peer, ratio, target, remarks).rstrip()


def confidence(values: list[float]) -> str:
    """Where the median lies, 19 times in 20, whatever the shape of the noise."""
    outside = math.floor(len(values) / 2 - 0.98 * math.sqrt(len(values)))
    if outside < 1:
        return "too few repeats to tell"
    ordered = sorted(values)
    return f"95%: {ordered[outside - 1]:+.1f} to {ordered[-outside]:+.1f}"


def slowdown(title: str, costs: list[tuple[float, float]], allowed_percent: float) -> Row:
    """Each run is compared with its neighbour in time, which met much the same noise."""
    percents = [100 * (ours / peer - 1) for ours, peer in costs]
    median = statistics.median(percents)
    return Row(title, "%", median, None, AtMost(allowed_percent), confidence(percents))
