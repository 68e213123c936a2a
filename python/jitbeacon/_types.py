"""What the queries return. None of it changes once it has been handed out."""

from __future__ import annotations

from collections.abc import Mapping
from types import CodeType
from typing import Any, NamedTuple

from ._rules import code_of


class CountsUnavailableError(RuntimeError):
    """PyPy adds counters to its code only if it is told to before it starts."""


class CodeNotLiveError(RuntimeError):
    """PyPy has freed the unit, or may have."""


class DisassemblerError(RuntimeError):
    """There is no disassembler, or it failed."""


class Runs(NamedTuple):
    executions: int
    iterations: int


def _counted(runs: Runs | None) -> Runs:
    if runs is None:
        raise CountsUnavailableError(
            "PyPy is not counting executions, and cannot begin once it has started: "
            "run the program as 'pypy3 -m jitbeacon SCRIPT'"
        )
    return runs


class Totals(NamedTuple):
    loops: int = 0  # With the traces from a function's start.
    bridges: int = 0
    guards: int = 0
    operations: int = 0
    code_bytes: int = 0
    aborts: int = 0

    @property
    def times_traced(self) -> int:
        return self.loops + self.bridges + self.aborts

    def plus(self, other: Totals, times: int = 1) -> Totals:
        return Totals(*[mine + times * other[index] for index, mine in enumerate(self)])


class Unit(NamedTuple):
    """A compiled trace."""

    id: int
    kind: str  # "loop", "entry" or "bridge"
    number: int  # As in PyPy's log: a loop's own, or that of a bridge's guard.
    loop: int  # The number of the loop that it is or belongs to.
    code: CodeType | None  # None for PyPy's own loops, such as a regular expression's.
    name: str
    file: str
    line: int
    address: int
    size: int
    guards: int
    operations: int
    runs: Runs | None

    @property
    def executions(self) -> int:
        """How often it was entered."""
        return _counted(self.runs).executions

    @property
    def iterations(self) -> int:
        """How often it passed its last label, which is the top of a loop's body."""
        return _counted(self.runs).iterations


class FunctionStats(NamedTuple):
    """The sum of all traces that began in one function, freed ones too."""

    id: int
    code: CodeType | None
    name: str
    file: str
    line: int
    totals: Totals
    abort_reasons: Mapping[str, int]
    runs: Runs | None

    @property
    def loops(self) -> int:
        return self.totals.loops

    @property
    def bridges(self) -> int:
        return self.totals.bridges

    @property
    def times_traced(self) -> int:
        return self.totals.times_traced

    @property
    def guards(self) -> int:
        return self.totals.guards

    @property
    def operations(self) -> int:
        return self.totals.operations

    @property
    def aborts(self) -> int:
        return self.totals.aborts

    @property
    def executions(self) -> int:
        return _counted(self.runs).executions

    @property
    def iterations(self) -> int:
        return _counted(self.runs).iterations


class Event(NamedTuple):
    serial: int  # From 1.
    time: float  # By time.monotonic(), when it was taken in.
    kind: str  # "compile" or "abort"
    code: CodeType | None
    name: str
    file: str
    line: int
    operations: int  # Of an abort: how many had been traced.
    unit: Unit | None  # Of a compile.
    reason: str  # Of an abort, in the words of PyPy's summary.


class Snapshot(NamedTuple):
    time: float  # By time.monotonic().
    totals: Totals
    functions: tuple[FunctionStats, ...]
    units: tuple[Unit, ...]  # The live ones.
    events: tuple[Event, ...]  # The latest, oldest first.
    event_count: int  # With those too old to have been kept.
    tracing_seconds: float
    backend_seconds: float
    has_counts: bool
    gone: tuple[Unit, ...] = ()  # In changes: the units that have been freed.

    def function(self, function: Any) -> FunctionStats | None:
        """Finds a function, a method or a code object. None: it has not been traced."""
        code = code_of(function)
        return next((each for each in self.functions if each.code is code), None)

    def units_of(self, function: Any) -> list[Unit]:
        code = code_of(function)
        return [unit for unit in self.units if unit.code is code]

    def rows(self, counts: bool | None = None) -> list[dict[str, Any]]:
        """One for each function. By default they have counts if PyPy is counting."""
        columns = "code name file line loops bridges times_traced guards operations aborts"
        return self._rows(self.functions, [*columns.split(), "abort_reasons"], counts)

    def unit_rows(self, counts: bool | None = None) -> list[dict[str, Any]]:
        return self._rows(self.units, list(Unit._fields[:-1]), counts)

    def since(self, earlier: Snapshot) -> Snapshot:
        """The changes: what each figure has gained, the new or changed units, the new events."""
        if earlier.time > self.time:
            raise ValueError("that snapshot is the later one: write later.since(earlier)")
        functions = {each.id: each for each in earlier.functions}
        units = {unit.id: unit for unit in earlier.units}
        kept = {unit.id for unit in self.units}
        new_events = self.event_count - earlier.event_count
        return self._replace(
            totals=self.totals.plus(earlier.totals, -1),
            functions=tuple(
                _function_gain(each, functions[each.id]) if each.id in functions else each
                for each in self.functions
                if each is not functions.get(each.id)
            ),
            units=tuple(
                unit._replace(runs=_gain(unit.runs, units[unit.id].runs))
                if unit.id in units
                else unit
                for unit in self.units
                if unit is not units.get(unit.id)
            ),
            events=self.events[-new_events:] if new_events else (),
            event_count=new_events,
            tracing_seconds=self.tracing_seconds - earlier.tracing_seconds,
            backend_seconds=self.backend_seconds - earlier.backend_seconds,
            gone=tuple(unit for unit in earlier.units if unit.id not in kept),
        )

    def _rows(
        self, items: tuple[object, ...], columns: list[str], counts: bool | None
    ) -> list[dict[str, Any]]:
        if counts and not self.has_counts:
            _counted(None)
        if self.has_counts and counts is not False:
            columns += Runs._fields
        return [{column: getattr(item, column) for column in columns} for item in items]


def _gain(now: Runs | None, before: Runs | None) -> Runs | None:
    if now is None or before is None:
        return now
    return Runs(now.executions - before.executions, now.iterations - before.iterations)


def _function_gain(now: FunctionStats, before: FunctionStats) -> FunctionStats:
    return now._replace(
        totals=now.totals.plus(before.totals, -1),
        abort_reasons={
            reason: gain
            for reason, count in now.abort_reasons.items()
            if (gain := count - before.abort_reasons.get(reason, 0))
        },
        runs=_gain(now.runs, before.runs),
    )
