"""Runs a program as PyPy would. Importing the package has already switched the counters on."""

from __future__ import annotations

import builtins
import os
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType

_USAGE = """\
usage: pypy3 -m jitbeacon SCRIPT [ARGUMENT...]
       pypy3 -m jitbeacon -m MODULE [ARGUMENT...]
       pypy3 -m jitbeacon -c TEXT [ARGUMENT...]

Runs a program with PyPy's execution counters on, and open to 'jitbeacon ctl'."""

_run_module = runpy._run_module_as_main  # type: ignore[attr-defined]


def _set_first_path(path: str) -> None:
    if not sys.flags.isolated:
        sys.path[0] = path


def _run_script(path: str, main: ModuleType) -> None:
    if os.path.isdir(path) or path.endswith((".zip", ".pyz")):
        _set_first_path(path)
        _run_module("__main__", False)
        return
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            source = file.read()
    except OSError as error:
        print(f"jitbeacon: cannot open {path!r}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
    _set_first_path("" if path == "-" else os.path.dirname(os.path.realpath(path)))
    name = "<stdin>" if path == "-" else os.path.join(os.getcwd(), path)
    vars(main).update(__file__=name, __cached__=None, __loader__=SourceFileLoader("__main__", name))
    exec(compile(source, name, "exec", dont_inherit=True), vars(main))


def _run(arguments: list[str]) -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    if arguments[0] == "-m":
        sys.argv[:] = ["-m", *arguments[2:]]
        _run_module(arguments[1])
    elif arguments[0] == "-c":
        sys.argv[:] = ["-c", *arguments[2:]]
        _set_first_path("")
        exec(compile(arguments[1], "<string>", "exec", dont_inherit=True), vars(main))
    else:
        sys.argv[:] = arguments
        _run_script(arguments[0], main)


def _hide_our_frames() -> None:
    """PyPy reports the exception and picks the exit status, as it would have."""
    hook = sys.excepthook
    own_names = globals()

    def report(
        kind: type[BaseException], error: BaseException, frames: TracebackType | None
    ) -> None:
        at = frames
        while at:
            if at.tb_frame.f_globals is own_names:
                frames = at.tb_next
            at = at.tb_next
        sys.excepthook = hook
        hook(kind, error.with_traceback(frames), frames)

    sys.excepthook = report


def _main(arguments: list[str]) -> None:
    first = arguments[0] if arguments else "-?"
    if first in ("-h", "--help"):
        print(_USAGE)
        return
    if first.startswith("-") and first != "-" and not (first in ("-m", "-c") and arguments[1:]):
        print(_USAGE, file=sys.stderr)
        sys.exit(2)
    try:
        _run(arguments)
    except SystemExit:
        raise
    except BaseException:
        _hide_our_frames()
        raise


if __name__ == "__main__":
    _main(sys.argv[1:])
