"""Loads PyPy's adapter, or turns on CPython's perf trampolines if that changes nothing else.

`jitbeacon record` puts a link to this file first on PYTHONPATH, since only the process itself
knows whether its JIT is on. Every Python imports it, so it has to parse in Python 2 as well, and
its types are comments. The first process has to compile it, so what only some need is in other
files.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any  # noqa: F401

_HERE = os.path.dirname(__file__)


def _excuse(reason):
    # type: (str) -> None
    """Tells the recorder why names are missing, as adapters/excuse.h does."""
    try:
        path = os.environ["JITBEACON_RECORDER"] + "/excuse-" + str(os.getpid())
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            os.write(file, reason.encode("ascii", "replace"))
        finally:
            os.close(file)
    except (KeyError, ValueError, OSError):
        pass


def _beside(name):
    # type: (str) -> str
    return os.path.dirname(os.path.realpath(_HERE + "/sitecustomize.py")) + "/" + name


def _start(name, *arguments):
    # type: (str, object) -> None
    """Runs a file's `start`. An import would leave a module for the program to see."""
    path = _beside(name)
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")
    names = {"__name__": __name__}  # type: dict[str, Any]
    eval(code, names)
    names["start"](*arguments)


def _attach_to_pypy():
    # type: () -> None
    # This module is built in, whereas importing cffi or ctypes would double the time to start.
    was_imported = "_cffi_backend" in sys.modules
    backend = __import__("_cffi_backend")
    if not was_imported:
        del sys.modules["_cffi_backend"]
    adapter = backend.load_library(_beside("../pypy/adapter.so"))
    integer = backend.new_primitive_type("int")
    attach = adapter.load_function(
        backend.new_function_type((integer,), integer), "jitbeacon_pypy_attach"
    )
    pypy = __import__("__pypy__")
    follows_forks = hasattr(os, "register_at_fork")

    if attach(follows_forks):
        procedure = backend.new_function_type((), backend.new_void_type())
        report_counts = adapter.load_function(procedure, "jitbeacon_pypy_report_counts")
        _start("counts.py", report_counts)

    def attach_again():
        # type: () -> None
        # An empty section, which nobody selects, makes the child open its log.
        pypy.debug_start("")
        pypy.debug_stop("")
        attach(follows_forks)

    if follows_forks:
        # Trace and profile functions are not told of a hidden function.
        os.register_at_fork(after_in_child=pypy.hidden_applevel(attach_again))


def _run_the_users_sitecustomize():
    # type: () -> None
    """An ImportError from here is the one that `site` expects when there is none."""
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    sys.path_importer_cache.pop(_HERE, None)
    this_module = sys.modules.pop("sitecustomize")  # Python 2 empties a module that nobody holds.
    __import__(this_module.__name__)


try:
    if "__pypy__" in sys.builtin_module_names:
        _attach_to_pypy()
    else:
        _start("trampolines.py", _HERE, _beside("map_guard.so"), _excuse)
except Exception as error:
    _excuse("its adapter failed: " + str(error))
_run_the_users_sitecustomize()
