"""The hooks, the callbacks, and the thread that serves `jitbeacon ctl`."""

from __future__ import annotations

import _thread
import atexit
import os
import sys
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from . import _library, _parameters, _rules
from ._ledger import Ledger
from ._startup import inbox, note_abort, pypyjit
from ._types import Event, Snapshot

_signal = __import__("_signal")

_WAKE_NS = 100_000_000
_SHARE_OF_TIME_FOR_COUNTS = 0.003

_Callback = TypeVar("_Callback", bound="Callable[[Event], object]")


class _Watcher:
    def __init__(self) -> None:
        self.ledger = Ledger()
        self.callbacks: list[tuple[str, Callable[[Event], object]]] = []
        self._has_failed: list[object] = []
        self._undelivered: deque[Event] = deque()
        self._is_interrupted = False
        self._next_unraisable_hook = sys.unraisablehook
        sys.unraisablehook = self._rescue_interrupt
        self.start_thread()

    def start_thread(self) -> None:
        # A hook or a signal handler can come in on the thread that holds the lock.
        self.lock = _thread.RLock()  # type: ignore[attr-defined]
        self._is_updating = False
        self._delivering = _thread.allocate_lock()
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

    def update(self, reads_counters: bool, finds_freed: bool = False) -> None:
        with self.lock:
            if self._is_updating:
                return
            try:
                self._is_updating = True
                self._take_reports()
                if reads_counters:
                    reading = pypyjit.get_stats_snapshot()
                    self._take_reports()
                    self.ledger.read_counters(reading, finds_freed)
            finally:
                self._is_updating = False

    def deliver(self) -> None:
        """One callback runs at a time. What it causes is delivered when it has returned."""
        while self._undelivered and self._delivering.acquire(False):
            try:
                while self._undelivered:
                    event = self._undelivered.popleft()
                    for kind, callback in self.callbacks:
                        if kind == event.kind:
                            self._call(callback, event)
            finally:
                self._delivering.release()

    def catch_up(self) -> None:
        """For a hook, which must not wait: whoever holds the lock takes the report in."""
        if self.lock.acquire(False):
            try:
                was_updating = self._is_updating
                self.update(reads_counters=False)
            finally:
                self.lock.release()
            if not was_updating:
                self.deliver()

    def finish(self) -> None:
        self.update(reads_counters=True)
        self.deliver()

    def _take_reports(self) -> None:
        while inbox:
            reports = inbox[:]
            del inbox[: len(reports)]
            for report in reports:
                event = self.ledger.take(report)
                if event.code:
                    _rules.enforce(event.code)
                if self.callbacks:
                    self._undelivered.append(event)

    def _call(self, callback: Callable[[Event], object], event: Event) -> None:
        try:
            callback(event)
        except KeyboardInterrupt:
            self._is_interrupted = True
        except BaseException:
            if callback not in self._has_failed and sys.stderr:
                self._has_failed = [*self._has_failed[-63:], callback]
                print(f"jitbeacon: {callback!r} failed; this is said once:", file=sys.stderr)
                sys.__excepthook__(*sys.exc_info())

    def _rescue_interrupt(self, unraisable: Any) -> None:
        """Ctrl-C during a compile is raised in the hook, from where PyPy would drop it."""
        is_ours = any(unraisable.object is hook for hook in (_compiled, _aborted, note_abort))
        if is_ours and unraisable.exc_type is KeyboardInterrupt:
            self._is_interrupted = True
        else:
            self._next_unraisable_hook(unraisable)

    def _serve(self, running: _thread.LockType) -> None:
        running.release()
        next_reading = 0.0
        while True:
            is_asked = _library.poll_wait(_WAKE_NS) > 0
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
            if self._is_interrupted:
                self._is_interrupted = False
                _thread.interrupt_main()


def _compiled(info: object) -> None:
    inbox.append(info)
    # Setting a hook makes PyPy forget that it is in one, so what callbacks cause is reported too.
    pypyjit.set_compile_hook(_compiled, True)
    watcher.catch_up()


def _aborted(*arguments: object) -> None:
    inbox.append(arguments)
    pypyjit.set_abort_hook(_aborted)
    watcher.catch_up()


def _set_callbacks(callbacks: list[tuple[str, Callable[[Event], object]]]) -> None:
    watcher.finish()  # A new callback is not told of the past.
    watcher.callbacks = callbacks
    kinds = {kind for kind, _ in callbacks}
    pypyjit.set_compile_hook(_compiled if "compile" in kinds else inbox.append, True)
    pypyjit.set_abort_hook(_aborted if "abort" in kinds else note_abort)


def _add_callback(kind: str, callback: _Callback) -> _Callback:
    if not callable(callback):
        raise TypeError(f"a callback must be callable, and {callback!r} is not")
    _set_callbacks([*watcher.callbacks, (kind, callback)])
    return callback


def on_compile(callback: _Callback) -> _Callback:
    """Calls `callback(event)` after each compile. It returns the callback, so it can decorate."""
    return _add_callback("compile", callback)


def on_abort(callback: _Callback) -> _Callback:
    """Calls `callback(event)` when PyPy gives up on a trace."""
    return _add_callback("abort", callback)


def remove_callback(callback: Callable[[Event], object]) -> None:
    _set_callbacks([each for each in watcher.callbacks if each[1] != callback])


def counts_enabled() -> bool:
    return watcher.ledger.has_counts


def snapshot() -> Snapshot:
    """All that the JIT has done until now. For the changes, use `later.since(earlier)`."""
    with watcher.lock:
        watcher.update(reads_counters=True, finds_freed=True)
        result = watcher.ledger.snapshot()
    watcher.deliver()
    return result


_rules.never_trace(_compiled.__code__)
_rules.never_trace(_aborted.__code__)
_parameters.declare()
_library.on_rules_change(_rules.on_change)
watcher = _Watcher()
os.register_at_fork(
    before=watcher.hold,
    after_in_parent=watcher.release,
    after_in_child=watcher.start_thread,
)
atexit.register(watcher.finish)
