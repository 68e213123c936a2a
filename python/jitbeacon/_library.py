"""libjitbeacon, through cffi's built-in half: its parser of C would take a second to start."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

_ffi = __import__("_cffi_backend")

COMPILED, ABORTED, BRIDGE_ATTACHED, FREED, EXECUTED = 1, 2, 4, 8, 9
UNIT_KINDS = {"loop": 1, "entry": 2, "bridge": 3}
KNOB_INTEGER, KNOB_BOOLEAN = 0, 2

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


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


class _Struct:
    """The first fields of a struct that starts with its size, and so may grow."""

    def __init__(self, name: str, /, **fields: Any) -> None:
        struct = _ffi.new_struct_type(name)
        members = [(field, kind, -1) for field, kind in {"size": _size, **fields}.items()]
        _ffi.complete_struct_or_union(struct, members)
        self._size = _ffi.sizeof(struct)
        self._pointer = _ffi.new_pointer_type(struct)

    def pass_to(self, function: Callable[..., int], *first: Any, **fields: Any) -> int:
        for field, value in fields.items():
            if isinstance(value, str):
                fields[field] = _ffi.newp(_characters, _bytes(value))
        fields["size"] = self._size
        result = function(*first, _ffi.newp(self._pointer, fields))
        fields.clear()  # The struct does not keep its strings alive, so this did until now.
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
knob_set = _function("knob_set", _int, _i64, _double)
poll = _function("poll", _int)
poll_wait = _function("poll_wait", _int, _u64)


def code_load(name: str, file: str, line: int, address: int, size: int) -> int:
    details = {"tier": "optimized", "file": file, "line": line}
    return _code_opts.pass_to(_code_load, _bytes(name), address, size, **details)


def report(kind: int, **fields: object) -> None:
    _jit_event.pass_to(_jit_report, kind=kind, **fields)


def knob_declare(on_change: Callable[[int, float, object], int], **fields: object) -> int:
    _hooks.append(_ffi.callback(_knob_hook, on_change, -1))
    return _knob.pass_to(_knob_declare, on_change=_hooks[-1], **fields)


def on_rules_change(hook: Callable[[object], None]) -> None:
    _hooks.append(_ffi.callback(_rules_hook, hook))
    _rules_hook_set(_hooks[-1], _ffi.cast(_pointer, 0))


def may_compile(name: str, file: str, line: int) -> bool:
    return bool(_may_compile(_bytes(name), _bytes(file), line))


def add_rule(pattern: str, is_bar: bool) -> None:
    result = (_bar if is_bar else _allow)(_bytes(pattern))
    if result < 0:
        raise ValueError(f"cannot add the rule {pattern!r}: {os.strerror(-result)}")


def read_memory(address: int, size: int) -> bytes:
    return bytes(_ffi.buffer(_ffi.cast(_text, address), size))
