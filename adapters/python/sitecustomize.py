"""Turns on CPython's perf trampolines, unless that would turn its JIT off.

`jitbeacon record` puts a link to this file first on PYTHONPATH, since only the process itself
knows whether its JIT is on. Every Python imports it, so it has to parse in Python 2 as well, and
its types are comments.
"""

import os
import sys

_HERE = os.path.dirname(__file__)


def _jit_may_be_on():
    # type: () -> bool
    jit = getattr(sys, "_jit", None)
    if jit is not None:
        return bool(jit.is_enabled())
    if sys.version_info[:2] != (3, 13):
        return False
    # 3.13 can have a JIT, but no documented way to ask.
    try:
        __import__("_opcode").get_executor(_jit_may_be_on.__code__, 0)
    except RuntimeError:
        return False
    except ValueError:
        pass
    return os.environ.get("PYTHON_JIT") != "0"


def _mark_map_as_ours():
    # type: () -> None
    """Tells the recorder that it may remove this process's map. Fails once it has gone."""
    os.close(os.open(_HERE + "/perf-" + str(os.getpid()) + ".map", os.O_CREAT, 0o600))


def _after_fork():
    # type: () -> None
    try:
        _mark_map_as_ours()
    except OSError:
        vars(sys)["deactivate_stack_trampoline"]()


def _start_trampolines():
    # type: () -> None
    is_active = getattr(sys, "is_stack_trampoline_active", None)
    if is_active is None or is_active() or _jit_may_be_on():
        return
    if not os.path.lexists("/tmp/perf-" + str(os.getpid()) + ".map"):
        _mark_map_as_ours()
    # Not "perf_jit": that keeps 2 MB in a buffer, which os._exit or a signal loses.
    vars(sys)["activate_stack_trampoline"]("perf")
    os.register_at_fork(after_in_child=_after_fork)


def _run_the_users_sitecustomize():
    # type: () -> None
    """An ImportError from here is the one that `site` expects when there is none."""
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    sys.path_importer_cache.pop(_HERE, None)
    this_module = sys.modules.pop("sitecustomize")  # Python 2 empties a module that nobody holds.
    __import__(this_module.__name__)


try:  # noqa: SIM105 - importing contextlib would slow every start.
    _start_trampolines()
except Exception:
    pass
_run_the_users_sitecustomize()
