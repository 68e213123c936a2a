"""Which machine code is still allocated.

PyPy has no hook for freed code, but lists all blocks for its profiler, in a skip list that it does
not export. A node is {start, &size, next...}, and the head is a static one with no start or size.
Reads go through /proc, so a wrong guess at a pointer is an error and not a crash."""

from __future__ import annotations

import os
import struct
from bisect import bisect_right

_MAX_SEARCHED_BYTES = 1 << 20


class Blocks:
    def __init__(self) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []

    def hold(self, address: int, size: int) -> bool:
        index = bisect_right(self.starts, address) - 1
        return index >= 0 and address + size <= self.ends[index]


class CodeMap:
    def __init__(self) -> None:
        self._first_link = 0  # The address of the head's `next`.
        self._searches_left = 3

    def read(self, at_least: int) -> Blocks | None:
        """None if no list has that many blocks, as when some are freed during the reading."""
        if at_least <= 0:
            return Blocks()
        try:
            with open("/proc/self/mem", "rb", buffering=0) as memory:
                variables, code = _regions()
                if not self._first_link and self._searches_left:
                    self._searches_left -= 1
                    self._first_link = _search(memory.fileno(), variables, code, at_least)
                blocks = _walk(memory.fileno(), self._first_link, code)
        except OSError:
            return None
        return blocks if blocks and len(blocks.starts) >= at_least else None


def _regions() -> tuple[range, Blocks]:
    """Returns where PyPy's zero-filled variables are, and its mappings of code."""
    variables, code = range(0), Blocks()
    with open("/proc/self/maps", "rb") as maps:
        for line in maps:
            fields = line.split()
            start, end = (int(number, 16) for number in fields[0].split(b"-"))
            if fields[1] == b"rwxp":
                code.starts.append(start)
                code.ends.append(end)
            elif fields[1] == b"rw-p" and b"/libpypy" in line:
                variables = range(max(end - 4096, start), end)
            elif start == variables.stop and len(variables) <= 4096:
                variables = range(variables.start, min(end, start + _MAX_SEARCHED_BYTES))
    return variables, code


def _read(memory: int, address: int, size: int) -> bytes:
    data = os.pread(memory, size, address) if 0 < address < 1 << 56 else b""
    if len(data) != size:
        raise OSError("not readable")
    return data


def _walk(memory: int, link: int, code: Blocks) -> Blocks | None:
    blocks = Blocks()
    try:
        (node,) = struct.unpack("Q", _read(memory, link, 8))
        while node:
            start, details, node = struct.unpack("3Q", _read(memory, node, 24))
            if not code.hold(start, 1) or (blocks.ends and start < blocks.ends[-1]):
                return None
            (size,) = struct.unpack("I", _read(memory, details, 4))
            if not size or not code.hold(start, size):
                return None
            blocks.starts.append(start)
            blocks.ends.append(start + size)
    except OSError:
        return None
    return blocks


def _search(memory: int, variables: range, code: Blocks, at_least: int) -> int:
    data = _read(memory, variables.start, len(variables))
    words = struct.unpack(f"{len(data) // 8}Q", data)
    links = [
        variables.start + 8 * index
        for index in range(2, len(words))
        if words[index] > 0xFFFF and not (words[index - 1] or words[index - 2])
    ]
    found = []
    for link in links:
        blocks = _walk(memory, link, code)
        if blocks and len(blocks.starts) >= at_least:
            found.append(link)
    return found[0] if len(found) == 1 else 0
