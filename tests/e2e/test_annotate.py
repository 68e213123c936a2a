"""`annotate` agrees with objdump, and reads recordings, binaries and running processes."""

import json
import os
import re
import struct

import pytest

from harness.scripted import host, reach
from harness.stage import REPOSITORY, tool
from harness.terminal import Terminal

EM_X86_64, EM_AARCH64, EM_RISCV = 62, 183, 243
ADDRESS = 0x7F0000000000
PADDING = b"\x90" * 16  # Lets objdump find its feet before the next piece.

AARCH64_SOURCE = """
    stp x29, x30, [sp, #-16]!
1:  subs x0, x0, #1
    tbz x0, #3, 2f
    bl callee
2:  b.ne 1b
    movz x8, #0x0044
    movk x8, #0x7f00, lsl #32
    blr x8
    ldr x16, 3f
    blr x16
    ldaddal x1, x2, [x3]
    ldp x29, x30, [sp], #16
    retab
3:  .quad 0x7f0000000044
    .word 0, 0
callee:
    ret
"""


def annotate(box, *arguments):
    return json.loads(box.jitbeacon("annotate", "--json", *arguments).stdout)


def sample(box, name):
    return box.copy_in(REPOSITORY / f"tests/data/{name}.jitdump.zst")


def jitdump(box, *functions, machine=EM_X86_64, source=None):
    """The functions, each a name and its code, lie end to end. `source` is the first one's file."""
    records, address = [], ADDRESS
    if source:
        entry = struct.pack("<QII", address, 2, 0) + os.fsencode(source) + b"\0"
        records.append((2, struct.pack("<QQ", address, 1) + entry))
    for index, (name, code) in enumerate(functions):
        fields = struct.pack("<IIQQQQ", 1, 1, address, address, len(code), index)
        records.append((0, fields + name + b"\0" + code))
        address += len(code)
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, machine, 0, 1, 1, 0)
    body = b"".join(struct.pack("<IIQ", kind, 16 + len(rest), 1) + rest for kind, rest in records)
    return box.write("jit-1.dump", header + body)


def stretches_of_code(body):
    stretch = []
    for row in [*body["instructions"], {"is_data": True}]:
        if not row.get("is_data"):
            stretch.append(bytes.fromhex(row["bytes"]))
        elif stretch:
            yield stretch
            stretch = []


@pytest.mark.parametrize(
    ("name", "least_code"), [("node20-excerpt", 1), ("dotnet", 0.9), ("erlang-excerpt", 0.6)]
)
def test_instructions_start_where_objdump_has_them(module_box, name, least_code):
    bodies = annotate(module_box, sample(module_box, name), "--all")
    bodies = [body for body in bodies if body["instructions"]]
    blob, starts = bytearray(), []
    for body in bodies:
        assert sum(row["size"] for row in body["instructions"]) == body["size"]
        for stretch in stretches_of_code(body):
            for instruction in [*stretch, *(bytes([byte]) for byte in PADDING)]:
                starts.append(len(blob))
                blob += instruction
    flags = ("-D", "-z", "-b", "binary", "-m", "i386:x86-64", "--no-show-raw-insn")
    text = module_box.run(tool("objdump"), *flags, module_box.write("code", bytes(blob))).stdout
    assert [int(at, 16) for at in re.findall(r"(?m)^ *([0-9a-f]+):\t", text)] == starts
    assert "(bad)" not in text
    code = sum(row["size"] for b in bodies for row in b["instructions"] if not row.get("is_data"))
    assert code >= least_code * sum(body["size"] for body in bodies) > 1000


def test_erlangs_entry_is_found_behind_its_header(module_box):
    bodies = annotate(module_box, sample(module_box, "erlang-excerpt"), "chain:hot_a/3")
    code, header = (body["instructions"] for body in bodies)
    assert header[1]["is_data"]
    tail_call = [row for row in code if row["text"].startswith("jmp")][-1]
    entry = next(row for row in header if row["address"] == tail_call["target"])
    assert (entry["text"][:3], entry["target"]) == ("jmp", code[0]["address"])


def test_aarch64_agrees_with_llvm(box):
    source = box.write("f.s", AARCH64_SOURCE)
    flags = ("-triple=aarch64", "-mattr=+v8.3a", "-filetype=obj")
    box.run(tool("llvm-mc-19"), *flags, source, "-o", "f.o")
    box.run(tool("llvm-objcopy-19"), "-O", "binary", "-j", ".text", "f.o", "f.bin")
    code = (box.dir / "f.bin").read_bytes()
    dump = jitdump(box, (b"f", code[:-4]), (b"callee", code[-4:]), machine=EM_AARCH64)
    rows = annotate(box, dump, "f")[0]["instructions"]
    text = box.run(tool("llvm-objdump-19"), "-d", "--no-show-raw-insn", "f.o").stdout
    theirs = re.findall(r"(?m)^ *([0-9a-f]+): +\t([a-z]\S*)", text)[:-1]
    ours = [row for row in rows if not row.get("is_data")]
    assert [row["offset"] for row in ours] == [int(offset, 16) for offset, _ in theirs]
    for row, (_, mnemonic) in zip(ours, theirs, strict=True):
        assert row["text"].split()[0] in (mnemonic, "movz", ".inst")  # Capstone 4 knows ARMv8.0.
    assert [row.get("target_name") for row in ours if row["text"][:2] == "bl"] == ["callee"] * 3
    assert [row["text"][:4] for row in rows if "loop_samples" in row] == ["b.ne"]


def test_another_processors_code_can_still_be_written_out(box):
    dump = jitdump(box, (b"f", b"code"), machine=EM_RISCV)
    assert "--raw" in box.jitbeacon("annotate", dump, "f", status=1).stderr
    assert box.jitbeacon("annotate", dump, "f", "--raw").stdout == "code"


def test_a_missing_source_directory_is_wrong_usage(box):
    result = box.jitbeacon("annotate", "a.jbp", "f", "--source", "typo", status=2)
    assert "--source 'typo': No such file" in result.stderr


def test_faked_bytes_are_not_listed(box):
    for flags in ([], ["--raw"], ["--json"]):
        result = box.jitbeacon("annotate", sample(box, "cpython"), "hot_a", *flags, status=1)
        assert (result.stdout, "cannot show the bytes of" in result.stderr) == ("", True)


def test_source_stays_text_and_comes_only_from_regular_files(box):
    def listing(source, *flags):
        dump = jitdump(box, (b"f\x1b[2J", b"\x90\xc3"), source=source)
        return box.jitbeacon("annotate", dump, "--all", *flags, timeout=10).stdout

    text = listing(box.write("a.src", b"one\r\n\ttwo \x1b[2J\xff\r\n"))
    assert "# a.src:2  two \\x1b[2J\\xff\n" in text
    assert "\x1b" not in text
    assert "a.src:2  two" in listing("/built/elsewhere/a.src", "--source", ".")
    os.mkfifo(box.dir / "pipe")
    assert "# pipe:2\n" in listing(box.dir / "pipe")
    assert "# zero:2\n" in listing("/dev/zero")
    assert len(listing(box.write("long.src", "\n" + "x" * 100_000))) < 1000


@pytest.fixture(scope="module")
def duo(module_box):
    stage = module_box.stage
    module_box.record(stage.example("duo"), stage.example("chain.duo"), "20000")
    return module_box


def test_a_recording_has_samples_source_notes_and_inlined_calls(duo):
    body = annotate(duo, "hot")[0]
    rows = body["instructions"]
    assert sum(row["self_samples"] for row in rows) == body["self_samples"] > 20
    assert max(row.get("loop_samples", 0) for row in rows) > body["total_samples"] / 2
    assert any("inline square" in row.get("notes", []) for row in rows)
    assert ("square", "return x * x") in [(at["inlined"], at["source"]) for at in body["places"]]


def test_a_terminal_gets_drawn_loops_and_no_wrapped_lines(duo):
    command = (duo.stage.jitbeacon, "annotate", "hot", "-n", "1")
    with Terminal(duo, *command, columns=90, env={"LC_ALL": "C.UTF-8"}) as terminal:
        assert terminal.wait() == 0
        lines = re.sub(r"\x1b\[\d*m", "", terminal.output).splitlines()
    assert any("┏" in line for line in lines)
    assert max(map(len, lines[2:])) <= 90


def test_native_functions_come_from_the_binary_only_if_it_is_the_one_that_ran(box):
    def build(*flags):
        source = box.stage.workload("chain.c")
        box.run(tool("gcc"), "-g", "-Wl,--build-id", *flags, source, "-o", "chain")

    build("-O2", "-fno-plt")
    box.run(tool("objcopy"), "--redefine-sym", "_start=own_start", "chain")  # The loader has one.
    box.record("./chain", "0.2")
    main = annotate(box, "main")[0]
    targets = {row.get("target_name") for row in main["instructions"]}
    assert {"outer", "clock_gettime"} <= targets
    assert "now" in {place["inlined"] for place in main["places"]}
    assert annotate(box, "own_start")[0]["instructions"]

    hottest = annotate(box, "hot_a")[0]["instructions"]
    build("-O0")
    assert annotate(box, "hot_a")[0]["instructions"] == hottest
    assert "another build" in box.jitbeacon("annotate", "own_start", status=1).stderr


def test_a_running_process_is_read_as_it_is_now(box):
    target = box.start(*host(box, "load=live_one", "await=ready"))
    reach(target, "ready")
    body = annotate(box, "-p", target.pid, "live_one")[0]
    assert body["bytes_are"] == "read"
    assert [row["text"] for row in body["instructions"][:2]] == ["sub rsp, rsi", "call rdi"]
    assert annotate(box, "-p", target.pid, "gnu_get_libc_version")[0]["instructions"]
