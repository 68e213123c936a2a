"""Turns a module of the standard library into HTML, with Pygments."""

import importlib
import inspect
import textwrap
import zlib

SOURCE = inspect.getsource(textwrap)
# By name, since Pygments comes without types.
LEXER = importlib.import_module("pygments.lexers.python").PythonLexer()
FORMATTER = importlib.import_module("pygments.formatters.html").HtmlFormatter()
HIGHLIGHT = importlib.import_module("pygments").highlight


def step() -> int:
    return zlib.crc32(HIGHLIGHT(SOURCE, LEXER, FORMATTER).encode())
