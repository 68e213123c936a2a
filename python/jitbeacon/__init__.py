"""Ask PyPy's JIT what it did, and steer it. Importing this starts the watching."""

import sys

if "pypyjit" not in sys.builtin_module_names:
    raise ImportError(
        f"jitbeacon needs PyPy with its JIT, and this is {sys.implementation.name}: "
        "run the program with pypy3",
        name=__name__,
    )

from . import _startup

_startup.begin()

from ._code import disassemble, machine_code  # noqa: E402
from ._parameters import PARAMETERS, Parameter, get_parameters, set_parameters  # noqa: E402
from ._rules import allow, bar, dont_trace_here, is_barred  # noqa: E402
from ._types import (  # noqa: E402
    CodeNotLiveError,
    CountsUnavailableError,
    DisassemblerError,
    Event,
    FunctionStats,
    Snapshot,
    Totals,
    Unit,
)
from ._watch import counts_enabled, on_abort, on_compile, remove_callback, snapshot  # noqa: E402

__all__ = [
    "PARAMETERS",
    "CodeNotLiveError",
    "CountsUnavailableError",
    "DisassemblerError",
    "Event",
    "FunctionStats",
    "Parameter",
    "Snapshot",
    "Totals",
    "Unit",
    "allow",
    "bar",
    "counts_enabled",
    "disassemble",
    "dont_trace_here",
    "get_parameters",
    "is_barred",
    "machine_code",
    "on_abort",
    "on_compile",
    "remove_callback",
    "set_parameters",
    "snapshot",
]
