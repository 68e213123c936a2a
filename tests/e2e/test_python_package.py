"""The Python package tells what PyPy's JIT did, and steers it."""

import json
import re
import shutil
import signal
import sys

import pytest

from harness.stage import REPOSITORY, tool

pytestmark = pytest.mark.extra

PRELUDE = """
import json, os, sys
import jitbeacon as jb
def hot(n=30000):
    total = 0
    for i in range(n):
        if i % 3:
            total += i
    return total
"""
# The low thresholds get the package's own code and the callbacks compiled too.
BUSY = """
import pypyjit, re
seen = []
@jb.on_compile
def slow(event):
    seen.append(event.unit.number)
    sum(i for i in range(50) if i % 7)
jb.on_compile(lambda event: 1 / 0)
jb.on_abort(lambda event: sys.exit(3))
first = jb.snapshot()
jb.set_parameters(threshold=150, function_threshold=150, trace_limit=500)
exec("def long(x):\\n  for i in range(900):\\n" + "    x = x * 3 % 1001 + i\\n" * 200)
long(1), hot(), re.match("(?:a|b)*c", "ab" * 3000)
jb.set_parameters(threshold=0, function_threshold=0, trace_eagerness=0)
last = jb.snapshot()
json.dump(
    {"rows": last.rows(), "units": last.unit_rows(), "new": last.since(first).unit_rows(),
     "seen": seen}, sys.stdout, default=repr)
"""


@pytest.fixture(scope="module")
def package(stage):
    return shutil.copytree(stage.build / "python/jitbeacon", stage.dir / "site/jitbeacon").parent


@pytest.fixture
def pypy(box, package):
    box.env["PYTHONPATH"] = str(package)
    return tool("pypy3")


def launch(box, pypy, program, **options):
    box.write("app.py", PRELUDE + program)
    return box.run(pypy, "-m", "jitbeacon", "app.py", **options)


def logged_units(log):
    """Gives (guards, operations) by number."""
    heading = r"# (?:Loop (\d+) .*|bridge out of Guard (0x\w+)) with (\d+) ops\n"
    return {
        int(loop or guard, 0): (len(re.findall(r"(?m)^(\+\d+: )?guard_", body)), int(operations))
        for loop, guard, operations, body in re.findall(heading + r"((?:.*\n)*?).*jit-log-opt", log)
    }


def test_the_figures_equal_those_of_pypys_log(box, pypy):
    result = launch(box, pypy, BUSY, env={"PYPYLOG": "jit-log-opt,jit-summary:log"})
    ours, log = json.loads(result.stdout), (box.dir / "log").read_text()
    units = {unit["number"]: (unit["guards"], unit["operations"]) for unit in ours["units"]}
    logged = logged_units(log)
    # PyPy may compile something while it starts, before any import.
    from_first = list(logged)[list(logged).index(next(iter(units))) :]
    assert len(logged) - len(from_first) < 5 < len(units)
    assert units == {number: logged[number] for number in from_first}
    # PyPy gives two loops one number if the second is in segments, so these go by the list.
    assert sum(row["guards"] for row in ours["rows"]) == sum(u["guards"] for u in ours["units"])
    numbers = [unit["number"] for unit in ours["units"]]
    assert len(ours["seen"]) > 3 and ours["seen"] == numbers[-len(ours["seen"]) :]
    assert "hot" in {unit["name"] for unit in ours["new"]}

    for reason, count in re.findall(r"abort: (.*):\s+(\d+)", log):
        assert sum(row["abort_reasons"].get(reason, 0) for row in ours["rows"]) == int(count)
    rows = {row["name"]: row for row in ours["rows"]}
    assert rows["long"]["abort_reasons"]["trace too long"] > 0
    assert (rows["hot"]["loops"], rows["hot"]["bridges"]) >= (1, 1)

    counts = {int(n): int(c) for n, c in re.findall(r"(?m)^(?:entry|bridge) (\d+):(\d+)$", log)}
    hot = [unit for unit in ours["units"] if unit["name"] == "hot"]
    assert [unit["executions"] for unit in hot] == [counts[unit["number"]] for unit in hot]
    assert re.search(rf"(?m)^TargetToken\(\d+\):{hot[0]['iterations']}$", log)
    assert hot[0]["iterations"] > 5000
    assert result.stderr.count("ZeroDivisionError") == 1


@pytest.mark.parametrize("target", [["app.py"], ["-m", "app"]])
def test_a_program_runs_as_if_it_were_started_directly(box, pypy, target):
    box.write(
        "app.py",
        """import os, sys
print(sys.argv, __name__, __file__, sys.path[0], input(), os.getenv("PYPYLOG"), flush=True)
for i in range(5000): pass
if os.fork() == 0: sys.exit()
os.wait()
print("to stderr", file=sys.stderr)
sys.exit(7)
""",
    )
    outputs = []
    for launcher in ([], ["-m", "jitbeacon"]):
        with box.write("input", "line\n").open() as stdin:
            result = box.run(pypy, *launcher, *target, "-h", "a b", stdin=stdin, status=7)
        outputs.append((result.stdout, result.stderr))
    assert outputs[0] == outputs[1]


def test_what_cannot_be_done_is_an_error_that_says_why(box, pypy):
    program = """
hot()
for attempt in (
    lambda: jb.snapshot().function(hot).executions,
    lambda: jb.snapshot().rows(counts=True),
    lambda: jb.set_parameters(threshold=5, pureop_historylength=0),
    lambda: (os.environ.update(PATH="/none"), jb.disassemble(jb.snapshot().units_of(hot)[0])),
):
    try: attempt()
    except Exception as error: print(error)
print(jb.get_parameters()["threshold"])
"""
    lines = box.run(pypy, "--jit", "threshold=99", "-c", PRELUDE + program).stdout.splitlines()
    assert "pypy3 -m jitbeacon" in lines[0] and lines[0] == lines[1]
    assert "from 1 to" in lines[2] and "install binutils" in lines[3] and lines[4] == "99"
    assert "needs PyPy" in box.run(sys.executable, "-c", "import jitbeacon", status=1).stderr


def test_barred_code_is_not_compiled_and_freed_code_is_not_shown(box, pypy):
    program = """
import gc, pypyjit
jb.bar(hot)
hot()
assert jb.is_barred(hot) and jb.snapshot().function(hot) is None
jb.allow(hot)
hot()
unit = jb.snapshot().units_of(hot)[0]
assert len(jb.machine_code(unit)) == unit.size
assert jb.disassemble(unit).startswith(f"{unit.address:x}:") and "jmp" in jb.disassemble(unit)
pypyjit.releaseall()
gc.collect(), gc.collect(), gc.collect()
assert not jb.snapshot().units_of(hot)
hot()
assert jb.machine_code(jb.snapshot().units_of(hot)[0])
jb.machine_code(unit)
"""
    last_line = launch(box, pypy, program, status=1).stderr.splitlines()[-1]
    assert re.search("CodeNotLiveError: .*has freed it", last_line)


def test_ctl_reaches_a_daemon_that_has_closed_its_descriptors(box, pypy):
    program = """
import time
hot(), jb.snapshot(), os.closerange(3, 2000)
jb.bar("none")
print("ready", flush=True), time.sleep(60)
"""
    process = box.start(pypy, "-c", PRELUDE + program)
    process.wait_for_output("ready")
    assert "hot" in box.jitbeacon("ctl", "-p", str(process.pid), "stats", "--json").stdout


def test_ctl_reaches_a_compiled_loop(box, pypy):
    program = """
stop = []
jb.on_compile(lambda event: event.name == "spin" and print("ready", flush=True))
def spin():
    while not stop: pass
import signal; signal.signal(signal.SIGUSR1, lambda *_: stop.append(1))
spin()
hot()
print(jb.get_parameters()["threshold"], jb.snapshot().function(hot))
"""
    box.write("app.py", PRELUDE + program)
    process = box.start(pypy, "-m", "jitbeacon", "app.py")
    process.wait_for_output("ready")
    ctl = ["ctl", "-p", str(process.pid), "--timeout", "30"]
    box.jitbeacon(*ctl, "set", "threshold=77")
    box.jitbeacon(*ctl, "bar", "ho?")
    statistics = box.jitbeacon(*ctl, "stats", "--limit", "all").stdout
    assert "spin" in statistics and "0ns compiling" not in statistics  # PyPy gives no such time.
    box.jitbeacon(*ctl, "set", "trace_limit=40000", status=2)
    process.signal(signal.SIGUSR1)
    assert process.wait().stdout.splitlines()[-1] == "77 None"


@pytest.mark.parametrize("options", [[], ["--jit", "off"]])
def test_the_import_is_light_and_works_before_anything_is_traced(box, pypy, options):
    program = """
import sys, jitbeacon
print(sorted({"typing", "re", "collections"} & set(sys.modules)))
from jitbeacon import *
print(snapshot().totals.aborts, "snapshot" in dir(jitbeacon), hasattr(jitbeacon, "nothing"))
"""
    assert box.run(pypy, "-S", *options, "-c", program).stdout == "[]\n0 True False\n"


def test_what_a_signal_handler_raises_during_tracing_reaches_the_program(box, pypy):
    shutil.copy(REPOSITORY / "examples/learner/invoices.py", box.dir)
    program = """
import invoices, signal
signal.signal(signal.SIGVTALRM, lambda *_: 1 / 0)
for _ in range(30):
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
        for _ in range(5000): invoices.step()
        sys.exit("it was lost")
    except ZeroDivisionError: pass
print(jb.snapshot().totals.aborts)
"""
    assert int(launch(box, pypy, program).stdout) > 10


NEW_LOOP = """
def new_loop(name="new", file="new.py"):
    return type(hot)(hot.__code__.replace(co_name=name, co_filename=file), {}, name, (3000,))
"""


def test_callbacks_lose_no_compile_of_another_thread(box, pypy):
    program = """
import pypyjit, threading
def unreported():
    ours, counters = jb.snapshot().totals, pypyjit.get_stats_snapshot().counters
    return sum(counters["TOTAL_COMPILED_" + kind] for kind in ("LOOPS", "BRIDGES")) - sum(ours[:2])
def work():
    for _ in range(30): new_loop()()
def quietly(action):
    jb.set_parameters(threshold=0, function_threshold=0, trace_eagerness=0)
    return action(), jb.set_parameters(threshold=1039)
hot(), jb.on_compile(lambda event: None), sys.setswitchinterval(1e-5)
before = quietly(unreported)
threads = [threading.Thread(target=work) for _ in range(4)]
[each.start() for each in threads], [each.join() for each in threads]
print(quietly(unreported)[0] - before[0])
"""
    assert launch(box, pypy, NEW_LOOP + program).stdout == "0\n"


def test_a_callback_may_fork_or_be_interrupted(box, pypy):
    program = """
import threading, time
seen, main = [], threading.get_ident()
@jb.on_compile
def react(event):
    seen.append(event.name)
    if event.name == "forks" and threading.get_ident() == main and os.fork(): os._exit(os.wait()[1])
    if event.name == "interrupted" and seen.count(event.name) == 1: raise KeyboardInterrupt
new_loop("forks")(), new_loop("later")()
try: new_loop("interrupted")(), [time.sleep(0.01) for _ in range(999)]
except KeyboardInterrupt: print("later" in seen)
"""
    result = launch(box, pypy, NEW_LOOP + program)
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_ctrl_c_at_any_moment_arrives_and_leaves_the_statistics_whole(box, pypy):
    program = """
import signal, threading, time
seen = []
jb.on_compile(seen.append)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for number in range(80):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001 + number * 4e-5)
        while True: new_loop()(), number % 2 and jb.snapshot()
    except KeyboardInterrupt: pass
other = threading.Thread(target=jb.snapshot)
other.start(), other.join()
new_loop("last")()
snapshot = jb.snapshot()
while not any(event.name == "last" for event in seen): time.sleep(0.01)
print(snapshot.totals.loops == sum(function.totals.loops for function in snapshot.functions))
"""
    result = launch(box, pypy, NEW_LOOP + program)
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_a_function_of_any_name_can_be_barred(box, pypy):
    program = """
for place in (("", "a"), ("a/", "b"), ("a\\0b", "c"), ("\\udcff" * 999, "\\udcff/" * 999)):
    function = new_loop(*place)
    jb.bar(function), function()
    assert jb.is_barred(function) and not jb.snapshot().function(function), ascii(place)
    assert not jb.is_barred(hot)
"""
    launch(box, pypy, NEW_LOOP + program)


def test_two_loops_with_one_number_keep_their_own_bridges(box, pypy):
    program = """
jb.snapshot()
jb.set_parameters(trace_limit=500, function_threshold=0)
def short(n, mask):
    for i in range(n):
        if i & mask: n += 1
exec("def long(n, x=1):\\n  for i in range(n):\\n" + "    x = x * 3 % 1001 + i\\n" * 200)
long(1045), short(1100, 0), long(1045)
print(len({jb.snapshot().units_of(f)[0].number for f in (short, long)}))
for work in (lambda: short(900, 1), lambda: long(900)):
    before = jb.snapshot()
    work()
    print(*{unit.name for unit in jb.snapshot().since(before).units} & {"short", "long"})
"""
    assert box.run(pypy, "-c", PRELUDE + program).stdout == "1\nshort\nlong\n"


def test_a_recording_has_each_unit_once(box, pypy):
    box.write(
        "app.py", PRELUDE + "hot(); print([u.executions for u in jb.snapshot().units_of(hot)])"
    )
    counts = json.loads(box.record(pypy, "-m", "jitbeacon", "app.py").stdout)
    loads = [load for load in box.json("code") if load["function"] == "hot"]
    assert len(loads) == len(counts) > 1 and min(counts) > 0


def test_pip_installs_it_offline(box):
    for name in ("lib", "include", "python"):
        shutil.copytree(REPOSITORY / name, box.dir / "source" / name)
    for name in ("CMakeLists.txt", "LICENSE", "pyproject.toml"):
        shutil.copy(REPOSITORY / name, box.dir / "source")
    install = ["install", "--no-index", "--no-build-isolation", "--no-compile", "--target", "site"]
    box.run(sys.executable, "-m", "pip", *install, "./source", env={"CFLAGS": "-O0"}, timeout=300)
    assert "site/jitbeacon/py.typed" in box.files()
    program = PRELUDE + "hot(); print(jb.snapshot().function(hot).loops)"
    assert box.run(tool("pypy3"), "-c", program, env={"PYTHONPATH": "site"}).stdout == "1\n"
