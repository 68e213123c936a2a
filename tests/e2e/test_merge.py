"""Several files as one profile, and the .jbp file that any of them can become."""

import json
import stat

import pytest

from harness.running import WITHOUT_LEAK_CHECK
from harness.stage import REPOSITORY

DATA = REPOSITORY / "tests/data"
MOARVM, PYPY = "moarvm-threads.sql.zst", "pypy-bridges.log.zst"


@pytest.fixture(scope="module")
def runs(module_box):
    """Two runs of minijit at different rates, each with its jitdump."""
    for name, rate in (("a.jbp", 999), ("b.jbp", 333)):
        minijit = module_box.stage.program("minijit")
        module_box.record(minijit, "-n", 2, "-s", 0.15, flags=("-o", name, "-F", rate))
    for name in (MOARVM, PYPY, "php.jitdump.zst", "java.map.zst"):
        module_box.copy_in(DATA / name)
    return module_box


def output(box, *arguments):
    return json.loads(box.jitbeacon(*arguments, "--json").stdout)


def total_ns(box, *files):
    rows = output(box, "report", *files)["rows"]
    return [row["total_ns"] for row in rows if row["name"] == "jit_outer"]


def test_time_adds_up_over_runs_at_different_rates(runs):
    [a], [b], [both] = (
        total_ns(runs, *files) for files in (["a.jbp"], ["b.jbp"], ["a.jbp", "b.jbp"])
    )
    assert both == pytest.approx(a + b, abs=3e6)


def test_a_recording_and_its_own_jitdump_have_each_load_once(runs):
    alone = output(runs, "code", "a.jbp")
    dump = f"jit-{alone[0]['pid']}.dump"
    assert output(runs, "code", dump, "a.jbp") == alone
    assert len(output(runs, "code", dump, "b.jbp")) == 2 * len(alone)
    assert len(output(runs, "code", "a.jbp", "b.jbp", "jit_outer", "--loads")) == 2


def test_traced_calls_of_two_files_add_up(runs):
    runs.jitbeacon("export", MOARVM, "a.jbp", "-f", "jbp", "-o", "mixed.jbp")
    for metric in ("calls", "time", "bytes"):
        alone, both = (
            runs.jitbeacon("export", *files, "-f", "folded", "--metric", metric).stdout
            for files in ([MOARVM], [MOARVM, "mixed.jbp"])
        )
        counts = (line.rsplit(" ", 1) for line in alone.splitlines())
        assert sorted(both.splitlines()) == sorted(f"{path} {2 * int(n)}" for path, n in counts)


def test_bad_files_and_copies_are_named_and_left_out(runs):
    runs.write("notes.txt", "no profile")
    runs.jitbeacon("export", "a.jbp", "-f", "jbp", "-o", "copy.jbp")
    result = runs.jitbeacon("report", "notes.txt", "a.jbp", "absent", "a.jbp", "copy.jbp")
    assert result.stdout == runs.jitbeacon("report", "a.jbp").stdout
    for words in ("notes.txt is not", "open absent", "a.jbp was given twice", "copy.jbp holds the"):
        assert words in result.stderr
    assert "none of the 2 files" in runs.jitbeacon("report", "notes.txt", "absent", status=1).stderr


@pytest.mark.parametrize(
    "files",
    [[MOARVM], [PYPY], ["php.jitdump.zst"], ["java.map.zst"], ["b.jbp", PYPY, "a.jbp", MOARVM]],
)
def test_a_jbp_export_reads_like_its_inputs(runs, files):
    runs.jitbeacon("export", *files, "-f", "jbp", "-o", "out.jbp")
    assert stat.S_IMODE((runs.dir / "out.jbp").stat().st_mode) == 0o600
    for command, *flags in (["report", "-n", "all"], ["code"], ["code", "--json"]):
        before, after = (runs.jitbeacon(command, *f, *flags).stdout for f in (files, ["out.jbp"]))
        assert after == before


def test_a_jbp_export_refuses_filters(runs):
    for flags in (("--pid", 1), ("--thread", "main"), ("--from", 1)):
        result = runs.jitbeacon("export", "a.jbp", "-f", "jbp", *flags, status=2)
        assert ("takes no filter" in result.stderr, result.stdout) == (True, "")


@pytest.mark.parametrize("kind", ["jbp", "sqlite"])
def test_a_failed_export_leaves_things_as_they_were(runs, kind):
    kept, before, profile = (
        runs.write("kept", "old"),
        runs.files(),
        (runs.dir / "b.jbp").read_bytes(),
    )
    export = [runs.stage.jitbeacon, "export", "-f", kind]
    for words, *argv in [
        ("File too large", "prlimit", "--fsize=200", *export, "a.jbp", "-o", "kept"),
        ("No space left", *export, "a.jbp", "-o", "/dev/full"),
        ("cannot open", *export, "absent", "-o", "kept"),
        ("it is the input", *export, "a.jbp", "b.jbp", "-o", "./b.jbp"),
    ]:
        assert words in runs.run(*argv, status=1).stderr
    assert (runs.files(), kept.read_text()) == (before, "old")
    assert (runs.dir / "b.jbp").read_bytes() == profile


def test_the_calls_files_of_a_family_add_up_and_count_once_beside_its_recording(box):
    box.record(
        box.stage.program("calling"), "family", env=WITHOUT_LEAK_CHECK | {"JITBEACON": "timed"}
    )
    files = [name for name in box.files() if name.endswith(".calls")]
    recorded, alone, both = (
        {row["name"]: row["calls"] for row in output(box, "report", "--calls", *inputs)["rows"]}
        for inputs in (["jitbeacon.jbp"], files, [*files, "jitbeacon.jbp"])
    )
    assert (recorded["early"], alone, both) == (1000, recorded, recorded)
