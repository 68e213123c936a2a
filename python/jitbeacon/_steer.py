"""Applies a Learner's settings to PyPy, in a way that can be undone."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType

from ._ledger import MAX_FUNCTIONS
from ._parameters import get_parameters, set_parameters
from ._records import Function
from ._rules import bar_for_now, is_barred, lift
from ._startup import inbox
from ._watch import watcher


def _functions_in(namespace: Mapping[str, object]) -> Iterator[FunctionType]:
    """Goes by type() alone, since asking an object for an attribute may run its code."""
    pending, seen = list(namespace.values()), set()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if type(value) is FunctionType:
            yield value
            pending.append(vars(value).get("__wrapped__"))
        elif type(value) is staticmethod or type(value) is classmethod:
            pending.append(value.__func__)
        elif issubclass(type(value), type):
            pending.extend(vars(value).values())


def _function_at(file: str, line: int, name: str) -> FunctionType | None:
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and vars(module).get("__file__") == file:
            for function in _functions_in(vars(module)):
                code = function.__code__
                if (code.co_filename, code.co_firstlineno, code.co_name) == (file, line, name):
                    return function
    return None


class PyPy:
    def __init__(self) -> None:
        self._unchanged: dict[str, int] = {}
        self._unbarred: dict[FunctionType, CodeType] = {}
        self._barrable: dict[int, FunctionType | None] = {}  # By the id of its record.
        watcher.update(reads_counters=False)
        self._compiles = watcher.ledger.totals.loops + watcher.ledger.totals.bridges
        self._event_count = watcher.ledger.event_count

    def apply(self, parameters: Mapping[str, int], barred: frozenset[FunctionType]) -> None:
        for function in barred:
            if type(function) is not FunctionType:
                raise TypeError(f"cannot bar {function!r}: give a function, or a method's __func__")
        found = {**get_parameters(), **self._unchanged} if parameters else {}
        set_parameters(**{**self._unchanged, **parameters})
        self._unchanged = {name: found[name] for name in parameters}
        for function in self._unbarred.keys() - barred:
            lift(function, self._unbarred.pop(function))
        for function in barred.difference(self._unbarred):
            if not is_barred(function):  # Somebody else's bar is not ours to lift.
                self._unbarred[function] = bar_for_now(function)

    def activity(self) -> tuple[int, Mapping[FunctionType, int]]:
        ledger, watcher.is_tended = watcher.ledger, True
        if not inbox and ledger.event_count == self._event_count:
            return 0, {}
        with watcher.lock:
            watcher.update(reads_counters=False)
            unseen = ledger.event_count - self._event_count
            happenings, before = ledger.happenings[-unseen:] if unseen else [], self._compiles
            self._compiles = ledger.totals.loops + ledger.totals.bridges
            self._event_count = ledger.event_count
        aborts: dict[FunctionType, int] = {}
        for each in happenings:
            if each.reason and (function := self._find(each.function)):
                aborts[function] = aborts.get(function, 0) + 1
        return self._compiles - before, aborts

    def close(self) -> None:
        self._barrable.clear()

    def _find(self, record: Function) -> FunctionType | None:
        if record.code and record.id not in self._barrable:
            if len(self._barrable) == MAX_FUNCTIONS:
                self._barrable.clear()
            self._barrable[record.id] = _function_at(record.file, record.line, record.name)
        return self._barrable.get(record.id)
