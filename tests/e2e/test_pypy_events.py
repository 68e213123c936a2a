"""What PyPy's JIT did, from a recording and from its log, is what PyPy itself says."""

import re
import signal
from collections import Counter

import pytest

from harness.stage import tool

pytestmark = pytest.mark.extra

LOG = "pypy.log"
SOURCES = ["jitbeacon.jbp", LOG]
SPIN = """
import os, time
def spin(n):
    for i in range(n):
        pass
spin(1000000)
"""
# It leaves as soon as it has saved the JIT's memory, so that nothing is patched afterwards.
BRIDGES_AND_MEMORY = """
import os, pypyjit, sys
sys.argv.pop(0)
exec(compile(open(sys.argv[0]).read(), sys.argv[0], "exec"), {})
pypyjit.set_param("off")
with open("/proc/self/mem", "rb", 0) as memory:
    for line in open("/proc/self/maps").readlines():
        if " rwxp " in line:
            start, end = (int(part, 16) for part in line.split()[0].split("-"))
            memory.seek(start)
            with open("memory.%d" % start, "wb") as copy:
                copy.write(memory.read(end - start))
os._exit(0)
"""
TROUBLE = """
import gc, pypyjit, sys
pypyjit.set_param(threshold=100, function_threshold=9999, trace_limit=500)
exec("def huge(x):\\n" + "    x = x * 3 & 255\\n" * 200)
def too_long():
    for i in range(300):
        huge(i)
def escapes():
    for i in range(900):
        sorted([1, 2], key=lambda item: sys._getframe(1).f_locals and item)
LIMIT = 1
def add(i):
    return i + LIMIT
def invalidated():
    for i in range(900):
        add(i)
too_long()
escapes()
invalidated()
LIMIT = 2
pypyjit.releaseall()
gc.collect()
gc.collect()
invalidated()
"""


def record(box, *arguments, sections=None, **options):
    env = {"PYPYLOG": f"{sections}:{LOG}"} if sections else {}
    return box.record(tool("pypy3"), "-B", *arguments, flags=["--counts"], env=env, **options)


def summary(log, label):
    return sum(map(int, re.findall(rf"(?m)^{label}[^:\n]*:\s+(\d+)$", log)))


def units(box, file=SOURCES[0]):
    return [load for load in box.json("code", file=file) if load["is_compile"] and load["unit"]]


def assert_agrees_with_log(traces, log):
    """Traces and counts are both in the order of compiling."""
    bodies = re.findall(r"(?s)\{jit-log-opt-\w+\n# (.*?) with (\d+) ops\n(.*?)jit-log-opt", log)
    counts = re.findall(r"(?m)^(?:entry|bridge) (\d+):(\d+)((?:\nTarget.*)*)", log)
    assert len(traces) == len(bodies) == len(counts) > 0
    for trace, (heading, operations, body), count in zip(traces, bodies, counts, strict=True):
        unit = "bridge" if heading.startswith("bridge") else heading.split(") : ")[1].split()[0]
        labels = [int(label) for label in re.findall(r":(\d+)", count[2])]
        assert trace["unit"] == unit
        assert trace["operations"] == int(operations)
        assert trace["guards"] == body.count("<Guard")
        assert (trace["number"], trace["executions"]) == (int(count[0]), int(count[1]))
        assert (trace["iterations"] or 0) == sum(labels)
        assert trace["compile_ns"] > 0


@pytest.fixture(scope="module")
def bridges(module_box):
    sections = "jit-log-opt,jit-backend,jit-tracing,jit-summary"
    record(module_box, module_box.stage.workload("bridges.py"), "0.1", sections=sections)
    return module_box


@pytest.mark.parametrize("file", SOURCES)
def test_loops_bridges_guards_and_counts_are_pypys_own(bridges, file):
    log, traces = (bridges.dir / LOG).read_text(), units(bridges, file)
    assert_agrees_with_log(traces, log)
    kinds = Counter(trace["unit"] for trace in traces)
    assert kinds["loop"] + kinds["entry"] == summary(log, "Total # of loops")
    assert kinds["bridge"] == summary(log, "Total # of bridges") >= 10
    # The summary also counts a few guards that the optimizer made and then dropped.
    assert 0 <= summary(log, "opt guards(?=:)") - sum(trace["guards"] for trace in traces) <= 6


@pytest.mark.parametrize("file", SOURCES)
def test_a_bridge_hangs_on_its_guard(bridges, file):
    traces = {trace["id"]: trace for trace in units(bridges, file)}
    for bridge in (trace for trace in traces.values() if trace["unit"] == "bridge"):
        notes = traces[bridge["parent"]]["notes"]
        (guard,) = (note for note in notes if f"<Guard{bridge['guard']:#x}>" in note["text"])
        assert guard["offset"] == bridge["guard_offset"]


def test_patches_are_reported_though_dumps_are_not_logged(box):
    box.record(tool("pypy3"), "-B", box.stage.workload("bridges.py"), "0.05")
    traces = {trace["id"]: trace for trace in units(box)}
    bridges = [trace for trace in traces.values() if trace["unit"] == "bridge"]
    assert len(bridges) >= 10
    for bridge in bridges:
        parent = traces[bridge["parent"]]
        targets = [
            int(parent["address"], 16) + patch["offset"] + patch["size"] + distance
            for patch in parent["patches"]
            for distance in [int.from_bytes(bytes.fromhex(patch["bytes"]), "little", signed=True)]
        ]
        assert int(bridge["address"], 16) in targets
        assert bridge["executions"] is None


def test_the_bytes_rebuilt_from_the_log_are_those_in_memory(box):
    workload = box.stage.workload("bridges.py")
    command = [tool("pypy3"), "-B", "-c", BRIDGES_AND_MEMORY, workload, "0.05"]
    box.run(*command, env={"PYPYLOG": f"jit-backend:{LOG}"})
    memory = {int(path.suffix[1:]): path.read_bytes() for path in box.dir.glob("memory.*")}
    traces = units(box, LOG)
    assert sum(len(trace.get("patches", ())) for trace in traces) >= 10
    for trace in traces:
        address = int(trace["address"], 16)
        start = max(start for start in memory if start <= address)
        script = '"$0" annotate "$1" "$2" --raw >bytes'
        box.run("sh", "-c", script, box.stage.jitbeacon, LOG, trace["address"])
        assert (box.dir / "bytes").read_bytes() == memory[start][address - start :][: trace["size"]]


@pytest.fixture(scope="module")
def trouble(module_box):
    directory = module_box.dir / "trouble"
    directory.mkdir()
    module_box.give(directory)
    sections = "jit-log-opt,jit-backend,jit-tracing,jit-summary"
    record(module_box, "-c", TROUBLE, sections=sections, cwd=directory)
    return directory


@pytest.mark.parametrize("file", SOURCES)
def test_aborts_invalidation_inlining_and_freeing_are_told(module_box, trouble, file):
    log = (trouble / LOG).read_text()
    assert_agrees_with_log(units(module_box, trouble / file), log)
    events = module_box.json("code", "--events", file=trouble / file)
    told = {(event["event"], event["function"], event["reason"]) for event in events}
    assert sum(event["event"] == "aborted" for event in events) == summary(log, "abort: ")
    assert ("aborted", "too_long", "trace too long") in told
    assert any(what[1] == "escapes" and "vable escape, in " in (what[2] or "") for what in told)
    assert {("deoptimized", "invalidated"), ("inlined", "add")} <= {what[:2] for what in told}
    assert any(what[0] == "freed" for what in told)


def iterations_of_spin(box):
    by_pid = Counter()
    for event in box.json("code", "--events"):
        if (event["event"], event["function"]) == ("executed", "spin") and event["guard"]:
            by_pid[event["pid"]] += event["count"]
    return sorted(by_pid.values())


# The first thousand or so iterations are interpreted.
@pytest.mark.parametrize("ending", ["os._exit(0)", "os.execvp('true', ['true'])"])
def test_counts_survive_a_sudden_end(box, ending):
    record(box, "-c", SPIN + ending)
    assert iterations_of_spin(box) == pytest.approx([1000000], abs=2000)


def test_a_forked_child_counts_only_its_own_and_a_kill_keeps_them(box):
    program = "if os.fork():\n os.wait()\n os._exit(0)\nspin(3000000)\ntime.sleep(1)\n"
    record(box, "-c", SPIN + program + f"os.kill(os.getpid(), {signal.SIGKILL:d})")
    assert iterations_of_spin(box) == pytest.approx([1000000, 3000000], abs=2000)


def test_a_fork_in_the_middle_of_tracing_prints_nothing(box):
    program = "import os\nfor i in range(12):\n os.fork() and os.wait() or print(i) or os._exit(0)"
    result = box.record(tool("pypy3"), "-uB", "--jit", "threshold=3", "-c", program)
    assert result.stdout.split() == [str(i) for i in range(12)]
    assert "~#" not in result.stderr


def test_counting_adds_nothing_to_the_users_log(box):
    record(box, "-c", SPIN, sections="jit-mem-collect")
    assert set(re.findall(r"\{(.*)", (box.dir / LOG).read_text())) == {"jit-mem-collect"}
