"""Steps for tests/programs/sink_host.c, and strict readers of the files that it leaves."""

import re
import struct
from dataclasses import dataclass

ARENA = 0x20000000
ARENA_END = ARENA + (1 << 20)
FRAMELESS = bytes.fromhex("b9a0860100ffc975fc90c3")
FRAMED = bytes.fromhex("5531edb9a0860100ffc975fc5dc3")
LOAD, MOVE, DEBUG_INFO, UNWINDING_INFO = 0, 1, 2, 4


def host(box, *steps):
    return [box.stage.program("sink_host"), *steps]


def names(count, first=0):
    return [f"fn_{n}" for n in range(first, first + count)]


def loads(count, first=0, kind="load", stride=16):
    return [f"{kind}:fn_{n}:{n * stride}" for n in range(first, first + count)]


@dataclass
class Load:
    name: str
    address: int
    code: bytes
    time_ns: int
    has_tables: bool


def read_dump(path):
    """The loads of a jitdump. Anything torn, padded or repeated fails the test."""
    data = path.read_bytes()
    pid = int(re.fullmatch(r"jit-(\d+)\.dump", path.name)[1])
    *header, _, flags = struct.unpack_from("6I2Q", data)
    assert (header, flags) == ([0x4A695444, 1, 40, 62, 0, pid], 0)
    found, indexes, at, has_tables = [], set(), 40, False
    while at < len(data):
        kind, size, time_ns = struct.unpack_from("2IQ", data, at)
        record = data[at : at + size]
        assert kind in (LOAD, MOVE, DEBUG_INFO, UNWINDING_INFO)
        assert len(record) == size >= 32
        if kind == UNWINDING_INFO:
            has_tables = size > 40
        if kind == LOAD:
            writer, _, vma, address, code_size, index = struct.unpack_from("2I4Q", record, 16)
            name, code = record[56:].split(b"\0", 1)
            assert (writer, vma, len(code)) == (pid, address, code_size)
            assert index not in indexes
            indexes.add(index)
            found.append(Load(name.decode(), address, code, time_ns, has_tables))
            has_tables = False
        at += size
    return found


def names_in_dump(path):
    return [load.name for load in read_dump(path)]


def names_in_map(path):
    """Anything but whole lines of UTF-8 fails the test."""
    *lines, rest = path.read_bytes().decode().split("\n")
    assert rest == ""
    return [re.fullmatch(r"(?:0x)?[0-9a-f]+ [0-9a-f]+ (.{3,})", line)[1] for line in lines]
