"""Native frames have their lines and inlined calls, in a profile that needs no binary."""

import json
import re
from pathlib import Path

import pytest

from harness.stage import tool

FRAME_WITH_LINE = re.compile(r"(.*) \((.*):(\d+)\)")
SHAPES = [
    "shapes::stir",
    "shapes::(anonymous namespace)::Grid::walk",
    "shapes::blend<unsigned long>",
    "shapes::(anonymous namespace)::Mill<unsigned long>::grind",
]


def stem(name):
    """A C++ name without scopes, template arguments and parameters."""
    count = 1
    while count:
        name, count = re.subn(r"<[^<>]*>|\([^()]*\)", "", name)
    return name.removesuffix(" const").split("::")[-1].split()[-1].split(".")[0]


def llvm_frames(box, program, addresses):
    """For each address, its (stem, file name, line) from the outermost frame in."""
    questions = box.write("addresses", "".join(f"{address:#x}\n" for address in addresses))
    with questions.open() as stdin:
        command = [tool("llvm-symbolizer-19"), "--output-style=JSON", "-f=short", "-e", program]
        answers = box.run(*command, stdin=stdin, env={"DEBUGINFOD_URLS": ""}).stdout
    return [
        tuple(
            (stem(frame["FunctionName"]), Path(frame["FileName"]).name, frame["Line"])
            for frame in reversed(json.loads(answer)["Symbol"])
            if frame["Line"]
        )
        for answer in answers.splitlines()
    ]


def code_addresses(box, program):
    for line in box.run(tool("nm"), "-S", program).stdout.splitlines():
        if found := re.match(r"(\w+) (\w+) [tTW] ", line):
            start, size = (int(number, 16) for number in found.groups())
            yield from range(start, start + size)


@pytest.fixture(scope="module")
def recorded(module_box):
    """The binary is gone before the recording ends."""
    module_box.copy_in(module_box.stage.program("inlined"))
    module_box.record("sh", "-c", "./inlined; rm inlined", flags=["-F", "2999"])
    return module_box


def test_the_frames_of_a_profile_are_those_of_llvm_symbolizer(recorded):
    program = recorded.stage.program("inlined")
    chains = set(llvm_frames(recorded, program, code_addresses(recorded, program))) - {()}

    def is_made_of_chains(frames):
        ends = range(1, len(frames) + 1)
        return not frames or any(
            frames[:n] in chains and is_made_of_chains(frames[n:]) for n in ends
        )

    stacks = recorded.stacks("--lines").through(r"main .*", r"shapes::round .*")
    own = stacks.where(lambda stack: re.search(r"\.cpp:|/c\+\+/", stack[-1]))
    assert own.share_of(stacks) > 0.9
    assert own.through(r"std::__introsort_loop.*", r".*operator\(\).*").total > 0
    for stack in own.counts:
        start = next(i for i, frame in enumerate(stack) if frame.startswith("main "))
        found = filter(None, map(FRAME_WITH_LINE.fullmatch, stack[start:]))
        frames = tuple((stem(f[1]), Path(f[2]).name, int(f[3])) for f in found)
        assert is_made_of_chains(frames), str(frames)


def test_a_function_is_one_row_whether_it_is_inlined_or_called(recorded):
    rows = recorded.json("report")["rows"]
    for name in SHAPES:
        (row,) = [row for row in rows if stem(row["name"]) == stem(name)]
        assert row["name"] == name
        assert row["file"].endswith("inlined.cpp")
        assert row["line"] < row["hot_line"] <= row["line"] + 4
        assert row["inlined_samples"] / row["total_samples"] == pytest.approx(0.5, abs=0.3)


def test_a_function_without_a_linkage_name_has_its_scopes(recorded):
    rows = [row for row in recorded.json("report")["rows"] if row["library"] == "inlined"]
    lambdas = [row for row in rows if row["name"] == "shapes::run_lambdas::{lambda}::operator()"]
    first, second = sorted(row["line"] for row in lambdas)
    assert second == first + 1
    assert sum(row["name"].startswith("std::sort<") for row in rows) == 1


def test_symbolize_keeps_the_bare_names_of_addr2line(recorded):
    program = recorded.stage.program("inlined")
    addresses = [f"{address:#x}" for address in code_addresses(recorded, program)]
    names = recorded.jitbeacon("symbolize", "-fi", "-e", program, *addresses).stdout.splitlines()
    assert {"stir", "walk", "grind", "operator()"} <= set(names)


def test_machine_frames_give_an_inlined_calls_time_to_its_caller(recorded):
    rows = {row["name"]: row for row in recorded.json("report")["rows"]}
    machine = recorded.machine_stacks()
    assert machine.through("shapes::round").total == rows["shapes::round"]["total_samples"]
    for name in SHAPES:
        called = rows[name]["total_samples"] - rows[name]["inlined_samples"]
        assert machine.through(re.escape(name)).total == called


def test_a_hot_function_is_annotated_without_its_binary(recorded):
    listing = recorded.jitbeacon("annotate", recorded.profile, "shapes::round").stdout
    assert re.search(r"call .*shapes::sort_some", listing)
    assert re.search(r"inlined.*stir.*inlined\.cpp:\d+", listing)


def test_a_binary_that_is_overwritten_gives_no_line_of_its_successor(box):
    box.copy_in(box.stage.program("native"))
    script = './native chain; sleep 0.1; cp "$0" native'
    result = box.record("sh", "-c", script, box.stage.program("inlined"))
    assert "native was overwritten" in result.stderr
    rows = box.json("report")["rows"]
    assert {row["file"] for row in rows if row["library"] == "native"} == {None}


def test_the_frames_of_a_running_process_are_those_of_llvm_symbolizer(box):
    program = box.stage.program("inlined")
    target = box.start(program, "forever")
    target.wait_for_output("ready")
    looks = [box.jitbeacon("stack", "--json", "-p", target.pid).stdout for _ in range(4)]
    chains, chain = [], ()
    for frame in (f for look in looks for f in json.loads(look)["threads"][0]["frames"][::-1]):
        if frame["library"] == "inlined" and frame["line"]:
            is_caller = frame["function"] == "main"
            chain = (*chain,) if frame["is_inlined"] else ()
            chain += ((stem(frame["function"]), Path(frame["file"]).name, frame["line"]),)
            chains.append((int(frame["address"], 16), is_caller, chain))
    assert sum(is_caller for _, is_caller, _ in chains) == len(looks)
    # A caller's address is the one after its call.
    truths = llvm_frames(box, program, [a - n for a, _, _ in chains for n in (0, 1)])
    for i, (_, is_caller, chain) in enumerate(chains):
        assert chain in [truth[: len(chain)] for truth in truths[2 * i + is_caller : 2 * i + 2]]


@pytest.mark.parametrize(
    ("choice", "with_lines"),
    [("none", set()), ("auto", {"native"}), ("all", {"native", "libc.so.6"})],
)
def test_a_short_run_skips_compressed_debug_files_unless_asked(box, choice, with_lines):
    box.record(box.stage.program("native"), "chain", flags=["--debug-info", choice])
    rows = box.json("report", "--name", "*main")["rows"]
    assert {r["library"] for r in rows if r["line"] and r["name"] != "dl_main"} == with_lines


def test_a_note_names_a_hot_binary_that_was_left_out(box):
    # Zeros pack well, and stand in for the debug information of a large program.
    box.copy_in(box.stage.program("native"))
    box.run("truncate", "-s", "20M", "zeros")
    box.run(tool("objcopy"), "--update-section", ".debug_info=zeros", "native")
    box.run(tool("objcopy"), "--compress-debug-sections", "native")
    result = box.record("./native", "chain")
    assert re.search(r"left out for native\b.*--debug-info all", result.stderr)
    assert box.stacks().through("outer", "middle").ending_in("hot").total > 100
