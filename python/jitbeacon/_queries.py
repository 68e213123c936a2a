"""Statistics and callbacks: the ledger's records, as the named tuples that a program is given."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from ._codemap import CodeMap
from ._ledger import MAX_EVENTS
from ._records import Function, Happening, Trace
from ._types import Event, FunctionStats, Runs, Snapshot, Totals, Unit
from ._watch import watcher

_Callback = TypeVar("_Callback", bound="Callable[[Event], object]")

_ledger = watcher.ledger
_code_map = CodeMap()
_events: deque[Event] = deque(maxlen=MAX_EVENTS)


def counts_enabled() -> bool:
    return _ledger.has_counts


def snapshot() -> Snapshot:
    """All that the JIT has done until now. For the changes, use `later.since(earlier)`."""
    with watcher.lock:
        watcher.update(reads_counters=True, code_map=_code_map)
        # Making the views may compile something, whose report has to wait.
        result = watcher.undisturbed(_snapshot)
    watcher.deliver()
    return result


def why_not_live(unit: Unit) -> str | None:
    """The caller holds the lock."""
    if not isinstance(unit, Unit):
        raise TypeError(f"expected a Unit, as from snapshot().units_of(f), not {unit!r:.80}")
    watcher.update(reads_counters=True, code_map=_code_map)
    trace = _ledger.traces.get(unit.id)
    if trace is None or _unit(trace, 0, 0)[:-1] != unit[:-1]:
        return "PyPy has freed it"
    if _ledger.knows_what_is_freed():
        return None
    return (
        "PyPy has freed some loops, and which ones could not be found out; "
        "try again, or start it with --jit loop_longevity=0, with which it frees none"
    )


def on_compile(callback: _Callback) -> _Callback:
    """Calls `callback(event)` after each compile. It returns the callback, so it can decorate."""
    return _add_callback("compile", callback)


def on_abort(callback: _Callback) -> _Callback:
    """Calls `callback(event)` when PyPy gives up on a trace."""
    return _add_callback("abort", callback)


def remove_callback(callback: Callable[[Event], object]) -> None:
    watcher.change_callbacks(lambda old: [each for each in old if each[1] != callback], _event)


def _add_callback(kind: str, callback: _Callback) -> _Callback:
    if not callable(callback):
        raise TypeError(f"a callback must be callable, and {callback!r} is not")
    watcher.change_callbacks(lambda old: [*old, (kind, callback)], _event)
    return callback


def _snapshot() -> Snapshot:
    unseen = min(_ledger.event_count - (_events[-1].serial if _events else 0), MAX_EVENTS)
    if unseen:
        _events.extend([_event(each) for each in _ledger.happenings[-unseen:]])
    return Snapshot(
        time.monotonic(),
        Totals(*_ledger.totals.figures()),
        tuple([each.view or _view_function(each) for each in _ledger.functions.values()]),
        tuple([each.view or _view_trace(each) for each in _ledger.traces.values()]),
        tuple(_events),
        _ledger.event_count,
        _ledger.times.get("TRACING", 0.0),
        _ledger.times.get("BACKEND", 0.0),
        _ledger.has_counts,
    )


def _runs(executions: int, iterations: int) -> Runs | None:
    return Runs(executions, iterations) if _ledger.has_counts else None


def _view_function(function: Function) -> FunctionStats:
    function.view = FunctionStats(
        function.id,
        *function.place(),
        Totals(*function.figures()),
        dict(function.abort_reasons),
        _runs(function.executions, function.iterations),
    )
    return function.view


def _view_trace(trace: Trace) -> Unit:
    trace.view = _unit(trace, trace.executions, trace.iterations)
    return trace.view


def _unit(trace: Trace, executions: int, iterations: int) -> Unit:
    return Unit(
        trace.id,
        trace.kind,
        trace.number,
        trace.loop,
        *trace.function.place(),
        trace.address,
        trace.size,
        trace.guards,
        trace.operations,
        _runs(executions, iterations),
    )


def _event(happening: Happening) -> Event:
    trace = happening.trace
    return Event(
        happening.serial,
        happening.time,
        "compile" if trace else "abort",
        *happening.function.place(),
        happening.operations,
        _unit(trace, 0, 0) if trace else None,
        happening.reason,
    )
