"""Every command reads what `perf record` wrote, and finds its jitdumps and maps by itself."""

import os
import random
import re
import shutil
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness.stage import REPOSITORY, tool

PUBLIC = Path(os.environ.get("JITBEACON_SHARED", REPOSITORY.parent / "shared")) / "public"
COUNTS = {
    "perf_data_converter/perf.data.singleprocess-3.8": 13,
    "perf_data_converter/perf.data.lost_samples-4.4": 191,
    "perf_data_converter/perf.data.group_desc-4.14": 13,
    "perf_data_converter/perf.data.callgraph-3.8": 1768,
    "perf_data_converter/perf.data.i686-3.4": 703,
    "perf_data_converter/perf.data.piped.no_attr_ids-4.14": 7,
    "perf_data_converter/perf.data.piped.header_features_aligned-6.12": 9,
    "linux-perf-data/sleep.compressed.data": 8,
    "linux-perf-data/fibo.compressed2.pipe.data": 547,
}
RECORD = ("record", "-q", "-e", "cpu-clock:u", "-F", "999", "--no-bpf-event", "--user-callchains")
MONOTONIC = ("-k", "mono")
DATA = "perf.data"
DATA_SIZE_OFFSET = 48
LEAF = r"(early|late)_\d+"


def record(box, *flags, jit=("-f",), seconds="0.3", output=DATA):
    box.copy_in(box.stage.program("minijit"))
    command = ("./minijit", "-n", "5", "-s", seconds, *jit)
    if output == "-":
        box.run("sh", "-c", f'"$@" >{DATA}', "sh", tool("perf"), *RECORD, *flags, "-o-", *command)
    else:
        box.run(tool("perf"), *RECORD, *flags, "-o", output, *command)


def public(box, name):
    if not PUBLIC.is_dir():
        pytest.skip(f"{PUBLIC} is absent")
    return box.copy_in(PUBLIC / f"{name}.zst")


def self_counts(stacks):
    counts = Counter()
    for stack, count in stacks.counts.items():
        counts[stack[-1]] += count
    return counts


def assert_is_named(stacks):
    assert stacks.ending_in(LEAF).share_of(stacks) > 0.5


@pytest.fixture(scope="module")
def recorded(module_box):
    """Half way, other functions take the addresses of the first."""
    record(module_box, *MONOTONIC, "-g", jit=("-f", "-r"))
    return module_box


@pytest.fixture
def copied(box, recorded):
    """The perf.data alone, in a box of its own."""
    box.copy_in(recorded.dir / DATA)
    return box


@pytest.mark.parametrize(("name", "count"), COUNTS.items())
def test_files_of_other_versions_and_machines_give_their_counts(box, name, count):
    assert box.stacks(file=public(box, name)).total == count


def test_different_events_are_kept_apart(box):
    file = public(box, "perf_data_converter/perf.data.lost_samples-4.4")
    assert "this shows cycles:pp (97)" in box.jitbeacon("report", file).stderr
    chosen = box.json("report", "--event", "instructions", file=file)
    assert (chosen["samples"], chosen["lost_samples"], chosen["period_ns"]) == (80, 2, None)
    assert box.stacks(file=file).through("branch-instructions:pp").total == 14
    refusal = box.jitbeacon("report", file, "--event", "cache", status=1)
    assert "instructions:pp (80)" in refusal.stderr


def test_self_times_are_those_of_perf_report_and_the_injected_file_agrees(recorded):
    before = recorded.files()
    ours = self_counts(recorded.machine_stacks(file=DATA).ending_in(f"{LEAF}|jit_.*|run_phase"))
    assert recorded.files() == before
    recorded.run(tool("perf"), "inject", "-j", "-i", DATA, "-o", "injected.data")
    flags = ("--stdio", "--no-children", "-g", "none", "-F", "sample,sym")
    table = recorded.run(tool("perf"), "report", "-i", "injected.data", *flags).stdout
    theirs = Counter()
    for count, name in re.findall(r"(\d+) +\[\.\] ((?:early|late|jit)_\w+|run_phase)", table):
        theirs[name] += int(count)
    assert ours == theirs
    assert {name.split("_")[0] for name in ours} >= {"early", "late"}
    injected = recorded.machine_stacks(file="injected.data")
    assert injected.counts == recorded.machine_stacks(file=DATA).counts


def test_frame_pointers_give_the_callers(recorded):
    leaves = recorded.stacks(file=DATA).ending_in(LEAF)
    assert leaves.through("run_phase", "jit_outer", "jit_recurse").share_of(leaves) > 0.9


def test_the_report_agrees_with_the_export_and_code_is_listed(recorded):
    counts = self_counts(recorded.stacks(file=DATA).ending_in(LEAF))
    rows = recorded.json("report", file=DATA)["rows"]
    assert {r["name"]: r["self_samples"] for r in rows if r["name"] in counts} == counts
    assert "late_4" in {load["name"] for load in recorded.json("code", file=DATA)}
    assert "ret" in recorded.jitbeacon("annotate", DATA, counts.most_common(1)[0][0]).stdout


def test_stack_copies_are_unwound_through_code_without_frame_pointers(box):
    record(box, *MONOTONIC, "-z", "--call-graph", "dwarf,4096", jit=("-r",))
    leaves = box.machine_stacks(file=DATA).ending_in(LEAF)
    whole = leaves.whole().through("main", "run_phase", "jit_outer", "jit_recurse")
    assert whole.share_of(leaves) > 0.95


def test_a_copy_that_is_too_short_gives_a_cut_stack(box):
    record(box, *MONOTONIC, "--call-graph", "dwarf,256", jit=("-d", "100"))
    leaves = box.stacks(file=DATA).ending_in(LEAF)
    assert leaves.through(r"\[cut\]", "jit_recurse").share_of(leaves) > 0.9
    assert not leaves.whole().total


def test_without_the_monotonic_clock_reused_addresses_are_still_told_apart(box):
    record(box, jit=("-r",), seconds="0.6")
    assert_is_named(box.stacks(file=DATA))
    loads = box.json("code", file=DATA)
    reuse_ns = min(load["time_ns"] for load in loads if load["name"].startswith("late"))
    end_ns = box.json("report", file=DATA)["duration_ns"]
    assert 0 < reuse_ns < end_ns
    assert box.stacks(file=DATA).ending_in(r"early_\d+").total
    assert box.stacks(file=DATA).ending_in(r"late_\d+").total


def test_the_pipe_form_is_read_from_standard_input_with_its_perf_map(box):
    record(box, "-g", jit=("-f", "-a", "map"), output="-")
    script = f'cat {DATA} | "$0" export - --format folded'
    assert re.search(
        rf"jit_outer;.*{LEAF} \d+", box.run("sh", "-c", script, box.stage.jitbeacon).stdout
    )


def test_moved_files_are_found_and_a_changed_binary_is_not_believed(box):
    record(box, *MONOTONIC, "-g", "--buildid-all")
    moved = box.dir / "moved"
    moved.mkdir()
    for file in (box.dir / DATA, *box.dir.glob("jit-*.dump")):
        file.rename(moved / file.name)
    (box.dir / "minijit").unlink()  # The cache has a hard link to it.
    shutil.copy(box.stage.program("native"), box.dir / "minijit")
    from_cache = box.stacks(file=moved / DATA)
    assert_is_named(from_cache)
    assert from_cache.through("run_phase").total

    subprocess.run(["rm", "-rf", box.home / ".debug", *moved.glob("jit-*.dump")], check=True)
    result = box.jitbeacon("export", moved / DATA, "--format", "folded")
    assert "[minijit]" in result.stdout
    assert "run_phase" not in result.stdout
    assert re.search(r"minijit.* have no names", result.stderr)
    assert re.search(r"jit-\d+\.dump is missing", result.stderr)


def test_unfinished_cut_and_damaged_files_keep_what_is_good(copied):
    whole = (copied.dir / DATA).read_bytes()
    total = copied.stacks(file=DATA).total
    start, size = struct.unpack_from("<QQ", whole, DATA_SIZE_OFFSET - 8)
    middle = start + size // 2
    killed = whole[:DATA_SIZE_OFFSET] + bytes(8) + whole[DATA_SIZE_OFFSET + 8 : start + size]
    holed = whole[:middle] + bytes(400) + whole[middle + 400 :]
    for content, warning, least in (
        (killed, "is unfinished", total),
        (whole[:middle], "is cut short", 1),
        (holed, "is damaged", total - 12),
    ):
        file = copied.write("bad.data", content)
        assert warning in copied.jitbeacon("report", file).stderr
        stacks = copied.stacks(file=file)
        assert least <= stacks.total <= total
    header = copied.jitbeacon("report", copied.write("bad.data", whole[:60]), status=1)
    assert "its header is cut short" in header.stderr


def test_random_damage_never_crashes(copied):
    whole = (copied.dir / DATA).read_bytes()
    for seed in range(20):
        chance, content = random.Random(seed), bytearray(whole)
        for _ in range(30):
            content[chance.randrange(8, 2000 if seed % 2 else len(content))] = chance.randrange(256)
        file = copied.write("bad.data", bytes(content))
        assert copied.jitbeacon("report", file, status=None).status in (0, 1)


def test_a_jitdump_on_the_wall_clock_is_diagnosed_in_one_line_and_still_names(box):
    record(box, *MONOTONIC)
    [dump] = box.dir.glob("jit-*.dump")
    data, at, times = bytearray(dump.read_bytes()), 40, [24]
    while at < len(data):
        times.append(at + 8)
        at += struct.unpack_from("I", data, at + 4)[0]
    lead_ns = time.time_ns() - time.monotonic_ns()
    for at in times:
        struct.pack_into("Q", data, at, struct.unpack_from("Q", data, at)[0] + lead_ns)
    with dump.open("r+b") as file:
        file.write(data)
    result = box.jitbeacon("report", DATA)
    lines = (result.stderr + result.stdout).split("\n")
    about_clocks = [line for line in lines if re.search(r"(?<!cpu-)\bclock\b", line)]
    assert len(about_clocks) == 1
    assert "stamped with the wall clock" in about_clocks[0]
    assert_is_named(box.stacks(file=DATA))
