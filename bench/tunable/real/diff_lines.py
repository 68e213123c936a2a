"""Compares a module of the standard library with an edited copy, with difflib."""

import difflib
import inspect
import shlex
import zlib

OLD = inspect.getsource(shlex).splitlines(keepends=True)
NEW = [line.replace("self", "this") if i % 8 < 3 else line for i, line in enumerate(OLD) if i % 29]


def step() -> int:
    return zlib.crc32("".join(difflib.ndiff(OLD, NEW)).encode())


if __name__ == "__main__":
    print(sum(step() for _ in range(15)))
