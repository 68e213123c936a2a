"""PyPy's traces are named, and the program does not notice."""

import re
import shutil

import pytest

from harness.chains import ANY, CHAIN_OUTPUT, HOT, Truth, assert_true_stacks, assert_whole
from harness.stage import tool
from harness.terminal import Terminal

pytestmark = pytest.mark.extra

UNNAMED = r"\[.*generated code at .*"
INTERPRETER = rf"(\[libpypy{ANY};)+"
SPIN = """
def spin(x=1):
    for i in range(20000000):
        x = (x * 33 ^ i) & 0xFFFF
spin()
"""


def pypy(*arguments):
    return [tool("pypy3"), "-B", *arguments]


def compiled(box):
    return {load["function"] for load in box.json("code")}


def assert_unchanged(box, *command, **options):
    """Returns the recorder's summary."""
    plain, recorded = box.run(*command, **options), box.record(*command, **options)
    assert recorded.stdout == plain.stdout
    assert re.sub(r"(?m)^jitbeacon: .*\n(  .*\n)*", "", recorded.stderr) == plain.stderr
    return " ".join(recorded.stderr.split())


def without_variables(log):
    return re.sub(r"\[[0-9a-f]+\]|0x[0-9a-f]+|\d+", "N", log)


def test_the_chain_is_named_and_split_through_its_inlined_frames(box):
    # A lower threshold compiles main's loop early, however busy the machine is.
    command = pypy("--jit", "threshold=100", box.stage.workload("chain.py"), "2")
    assert CHAIN_OUTPUT.fullmatch(box.record(*command, flags=["-F", "4999"]).stdout)
    stacks = box.stacks()
    hot = stacks.ending_in(HOT)
    assert stacks.ending_in(UNNAMED).share_of(hot) <= 0.01
    assert hot.ending_in("hot_a").share_of(hot) == pytest.approx(0.75, abs=0.05)
    truth = Truth(HOT, f"pypy_main_startup;{INTERPRETER}((main;)?outer;middle;|middle;)?")
    assert_true_stacks(stacks, truth)
    assert hot.called_by("main;outer;middle;").share_of(hot) > 0.3

    rows = {row["name"]: row for row in box.json("report")["rows"]}
    assert rows["hot_a"]["file"].endswith("/chain.py")
    assert (rows["hot_a"]["line"], rows["hot_a"]["hot_line"]) in ((8, 9), (8, 10))
    assert rows["middle"]["line"] == 20
    assert box.files() == [box.profile.name]


def test_the_standard_library_is_named_and_unwound(box):
    box.record(*pypy(box.stage.workload("stdlib.py"), "2"))
    stacks = box.stacks()
    assert_whole(stacks)
    jitted = stacks.whole().through("|".join(map(re.escape, compiled(box))))
    assert jitted.share_of(stacks) > 0.1
    assert stacks.through(UNNAMED).share_of(jitted) <= 0.01
    # The interpreter that first enters generated code is dozens of frames deep.
    start = jitted.through("__libc_start_main", "pypy_main_startup", *[r"\[libpypy.*"] * 40)
    assert start.share_of(jitted) >= 0.99


@pytest.fixture(scope="module")
def traces(module_box):
    module_box.record(*pypy(module_box.stage.workload("traces.py"), "0.15"))
    return module_box.stacks()


def test_no_kind_of_trace_is_left_unnamed(traces):
    assert_whole(traces)
    assert traces.through(UNNAMED).share_of(traces) <= 0.005


@pytest.mark.parametrize(
    "frames",
    [
        ["generator", "squares"],
        ["pypy:re .*"],
        ["allocation", "pypy:allocate"],
        ["in_thread_0"],
        ["in_thread_1"],
        ["in_fork"],
        ["in_subprocess"],
    ],
)
def test_each_kind_of_trace_has_its_name(traces, frames):
    assert traces.through(*frames).total >= 10


def test_a_bridge_keeps_the_inlined_callers_of_its_guard(traces, module_box):
    assert sum(load["function"] == "branches" for load in module_box.json("code")) >= 3
    mix = traces.ending_in("mix")
    assert mix.total > 20
    callers = f"(branches;(left|right);|{INTERPRETER}(left;|right;)?)"
    assert mix.called_by(callers).share_of(mix) >= 0.97
    assert mix.called_by("branches;left;").total > 0
    assert mix.called_by("branches;right;").total > 0


def test_reused_memory_is_named_by_the_code_that_was_there(box):
    program = f"""
import gc
for n in range(12):
    exec({SPIN!r}.replace("spin", f"spin_{{n}}").replace("20000000", "10000000"), {{}})
    gc.collect()
"""
    box.record(*pypy("--jit", "loop_longevity=1", "-c", program), flags=["-F", "4999"])
    loops = [load for load in box.json("code") if load["function"].startswith("spin_")]
    assert len({load["address"] for load in loops}) < len(loops)
    stacks = box.stacks()
    assert all(stacks.ending_in(f"spin_{n}").total > 5 for n in range(12))


def test_helpers_are_named_though_the_jit_started_before_the_adapter(box):
    site = box.run(*pypy("-c", "import site; print(site.USER_SITE)")).stdout.strip()
    box.run(
        "sh", "-ec", 'mkdir -p "$0"; echo "import sys; [i for i in range(9999)]" >"$0/a.pth"', site
    )
    box.record(*pypy("-c", SPIN))
    assert {"spin", "pypy:helper"} <= compiled(box)


def test_the_users_hooks_see_nothing_of_the_adapter(box):
    box.write(
        "sitecustomize.py",
        "import pypyjit\npypyjit.set_compile_hook(lambda loop: print('early', loop.type))",
    )
    program = f"""
import os, pypyjit, sys
print(sorted(sys.modules), sys.path)
{SPIN}
pypyjit.set_compile_hook(lambda loop: print('late', loop.type, loop.asmlen))
{SPIN.replace("spin", "later")}
pypyjit.set_compile_hook(None)
def show(frame, event, _):
    os.write(1, (event + " " + frame.f_code.co_name + os.linesep).encode())
sys.settrace(show)
sys.setprofile(show)
child = os.fork() and os.wait()
"""
    # The two processes print in any order.
    command = ["sh", "-c", '"$@" | sort', "sh", *pypy("-u", "-c", program)]
    assert_unchanged(box, *command, env={"PYTHONPATH": str(box.dir)})
    assert {"spin", "later"} <= compiled(box)


@pytest.mark.parametrize("sections", ["jit-tracing", "jit-log-opt,jit-mem"])
def test_the_users_log_has_what_was_selected_and_no_more(box, sections):
    logs = []
    for run in (box.run, box.record):
        run(*pypy("-c", SPIN), env={"PYPYLOG": f"{sections}:log"})
        logs.append(without_variables((box.dir / "log").read_text()))
    assert "spin" in logs[0]
    assert logs[1] == logs[0]
    assert "spin" in compiled(box)


def test_a_forked_child_has_a_log_of_its_own(box):
    program = f"import os\nif os.fork():\n os.wait()\n os._exit(0)\n{SPIN}"
    box.record(*pypy("-c", program), env={"PYPYLOG": "jit-log-opt:log.%d"})
    logs = sorted(path.read_text() for path in box.dir.glob("log.*"))
    assert ["(spin;" in log for log in logs] == [False, True]
    assert "jit-backend" not in logs[1]
    assert "spin" in compiled(box)


def test_a_log_on_a_terminal_keeps_its_colors(box):
    outputs = []
    for command in (pypy("-c", SPIN), box.record_argv(*pypy("-c", SPIN))):
        with Terminal(box, *command, env={"PYPYLOG": "jit-mem-looptoken:-"}) as terminal:
            assert terminal.wait() == 0
            outputs.append(without_variables(terminal.output))
    assert "\033[" in outputs[0]
    assert outputs[1].startswith(outputs[0])
    assert "spin" in compiled(box)


def test_a_child_that_has_cleared_its_environment_prints_no_log(box):
    program = f"import os\nos.environ.clear()\nif os.fork():\n os.wait()\n os._exit(0)\n{SPIN}"
    assert_unchanged(box, *pypy("-c", program))
    assert "spin" in compiled(box)


@pytest.mark.parametrize("flag", ["-S", "-E", "-I"])
def test_without_sitecustomize_it_runs_and_the_summary_says_why(box, flag):
    assert "without -S, -E or -I" in assert_unchanged(box, *pypy(flag, "-c", SPIN))


def test_a_log_of_times_is_kept_and_the_summary_says_why(box):
    summary = assert_unchanged(box, *pypy("-c", SPIN), env={"PYPYLOG": "times"})
    assert "lacks names: a PYPYLOG that is not of the form SECTIONS:FILE" in summary
    assert "{jit-tracing" in (box.dir / "times").read_text()


def test_without_the_adapter_it_runs_and_the_summary_says_why(box):
    shutil.copytree(box.stage.jitbeacon.parents[1], box.dir / "prefix", symlinks=True)
    next(box.dir.glob("prefix/**/pypy/adapter.so")).write_text("damaged")
    result = box.run("prefix/bin/jitbeacon", "record", "--", *pypy("-c", SPIN + "print('done')"))
    assert result.stdout == "done\n"
    assert "lacks names: its adapter failed" in " ".join(result.stderr.split())


def test_a_jit_that_is_off_stays_off(box):
    program = "import pypyjit\nfor i in range(99999): pass\nprint(pypyjit.get_stats_asmmemmgr())"
    assert box.record(*pypy("--jit", "off", "-c", program)).stdout == "(0, 0)\n"


def test_a_virtual_environment_is_named(box):
    box.run(*pypy("-m", "venv", "--without-pip", "venv"))
    program = SPIN + "import sys; print(sys.prefix, sys.path)"
    assert_unchanged(box, "venv/bin/python", "-c", program)
    assert "spin" in compiled(box)


def test_it_outlives_the_recording(box):
    program = f"""
import os, sys, time
if os.fork():
    sys.exit()
while os.path.exists(os.environ["JITBEACON_RECORDER"]):
    time.sleep(0.01)
{SPIN}
os.execv(sys.executable, [sys.executable, "-c", {SPIN + "print('done')"!r}])
"""
    script = '"$0" record -- sh -c \'exec "$@" 2>&1\' sh "$@" | cat'
    assert box.run("sh", "-c", script, box.stage.jitbeacon, *pypy("-c", program)).stdout == "done\n"


def test_loaded_by_hand_it_gives_gdb_a_whole_stack(box):
    python = next(box.stage.jitbeacon.parents[1].glob("**/jitbeacon/python"))
    box.write(
        "stop.py",
        "import os\ndef inner(i):\n    os.kill(os.getpid(), 10 * (i // 9999))\n"
        "def outer():\n    for i in range(10000):\n        inner(i)\nouter()\n",
    )
    settings = [f"PYTHONPATH={python}", "PYPYLOG=none:/dev/null/%d", "JITBEACON=gdb"]
    gdb = [tool("gdb"), "-batch", "-ex", "run", "-ex", "backtrace", "--args", "env", *settings]
    trace = box.run(*gdb, *pypy("stop.py")).stdout
    assert re.search(r"(?s)inner \(.*stop.py:3\n.*outer \(.*stop.py:6\n.*pypy_main_startup", trace)


@pytest.mark.parametrize(
    ("python", "jit", "reason"),
    [
        ("python3", "0", "only from CPython 3.12.3 on"),
        ("python3.15", "1", "its JIT is on"),
        ("python3.15", "0", "it raised its recursion limit above 3000"),
    ],
)
def test_cpython_says_why_it_was_not_named(box, python, jit, reason):
    program = "import sys; sys.setrecursionlimit(9999); sum(range(5 * 10**6))"
    summary = box.record(tool(python), "-c", program, env={"PYTHON_JIT": jit}).stderr
    assert reason in " ".join(summary.split())
