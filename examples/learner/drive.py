"""Calls a program's step() again and again, while the bandit learns.

usage: pypy3 drive.py PROGRAM.py STEPS [--defaults]
"""

import importlib
import os
import sys
from collections.abc import Callable


def learn(step: Callable[[], int], steps: int) -> int:
    # Imported here, so that a run with the defaults does not pay for them.
    from bandit import Bandit
    from jitbeacon.learn import Learner

    # The package's thread makes PyPy pause now and then to offer its lock. With no thread of
    # our own, it may do so less often.
    sys.setswitchinterval(0.05)
    learner, total = Learner(Bandit()), 0
    for _ in range(steps):
        total += step()
        learner.did(1)
    learner.close()
    kept = [f"{name}={value}" for name, value in learner.settings.parameters.items()]
    kept += [f"bar {function.__qualname__}" for function in learner.settings.barred]
    print("kept:", ", ".join(kept) or "nothing", file=sys.stderr)
    return total


def main(arguments: list[str]) -> None:
    if (
        len(arguments) < 2
        or not arguments[1].isdecimal()
        or arguments[2:] not in ([], ["--defaults"])
    ):
        sys.exit(__doc__)
    directory, file = os.path.split(os.path.abspath(arguments[0]))
    sys.path.append(directory)
    step, steps = importlib.import_module(file.removesuffix(".py")).step, int(arguments[1])
    print(sum(step() for _ in range(steps)) if arguments[2:] else learn(step, steps))


if __name__ == "__main__":
    main(sys.argv[1:])
