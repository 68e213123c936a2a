"""Lets a model of yours steer the JIT while the program runs: observe, act, reward.

The program reports its work to a Learner. The Learner shows the Model what it observes, tries the
settings that the Model asks for, rewards it with their effect, and undoes them unless the Model
keeps them. See docs/learning.md.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator, Mapping
from types import FunctionType, MappingProxyType

from ._steer import PyPy
from ._typing import NamedTuple, Protocol


class Settings(NamedTuple):
    """How the JIT differs from the way that the Learner found it."""

    parameters: Mapping[str, int] = MappingProxyType({})
    barred: frozenset[FunctionType] = frozenset()


class Observation(NamedTuple):
    """A window of processor time under the settings that were last kept."""

    settings: Settings
    rate: float  # Work per second of processor time.
    compiles: int  # Loops and bridges.
    aborts: Mapping[FunctionType, int]  # Of the functions that can be barred.


class Model(Protocol):
    def act(self, observation: Observation) -> Settings | None:
        """Returns settings to try, or None to go on observing."""

    def reward(self, tried: Settings, gain: float) -> bool:
        """Returns whether to keep what was tried. The gain is the logarithm of the speed-up."""


class Jit(Protocol):
    """What a Learner steers: PyPy, or a simulation."""

    def apply(self, parameters: Mapping[str, int], barred: frozenset[FunctionType]) -> None: ...

    def activity(self) -> tuple[int, Mapping[FunctionType, int]]:
        """The compiles and aborts since the last call."""

    def close(self) -> None: ...


def _check(tried: object) -> None:
    if not isinstance(tried, Settings) or not isinstance(tried.parameters, Mapping):
        raise TypeError(f"act() returned {tried!r}: return None or Settings({{name: value}})")
    if not isinstance(tried.barred, (set, frozenset)):
        raise TypeError(f"barred is {tried.barred!r}: give a frozenset of functions")


class Learner:
    """Runs a Model's experiments, inside the calls of did(). Use it from one thread."""

    def __init__(
        self,
        model: Model,
        *,
        window_s: float = 0.025,
        jit: Jit | None = None,
        clock: Callable[[], float] = time.process_time,
    ) -> None:
        if not 0 < window_s < math.inf:
            raise ValueError(f"window_s is {window_s}: give a positive number of seconds")
        self.settings = Settings()  # Those that were last kept.
        self._model, self._window_s, self._clock = model, window_s, clock
        self._jit = PyPy() if jit is None else jit
        self._work = 0.0
        self._work_before_clock = 0.0  # Reading the clock is a system call.
        self._is_closed = False
        self._experiments = self._experiment()
        next(self._experiments)
        self._opened = clock()

    def did(self, work: float = 1) -> None:
        """Reports work that was finished, in any unit that stays the same."""
        if not 0 <= work < math.inf:
            raise ValueError(f"work is {work}: report an amount that is finite and not negative")
        self._work += work
        if self._work < self._work_before_clock:
            return
        seconds = self._clock() - self._opened
        if seconds < self._window_s or not self._work or self._is_closed:
            return
        try:
            self._experiments.send(self._work / seconds)
        except BaseException:
            self.close()
            raise
        self._work, self._opened = 0.0, self._clock()

    def close(self) -> None:
        """Stops learning. What was kept stays, and a trial that is under way is undone."""
        if not self._is_closed:
            self._is_closed = True
            self._jit.apply(*self.settings)
            self._jit.close()

    def _experiment(self) -> Generator[None, float, None]:
        """Each yield waits for a window, and is given its rate."""
        rate = yield
        while True:
            tried = self._model.act(Observation(self.settings, rate, *self._jit.activity()))
            if tried is None:
                # Never in a trial, which may slow the program down so much that it must end soon.
                self._work_before_clock = 0.9 * rate * self._window_s
                rate = yield
                self._work_before_clock = 0.0
                continue
            _check(tried)
            before = rate
            during = yield from self._rate_under(tried)
            rate = yield from self._rate_under(self.settings)
            # While a program warms up, any change beats the window before it, but not the next.
            if self._model.reward(tried, math.log(during / max(before, rate))):
                self.settings = tried
                rate = yield from self._rate_under(tried)

    def _rate_under(self, settings: Settings) -> Generator[None, float, float]:
        self._jit.apply(*settings)
        yield  # This window pays for the change, such as compiling again.
        self._jit.activity()
        return (yield)
