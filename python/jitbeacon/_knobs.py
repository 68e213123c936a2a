"""Declares PyPy's parameters as the library's knobs."""

from __future__ import annotations

import os

from . import _library
from ._startup import interpreter_options, pypyjit

_MANY = 1_000_000_000
# PyPy fails on a trace_limit over 16384, and aborts on a pureop_historylength of 0. Left out are
# enable_opts, which it warns may crash it, and the experimental vec_all.
_RANGES = {
    "threshold": (0, _MANY),
    "function_threshold": (0, _MANY),
    "trace_eagerness": (0, _MANY),
    "trace_limit": (1, 16384),
    "decay": (0, 1000),
    "inlining": (0, 1),
    "loop_longevity": (0, _MANY),
    "retrace_limit": (0, 1000),
    "max_retrace_guards": (0, 10000),
    "max_unroll_loops": (0, 1000),
    "max_unroll_recursion": (0, 1000),
    "disable_unrolling": (0, _MANY),
    "pureop_historylength": (1, 10000),
    "vec": (0, 1),
    "vec_cost": (0, 1000),
}

RANGES = {name: limits for name, limits in _RANGES.items() if name in pypyjit.defaults}

knobs: dict[str, int] = {}


def _given_to_pypy() -> dict[str, int]:
    options = interpreter_options()
    values: dict[str, int] = {}
    for index, option in enumerate(options[:-1]):
        for setting in options[index + 1].split(",") if option == "--jit" else ():
            name, _, value = setting.strip().partition("=")
            if name == "off":
                values.update(threshold=0, function_threshold=0)
            elif name in RANGES:
                values[name] = min(max(int(value), RANGES[name][0]), RANGES[name][1])
    return values


def _declare(name: str, given: int) -> int:
    def apply(_knob: int, value: float, _context: object) -> int:
        if is_declared or value != given:
            pypyjit.set_param(**{name: int(value)})
        return 0

    is_declared = False
    (low, high), default = RANGES[name], pypyjit.defaults[name]
    knob = _library.knob_declare(
        apply,
        name=name,
        help=pypyjit.PARAMETER_DOCS[name],
        type=_library.KNOB_BOOLEAN if high == 1 else _library.KNOB_INTEGER,
        min=low,
        max=high,
        default_value=default,
    )
    if knob < 0:
        raise ImportError(f"cannot declare the knob {name}: {os.strerror(-knob)}")
    first = _library.knob_get(knob)
    if first != default:  # From $JITBEACON_KNOBS.
        apply(knob, first, None)
    elif given != default:
        _library.knob_set(knob, given)
    is_declared = True
    return knob


def declare() -> None:
    given = _given_to_pypy()
    for name in RANGES:
        knobs[name] = _declare(name, given.get(name, pypyjit.defaults[name]))
