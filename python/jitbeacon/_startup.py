"""What has to happen before anything else is imported, since imports get compiled too."""

import itertools
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections import defaultdict
    from collections.abc import Callable

pypyjit = __import__("pypyjit")

COUNTS_SECTION = "jit-backend-counts"
# What `record` gives PyPy as its log. It cannot be opened, so PyPy falls back on standard error.
_NO_LOG = ":/dev/null/%d"
_OUR_LOG = COUNTS_SECTION + ":" + os.devnull

# The hooks run no Python code: PyPy would report nothing that it compiled meanwhile, and would drop
# what a signal handler raised there. So looking a report up files it, as a key of the inbox, and
# gives a function that takes any arguments and does nothing. A report is a JitLoopInfo or a Report.
_give_nothing = itertools.repeat(BaseException().__init__).__next__  # type: ignore[misc]
inbox: "defaultdict[object, object]" = __import__("_collections").defaultdict(_give_nothing)


class Report(BaseException):
    """A hook. An exception keeps its arguments, and fetching `__init__` files it."""

    __init__ = property(inbox.__getitem__)  # type: ignore[assignment]


class Abort(Report):
    pass


def set_hooks(then: "Callable[..., None] | None" = None, of_compiles: bool = False) -> None:
    """`then` is called once an abort has been filed, and a compile too if `of_compiles`."""
    # PyPy reports nothing, of any thread, while it thinks that it is in a hook. Setting one makes
    # it forget that, and has to come before the first bytecode, where another thread may take over.
    forgetting = map(pypyjit.set_abort_hook, itertools.repeat(Abort))
    inbox.default_factory = map({None: then}.get, forgetting).__next__ if then else _give_nothing
    pypyjit.set_compile_hook(Report if of_compiles else inbox.__getitem__, True)
    pypyjit.set_abort_hook(Abort)


def _read_list(name: str) -> "list[str]":
    with open("/proc/self/" + name, "rb") as file:
        return os.fsdecode(file.read()).split("\0")[:-1]


command_line = _read_list("cmdline")
# PyPy takes PYPYLOG out of os.environ.
_environment = dict(entry.partition("=")[::2] for entry in _read_list("environ"))
_log = _environment.get("PYPYLOG", "")

with open("/proc/self/maps", "rb") as _maps:
    has_adapter = b"/pypy/adapter.so" in _maps.read() and ":" in _log


def counts_were_asked_for() -> bool:
    if has_adapter and _environment.get("JITBEACON_COUNTS") == "1":
        return True
    sections, colon, _ = _log.partition(":")
    return bool(colon) and any(COUNTS_SECTION.startswith(each) for each in sections.split(","))


def interpreter_options() -> "list[str]":
    """The arguments that PyPy took for itself, up to and with -m MODULE or -c TEXT."""
    options: list[str] = []
    arguments = iter(command_line[1:])
    for argument in arguments:
        if argument in ("-", "--") or not argument.startswith("-"):
            break
        if argument.startswith("--"):
            options.append(argument)
            if argument in ("--jit", "--check-hash-based-pycs"):
                options.append(next(arguments, ""))
            continue
        for index, letter in enumerate(argument[1:], 2):
            options.append("-" + letter)
            if letter in "cmWX":
                options.append(argument[index:] or next(arguments, ""))
                break
        if options[-2:-1] in (["-m"], ["-c"]):
            break
    return options


def _restart_with_counts() -> None:
    """PyPy decides whether to count from the PYPYLOG that it starts with."""
    if has_adapter and _log.endswith(_NO_LOG):
        change = {"JITBEACON_COUNTS": "1"}
    elif not _log or _log.endswith(_NO_LOG):
        change = {"PYPYLOG": _OUR_LOG}
    elif ":" in _log:
        change = {"PYPYLOG": COUNTS_SECTION + "," + _log}
    else:
        return  # A log of times alone, which cannot be had together with counts.
    os.execve(sys.executable, command_line, {**_environment, **change})


def _reopen_our_log() -> None:
    """A forked child would otherwise print its counts on standard error."""
    pypy = __import__("__pypy__")
    os.putenv("PYPYLOG", _OUR_LOG)
    pypy.debug_start("")
    pypy.debug_stop("")
    os.unsetenv("PYPYLOG")


def begin() -> None:
    is_launcher = sys.argv[:1] == ["-m"] and interpreter_options()[-2:] == ["-m", __package__]
    if is_launcher and not counts_were_asked_for():
        _restart_with_counts()
    if _log == _OUR_LOG:
        os.register_at_fork(after_in_child=_reopen_our_log)
    set_hooks()
