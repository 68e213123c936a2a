"""Adds up what the hooks report, and tells the library. The caller holds the lock."""

from __future__ import annotations

import itertools
import time
from bisect import bisect_left
from collections import deque
from types import CodeType
from typing import Any

from . import _library
from ._codemap import CodeMap
from ._startup import counts_were_asked_for, has_adapter, pypyjit
from ._types import Event, FunctionStats, Runs, Snapshot, Totals, Unit

MAX_FUNCTIONS = 8192
MAX_EVENTS = 1024

_REASONS = {
    "ABORT_TOO_LONG": "trace too long",
    "ABORT_BRIDGE": "compiling",
    "ABORT_ESCAPE": "vable escape",
    "ABORT_BAD_LOOP": "bad loop",
    "ABORT_FORCE_QUASIIMMUT": "force quasi-immut",
    "ABORT_SEGMENTED_TRACE": "segmenting trace",
}
# PyPy calls no hook when it gives up on a bridge, and called none before the import.
_UNKNOWN = "[unknown]"
_OTHERS = "[others]"


class _Function:
    def __init__(self, stats: FunctionStats) -> None:
        self.stats = stats
        self.is_folded = False

    def add(self, totals: Totals, reasons: dict[str, int]) -> None:
        old = self.stats.abort_reasons
        merged = {**old, **{reason: old.get(reason, 0) + n for reason, n in reasons.items()}}
        self.stats = self.stats._replace(
            totals=self.stats.totals.plus(totals), abort_reasons=merged
        )

    def add_runs(self, executions: int, iterations: int) -> None:
        old = self.stats.runs or Runs(0, 0)
        runs = Runs(old.executions + executions, old.iterations + iterations)
        self.stats = self.stats._replace(runs=runs)


class _Trace:
    def __init__(self, unit: Unit, function: _Function, label: int) -> None:
        self.unit = unit
        self.function = function
        self.entry_key = ("b" if unit.kind == "bridge" else "e", unit.number)
        self.label_key = ("l", label)
        self.code_id = 0  # The library's.


class Ledger:
    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._functions: dict[object, _Function] = {}  # The idlest first.
        self._traces: dict[int, _Trace] = {}
        self._loops: dict[int, list[_Trace]] = {}  # With their bridges, which are freed with them.
        self._counter_owners: dict[tuple[str, int], _Trace] = {}
        self._addresses: list[int] = []
        self._by_address: dict[int, _Trace] = {}
        self._events: deque[Event] = deque(maxlen=MAX_EVENTS)
        self._event_count = 0
        self._departed: list[_Trace] = []  # Freed, with their last counts still to be read.
        self._totals = Totals()
        self._aborts = dict.fromkeys(_REASONS, 0)
        self._frees = 0  # At the last reading.
        self._known_frees = 0
        self._allocated = 0
        self._code_map = CodeMap()
        self._times: dict[str, float] = {}
        reading = pypyjit.get_stats_snapshot()
        has_compiled = reading.counters["TOTAL_COMPILED_LOOPS"] > 0
        self.has_counts = bool(reading.loop_run_times) or (
            not has_compiled and counts_were_asked_for()
        )

    def take(self, report: Any) -> Event:
        return self._abort(*report) if type(report) is tuple else self._compile(report)

    def read_counters(self, reading: Any, finds_freed: bool) -> None:
        """`reading` was taken before the reports that have been taken in."""
        self._times = reading.counter_times
        for key, reason in _REASONS.items():
            missed = reading.counters.get(key, 0) - self._aborts[key]
            if missed > 0:
                self._count_aborts(self._function(_UNKNOWN), key, reason, missed)
        if self.has_counts:
            counts = reading.loop_run_times
            for trace in [*self._departed, *self._traces.values()]:
                self._read_counts(trace, counts)
            self._departed.clear()
        self._frees = reading.counters["TOTAL_FREED_LOOPS"]
        self._allocated = sum(
            reading.counters["TOTAL_COMPILED_" + kind] - reading.counters["TOTAL_FREED_" + kind]
            for kind in ("LOOPS", "BRIDGES")
        )
        if finds_freed:
            self._find_freed()

    def snapshot(self) -> Snapshot:
        return Snapshot(
            time.monotonic(),
            self._totals,
            tuple([function.stats for function in self._functions.values()]),
            tuple([trace.unit for trace in self._traces.values()]),
            tuple(self._events),
            self._event_count,
            self._times.get("TRACING", 0.0),
            self._times.get("BACKEND", 0.0),
            self.has_counts,
        )

    def why_not_live(self, unit: Unit) -> str | None:
        trace = self._traces.get(unit.id)
        if trace is None or trace.unit[:-1] != unit[:-1]:
            return "PyPy has freed it"
        if self._frees == self._known_frees:
            return None
        return (
            "PyPy has freed some loops, and which ones could not be found out; "
            "try again, or start it with --jit loop_longevity=0, with which it frees none"
        )

    def _function(self, key: CodeType | str) -> _Function:
        identity = key if isinstance(key, str) else id(key)
        function = self._functions.pop(identity, None)
        if function is None:
            place: tuple[CodeType | None, str, str, int] = (
                (None, key, "", 0)
                if isinstance(key, str)
                else (key, key.co_name, key.co_filename, key.co_firstlineno)
            )
            function = _Function(FunctionStats(next(self._ids), *place, Totals(), {}, self._none()))
        self._functions[identity] = function
        if len(self._functions) > MAX_FUNCTIONS and key != _OTHERS:
            others = self._function(_OTHERS)
            idlest = self._functions.pop(next(iter(self._functions)))
            idlest.is_folded = True
            others.add(idlest.stats.totals, dict(idlest.stats.abort_reasons))
            if idlest.stats.runs:
                others.add_runs(*idlest.stats.runs)
        return function

    def _none(self) -> Runs | None:
        return Runs(0, 0) if self.has_counts else None

    def _function_at(self, driver: str, place: Any) -> _Function:
        return self._function(place[0] if type(place) is tuple else "pypy:" + driver)

    def _event(
        self, function: _Function, operations: int, unit: Unit | None = None, reason: str = ""
    ) -> Event:
        self._event_count += 1
        kind = "compile" if unit else "abort"
        place = function.stats[1:5]
        event = Event(self._event_count, time.monotonic(), kind, *place, operations, unit, reason)
        self._events.append(event)
        return event

    def _abort(self, driver: str, place: Any, key: str, operations: list[Any]) -> Event:
        function = self._function_at(driver, place)
        reason = _REASONS.get(key, key)
        self._count_aborts(function, key, reason, 1)
        return self._event(function, len(operations), reason=reason)

    def _count_aborts(self, function: _Function, key: str, reason: str, count: int) -> None:
        self._aborts[key] = self._aborts.get(key, 0) + count
        self._totals = self._totals.plus(Totals(aborts=count))
        function.add(Totals(aborts=count), {reason: count})
        _, name, file, line = function.stats[1:5]
        for _ in range(0 if has_adapter else count):
            _library.report(_library.ABORTED, name=name, file=file, line=line, reason=reason)

    def _compile(self, info: Any) -> Event:
        is_bridge = info.type == "bridge"
        self._free_overlapped(info.asmaddr, info.asmlen, info.loop_no)
        loop = self._loops.setdefault(info.loop_no, [])
        if not is_bridge:
            function = self._function_at(info.jitdriver_name, info.greenkey)
        elif loop:
            root = loop[0].unit
            function = self._function(root.code or root.name)
        else:
            function = self._function(_UNKNOWN)
        operations = info.operations
        guards, label = _survey(operations)
        unit = Unit(
            next(self._ids),
            "entry" if info.type == "entry bridge" else info.type,
            info.bridge_no if is_bridge else info.loop_no,
            info.loop_no,
            *function.stats[1:5],
            info.asmaddr,
            info.asmlen,
            guards,
            len(operations),
            self._none(),
        )
        totals = Totals(int(not is_bridge), int(is_bridge), guards, unit.operations, unit.size)
        function.add(totals, {})
        self._totals = self._totals.plus(totals)
        self._add_trace(_Trace(unit, function, label), loop)
        return self._event(function, unit.operations, unit)

    def _add_trace(self, trace: _Trace, loop: list[_Trace]) -> None:
        unit = trace.unit
        loop.append(trace)
        self._traces[unit.id] = self._by_address[unit.address] = trace
        self._addresses.insert(bisect_left(self._addresses, unit.address), unit.address)
        # A counter is named by an address, which a later guard or label can have again.
        self._counter_owners[trace.entry_key] = self._counter_owners[trace.label_key] = trace
        if has_adapter:
            return
        trace.code_id = _library.code_load(unit.name, unit.file, unit.line, unit.address, unit.size)
        _library.report(
            _library.COMPILED,
            code=trace.code_id,
            unit=_library.UNIT_KINDS[unit.kind],
            number=unit.number,
            guard_count=unit.guards,
            operation_count=unit.operations,
        )

    def _free_overlapped(self, address: int, size: int, own_loop: int) -> None:
        end = bisect_left(self._addresses, address + size)
        start = max(bisect_left(self._addresses, address) - 1, 0)
        nearby = [self._by_address[each].unit for each in self._addresses[start:end]]
        for number in {unit.loop for unit in nearby if unit.address + unit.size > address}:
            self._known_frees += number != own_loop
            self._forget_loop(number)

    def _find_freed(self) -> None:
        if self._frees == self._known_frees:
            return
        blocks = self._code_map.read(self._allocated)
        if not blocks or pypyjit.get_stats_snapshot().counters["TOTAL_FREED_LOOPS"] != self._frees:
            return
        units = [trace.unit for trace in self._traces.values()]
        for number in {unit.loop for unit in units if not blocks.hold(unit.address, unit.size)}:
            self._forget_loop(number)
        self._known_frees = self._frees

    def _forget_loop(self, number: int) -> None:
        for trace in self._loops.pop(number):
            self._forget(trace)

    def _forget(self, trace: _Trace) -> None:
        unit = trace.unit
        del self._traces[unit.id], self._by_address[unit.address]
        del self._addresses[bisect_left(self._addresses, unit.address)]
        for key in (trace.entry_key, trace.label_key):
            if self._counter_owners.get(key) is trace:
                del self._counter_owners[key]
        if trace.code_id > 0:
            _library.code_unload(trace.code_id)
        if self.has_counts:
            self._departed.append(trace)

    def _read_counts(self, trace: _Trace, counts: dict[tuple[str, int], int]) -> None:
        old = trace.unit.runs or Runs(0, 0)
        executions = self._gain(trace, trace.entry_key, counts, old.executions)
        iterations = self._gain(trace, trace.label_key, counts, old.iterations)
        if not (executions or iterations):
            return
        runs = Runs(old.executions + executions, old.iterations + iterations)
        trace.unit = trace.unit._replace(runs=runs)
        if trace.function.is_folded:
            trace.function = self._function(_OTHERS)
        trace.function.add_runs(executions, iterations)
        if trace.unit.id not in self._traces:
            return
        if trace.code_id > 0 and executions:
            _library.report(_library.EXECUTED, code=trace.code_id, count=executions)
        if trace.code_id > 0 and iterations:
            label = trace.label_key[1]
            _library.report(_library.EXECUTED, code=trace.code_id, count=iterations, guard=label)

    def _gain(
        self, trace: _Trace, key: tuple[str, int], counts: dict[tuple[str, int], int], old: int
    ) -> int:
        is_its_own = self._counter_owners.get(key, trace) is trace
        return max(counts.get(key, 0) - old, 0) if is_its_own else 0


def _survey(operations: list[Any]) -> tuple[int, int]:
    """Returns how many guards there are, and the number of the last label or 0."""
    guards = 0
    label = None
    for operation in operations:
        if type(operation) is pypyjit.GuardOp:
            guards += 1
        elif operation.name == "label":
            label = operation
    return guards, int(repr(label).rpartition("TargetToken(")[2].rstrip(")")) if label else 0
