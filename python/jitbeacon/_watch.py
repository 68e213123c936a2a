"""The hooks, the callbacks, and the thread that serves `jitbeacon ctl`."""

from __future__ import annotations

import _thread
import atexit
import os
import sys
import time

from . import _knobs, _library, _rules
from ._ledger import Ledger, take_reading
from ._signals import QuietLock, interrupt_soon, run_due_handlers
from ._startup import Abort, Report, inbox, set_hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections import deque
    from collections.abc import Callable
    from typing import Any, TypeVar

    from ._codemap import CodeMap
    from ._records import Happening
    from ._types import Event

    _Result = TypeVar("_Result")
    _Callbacks = list[tuple[str, Callable[[Event], object]]]

_signal = __import__("_signal")

# Each waking takes the interpreter's lock from the program, so it is rare unless somebody waits.
_PROMPT_WAKE_NS = 100_000_000
_SLOW_WAKE_NS = 1_000_000_000
_TENDED_WAKE_NS = 10_000_000_000
_SHARE_OF_TIME_FOR_COUNTS = 0.003


class _Watcher:
    def __init__(self) -> None:
        self.ledger = Ledger()
        self.callbacks: _Callbacks = []
        self._has_failed: list[object] = []
        self._undelivered: deque[Event] = __import__("_collections").deque()
        self._event_of: Callable[[Happening], Event]
        self._has_audience = bool(os.environ.get("JITBEACON"))
        self.is_tended = False  # Since the thread last woke, a Learner has taken the reports in.
        self._next_unraisable_hook: Callable[[Any], object] | None = None
        self.start_thread()

    def start_thread(self) -> None:
        self.lock = QuietLock(is_reentrant=True)  # A hook can come in on the thread that holds it.
        self._is_updating = False
        self._delivering = QuietLock(is_reentrant=False)
        # The thread inherits the mask, and must not take a signal that the program waits for.
        mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
        running = _thread.allocate_lock()
        running.acquire()
        try:
            # One that `threading` does not list, since programs join all that it does.
            _thread.start_new_thread(self._serve, (running,))
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
        # Until the thread runs PyPy holds a lock, for which a forked child would wait for ever.
        running.acquire()

    def hold(self) -> None:
        self.lock.acquire()

    def release(self) -> None:
        self.lock.release()

    def restart_in_child(self) -> None:
        inherited = self.lock
        self.start_thread()
        inherited.release()

    def update(self, reads_counters: bool, code_map: CodeMap | None = None) -> None:
        with self.lock:
            if self._is_updating:
                return
            try:
                self._is_updating = True
                self._take_reports()
                if reads_counters and (reading := take_reading()):
                    self._take_reports()
                    self.ledger.read_counters(reading)
                if code_map:
                    self.ledger.find_freed(code_map)
            finally:
                self._is_updating = False

    def undisturbed(self, read: Callable[[], _Result]) -> _Result:
        """For the lock's holder. No hook changes the ledger meanwhile."""
        was_updating, self._is_updating = self._is_updating, True
        try:
            return read()
        finally:
            self._is_updating = was_updating

    def change_callbacks(
        self, change: Callable[[_Callbacks], _Callbacks], event_of: Callable[[Happening], Event]
    ) -> None:
        self.finish()  # A new callback is not told of the past.
        with self.lock:
            if not self._next_unraisable_hook:
                self._next_unraisable_hook = sys.unraisablehook
                sys.unraisablehook = self._rescue_interrupt
                _rules.never_trace(_reported.__code__)
            self._event_of, self.callbacks = event_of, change(self.callbacks)
            kinds = {kind for kind, _ in self.callbacks}
            set_hooks(_reported if kinds else None, "compile" in kinds)

    def deliver(self) -> None:
        if self._undelivered:
            self._run_callbacks()
            run_due_handlers()

    def _run_callbacks(self) -> None:
        """One callback runs at a time. What it causes is delivered when it has returned."""
        # If a callback forks, the child has another lock by the time that it returns.
        while self._undelivered and (delivering := self._delivering).acquire(False):
            try:
                while self._undelivered and delivering is self._delivering:
                    event = self._undelivered.popleft()
                    for kind, callback in self.callbacks:
                        if kind == event.kind:
                            self._call(callback, event)
            finally:
                delivering.release()

    def catch_up(self) -> None:
        """For a hook, which must not wait: whoever holds the lock takes the report in."""
        if self.lock.acquire(False):
            try:
                was_updating = self._is_updating
                self.update(reads_counters=False)
            finally:
                self.lock.release()
            if not was_updating:
                self._run_callbacks()  # Due handlers wait, since PyPy drops what a hook raises.

    def finish(self) -> None:
        self.update(reads_counters=True)
        self.deliver()

    def _take_reports(self) -> None:
        while inbox:
            for report in dict.copy(inbox):  # In one step, since a hook can add to it at any time.
                del inbox[report]
                happening = self.ledger.take(report)
                if happening.function.code:
                    _rules.enforce(happening.function.code)
                if self.callbacks:
                    self._undelivered.append(self._event_of(happening))

    def _call(self, callback: Callable[[Event], object], event: Event) -> None:
        try:
            callback(event)
        except KeyboardInterrupt:
            interrupt_soon()
        except BaseException:
            if callback not in self._has_failed and sys.stderr:
                self._has_failed = [*self._has_failed[-63:], callback]
                print(f"jitbeacon: {callback!r} failed; this is said once:", file=sys.stderr)
                sys.__excepthook__(*sys.exc_info())

    def _rescue_interrupt(self, unraisable: Any) -> None:
        """Ctrl-C during a compile is raised in the hook, from where PyPy would drop it."""
        is_ours = unraisable.object is Report or unraisable.object is Abort
        if is_ours and unraisable.exc_type is KeyboardInterrupt:
            interrupt_soon()
        elif self._next_unraisable_hook:
            self._next_unraisable_hook(unraisable)

    def _next_wait_ns(self) -> int:
        is_tended, self.is_tended = self.is_tended, False
        if self._has_audience or self.callbacks or _rules.has_rules:
            return _PROMPT_WAKE_NS
        return _TENDED_WAKE_NS if is_tended and not self.ledger.has_counts else _SLOW_WAKE_NS

    def _serve(self, running: _thread.LockType) -> None:
        running.release()
        next_reading = 0.0
        event_count = 0
        while True:
            if event_count != self.ledger.event_count:  # The library finds a recorder at an event.
                event_count = self.ledger.event_count
                self._has_audience |= _library.is_recorded()
            is_asked = _library.poll_wait(self._next_wait_ns()) > 0
            self._has_audience |= is_asked
            start = time.monotonic()
            if is_asked or start >= next_reading:
                busy = time.thread_time()
                self.update(reads_counters=True)
                next_reading = start + (time.thread_time() - busy) / _SHARE_OF_TIME_FOR_COUNTS
            elif inbox:
                self.update(reads_counters=False)
            if is_asked:
                _library.poll()
            self.deliver()
            _rules.mark_again()


def _reported(*_arguments: object) -> None:
    watcher.catch_up()


_knobs.declare()
_library.on_rules_change(_rules.on_change)
watcher = _Watcher()
os.register_at_fork(
    before=watcher.hold,
    after_in_parent=watcher.release,
    after_in_child=watcher.restart_in_child,
)
atexit.register(watcher.finish)
