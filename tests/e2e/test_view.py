"""The view command, and its page in Chromium. The browser's tests are in tests/web."""

import json
import os
import resource
import stat
import subprocess

import pytest

from harness.stage import REPOSITORY, tool

HOSTILE_NAMES = [
    b"</script><img src=x onerror=alert(1)>",
    b"quote\"'`${x}&amp;",
    b"\x1b[31mred\xff\xfe",
]
HOSTILE_MAP = b"".join(b"%x000 40 %s\n" % pair for pair in enumerate(HOSTILE_NAMES, start=1))
SLEEP_AND_COUNT = "sleep 0.1; i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"
FOR_GRAPHS = {
    "deopt.early": ("report", "deopt.jbp", "--to", "400ms"),
    "deopt.moments": ("code", "deopt.jbp", "--timeline"),
    "orchard.most_called": ("report", "orchard.jbp", "--metric", "calls"),
    "orchard.by_thread": ("report", "orchard.jbp", "--by", "thread"),
}
MARKED_PROGRAM = """
# A secret that no instruction comes from.
fn drain(step, n) {
    while n > 0 { n = n - step } # </script><img src=x onerror=alert(1)>\x1b[31m
    return n
}
while round < 5000 { drain(1, 2000) round = round + 1 }
drain(7, 7)
"""


def unpacked(box, name):
    packed = box.copy_in(REPOSITORY / f"tests/data/{name}.zst")
    box.run("zstd", "-d", packed)
    return name


def recorded(box, name, *command, flags=(), env=None):
    box.record(*command, flags=("-o", f"{name}.jbp", *flags), env=env)
    return f"{name}.jbp"


def write_details(box, profiles):
    """What other commands say of the things in a function's page and in the panels."""

    def save(name, *arguments):
        box.write(f"{name}.json", box.jitbeacon(*arguments, "--json").stdout)

    for name in ("orchard", "threads"):
        for view in ("calls", "allocations", "gc", "threads"):
            save(f"{name}.{view}", "report", profiles[name], f"--{view}")
    box.write("marked.duo", MARKED_PROGRAM)
    marked = recorded(box, "marked", box.stage.example("duo"), "--specialize", "marked.duo")
    box.jitbeacon("view", marked, "-o", "marked.html")
    box.jitbeacon("view", marked, "--no-source", "-o", "sourceless.html")
    for name, file in {**profiles, "marked": marked}.items():
        if name in ("deopt", "orchard", "pypy", "code", "marked"):
            save(f"{name}.functions", "code", file, "--functions")
    orchard = profiles["orchard"]
    half_ms = json.loads((box.dir / "orchard.json").read_text())["duration_ns"] // 2_000_000
    save("orchard.grow", "annotate", orchard, "grow", "--all")
    save("orchard.early", "annotate", orchard, "grow", "--all", "--to", f"{half_ms}ms")
    save("orchard.north", "report", orchard, "--calls", "--thread", "north")


@pytest.fixture(scope="module")
def pages(module_box):
    """A directory with NAME.html for each profile, and what `report` says of it in NAME.json."""
    box, stage = module_box, module_box.stage
    orchard = (stage.example("duo"), stage.example("orchard.duo"))
    profiles = {
        "deopt": recorded(box, "deopt", tool("node"), stage.workload("deopt.js"), "0.6"),
        "wall": recorded(box, "wall", "sh", "-c", SLEEP_AND_COUNT, flags=["--wall"]),
        "orchard": recorded(box, "orchard", *orchard, env={"JITBEACON": "timeline"}),
        "deep": recorded(box, "deep", tool("node"), stage.workload("deep.js"), "0.3"),
        "threads": unpacked(box, "moarvm-threads.sql"),
        "pypy": unpacked(box, "pypy-bridges.log"),
        "code": unpacked(box, "php.jitdump"),
        "hostile": box.write("<b>&.map", HOSTILE_MAP),
    }
    for name, file in profiles.items():
        box.jitbeacon("view", file, "-o", f"{name}.html")
        box.write(f"{name}.json", box.jitbeacon("report", file, "--json").stdout)
    for name, (command, *arguments) in FOR_GRAPHS.items():
        box.write(f"{name}.json", box.jitbeacon(command, *arguments, "--json").stdout)
    write_details(box, profiles)
    knobs = {"JITBEACON_KNOBS": "hot_calls=7"}
    steered = recorded(box, "steered", stage.example("duo"), "marked.duo", env=knobs)
    box.jitbeacon("view", steered, "-o", "steered.html")
    return box.dir


@pytest.mark.extra
def test_every_view_works_in_a_browser(stage, pages):
    if stage.is_sanitized:
        pytest.skip("the pages were written, and the browser is the same as without sanitizers")
    command = [
        tool("node"),
        REPOSITORY / "tests/web/run.js",
        pages,
        os.environ.get("WEB_TESTS", ""),
    ]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert run.returncode == 0, run.stderr
    results = json.loads(run.stdout)
    failures = [f"{name}\n{failure}" for name, failure in results.items() if failure]
    assert results
    assert not failures, "\n\n".join(failures)


def test_no_name_reaches_the_markup(pages):
    page = (pages / "hostile.html").read_text(encoding="ascii", errors="replace")
    assert "<img" not in page
    assert "<b>" not in page
    assert "default-src 'none'" in page


def test_without_a_display_it_says_where_the_private_page_is(box):
    box.write("a.map", HOSTILE_MAP)
    said = [box.jitbeacon("view", "a.map", env={"TMPDIR": str(box.dir)}).stderr for _ in range(2)]
    [page] = box.dir.glob("*/*.html")
    assert all(str(page) in text and "no display" in text for text in said)
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert stat.S_IMODE(page.parent.stat().st_mode) == 0o700


@pytest.mark.parametrize("browser", ["cat", "false:cat %s"])
def test_the_first_browser_that_works_is_given_the_page(box, browser):
    box.write("a.map", HOSTILE_MAP)
    directory = box.dir / "a b;$c"
    box.run("mkdir", directory)
    result = box.jitbeacon("view", "a.map", env={"TMPDIR": str(directory), "BROWSER": browser})
    assert result.stdout.startswith("<!DOCTYPE html>")
    assert "no browser" not in result.stderr


def test_a_failed_write_keeps_the_old_page_and_leaves_nothing(box):
    box.write("a.map", HOSTILE_MAP)
    old = box.write("a.html", "old")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    result = box.jitbeacon("view", "a.map", "-o", "a.html", status=1, preexec_fn=limit_file_size)
    assert "cannot write to a.html" in result.stderr
    box.jitbeacon("view", "missing.jbp", "-o", "b.html", status=1)
    assert box.files() == ["a.html", "a.map"]
    assert old.read_text() == "old"
