"""Loads PyPy's adapter, or turns on CPython's perf trampolines if that changes nothing else.

`jitbeacon record` puts a link to this file first on PYTHONPATH, since only the process itself
knows whether its JIT is on. Every Python imports it, so it has to parse in Python 2 as well, and
its types are comments.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable  # noqa: F401

_HERE = os.path.dirname(__file__)

# With trampolines every call takes C stack, and recursion fails at a depth of about 5000. In the
# first releases of 3.12 it fails below the default limit.
_SAFE_RECURSION_LIMIT = 3000
_FIRST_SAFE_VERSION = (3, 12, 3)
_set_recursion_limit = sys.setrecursionlimit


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


def _precede_in_pypy(name, action):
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


def _attach_to_pypy():
    # type: () -> None
    # This module is built in, whereas importing cffi or ctypes would double the time to start.
    was_imported = "_cffi_backend" in sys.modules
    backend = __import__("_cffi_backend")
    if not was_imported:
        del sys.modules["_cffi_backend"]
    this_file = os.path.realpath(_HERE + "/sitecustomize.py")
    adapter = backend.load_library(os.path.dirname(this_file) + "/../pypy/adapter.so")
    integer = backend.new_primitive_type("int")
    attach = adapter.load_function(
        backend.new_function_type((integer,), integer), "jitbeacon_pypy_attach"
    )
    pypy = __import__("__pypy__")
    follows_forks = hasattr(os, "register_at_fork")

    if attach(follows_forks):
        procedure = backend.new_function_type((), backend.new_void_type())
        report_counts = adapter.load_function(procedure, "jitbeacon_pypy_report_counts")
        for name in ("_exit", "execv", "execve"):
            _precede_in_pypy(name, report_counts)

    def attach_again():
        # type: () -> None
        # An empty section, which nobody selects, makes the child open its log.
        pypy.debug_start("")
        pypy.debug_stop("")
        attach(follows_forks)

    if follows_forks:
        # Trace and profile functions are not told of a hidden function.
        os.register_at_fork(after_in_child=pypy.hidden_applevel(attach_again))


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


def _mark_map_as_ours():
    # type: () -> None
    """Tells the recorder that it may remove this process's map. Fails once it has gone."""
    os.close(os.open(_HERE + "/perf-" + str(os.getpid()) + ".map", os.O_CREAT, 0o600))


def _stop_trampolines():
    # type: () -> None
    vars(sys)["deactivate_stack_trampoline"]()


def _guarded_set_recursion_limit(limit):
    # type: (int) -> None
    _set_recursion_limit(limit)
    if sys.getrecursionlimit() > _SAFE_RECURSION_LIMIT:
        _stop_trampolines()
        _excuse(
            "it raised its recursion limit above "
            + str(_SAFE_RECURSION_LIMIT)
            + ", and from then on the trampolines that name Python functions could have crashed it"
        )


def _after_fork():
    # type: () -> None
    try:
        _mark_map_as_ours()
    except OSError:
        _stop_trampolines()


def _start_trampolines():
    # type: () -> None
    if tuple(sys.version_info[:3]) < _FIRST_SAFE_VERSION:
        _excuse("Python functions have names only from CPython 3.12.3 on")
        return
    if vars(sys)["is_stack_trampoline_active"]():
        return
    if _jit_may_be_on():
        _excuse("its JIT is on, and naming interpreted functions would turn that off")
        return
    if not os.path.lexists("/tmp/perf-" + str(os.getpid()) + ".map"):
        _mark_map_as_ours()
    # Not "perf_jit": that keeps 2 MB in a buffer, which os._exit or a signal loses.
    vars(sys)["activate_stack_trampoline"]("perf")
    os.register_at_fork(after_in_child=_after_fork)
    vars(sys)["setrecursionlimit"] = _guarded_set_recursion_limit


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
        _start_trampolines()
except Exception as error:
    _excuse("its adapter failed: " + str(error))
_run_the_users_sitecustomize()
