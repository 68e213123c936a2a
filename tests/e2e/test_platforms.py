"""What other tools make of the example JIT's code. scripts/test-platforms runs it for each one."""

import re
import struct

import pytest

from harness.process import wait_until
from harness.stage import tool

pytestmark = pytest.mark.once

ELF_MACHINES = {"x86_64": 62, "aarch64": 183}
MULTIPLY = {"x86_64": "imul", "aarch64": "mul"}


@pytest.fixture
def processor(box):
    return "aarch64" if box.stage.platform == "aarch64" else "x86_64"


def duo(box, program, *arguments):
    return [box.stage.example("duo"), "--hot", "0", box.stage.example(program), *arguments]


def emulate(box, *options):
    if not box.stage.emulator:
        pytest.skip("needs the emulator of scripts/test-platforms aarch64")
    return [*box.stage.emulator, *options]


def test_the_command_reads_the_jitdump_and_the_perf_map_agrees(box, processor):
    box.run(*duo(box, "chain.duo", 1), env={"JITBEACON": "jitdump,perfmap"})
    [dump] = box.dir.glob("jit-*.dump")
    assert struct.unpack_from("<I", dump.read_bytes(), 12)[0] == ELF_MACHINES[processor]
    loads = box.json("code", file=dump)
    assert {"outer", "middle", "hot"} <= {load["name"] for load in loads}
    listing = box.jitbeacon("annotate", dump, "hot").stdout
    assert re.search(rf"\s{MULTIPLY[processor]}\s(.*\n)*.*\sret\b", listing)
    box.jitbeacon("check", dump)
    [perf_map] = box.left_in_tmp()
    rows = {(int(row.split()[0], 16), row.split()[2]) for row in perf_map.read_text().splitlines()}
    assert rows >= {(int(load["address"], 16), load["name"]) for load in loads}


def test_gdb_names_and_unwinds_emulated_code(box):
    command = duo(box, "frames.duo", 2)
    box.start(*emulate(box, "-g", "gdb.socket"), *command, env={"JITBEACON": "gdb"})
    wait_until((box.dir / "gdb.socket").exists, "the emulator's socket")
    script = ["set sysroot /usr/aarch64-linux-gnu", "target remote gdb.socket", "continue", "bt 4"]
    commands = [f"-ex={line}" for line in script]
    said = box.run(tool("gdb-multiarch"), "-nx", "-batch", *commands, command[0]).stdout
    frames = re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+) .*?(?:duo:(\d+))?$", said, re.MULTILINE)
    assert frames == [("duo_peek", ""), ("act", "5"), ("inlined", "10"), ("outer", "14")]


@pytest.mark.parametrize("page", [16 << 10, 64 << 10])
def test_larger_pages(box, page):
    emulator = emulate(box, "-p", page)
    sinks = {"JITBEACON": "journal,jitdump,gdb,unwind,stats,calls"}
    trace = box.run(*emulator, *duo(box, "frames.duo", 4), env=sinks).stdout
    assert re.search(r" act\b(.*\n)*.* outer\b(.*\n)*.* _start", trace)
    [journal] = box.dir.glob("*.journal")
    assert {"act", "outer"} <= {load["name"] for load in box.json("code", file=journal)}
    if page == 16 << 10:  # The emulator cannot share a file that ends inside one of its pages.
        [calls] = box.dir.glob("*.calls")
        assert box.stacks("--metric", "calls", file=calls).counts["<top>", "outer", "inlined"] == 2
    crasher = box.stage.program("crasher_static")
    assert box.run(*emulator, crasher, "thread_end").stdout == "unmapped\n"
