"""What PyPy may compile. It cannot ask first, so barred code is marked as being traced already.

A mark cannot be taken off. To allow a function again is to give it an unmarked copy of its code."""

from __future__ import annotations

import gc
import opcode
from types import CodeType, FunctionType

from . import _library
from ._startup import pypyjit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# By id, since equal code objects have separate marks. PyPy keeps marked code alive anyway.
_marked: dict[int, CodeType] = {}
# PyPy clears the mark at the place where it was tracing, when it has finished.
_to_mark_again: list[CodeType] = []
_adding: set[int] = set()  # Threads whose new rule is about code that they have in hand.
_get_thread = __import__("_thread").get_ident
has_rules = False
_KEPT_CHARACTERS = (
    80  # Of a name and a file that are too long for a rule. Each takes up to 6 bytes.
)


def code_of(function: Any) -> CodeType:
    code = getattr(function, "__code__", function)
    if not isinstance(code, CodeType):
        raise TypeError(f"expected a Python function, method or code object, not {function!r}")
    return code


def dont_trace_here(function: Any) -> None:
    """Stops PyPy from inlining a function into new traces. It is still compiled on its own."""
    for is_profiled in (False, True):
        pypyjit.dont_trace_here(0, is_profiled, code_of(function))


def bar(function: Any) -> None:
    """Keeps a function, a code object, or all that fit a pattern, in the interpreter."""
    if isinstance(function, str):
        _library.add_rule(function, is_bar=True)
    else:
        code = code_of(function)
        _add_rule_for(code, is_bar=True)
        _mark(code)


def allow(function: Any) -> None:
    """Undoes `bar`, from the function's next call. It searches the heap, so it is slow."""
    if isinstance(function, str):
        _library.add_rule(function, is_bar=False)
    else:
        _add_rule_for(code_of(function), is_bar=False)
        _apply_rules()


def bar_for_now(function: FunctionType) -> CodeType:
    """A bar that is quick to undo, since it marks a copy. Returns what `lift` needs."""
    code = function.__code__
    _add_rule_for(code, is_bar=True)
    function.__code__ = code.replace()
    _mark(function.__code__)
    return code


def lift(function: FunctionType, code: CodeType) -> None:
    _add_rule_for(code, is_bar=False)
    # A call that was in progress may have been traced, and so marked.
    function.__code__ = code.replace() if id(code) in _marked else code


def is_barred(function: Any) -> bool:
    code = code_of(function)
    return not _library.may_compile(code.co_name, code.co_filename, code.co_firstlineno)


def never_trace(code: CodeType) -> None:
    """A trace can start at the function's start, or wherever a jump leads backwards."""
    starts = {0}
    argument = 0
    instructions = code.co_code
    scale = 2 if hasattr(code, "co_lines") else 1  # From 3.10 on, jumps count instructions.
    for offset in range(0, len(instructions), 2):
        operation = instructions[offset]
        argument |= instructions[offset + 1]
        if operation in opcode.hasjabs and argument * scale <= offset:
            starts.add(argument * scale)
        argument = argument << 8 if operation == opcode.EXTENDED_ARG else 0
    for start in starts:
        for is_profiled in (False, True):
            pypyjit.mark_as_being_traced(start, is_profiled, code)


def enforce(code: CodeType) -> None:
    """For code that has just been traced: it may be newer than a rule that bars it."""
    if has_rules and is_barred(code):
        _mark(code)


def mark_again() -> None:
    while _to_mark_again:
        never_trace(_to_mark_again.pop())


def _mark(code: CodeType) -> None:
    _marked[id(code)] = code
    _to_mark_again.append(code)
    never_trace(code)
    dont_trace_here(code)


def _as_pattern(text: str) -> str:
    return text.partition("\0")[0].replace("*", "?").replace("@", "?")


def _add_rule_for(code: CodeType, is_bar: bool) -> None:
    name, file = _as_pattern(code.co_name), _as_pattern(code.co_filename)
    # An @ that comes first, or after a slash, would not begin the file.
    name = name[:-1] + "?" if name.endswith("/") else name or "*"
    if len(_library.bytes_of(name + file)) > _library.MAX_RULE_BYTES - len("@:1234567890"):
        name = name[:_KEPT_CHARACTERS] + "*" * (len(name) > _KEPT_CHARACTERS)
        file = "*" + file[-_KEPT_CHARACTERS:]
    _adding.add(_get_thread())
    try:
        _library.add_rule(f"{name}@{file}:{code.co_firstlineno}", is_bar)
    finally:
        _adding.discard(_get_thread())


def _apply_rules() -> None:
    copies: dict[int, tuple[CodeType, CodeType]] = {}

    def as_ruled(code: CodeType) -> CodeType:
        """The code itself, or a copy if it or a function inside it has been allowed again."""
        if id(code) not in copies:
            old = code.co_consts
            new = tuple(as_ruled(each) if type(each) is CodeType else each for each in old)
            is_outdated = any(
                type(each) is CodeType and each is not old[index] for index, each in enumerate(new)
            )
            barred = is_barred(code)
            is_outdated |= id(code) in _marked and not barred
            copy = code.replace(co_consts=new) if is_outdated else code
            copies[id(code)] = code, copy
            if barred and id(copy) not in _marked:
                _mark(copy)
        return copies[id(code)][1]

    for each in gc.get_objects():
        if type(each) is CodeType:
            as_ruled(each)
        elif type(each) is FunctionType and type(each.__code__) is CodeType:
            code = as_ruled(each.__code__)
            if code is not each.__code__:
                each.__code__ = code


def on_change(_context: object) -> None:
    global has_rules  # noqa: PLW0603
    has_rules = True
    if _get_thread() not in _adding:
        _apply_rules()
