"""Adds up what the hooks report, and tells the library. The caller holds the lock."""

from __future__ import annotations

import time
from bisect import bisect_left

from . import _library
from ._records import Function, Happening, Loop, Tally, Trace
from ._startup import Abort, Report, counts_were_asked_for, has_adapter, pypyjit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from ._codemap import CodeMap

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
_GuardOp = pypyjit.GuardOp


def take_reading() -> Any:
    """None until the JIT has set itself up for its first trace, since asking would crash PyPy."""
    has_memory, _ = pypyjit.get_stats_asmmemmgr()
    return pypyjit.get_stats_snapshot() if has_memory else None


class Ledger:
    def __init__(self) -> None:
        self.functions: dict[object, Function] = {}  # The idlest first.
        self.traces: dict[int, Trace] = {}
        self.happenings: list[Happening] = []  # At least the last MAX_EVENTS.
        self.event_count = 0
        self.totals = Tally()
        self.times: dict[str, float] = {}
        self._last_id = 0
        self._loops: dict[int, Loop] = {}  # The latest of each number.
        self._counter_owners: dict[tuple[str, int], Trace] = {}
        self._addresses: list[int] = []
        self._by_address: dict[int, tuple[Trace, Loop]] = {}
        self._departed: list[Trace] = []  # Freed, with their last counts still to be read.
        self._aborts = dict.fromkeys(_REASONS, 0)
        self._frees = 0  # At the last reading.
        self._known_frees = 0
        self._allocated = 0
        reading = take_reading()
        if reading and reading.counters["TOTAL_COMPILED_LOOPS"]:
            self.has_counts = bool(reading.loop_run_times)
        else:
            self.has_counts = counts_were_asked_for()

    def take(self, report: Any) -> Happening:
        if type(report) is Abort:
            happening = self._abort(*report.args)
        else:
            happening = self._compile(report.args[0] if type(report) is Report else report)
        happening.serial = self.event_count = self.event_count + 1
        self.happenings.append(happening)
        if len(self.happenings) == 2 * MAX_EVENTS:
            del self.happenings[:MAX_EVENTS]
        return happening

    def read_counters(self, reading: Any) -> None:
        """`reading` was taken before the reports that have been taken in."""
        self.times, counters = reading.counter_times, reading.counters
        for key, reason in _REASONS.items():
            missed = counters.get(key, 0) - self._aborts[key]
            if missed > 0:
                self._count_aborts(self._function(_UNKNOWN), key, reason, missed)
        if self.has_counts:
            counts = reading.loop_run_times
            for trace in [*self._departed, *self.traces.values()]:
                self._read_counts(trace, counts)
            self._departed.clear()
        self._frees = counters["TOTAL_FREED_LOOPS"]
        compiled = counters["TOTAL_COMPILED_LOOPS"] + counters["TOTAL_COMPILED_BRIDGES"]
        self._allocated = compiled - self._frees - counters["TOTAL_FREED_BRIDGES"]

    def knows_what_is_freed(self) -> bool:
        return self._frees == self._known_frees

    def find_freed(self, code_map: CodeMap) -> None:
        if self.knows_what_is_freed():
            return
        blocks = code_map.read(self._allocated)
        if not blocks or take_reading().counters["TOTAL_FREED_LOOPS"] != self._frees:
            return
        placed = self._by_address.values()
        for loop in {loop for trace, loop in placed if not blocks.hold(trace.address, trace.size)}:
            self._forget_loop(loop)
        self._known_frees = self._frees

    def _function(self, key: CodeType | str) -> Function:
        """For a caller that is about to change it."""
        identity = key if isinstance(key, str) else id(key)
        function = self.functions.pop(identity, None)
        if function is None:
            self._last_id += 1
            function = Function(self._last_id, key)
        function.view = None
        self.functions[identity] = function
        if len(self.functions) > MAX_FUNCTIONS and key != _OTHERS:
            self._function(_OTHERS).absorb(self.functions.pop(next(iter(self.functions))))
        return function

    def _abort(self, driver: str, place: Any, key: str, operations: list[Any]) -> Happening:
        function = self._function(_key_of(driver, place))
        reason = _REASONS.get(key, key)
        self._count_aborts(function, key, reason, 1)
        return Happening(time.monotonic(), function, len(operations), None, reason)

    def _count_aborts(self, function: Function, key: str, reason: str, count: int) -> None:
        self._aborts[key] = self._aborts.get(key, 0) + count
        self.totals.aborts += count
        function.aborts += count
        function.abort_reasons[reason] = function.abort_reasons.get(reason, 0) + count
        for _ in range(0 if has_adapter else count):
            _library.report_abort(function, reason)

    def _compile(self, info: Any) -> Happening:
        position = self._make_room(info.asmaddr, info.asmlen)
        loop = self._loop_of(info)
        function = self._function(loop.key)
        self._last_id += 1
        trace = Trace(self._last_id, info, function)
        operations = info.operations
        trace.operations = len(operations)
        trace.guards = _count_guards(operations)
        if loop.namesake:
            loop.guards.update(_guard_number(each) for each in operations if type(each) is _GuardOp)
        function.add_trace(trace)
        self.totals.add_trace(trace)
        loop.traces.append(trace)
        self.traces[trace.id] = trace
        self._by_address[trace.address] = trace, loop
        self._addresses.insert(position, trace.address)
        if self.has_counts:
            trace.label = _last_label(operations)
            # A counter is named by an address, which a later guard or label can have again.
            for key in _counters_of(trace):
                self._counter_owners[key] = trace
        if not has_adapter:
            _library.announce(trace)
        return Happening(time.monotonic(), function, trace.operations, trace, "")

    def _loop_of(self, info: Any) -> Loop:
        number = info.loop_no
        loop = self._loops.get(number)
        if info.type != "bridge":
            key = _key_of(info.jitdriver_name, info.greenkey)
            loop = self._loops[number] = Loop(number, key, loop)
        elif loop is None:
            loop = self._loops[number] = Loop(number, _UNKNOWN, None)
        else:
            while loop.namesake and info.bridge_no not in loop.guards:
                loop = loop.namesake
        return loop

    def _make_room(self, address: int, size: int) -> int:
        """Forgets the loops whose memory is used again. Returns where the address belongs."""
        while True:
            position = bisect_left(self._addresses, address + size)
            if not position:
                return position
            trace, loop = self._by_address[self._addresses[position - 1]]
            if trace.address + trace.size <= address:
                return position
            self._known_frees += 1
            self._forget_loop(loop)

    def _forget_loop(self, loop: Loop) -> None:
        later = self._loops[loop.number]
        if later is not loop:
            while later.namesake and later.namesake is not loop:
                later = later.namesake
            later.namesake = loop.namesake
        elif loop.namesake:
            self._loops[loop.number] = loop.namesake
        else:
            del self._loops[loop.number]
        for trace in loop.traces:
            self._forget(trace)

    def _forget(self, trace: Trace) -> None:
        del self.traces[trace.id], self._by_address[trace.address]
        del self._addresses[bisect_left(self._addresses, trace.address)]
        if trace.code_id > 0:
            _library.code_unload(trace.code_id)
            trace.code_id = 0
        if self.has_counts:
            self._departed.append(trace)
            for key in _counters_of(trace):
                if self._counter_owners.get(key) is trace:
                    del self._counter_owners[key]

    def _read_counts(self, trace: Trace, counts: dict[tuple[str, int], int]) -> None:
        entry, label = _counters_of(trace)
        executions = self._gain(trace, entry, counts, trace.executions)
        iterations = self._gain(trace, label, counts, trace.iterations)
        if not (executions or iterations):
            return
        function = self._function(_OTHERS) if trace.function.is_folded else trace.function
        trace.executions += executions
        trace.iterations += iterations
        function.executions += executions
        function.iterations += iterations
        trace.view = function.view = None
        if trace.code_id > 0 and executions:
            _library.report_runs(trace.code_id, executions, 0)
        if trace.code_id > 0 and iterations:
            _library.report_runs(trace.code_id, iterations, trace.label)

    def _gain(
        self, trace: Trace, key: tuple[str, int], counts: dict[tuple[str, int], int], old: int
    ) -> int:
        is_its_own = self._counter_owners.get(key, trace) is trace
        return max(counts.get(key, 0) - old, 0) if is_its_own else 0


def _key_of(driver: str, place: Any) -> CodeType | str:
    key: CodeType | str = place[0] if type(place) is tuple else "pypy:" + driver
    return key


def _counters_of(trace: Trace) -> tuple[tuple[str, int], tuple[str, int]]:
    return ("b" if trace.kind == "bridge" else "e", trace.number), ("l", trace.label)


def _count_guards(operations: list[Any]) -> int:
    guards = 0
    for operation in operations:
        guards += type(operation) is _GuardOp  # With no branch, it needs no bridge.
    return guards


def _guard_number(guard: Any) -> int:
    return int(repr(guard).rpartition("descr=<Guard")[2].partition(">")[0] or "0", 0)


def _last_label(operations: list[Any]) -> int:
    for operation in reversed(operations):
        if operation.name == "label":
            return int(repr(operation).rpartition("TargetToken(")[2].rstrip(")"))
    return 0
