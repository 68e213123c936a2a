"""`check` agrees with the real perf, names the faults of real files, and passes our own."""

import json
import re
import struct

import pytest

from harness.sandbox import isolated
from harness.sink_host import ARENA, FRAMELESS, host, loads
from harness.stage import REPOSITORY, tool

TWO_FUNCTIONS = ("frameless:one:0", "frameless:two:32", "run:0", "run:32")


def check(box, file, status=0):
    result = json.loads(box.jitbeacon("check", "--json", file, status=status).stdout)
    return {fault["rule"]: fault for fault in result["findings"] if fault["level"] != "remark"}


def sample(box, name):
    return box.copy_in(REPOSITORY / f"tests/data/{name}.zst")


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        *((name, []) for name in ("erlang-excerpt.jitdump", "php.jitdump")),
        *((f"{name}.map", []) for name in ("dotnet", "java", "moarvm", "php", "ruby-yjit")),
        ("cpython.jitdump", ["code-faked"]),
        ("dotnet.jitdump", ["code-faked"]),  # 158 of its stubs are all zeros.
        ("julia.jitdump", ["code-faked", "lines-shifted", "lines-unended"]),
        ("lli-mcjit.jitdump", ["lines-shifted", "lines-unended"]),
        ("node20-excerpt.jitdump", ["lines-garbled"]),
    ],
)
def test_real_files_that_perf_can_read_have_no_error(module_box, name, rules):
    assert list(check(module_box, sample(module_box, name))) == rules


def test_the_wrong_size_that_node_26_writes_is_named(box):
    text = box.jitbeacon("check", sample(box, "node26-excerpt.jitdump"), status=1).stdout
    assert re.search(r"^error +A record declares the wrong size", text, re.MULTILINE)
    assert "debug-info record declares 3568 bytes, but the next record starts after 3556" in text


def test_the_unreadable_block_that_dotnet_announces_is_named_through_a_pipe(box):
    file = sample(box, "dotnet-default.jitdump")
    result = box.run("sh", "-c", 'cat "$1" | "$0" check -', box.stage.jitbeacon, file, status=1)
    assert "[unreadable-code]" in result.stdout
    assert "offset 427: the load of 'stub ReportStubBlock<Unknown>' declares 65622" in result.stdout


def test_another_kind_of_file_is_refused_unless_perf_would_take_it_by_its_name(box):
    result = box.jitbeacon("check", box.write("notes.txt", "some text\n"), status=1)
    assert (result.stdout, "neither a jitdump nor a perf map" in result.stderr) == ("", True)
    assert list(check(box, box.write("perf-1.map", "some text\n"), status=1)) == ["bad-entry"]
    assert "needs a jitdump" in box.jitbeacon("check", status=2).stderr


def test_names_stay_text(box):
    text = box.jitbeacon("check", box.write("x.map", b"7f0000 8 \x1b[2J\xff\n")).stdout
    assert r"'\x1b[2J\xff'" in text


@pytest.fixture(scope="module")
def recording(module_box):
    """Samples in two functions, and the dump that perf will look for."""
    flags = ("-q", "-k", "1", "-e", "cpu-clock:u", "-F", "999", "-B", "--no-bpf-event")
    command = host(module_box, "enable:jitdump", *TWO_FUNCTIONS)
    module_box.run(tool("perf"), "record", *flags, "-o", "raw.data", "--", *command)
    return next(module_box.dir.glob("jit-*.dump"))


def dump_with(pid, start, *, version=1, time=None, tid=1, index=1, extra_size=0, between=b""):
    """The first function, `between`, and the second, which takes the other arguments."""

    def record(kind, body, stamp=start, extra=0):
        return struct.pack("2IQ", kind, 16 + len(body) + extra, stamp) + body

    def load(name, at, thread, number):
        fields = struct.pack("2I4Q", pid, thread and pid, at, at, len(FRAMELESS), number)
        return fields + name + b"\0" + FRAMELESS

    return (
        struct.pack("6I2Q", 0x4A695444, version, 40, 62, 0, pid, start, 0)
        + record(0, load(b"one", ARENA, 1, 0), extra=extra_size)
        + between
        + record(0, load(b"two", ARENA + 32, tid, index), time or start)
    )


@pytest.mark.parametrize(
    ("change", "rule", "named"),
    [
        ({}, None, {"one", "two"}),
        ({"version": 2}, "version", set()),
        ({"extra_size": 8}, "record-size", {"one"}),
        ({"between": struct.pack("2IQ", 3, 16, 1)}, "early-end", {"one"}),
        ({"between": struct.pack("2IQ", 9, 16, 1)}, "early-end", {"one"}),
        ({"time": 1_800_000_000 * 10**9}, "wall-clock", {"one"}),
        ({"tid": 0}, "zero-tid", {"one"}),
        ({"index": 0}, "repeated-index", {"two"}),
    ],
)
def test_an_error_is_given_just_when_perf_loses_a_name(module_box, recording, change, rule, named):
    pid, start = struct.unpack_from("=IQ", recording.read_bytes(), 20)
    recording.write_bytes(dump_with(pid, start, **change))
    assert list(check(module_box, recording, status=int(bool(rule)))) == ([rule] if rule else [])
    # An earlier case would have left its names in the cache of build ids.
    perf = "rm -rf cache && perf --buildid-dir cache"
    script = f"{perf} inject -j -i raw.data -o out.data && {perf} script -i out.data -F ip,sym"
    samples = module_box.run("sh", "-c", script, status=None).stdout
    assert set(re.findall(r"\b(?:one|two)\b", samples)) == named


def check_all_written_by(box, *command, **options):
    """Returns the remarks on each file."""
    script = """
        jitbeacon=$1; shift
        "$@" >/dev/null
        for file in $(find . -name 'jit-*') $(find /tmp -name 'perf-*'); do
            "$jitbeacon" check --json "$file" | tr -d '\\n'; echo
        done"""
    lines = box.run(*isolated(script, box.stage.jitbeacon, *command), **options).stdout.splitlines()
    results = [json.loads(line) for line in lines]
    for result in results:
        assert (result["errors"], result["warnings"]) == (0, 0), result["findings"]
    return results


def test_the_librarys_files_pass(box):
    steps = [
        *("framed:early:0", "protect", "enable:jitdump,perfmap", "unprotect"),
        *("framed:moved:256", "move:256:512", "frameless:patched:768", "patch:768"),
        *("frameless:above:1040", "framed:below:1024", *loads(20, 200, "frameless", 11)),
        *("in_parts:parts:3072", "inlined:inlined:4096", "load:f:5000"),
        *("fork", "framed:child:8192"),
    ]
    results = check_all_written_by(box, *host(box, *steps))
    assert [result["format"] for result in results] == 2 * ["jitdump"] + 2 * ["perf map"]
    assert all(result["line_tables"] and result["unwind_tables"] for result in results[:2])


def test_duos_files_pass(box):
    duo = (box.stage.example("duo"), "--hot", "0", box.stage.example("frames.duo"), "3")
    results = check_all_written_by(box, *duo, env={"JITBEACON": "jitdump,perfmap"})
    assert [result["loads"] > 5 for result in results] == [True, True]


def test_the_node_adapters_dump_passes_with_its_moves(box):
    churn = """
        const kept = [];
        for (let i = 0; i < 2000; i++) {
            const f = new Function("x", `return x + ${i}`);
            f(i);
            if (i % 10 === 0) kept.push(f);
        }
        gc(); gc();"""
    preload = next(box.stage.dir.glob("prefix/**/node/preload.cjs"))
    node = (tool("node"), "--expose-gc", "--stress-compaction", "-r", preload, "-e", churn)
    [result] = check_all_written_by(box, *node, env={"JITBEACON_NODE_DIR": str(box.dir)})
    assert result["moves"] > 0
