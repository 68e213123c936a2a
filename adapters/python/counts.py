"""Has PyPy's adapter report its counts before the process ends or execs without PyPy's own exit."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable  # noqa: F401


def _precede(name, action):
    # type: (str, Callable[[], None]) -> None
    """Puts `action` before a function of os, which still looks and binds like a builtin."""
    pypy = __import__("__pypy__")
    original = getattr(os, name)

    def both(*arguments, **keywords):
        # type: (object, object) -> None
        action()
        original(*arguments, **keywords)

    for attribute in ("__name__", "__qualname__", "__module__", "__doc__"):
        setattr(both, attribute, getattr(original, attribute, name))
    replacement = pypy.builtinify(pypy.hidden_applevel(both))
    for module in (os, sys.modules["posix"]):
        setattr(module, name, replacement)
    if original in getattr(os, "supports_fd", ()):
        vars(os)["supports_fd"].add(replacement)


def start(report_counts):
    # type: (Callable[[], None]) -> None
    for name in ("_exit", "execv", "execve"):
        _precede(name, report_counts)
