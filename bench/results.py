"""A line of the table. In every figure, less is better."""

from dataclasses import dataclass

LAYOUT = "{:44} {:>10} {:>10} {:>8}  {:10} {}"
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
    peer: float
    target: TimesBetter | AtMost

    def is_met(self) -> bool:
        if isinstance(self.target, AtMost):
            return self.ours <= self.target.value
        return self.peer >= self.ours * self.target.ratio

    def __str__(self) -> str:
        if isinstance(self.target, AtMost):
            target = f"<= {self.target.value:g} {self.unit}"
        else:
            target = f">= {self.target.ratio:g}x"
        ours, peer = (f"{value:.1f} {self.unit}" for value in (self.ours, self.peer))
        ratio = f"{self.peer / self.ours:.1f}x"
        verdict = "met" if self.is_met() else "MISSED"
        return LAYOUT.format(self.title, ours, peer, ratio, target, verdict)
