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

from . import _watch  # noqa: E402, F401

# Importing `typing` takes several times as long as starting to watch, so whatever needs it is
# loaded on first use, and the modules that start the watching do without it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._code import disassemble, machine_code
    from ._parameters import PARAMETERS, Parameter, get_parameters, set_parameters
    from ._queries import counts_enabled, on_abort, on_compile, remove_callback, snapshot
    from ._rules import allow, bar, dont_trace_here, is_barred
    from ._types import (
        CodeNotLiveError,
        CountsUnavailableError,
        DisassemblerError,
        Event,
        FunctionStats,
        Snapshot,
        Totals,
        Unit,
    )
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _code, _parameters, _queries, _rules, _types

        for module in (_code, _parameters, _queries, _rules, _types):
            globals().update({key: value for key, value in vars(module).items() if key in __all__})
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})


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
