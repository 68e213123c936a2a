"""Stock perf names, annotates and unwinds what the jitdump and perfmap sinks announce."""

import re
from collections import Counter

import pytest

from harness.folded import Stacks
from harness.sandbox import isolated
from harness.sink_host import host, loads
from harness.stage import tool

RECORD = ("record", "-q", "-k", "1", "-e", "cpu-clock:u", "-F", "999", "-B", "--no-bpf-event")
DWARF = ("--call-graph", "dwarf,4096", "--user-callchains")
INJECT = ("inject", "-j", "-i", "raw.data", "-o", "perf.data")
FLAT = ("--no-children", "-g", "none")
GENERATED = r"[a-z]+_jit|fn_\d+"


def perf(box, *arguments, **options):
    return box.run(tool("perf"), *arguments, **options).stdout


def record(box, *command, flags=DWARF, **options):
    perf(box, *RECORD, *flags, "-o", "raw.data", "--", *command, **options)
    perf(box, *INJECT)


def read_stacks(box):
    samples = perf(box, "script", "-F", "ip,sym", "--no-inline").strip().split("\n\n")
    frames = (re.findall(r"^\s*[0-9a-f]+ (.*)$", sample, re.MULTILINE) for sample in samples)
    return Stacks(Counter(tuple(reversed(stack)) for stack in frames if stack))


def share_of_leaves(box, name):
    leaves = re.findall(r"^\s*[0-9a-f]+ (.*)$", perf(box, "script", "-F", "ip,sym"), re.MULTILINE)
    return leaves.count(name) / len(leaves)


@pytest.fixture(scope="module")
def stacks(module_box):
    """One recording of code with many different lives."""
    steps = [
        *("framed:early_jit:0", "run:0", "framed:hidden_jit:256", "protect"),
        *("enable:jitdump", "run:256", "unprotect"),
        *("framed:framed_jit:0", "run:0", "frameless:frameless_jit:256", "run:256"),
        *("framed:moved_jit:512", "move:512:768", "run:768"),
        *("frameless:old_jit:1024", "run:1024", "frameless:new_jit:1024", "run:1024"),
        *("frameless:patched_jit:1280", "patch:1280", "run:1280"),
        *("frameless:above_jit:1552", "framed:below_jit:1536", "run:1536", "run:1552"),
        *(*loads(20, 200, "frameless", 11), "run:2200", "run:2310", "run:2409"),
        *("in_parts:parts_jit:3072", "run:3072"),
        *("fork", "framed:child_jit:4096", "run:4096"),
    ]
    record(module_box, *host(module_box, *steps))
    return read_stacks(module_box)


@pytest.mark.parametrize(
    "name",
    [
        *("early_jit", "hidden_jit", "framed_jit", "frameless_jit", "moved_jit", "old_jit"),
        *("new_jit", "patched_jit", "above_jit", "fn_219", "parts_jit", "child_jit"),
    ],
)
def test_call_graphs_pass_through_to_main(stacks, name):
    found = stacks.ending_in(name)
    assert 20 < found.total < 100
    assert found.called_by("main;run;").share_of(found) > 0.95


@pytest.mark.parametrize("name", ["below_jit", "fn_200", "fn_210"])
def test_code_with_a_close_neighbour_keeps_its_name_and_gets_no_wrong_caller(stacks, name):
    found = stacks.ending_in(name)
    assert 20 < found.total < 100
    assert found.through(GENERATED, name).total == 0


def test_no_sample_goes_to_code_that_did_not_run(stacks):
    ran = {stack[-1] for stack in stacks.ending_in(r"fn_\d+").counts}
    assert ran == {"fn_200", "fn_210", "fn_219"}
    assert stacks.named().share_of(stacks) > 0.95


@pytest.mark.usefixtures("stacks")
def test_samples_have_their_lines(module_box):
    flags = ("--sort", "sym,srcline", *FLAT)
    report = perf(module_box, "report", "--stdio", "-q", *flags)
    assert re.search(r"framed_jit +(\S+)", report)[1] == "loop.src:12"


@pytest.mark.usefixtures("stacks")
def test_annotate_shows_the_code_as_patched(module_box):
    listing = perf(module_box, "annotate", "--stdio", "-s", "patched_jit")
    instructions = re.findall(r"^\s*\d+\.\d+ +:\s+[0-9a-f]+:\s+(\w+)", listing, re.MULTILINE)
    assert instructions == ["mov", "dec", "jne", "cld", "ret"]


def test_code_on_both_sides_of_an_exec_is_named(box):
    steps = ("load:before:0", "run:0", "exec", "load:after:0", "run:0")
    record(box, *host(box, *steps), flags=(), env={"JITBEACON": "jitdump"})
    assert min(share_of_leaves(box, name) for name in ("before", "after")) > 0.25


def test_the_map_needs_no_inject(box):
    steps = ("enable:perfmap", "load:f:0", "load:with a\nbreak:16", "run:0", "run:16")
    perf(box, *RECORD, "--", *host(box, *steps))
    assert min(share_of_leaves(box, name) for name in ("f  ", "with a break")) > 0.25


def test_a_dump_on_a_noexec_mount_is_found_among_data_mappings(box):
    script = f"""mount -t tmpfs -o noexec tmpfs /tmp
        JITBEACON=jitdump JITBEACON_DIR=/tmp perf {" ".join(RECORD)} -d -o raw.data -- "$@"
        perf {" ".join(INJECT)}
        perf script -F ip,sym"""
    result = box.run(*isolated(script, *host(box, "load:noexec_jit:0", "run:0")))
    assert result.stdout.count("noexec_jit") > 20


def test_the_first_example_is_named_and_unwound(box):
    record(box, box.stage.example("tiny_jit"), "200000000", env={"JITBEACON": "jitdump"})
    found = read_stacks(box).ending_in("polynomial")
    assert found.called_by("main;").share_of(found) > 0.95


def test_the_two_tier_example_is_followed_through_its_patches_and_moves(box):
    duo = (box.stage.example("duo"), "--enable", "jitdump", box.stage.example("chain.duo"), "30000")
    record(box, *duo)
    found = read_stacks(box).ending_in("hot")
    assert found.through("main", "outer", "middle", "hot").share_of(found) > 0.9
    assert "chain.duo:8" in perf(box, "report", "--stdio", "--sort", "srcline", *FLAT)
