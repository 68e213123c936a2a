"""Applies a Learner's settings to PyPy, in a way that can be undone."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType

from ._parameters import get_parameters, set_parameters
from ._rules import dont_trace_here, never_trace
from ._types import Event
from ._watch import on_abort, on_compile, remove_callback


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


@lru_cache(maxsize=4096)
def _function_at(file: str, line: int, name: str) -> FunctionType | None:
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and vars(module).get("__file__") == file:
            for function in _functions_in(vars(module)):
                code = function.__code__
                if (code.co_filename, code.co_firstlineno, code.co_name) == (file, line, name):
                    return function
    return None


def _barred_copy(code: CodeType) -> CodeType:
    """Undoing `bar` takes a search of the heap, too slow for a trial. A copy is just dropped."""
    copy = code.replace()
    never_trace(copy)
    dont_trace_here(copy)
    return copy


class PyPy:
    def __init__(self) -> None:
        self._unchanged: dict[str, int] = {}
        self._unbarred: dict[FunctionType, CodeType] = {}
        self._compiles = 0
        self._aborts: Counter[tuple[str, int, str]] = Counter()
        on_compile(self._count)
        on_abort(self._count)

    def apply(self, parameters: Mapping[str, int], barred: frozenset[FunctionType]) -> None:
        found = {**get_parameters(), **self._unchanged}
        set_parameters(**{**self._unchanged, **parameters})
        self._unchanged = {name: found[name] for name in parameters}
        for function in self._unbarred.keys() - barred:
            function.__code__ = self._unbarred.pop(function)
        for function in barred.difference(self._unbarred):
            self._unbarred[function] = function.__code__
            function.__code__ = _barred_copy(function.__code__)

    def activity(self) -> tuple[int, Mapping[FunctionType, int]]:
        compiles, aborts = self._compiles, list(self._aborts.items())
        self._compiles, self._aborts = 0, Counter()
        return compiles, {f: count for place, count in aborts if (f := _function_at(*place))}

    def close(self) -> None:
        remove_callback(self._count)

    def _count(self, event: Event) -> None:
        if event.kind == "compile":
            self._compiles += 1
        elif event.code:
            self._aborts[event.file, event.line, event.name] += 1
