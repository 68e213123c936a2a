"""Parses a module of the standard library with lib2to3, and writes the tree back as text."""

import inspect
import textwrap
import zlib
from lib2to3 import pygram, pytree
from lib2to3.pgen2.driver import Driver

SOURCE = inspect.getsource(textwrap)
DRIVER = Driver(pygram.python_grammar_no_print_statement, convert=pytree.convert)


def step() -> int:
    return zlib.crc32(str(DRIVER.parse_string(SOURCE)).encode())


if __name__ == "__main__":
    print(sum(step() for _ in range(4)))
