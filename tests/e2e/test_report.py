"""report, code and export, on a real recording."""

import contextlib
import os
import pty
import re
import stat
import termios

import pytest

from harness.folded import Stacks

LEAVES = 40
COLOUR = re.compile(r"\x1b\[\d*m")


@pytest.fixture(scope="module")
def recording(module_box, stage):
    module_box.record(stage.program("minijit"), "-f", "-n", LEAVES, "-d", 5, "-s", 0.5)
    return module_box.profile


@pytest.fixture
def box(box, recording):
    box.copy_in(recording)
    return box


def on_terminal(box, *arguments, columns, env=None):
    screen, line = pty.openpty()
    termios.tcsetwinsize(line, (24, columns))
    process = box.start(box.stage.jitbeacon, *arguments, stdout=line, env=env)
    os.close(line)
    shown = b""
    with contextlib.suppress(OSError):  # How a terminal says that its writer has gone.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert process.wait().status == 0
    return shown.decode()


@pytest.mark.parametrize(
    "view",
    [
        "--tree",
        *(f"--by={by}" for by in ["function", "body", "thread", "process", "tier", "library"]),
    ],
)
def test_every_view_accounts_for_each_sample_of_the_export(box, view):
    report = box.json("report", view)
    assert sum(row["self_samples"] for row in report["rows"]) == report["samples"]
    assert report["samples"] == box.stacks().total > 0


def test_totals_agree_with_the_export(box):
    stacks, report = box.stacks(), box.json("report")
    rows = {row["name"]: row for row in report["rows"]}
    assert rows["jit_recurse"]["total_samples"] == stacks.through("jit_recurse").total > 0
    assert report["named_samples"] == stacks.named().total
    assert report["whole_samples"] == stacks.whole().total
    callers = box.json("report", "--callers", "jit_recurse")["rows"]
    assert [row["name"] for row in callers[:2]] == ["jit_recurse", "jit_outer"]


def test_filters_split_the_samples_exactly(box):
    stacks = box.stacks()
    before, after = box.stacks("--to", "200ms"), box.stacks("--from", "0.2")
    assert before.counts + after.counts == stacks.counts
    assert box.stacks("--name", "early_1?").counts == stacks.through(r"early_1\d").counts
    assert "no thread matches" in box.jitbeacon("report", "--thread", "absent", status=1).stderr


@pytest.mark.parametrize("command", ["report", "code"])
def test_a_terminal_gets_colour_and_rows_that_fit(box, command):
    shown = on_terminal(box, command, "--limit", 5, columns=50)
    plain = COLOUR.sub("", shown)
    assert shown != plain
    assert max(map(len, plain.splitlines())) <= 50
    assert "left out" in plain
    for env in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        assert on_terminal(box, command, "--limit", 5, columns=50, env=env) == plain
    assert "\x1b" not in box.jitbeacon(command).stdout


def test_code_lists_every_load_with_its_samples(box):
    leaves = box.json("code", "--name", "early_")
    assert [load["name"] for load in leaves] == [f"early_{i}" for i in range(LEAVES)]
    assert sum(load["self_samples"] for load in leaves) == box.stacks().ending_in("early_.*").total


def test_a_file_with_only_code_points_to_code_and_its_warnings_are_shown(box):
    box.write("perf-7.map", "1000 10 first\n1000 20 second\n")
    result = box.jitbeacon("report", "perf-7.map")
    assert "jitbeacon code perf-7.map" in result.stderr
    assert box.json("report", file="perf-7.map")["rows"] == []
    loads = box.json("code", file="perf-7.map")
    assert [(load["address"], load["size"], load["is_replaced"]) for load in loads] == [
        ("0x1000", 16, True),
        ("0x1000", 32, False),
    ]
    for command in (["report"], ["code"], ["export", "--format", "folded"]):
        assert box.jitbeacon(*command, "perf-7.map").stderr.count("warning: ") == 1


def export(box, *flags, **options):
    return box.jitbeacon("export", "--format", "folded", *flags, **options)


def test_export_replaces_a_file_through_a_link_and_keeps_its_mode(box):
    target = box.write("target", "old", mode=0o640)
    (box.dir / "link").symlink_to("target")
    export(box, "-o", "link")
    assert Stacks.parse(target.read_text()).counts == box.stacks().counts
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert box.files() == ["jitbeacon.jbp", "link", "target"]


def test_a_failed_export_harms_nothing(box):
    kept, profile = box.write("kept", "old"), box.profile.read_bytes()
    export(box, "-o", "kept", "--name", "absent", status=1)
    limited = ["prlimit", "--fsize=200", box.stage.jitbeacon, "export", "--format", "folded"]
    for name in ("kept", "new"):
        assert "File too large" in box.run(*limited, "-o", name, status=1).stderr
    assert "it is the input" in export(box, "-o", "./jitbeacon.jbp", status=1).stderr
    assert "No such file" in export(box, "-o", "absent/out", status=1).stderr
    assert (kept.read_text(), box.profile.read_bytes()) == ("old", profile)
    assert box.files() == ["jitbeacon.jbp", "kept"]


def test_export_writes_straight_to_a_pipe(box):
    os.mkfifo(box.dir / "pipe")
    reader = box.start("cat", box.give(box.dir / "pipe"))
    export(box, "-o", "pipe")
    assert reader.wait().stdout == export(box, "-o", "/dev/stdout").stdout != ""
    assert (box.dir / "pipe").is_fifo()
