"""Keeps signal handlers, which may raise at any bytecode, out of work that must be done whole."""

from __future__ import annotations

import _thread
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_signal = __import__("_signal")
_pypy_thread = __import__("__pypy__").thread

_HOOK_ENDS_WITHIN_S = 0.01
_interrupt_due = 0.0


def _hold_handlers() -> bool:
    """False if none could run anyway: on another thread, or while they are held."""
    try:
        _pypy_thread._signals_exit()
    except RuntimeError:
        return False
    return True


def run_due_handlers() -> None:
    _signal.pthread_sigmask(_signal.SIG_BLOCK, ())  # PyPy looks for signals after this call.


def interrupt_soon() -> None:
    """Raises KeyboardInterrupt in the main thread, once that has had time to leave a hook."""
    global _interrupt_due  # noqa: PLW0603

    def interrupt() -> None:
        time.sleep(_HOOK_ENDS_WITHIN_S)
        _thread.interrupt_main()

    if time.monotonic() >= _interrupt_due:  # Like signals, those that come together are one.
        _interrupt_due = time.monotonic() + _HOOK_ENDS_WITHIN_S
        _thread.start_new_thread(interrupt, ())


def uninterrupted(call: Callable[..., int], *arguments: object) -> int:
    if not _hold_handlers():
        return call(*arguments)
    try:
        return call(*arguments)
    finally:
        _pypy_thread._signals_enter()
        run_due_handlers()


class QuietLock:
    """Its holder runs no signal handler. A `with` block ends by running those that are due."""

    def __init__(self, is_reentrant: bool) -> None:
        self._lock = _thread.RLock() if is_reentrant else _thread.allocate_lock()  # type: ignore[attr-defined]
        self._held_handlers: list[bool] = []

    def acquire(self, waits: bool = True) -> bool:
        held = _hold_handlers()
        if self._lock.acquire(waits):
            self._held_handlers.append(held)
            return True
        if held:
            _pypy_thread._signals_enter()
        return False

    def release(self) -> None:
        held = self._held_handlers.pop()
        self._lock.release()
        if held:
            _pypy_thread._signals_enter()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_exception: object) -> None:
        held = self._held_handlers[-1]
        self.release()
        if held:
            run_due_handlers()
