"""Turns on CPython's perf trampolines. Like sitecustomize.py, it has to parse in Python 2."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable  # noqa: F401

# With trampolines every call takes C stack, and recursion fails at a depth of about 5000. In the
# first releases of 3.12 it fails below the default limit.
_SAFE_RECURSION_LIMIT = 3000
_FIRST_SAFE_VERSION = (3, 12, 3)


def _jit_is_off_by_default():
    # type: () -> bool
    """Reads the build's flags as text, since importing sysconfig would slow every start."""
    system = (sys.abiflags, sys.platform, getattr(sys.implementation, "_multiarch", ""))
    try:
        with open(
            os.path.dirname(os.__file__) + "/_sysconfigdata_" + "_".join(system) + ".py", "rb"
        ) as file:
            flags = file.read()
    except OSError:
        return False
    return b"-D_Py_TIER2=3" in flags or b"-D_Py_TIER2=6" in flags


def _jit_may_be_on():
    # type: () -> bool
    jit = getattr(sys, "_jit", None)
    if jit is not None:
        # 3.15 turns it on only after `site` has run.
        if jit.is_enabled() or not jit.is_available():
            return bool(jit.is_enabled())
        setting = os.environ.get("PYTHON_JIT")
        return setting[0] != "0" if setting else not _jit_is_off_by_default()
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


def _mark_map_as_ours(directory):
    # type: (str) -> None
    """Tells the recorder that it may remove this process's map. Fails once it has gone."""
    os.close(os.open(directory + "/perf-" + str(os.getpid()) + ".map", os.O_CREAT, 0o600))


def _guard_map(path):
    # type: (str) -> None
    """Loads map_guard.c's module, or raises. The caller then leaves the trampolines off."""
    spec = type("Spec", (), {"name": "map_guard", "origin": path})
    try:  # noqa: SIM105
        sys.modules["_imp"].create_dynamic(spec)
    except StopIteration:
        pass


def _stop_trampolines():
    # type: () -> None
    vars(sys)["deactivate_stack_trampoline"]()


class _LimitGuard:
    """Stands in for sys.setrecursionlimit. As that does, and a plain function would not, it pickles
    by that name and binds to no instance."""

    def __init__(self, excuse):
        # type: (Callable[[str], None]) -> None
        self._excuse = excuse
        self.__wrapped__ = sys.setrecursionlimit
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(self, name, getattr(self.__wrapped__, name))

    def __reduce__(self):
        # type: () -> str
        return "setrecursionlimit"

    def __repr__(self):
        # type: () -> str
        return repr(self.__wrapped__)

    def __call__(self, *arguments):
        # type: (int) -> None
        try:
            self.__wrapped__(*arguments)
        except Exception as error:
            error.__traceback__ = None  # So that it does not show this frame.
            raise
        if sys.getrecursionlimit() > _SAFE_RECURSION_LIMIT:
            _stop_trampolines()
            self._excuse(
                "it raised its recursion limit above "
                + str(_SAFE_RECURSION_LIMIT)
                + ", and from then on the trampolines that name Python functions could have "
                + "crashed it"
            )


def _after_fork(directory):
    # type: (str) -> None
    try:
        _mark_map_as_ours(directory)
    except OSError:
        _stop_trampolines()


def start(directory, guard_path, excuse):
    # type: (str, str, Callable[[str], None]) -> None
    if tuple(sys.version_info[:3]) < _FIRST_SAFE_VERSION:
        excuse("Python functions have names only from CPython 3.12.3 on")
        return
    if vars(sys)["is_stack_trampoline_active"]():
        return
    if _jit_may_be_on():
        excuse("its JIT is on, and naming interpreted functions would turn that off")
        return
    _guard_map(guard_path)
    if not os.path.lexists("/tmp/perf-" + str(os.getpid()) + ".map"):
        _mark_map_as_ours(directory)
    # Not "perf_jit": that keeps 2 MB in a buffer, which os._exit or a signal loses.
    vars(sys)["activate_stack_trampoline"]("perf")
    os.register_at_fork(after_in_child=lambda: _after_fork(directory))
    vars(sys)["setrecursionlimit"] = _LimitGuard(excuse)
