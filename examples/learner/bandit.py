"""A model for jitbeacon.learn: a bandit whose arms are small changes to the present settings.

Statistics only say which arms there are. Measured reward alone says which of them is kept.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterator
from types import FunctionType

from jitbeacon.learn import Observation, Settings

# PyPy's defaults. The parameters of a group are scaled together, one step of SCALES at a time.
GROUPS = ({"threshold": 1039, "function_threshold": 1619}, {"trace_eagerness": 200})
SCALES = (0.25, 1, 16, 128)

LEAST_GAIN = math.log(1.1)  # A smaller one is not worth a change.
LEAST_TRIES, MOST_TRIES = 3, 6
LEAST_WINDOWS = 8  # To tell whether the program is still warming up.
LONGEST_REST = 1024  # In windows. The program may change, so the bandit never stops for good.
REPEATED_ABORTS = 3
MOST_SUSPECTS = 3


def median(values: list[float]) -> float:
    return sorted(values)[len(values) // 2]


def changes(settings: Settings) -> int:
    return len(settings.parameters) + len(settings.barred)


def steps(settings: Settings, group: dict[str, int], direction: int) -> Iterator[Settings]:
    """The next rung of the group's ladder, if there is one."""
    ladder = [{name: int(value * scale) for name, value in group.items()} for scale in SCALES]
    others = {name: value for name, value in settings.parameters.items() if name not in group}
    rung = ladder.index({name: settings.parameters.get(name, group[name]) for name in group})
    if 0 <= rung + direction < len(ladder):
        values = ladder[rung + direction]
        yield settings._replace(parameters=others if values == group else {**others, **values})


class Bandit:
    def __init__(self) -> None:
        self._settings = Settings()
        self._log_rates: deque[float] = deque(maxlen=8 * LEAST_WINDOWS)
        self._aborts: Counter[FunctionType] = Counter()
        self._arms: list[Settings] = []  # The first is being tried.
        self._gains: list[float] = []  # Of that arm.
        self._rest, self._next_rest = LEAST_WINDOWS, LEAST_WINDOWS

    def act(self, observation: Observation) -> Settings | None:
        self._settings = observation.settings
        self._log_rates.append(math.log(observation.rate))
        if observation.aborts:
            self._aborts.update(observation.aborts)
        self._rest -= 1
        if not self._arms and self._rest <= 0 and not self._is_warming_up():
            self._arms = list(self._neighbours(observation.settings))
            self._aborts.clear()
        return self._arms[0] if self._arms else None

    def reward(self, tried: Settings, gain: float) -> bool:
        self._gains.append(gain)
        tries = len(self._gains)
        mean = sum(self._gains) / tries
        # A change has to go on earning its place, so the way back need only do no harm.
        is_way_back = changes(tried) < changes(self._settings)
        needed, errors = (-LEAST_GAIN / 2, 1) if is_way_back else (LEAST_GAIN, 3)
        if tries >= LEAST_TRIES:
            variance = sum((each - mean) ** 2 for each in self._gains) / (tries - 1)
            # A few gains may agree by chance, so they are not believed steadier than the program.
            error = max(math.sqrt(variance), self._noise()) / math.sqrt(tries)
            if mean - errors * error > needed:
                # Every arm means something else from here, and so does every rate.
                self._arms, self._gains = [], []
                self._log_rates.clear()
                self._rest = self._next_rest = LEAST_WINDOWS
                return True
        if mean < needed or tries == MOST_TRIES:
            self._arms, self._gains = self._arms[1:], []
            if not self._arms:
                self._rest = self._next_rest = min(4 * self._next_rest, LONGEST_REST)
        return False

    def _noise(self) -> float:
        """The standard deviation from one window to the next, judged without the outliers."""
        rates = list(self._log_rates)
        return 1.48 * median([abs(rates[i] - rates[i - 1]) for i in range(1, len(rates))])

    def _is_warming_up(self) -> bool:
        """Compiling less always pays at first, so trials wait until compiling stops paying."""
        rates = list(self._log_rates)
        half = len(rates) // 2
        return median(rates[half:]) - median(rates[:half]) > LEAST_GAIN

    def _neighbours(self, settings: Settings) -> Iterator[Settings]:
        """They include the way back from each change, which undoes one that no longer helps."""
        for function, aborts in self._aborts.most_common(MOST_SUSPECTS):
            if aborts >= REPEATED_ABORTS and function not in settings.barred:
                yield settings._replace(barred=settings.barred | {function})
        for direction in (1, -1):
            for group in GROUPS:
                yield from steps(settings, group, direction)
        for function in settings.barred:
            yield settings._replace(barred=settings.barred - {function})
