"""Each export, opened by its own reader, has the totals of `report`."""

import gzip
import json
import os
import re
from collections import Counter, defaultdict

import pytest

from harness.process import wait_until
from harness.scripted import host
from harness.stage import REPOSITORY, tool
from harness.terminal import Terminal

FORMATS = ["pprof", "speedscope", "firefox", "chrome", "callgrind"]
METRICS = ["samples", "time", "calls", "bytes", "allocations"]
HOSTILE = b'(7) <b>"a\\b"</b>\nfn=x\x1b[2J\xff (in y):12'
HOSTILE_IN_JSON = HOSTILE.decode(errors="replace")
HOSTILE_SPELLED_OUT = r'(7) <b>"a\b"</b>\nfn=x\x1b[2J\xff (in y):12'
OUTSIDE = "[outside any call]"
TREES = """
type Tree(left, right)
fn grow(depth) {
    if depth == 0 { return 0 }
    return Tree(grow(depth - 1), prune(depth - 1))
}
fn prune(depth) { return grow(depth) }
fn plant(count) {
    while count > 0 {
        row = Tree(row, 0)
        count = count - 1
    }
    return grow(5)
}
planter = spawn plant(30000) as planter
print(join(planter) == grow(4))
"""


class Exports:
    """Two processes, with inlined calls, a hostile name, waiting, traced calls and collections."""

    def __init__(self, box):
        self.box = box
        duo = (box.stage.example("duo"), box.write("trees.duo", TREES))
        script = '"$1" "$2" && shift 2 && "$@"'
        steps = host(box, f"load={os.fsdecode(HOSTILE)}", "run")
        box.record("sh", "-c", script, "sh", *duo, *steps, flags=("--wall", "--timeline"))
        self.reports = {metric: box.json("report", "--metric", metric) for metric in METRICS}
        self.period_ns = self.reports["samples"]["period_ns"]
        for name in FORMATS:
            box.jitbeacon("export", "--format", name, "-o", name)

    def json(self, name):
        return json.loads((self.box.dir / name).read_text(encoding="ascii"))

    def assert_totals(self, metric, rows):
        """A row is a name, its own weight and its total. Readers differ on namesakes' totals."""
        own, totals = Counter(), {}
        for name, weight, total in rows:
            own[name := name.replace(HOSTILE_SPELLED_OUT, HOSTILE_IN_JSON)] += weight
            totals[name] = total
        del own[OUTSIDE]
        unit = "ns" if metric == "time" else metric
        expected = self.reports[metric]["rows"]
        expected_own, namesakes = Counter(), Counter(row["name"] for row in expected)
        for row in expected:
            expected_own[row["name"]] += row[f"self_{unit}"]
            if namesakes[row["name"]] == 1:
                assert totals.get(row["name"], 0) == row[f"total_{unit}"], row["name"]
        assert +own == +expected_own
        assert totals[HOSTILE_IN_JSON if metric == "samples" else "grow"] > 0


@pytest.fixture(scope="module")
def exports(module_box):
    return Exports(module_box)


@pytest.fixture(scope="module")
def slow_reader(exports):
    if exports.box.stage.is_sanitized:
        pytest.skip("the exports have been written, and only their readers are left")


def pprof(exports, *flags):
    result = exports.box.run(tool("go"), "tool", "pprof", *flags, "pprof")
    assert result.stderr == ""
    return result.stdout


@pytest.mark.extra
def test_pprof_has_the_totals_of_every_metric(exports):
    types = ["samples", "time", "calls", "alloc_space", "alloc_objects"]
    units = ["minimum", "ns", "minimum", "B", "minimum"]
    row = re.compile(r"(?m)^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \(\S*inline\))?$")
    for metric, index, unit in zip(METRICS, types, units, strict=True):
        top = pprof(exports, "-top", "-nodefraction=0", f"-sample_index={index}", f"-unit={unit}")
        exports.assert_totals(metric, [(n, int(s), int(t)) for s, t, n in row.findall(top)])


@pytest.mark.extra
def test_pprof_counts_samples_first_and_has_inlined_calls_lines_and_labels(exports):
    raw = pprof(exports, "-raw")
    assert "\nsamples/count[dflt] cpu/nanoseconds wall/nanoseconds time/nanoseconds " in raw
    location = r"inner lib.src:33 s=30\S*\s+middle lib.src:22 s=20\S*\s+\(7\).* main.src:12 s=10"
    assert re.search(location, raw)
    assert re.search(r"process:\[duo\].* thread:\[planter\].* type:\[Tree\]", raw)
    waiting = re.findall(r"(?m)^ +(\d+) +0 +[1-9].*\n.*state:\[waiting\].*tier:", raw)
    assert sum(map(int, waiting)) == exports.reports["samples"]["waiting_samples"] > 0


@pytest.mark.extra
def test_callgrind_annotate_has_the_totals_of_every_metric(exports):
    def costs(inclusive):
        flags = ("--auto=no", "--show-percs=no", "--threshold=100", f"--inclusive={inclusive}")
        shown = "--show=Samples,Nanoseconds,Calls,Bytes,Objects"
        result = exports.box.run(tool("callgrind_annotate"), *flags, shown, "callgrind")
        assert result.stderr == ""
        rows = re.findall(r"(?m)^((?: *[\d,.]+ ){5}) *([^:\n]*:.*) \[.*\]$", result.stdout)
        return {
            place: [int(cost.replace(",", "").replace(".", "0")) for cost in numbers.split()]
            for numbers, place in rows
        }

    own, totals = costs("no"), costs("yes")
    for column, metric in enumerate(METRICS):
        known = {row["name"] for row in exports.reports[metric]["rows"]} | {HOSTILE_SPELLED_OUT}
        rows = []
        for place, total in totals.items():
            name = place.split(":", 1)[1]
            name = name if name in known else re.sub(r"(:\d+| \([^ ]*\))( #\d+)?$", "", name)
            if total[column]:
                rows.append((name, own.get(place, [0] * len(METRICS))[column], total[column]))
        exports.assert_totals(metric, rows)


def span_totals(document, profiles, unit=1):
    """Of speedscope's evented profiles, in the rows that assert_totals takes."""
    frames = document["shared"]["frames"]
    names = [re.sub(r' {"(file|library)":.*$', "", frame["name"]) for frame in frames]
    own, totals = Counter(), Counter()
    for profile in profiles:
        stack, last = [], 0
        for event in profile["events"]:
            if stack:
                own[stack[-1]] += event["at"] - last
                totals.update(dict.fromkeys(stack, event["at"] - last))
            last = event["at"]
            if event["type"] == "O":
                stack.append(names[event["frame"]])
            else:
                assert stack.pop() == names[event["frame"]]
    return [(name, round(own[name] / unit), round(total / unit)) for name, total in totals.items()]


def by_content(tracks):
    """Tells what each holds by its name."""
    contents = {
        "calls in order of time": "history",
        "traced time": "time",
        "calls": "calls",
        "bytes allocated": "bytes",
        "objects allocated": "allocations",
    }
    found = defaultdict(list)
    for track in tracks:
        match = re.search(f": ({'|'.join(contents)})", track["name"])
        found[contents[match[1]] if match else "samples"].append(track)
    return found


@pytest.fixture(scope="module")
def read_by_speedscope(exports, slow_reader):
    box = exports.box
    for package in ("playwright-core", "speedscope"):
        box.stage.npm_package(package)
    for script in ("browser.js", "speedscope.js"):
        box.copy_in(REPOSITORY / "tests/web" / script)
    files = ("speedscope", "chrome")
    box.run(tool("node"), "speedscope.js", *files, env={"TMPDIR": str(box.home)})
    return {name: json.loads((box.dir / f"{name}.saved").read_text()) for name in files}


@pytest.mark.extra
def test_speedscope_file_fits_its_schema(exports, slow_reader):
    import jsonschema  # Only the extra tests have it.

    schema = exports.box.stage.npm_package("speedscope") / "dist/release/file-format-schema.json"
    jsonschema.validate(exports.json("speedscope"), json.loads(schema.read_text()))


@pytest.mark.extra
def test_speedscope_has_the_totals_of_every_metric(exports, read_by_speedscope):
    document = read_by_speedscope["speedscope"]
    profiles = by_content(document["profiles"])
    for metric in METRICS:
        unit = exports.period_ns if metric == "samples" else 1
        exports.assert_totals(metric, span_totals(document, profiles[metric], unit))
    waiting = [profile for profile in profiles["samples"] if "(waiting)" in profile["name"]]
    rows = span_totals(document, waiting, exports.period_ns)
    assert sum(row[1] for row in rows) == exports.reports["samples"]["waiting_samples"]


@pytest.mark.extra
def test_speedscope_finds_the_totals_in_a_chrome_trace(exports, read_by_speedscope):
    document = read_by_speedscope["chrome"]
    profiles = by_content(document["profiles"])
    for metric, unit_ns in (("samples", exports.period_ns), ("time", 1)):
        exports.assert_totals(metric, span_totals(document, profiles[metric], unit_ns / 1000))


@pytest.mark.extra
@pytest.mark.parametrize("name", ["speedscope", "chrome"])
def test_each_traced_call_is_a_span(exports, read_by_speedscope, name):
    document = read_by_speedscope[name]
    spans = Counter(
        document["shared"]["frames"][event["frame"]]["name"].split()[0]
        for profile in by_content(document["profiles"])["history"]
        for event in profile["events"]
        if event["type"] == "O"
    )
    calls = {row["name"]: row["self_calls"] for row in exports.reports["calls"]["rows"]}
    assert (spans["grow"], spans["prune"]) == (calls["grow"], calls["prune"])


@pytest.fixture(scope="module")
def firefox(exports, slow_reader):
    """Asks the Firefox Profiler's daemon, which has loaded the export."""
    box = exports.box
    script = box.stage.npm_package("@firefox-devtools/profiler-cli") / "dist/profiler-cli.js"
    sessions = {"PROFILER_CLI_SESSION_DIR": str(box.home / "s")}

    def run(*arguments, **options):
        return box.run(tool("node26"), script, *arguments, "--session=a", env=sessions, **options)

    # `load` gives it half a second to start, and would leave it running if the test were killed.
    foreground = ("--daemon", box.dir / "firefox", "--session", "a")
    daemon = box.start(tool("node26"), script, *foreground, env=sessions)
    wait_until(lambda: run("status", status=None).status == 0, "the profile to load")
    yield lambda *arguments: json.loads(run(*arguments, "--json", "--limit", "0").stdout)
    daemon.kill_group()


@pytest.mark.extra
def test_firefox_has_the_totals_of_samples_and_of_traced_time(exports, firefox):
    threads = by_content(firefox("thread", "list")["threads"])
    for metric, scale in (("samples", 1), ("time", 10**6)):
        handles = [thread["threadHandle"] for thread in threads[metric]]
        own, totals = Counter(), Counter()
        # The profiler drops the weights of threads that it merges.
        for handle in [",".join(handles)] if metric == "samples" else handles:
            for row in firefox("thread", "functions", "--thread", handle)["functions"]:
                own[row["name"]] += round(row["selfSamples"] * scale)
                totals[row["name"]] += round(row["totalSamples"] * scale)
        exports.assert_totals(metric, [(name, own[name], totals[name]) for name in totals])


@pytest.mark.extra
def test_firefox_has_the_markers_of_the_chrome_trace(exports, firefox):
    events = exports.json("chrome")["traceEvents"]
    expected = Counter(event["name"] for event in events if event["ph"] in "bi")
    assert (
        Counter(marker["name"] for marker in firefox("profile", "markers")["markers"]) == expected
    )


def test_chrome_has_tiers_inlined_calls_compiles_collections_and_waits(exports):
    events = exports.json("chrome")["traceEvents"]
    inner = next(e for e in events if e["name"] == "inner")
    assert inner["cat"] == "hot"
    assert inner["args"] == {"file": "lib.src", "line": 30, "inlined_in": HOSTILE_IN_JSON}
    compiled = {e["args"]["function"] for e in events if e["name"] == "compiled" and "args" in e}
    assert compiled >= {HOSTILE_IN_JSON}
    begun = Counter(e["name"] for e in events if e["ph"] == "b")
    assert begun == Counter(e["name"] for e in events if e["ph"] == "e")
    assert begun["gc"] > 0
    assert begun["waiting"] > 0


def test_no_export_has_a_raw_escape_or_invalid_text(exports):
    assert HOSTILE_SPELLED_OUT.encode() in gzip.decompress((exports.box.dir / "pprof").read_bytes())
    for name in FORMATS[1:]:
        assert not re.search("[\0-\t\v-\x1f]", (exports.box.dir / name).read_text(encoding="utf-8"))


def test_pprof_refuses_a_terminal(exports):
    with Terminal(exports.box, exports.box.stage.jitbeacon, "export", "-f", "pprof") as terminal:
        assert terminal.wait() == 2
        assert "is binary: name a file with -o" in terminal.output


@pytest.mark.parametrize("name", FORMATS[1:])
def test_a_profile_with_nothing_to_show_is_refused_and_leaves_no_file(box, name):
    box.write("perf-1.map", "1000 10 idle\n")
    result = box.jitbeacon("export", "perf-1.map", "--format", name, "-o", "out", status=1)
    assert f"nothing that --format {name} can hold" in result.stderr
    assert box.files() == ["perf-1.map"]
