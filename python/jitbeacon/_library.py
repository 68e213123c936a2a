"""libjitbeacon, through cffi's built-in half: its parser of C would take a second to start."""

from __future__ import annotations

import os

from ._signals import uninterrupted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ._records import Function, Trace

_ffi = __import__("_cffi_backend")

_COMPILED, _ABORTED, _EXECUTED = 1, 2, 9
_UNIT_KINDS = {"loop": 1, "entry": 2, "bridge": 3}
KNOB_INTEGER, KNOB_BOOLEAN = 0, 2
MAX_RULE_BYTES = 1023

_path = os.path.join(os.path.dirname(__file__), "libjitbeacon.so")
if not os.path.exists(_path):
    raise ImportError(
        f"{_path} has not been built: install the package with 'pypy3 -m pip install', "
        "or put the CMake build's python directory on PYTHONPATH"
    )
_library = _ffi.load_library(_path)

_int, _u32, _i64, _u64, _size, _double, _char = map(
    _ffi.new_primitive_type, ["int", "uint32_t", "int64_t", "uint64_t", "size_t", "double", "char"]
)
_void = _ffi.new_void_type()
_pointer = _ffi.new_pointer_type(_void)
_text = _ffi.new_pointer_type(_char)
_characters = _ffi.new_array_type(_text, None)


def _function(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    signature = _ffi.new_function_type(arguments, result)
    function: Callable[..., Any] = _library.load_function(signature, "jb_" + name)
    return function


def bytes_of(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


class _Struct:
    """The first fields of a struct that starts with its size, and so may grow."""

    def __init__(self, name: str, /, **fields: Any) -> None:
        struct = _ffi.new_struct_type(name)
        members = [(field, kind, -1) for field, kind in {"size": _size, **fields}.items()]
        _ffi.complete_struct_or_union(struct, members)
        self._size = _ffi.sizeof(struct)
        self._pointer = _ffi.new_pointer_type(struct)

    def new(self) -> Any:
        struct = _ffi.newp(self._pointer)
        struct.size = self._size
        return struct

    def filled(self, **fields: Any) -> tuple[Any, object]:
        """Also returns what keeps its strings alive, since the struct does not."""
        for field, value in fields.items():
            if isinstance(value, str):
                fields[field] = _ffi.newp(_characters, bytes_of(value))
        return _ffi.newp(self._pointer, {"size": self._size, **fields}), fields

    def pass_to(self, function: Callable[..., int], **fields: Any) -> int:
        held = list(self.filled(**fields))
        result = function(held[0])
        held.clear()  # Until now.
        return result


_knob_hook = _ffi.new_function_type((_i64, _double, _pointer), _int)
_rules_hook = _ffi.new_function_type((_pointer,), _void)
_hooks: list[object] = []

_code_opts = _Struct("jb_code_opts", tier=_text, file=_text, line=_u32, flags=_u32)
_jit_event = _Struct(
    "jb_jit_event",
    **{"kind": _u32, "unit": _u32, "code": _i64, "parent": _i64},
    **{"name": _text, "file": _text, "tier": _text, "line": _u32, "offset": _u32},
    **{"reason": _text, "number": _u64, "guard": _u64, "count": _u64, "duration_ns": _u64},
    **{"guard_count": _u32, "operation_count": _u32},
)
_knob = _Struct(
    "jb_knob",
    **{"name": _text, "help": _text, "type": _u32, "flags": _u32},
    **{"min": _double, "max": _double, "default_value": _double},
    **{"choices": _pointer, "on_change": _knob_hook, "context": _pointer},
)

_code_load = _function("code_load", _i64, _text, _size, _size, _pointer)
_jit_report = _function("jit_report", _int, _pointer)
_knob_declare = _function("knob_declare", _i64, _pointer)
_may_compile = _function("may_compile", _int, _text, _text, _int)
_rules_hook_set = _function("rules_hook_set", _int, _rules_hook, _pointer)
_bar = _function("bar", _int, _text)
_allow = _function("allow", _int, _text)
code_unload = _function("code_unload", _int, _i64)
knob_get = _function("knob_get", _double, _i64)
_knob_set = _function("knob_set", _int, _i64, _double)
_sink_status = _function("sink_status", _int, _text)
poll = _function("poll", _int)
poll_wait = _function("poll_wait", _int, _u64)


# These are filled again for each report, under the ledger's lock.
_compiled, _executed = _jit_event.new(), _jit_event.new()
_compiled.kind, _executed.kind = _COMPILED, _EXECUTED


def announce(trace: Trace) -> None:
    function = trace.function
    if function.code_options is None:
        options = _code_opts.filled(tier="optimized", file=function.file, line=function.line)
        function.code_options = bytes_of(function.name), *options
    name, options, _ = function.code_options
    _compiled.code = trace.code_id = _code_load(name, trace.address, trace.size, options)
    _compiled.unit = _UNIT_KINDS[trace.kind]
    _compiled.number = trace.number
    _compiled.guard_count = trace.guards
    _compiled.operation_count = trace.operations
    _jit_report(_compiled)


def report_runs(code_id: int, count: int, label: int) -> None:
    _executed.code, _executed.count, _executed.guard = code_id, count, label
    _jit_report(_executed)


def report_abort(function: Function, reason: str) -> None:
    _, name, file, line = function.place()
    _jit_event.pass_to(_jit_report, kind=_ABORTED, name=name, file=file, line=line, reason=reason)


def is_recorded() -> bool:
    return bool(_sink_status(b"journal") == 1)


def knob_declare(on_change: Callable[[int, float, object], int], **fields: object) -> int:
    _hooks.append(_ffi.callback(_knob_hook, on_change, -1))
    return _knob.pass_to(_knob_declare, on_change=_hooks[-1], **fields)


def knob_set(knob: int, value: float) -> int:
    return uninterrupted(_knob_set, knob, value)  # cffi drops what a hook raises.


def on_rules_change(hook: Callable[[object], None]) -> None:
    _hooks.append(_ffi.callback(_rules_hook, hook))
    _rules_hook_set(_hooks[-1], _ffi.cast(_pointer, 0))


def may_compile(name: str, file: str, line: int) -> bool:
    return bool(_may_compile(bytes_of(name), bytes_of(file), line))


def add_rule(pattern: str, is_bar: bool) -> None:
    text = bytes_of(pattern)
    if not 0 < len(text) <= MAX_RULE_BYTES or b"\0" in text:
        raise ValueError(f"a pattern is 1 to {MAX_RULE_BYTES} bytes, and no NUL: {pattern!r:.80}")
    result = uninterrupted(_bar if is_bar else _allow, text)
    if result < 0:
        raise ValueError(
            f"no room for the rule {pattern!r}: bar many functions with one pattern, "
            "or drop all rules with allow('*')"
        )


def read_memory(address: int, size: int) -> bytes:
    return bytes(_ffi.buffer(_ffi.cast(_text, address), size))
