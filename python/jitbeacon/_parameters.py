"""Reading and setting PyPy's parameters."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping
from types import MappingProxyType

from . import _library
from ._knobs import RANGES, knobs
from ._startup import pypyjit
from ._typing import NamedTuple


class Parameter(NamedTuple):
    name: str
    minimum: int
    maximum: int
    default: int
    help: str


PARAMETERS: Mapping[str, Parameter] = MappingProxyType(
    {
        name: Parameter(name, low, high, pypyjit.defaults[name], pypyjit.PARAMETER_DOCS[name])
        for name, (low, high) in RANGES.items()
    }
)


def get_parameters() -> dict[str, int]:
    """PyPy cannot be asked, so these do not show a direct call of pypyjit.set_param."""
    return {name: int(_library.knob_get(knob)) for name, knob in knobs.items()}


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
        result = _library.knob_set(knobs[name], operator.index(value))
        if result < 0:
            raise ValueError(f"cannot set {name} to {value}: {os.strerror(-result)}")
        # The knob may have had this value already, while PyPy was given another directly.
        pypyjit.set_param(**{name: operator.index(value)})
