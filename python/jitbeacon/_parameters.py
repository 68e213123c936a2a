"""PyPy's parameters, as the library's knobs."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from . import _library
from ._startup import interpreter_options, pypyjit


class Parameter(NamedTuple):
    name: str
    minimum: int
    maximum: int
    default: int
    help: str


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

PARAMETERS: Mapping[str, Parameter] = MappingProxyType(
    {
        name: Parameter(name, low, high, pypyjit.defaults[name], pypyjit.PARAMETER_DOCS[name])
        for name, (low, high) in _RANGES.items()
        if name in pypyjit.defaults
    }
)

_knobs: dict[str, int] = {}


def get_parameters() -> dict[str, int]:
    """PyPy cannot be asked, so these do not show a direct call of pypyjit.set_param."""
    return {name: int(_library.knob_get(knob)) for name, knob in _knobs.items()}


def set_parameters(**values: int) -> None:
    """Sets all of them or, if one is unknown or out of range, none."""
    for name, value in values.items():
        if name not in PARAMETERS:
            raise ValueError(f"{name} is not a parameter to set: they are {', '.join(PARAMETERS)}")
        _, low, high, _, _ = PARAMETERS[name]
        if not hasattr(value, "__index__"):
            raise TypeError(f"{name} takes a whole number from {low} to {high}, not {value!r}")
        if not low <= value <= high:
            raise ValueError(f"{name} must be from {low} to {high}, not {value}")
    for name, value in values.items():
        result = _library.knob_set(_knobs[name], operator.index(value))
        if result < 0:
            raise ValueError(f"cannot set {name} to {value}: {os.strerror(-result)}")
        # The knob may have had this value already, while PyPy was given another directly.
        pypyjit.set_param(**{name: operator.index(value)})


def _given_to_pypy() -> dict[str, int]:
    options = interpreter_options()
    values: dict[str, int] = {}
    for index, option in enumerate(options[:-1]):
        for setting in options[index + 1].split(",") if option == "--jit" else ():
            name, _, value = setting.strip().partition("=")
            if name == "off":
                values.update(threshold=0, function_threshold=0)
            elif name in PARAMETERS:
                values[name] = min(max(int(value), _RANGES[name][0]), _RANGES[name][1])
    return values


def _declare(parameter: Parameter, given: int) -> int:
    def apply(_knob: int, value: float, _context: object) -> int:
        if is_declared or value != given:
            pypyjit.set_param(**{parameter.name: int(value)})
        return 0

    is_declared = False
    knob = _library.knob_declare(
        apply,
        name=parameter.name,
        help=parameter.help,
        type=_library.KNOB_BOOLEAN if parameter.maximum == 1 else _library.KNOB_INTEGER,
        min=parameter.minimum,
        max=parameter.maximum,
        default_value=parameter.default,
    )
    if knob < 0:
        raise ImportError(f"cannot declare the knob {parameter.name}: {os.strerror(-knob)}")
    first = _library.knob_get(knob)
    if first != parameter.default:  # From $JITBEACON_KNOBS.
        apply(knob, first, None)
    elif given != parameter.default:
        _library.knob_set(knob, given)
    is_declared = True
    return knob


def declare() -> None:
    given = _given_to_pypy()
    for name, parameter in PARAMETERS.items():
        _knobs[name] = _declare(parameter, given.get(name, parameter.default))
