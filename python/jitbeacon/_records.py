"""What the ledger keeps. Every compile pays for these, so they are plain and change in place."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from ._types import FunctionStats, Unit


class Tally:
    def __init__(self) -> None:
        self.loops = self.bridges = self.guards = self.operations = 0
        self.code_bytes = self.aborts = 0

    def add_trace(self, trace: Trace) -> None:
        if trace.kind == "bridge":
            self.bridges += 1
        else:
            self.loops += 1
        self.guards += trace.guards
        self.operations += trace.operations
        self.code_bytes += trace.size

    def figures(self) -> tuple[int, int, int, int, int, int]:
        """In the order of Totals."""
        return self.loops, self.bridges, self.guards, self.operations, self.code_bytes, self.aborts


class Function(Tally):
    def __init__(self, number: int, key: CodeType | str) -> None:
        super().__init__()
        self.id = number
        self.code: CodeType | None = None
        if isinstance(key, str):
            self.name, self.file, self.line = key, "", 0
        else:
            self.code = key
            self.name, self.file, self.line = key.co_name, key.co_filename, key.co_firstlineno
        self.abort_reasons: dict[str, int] = {}
        self.executions = self.iterations = 0
        self.is_folded = False
        self.code_options: Any = None  # The library's, for each of its traces.
        self.view: FunctionStats | None = None  # Until it changes.

    def place(self) -> tuple[CodeType | None, str, str, int]:
        return self.code, self.name, self.file, self.line

    def absorb(self, other: Function) -> None:
        for name in (*vars(Tally()), "executions", "iterations"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for reason, count in other.abort_reasons.items():
            self.abort_reasons[reason] = self.abort_reasons.get(reason, 0) + count
        other.is_folded = True


class Trace:
    def __init__(self, number: int, info: Any, function: Function) -> None:
        self.id, self.function = number, function
        self.kind: str = "entry" if info.type == "entry bridge" else info.type
        self.loop: int = info.loop_no
        self.number: int = info.bridge_no if self.kind == "bridge" else self.loop
        self.address: int = info.asmaddr
        self.size: int = info.asmlen
        self.guards = self.operations = self.label = 0
        self.executions = self.iterations = 0
        self.code_id = 0  # The library's.
        self.view: Unit | None = None  # Until it changes.


class Loop:
    """A trace with its bridges, which are freed with it."""

    def __init__(self, number: int, key: CodeType | str, namesake: Loop | None) -> None:
        self.number, self.key = number, key
        self.traces: list[Trace] = []
        # A loop that PyPy compiles in segments gets the number of the trace before it. It then
        # notes its guards, to know its bridges by.
        self.namesake = namesake
        self.guards: set[int] = set()


class Happening:
    """A compile, or with a reason an abort."""

    def __init__(
        self, time: float, function: Function, operations: int, trace: Trace | None, reason: str
    ) -> None:
        self.time, self.function, self.operations = time, function, operations
        self.trace, self.reason = trace, reason
        self.serial = 0
