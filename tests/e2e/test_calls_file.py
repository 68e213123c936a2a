"""What the commands say about a calls file, made here as docs/library-formats.md describes it."""

import struct

BASE = 0x7F0000000000
HEADER_BYTES, TREE_AT, NODES_AT, FIRST_NODE_AT, END = 200, 224, 400, 448, 576
TIMED, ROOT = 2, 6 << 56


def calls_file():
    """Three calls of "work" took 2,000 ticks of half a nanosecond."""
    header = struct.pack("8s4I4Q", b"JBCALLS", 1, 0, 42, 0, BASE, END, 1 << 20, 0)
    header += struct.pack("6Q2I", 100, 100, 4100, 2100, 0, 0, 0, 1)
    name = struct.pack("4I8s", 1, 24, 1, 7, b"work\0a")
    tree = struct.pack("2I6Q4I5Q64s", 4, 176, 0, 0, 0, 100, 0, 0, 1, 42, TIMED, *[0] * 6, b"vm")
    nodes = struct.pack("2IQ", 5, END - NODES_AT, BASE + TREE_AT)
    before_nodes = header.ljust(HEADER_BYTES, b"\0") + name + tree + nodes
    root = struct.pack("8Q", ROOT, *[0] * 7)
    work = struct.pack("8Q", 1, BASE + FIRST_NODE_AT, 2000, 1, 0, 2, 0, 0)
    return before_nodes.ljust(FIRST_NODE_AT, b"\0") + root + work


def test_a_file_in_the_documented_layout_is_read(box):
    file = box.write("any-name", calls_file())
    for metric, line in [("calls", "work 3\n"), ("time", "work 1000\n")]:
        result = box.jitbeacon("export", file, "--format", "folded", "--metric", metric)
        assert (result.stdout, result.stderr) == (line, "")


def test_the_commands_for_machine_code_point_to_report(box):
    file = box.write("vm.calls", calls_file())
    for status, *words in [
        (0, "code", file),
        (1, "annotate", file, "work"),
        (1, "symbolize", "-e", file, "0x10"),
        (1, "check", file),
    ]:
        result = box.jitbeacon(*words, status=status)
        assert "jitbeacon report" in result.stderr
        assert result.stdout == ""
