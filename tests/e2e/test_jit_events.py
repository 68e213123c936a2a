"""What a JIT reports reaches `code`, and equals what the JIT's own logs say."""

import re
import signal
import subprocess
from collections import Counter

import pytest

from harness.running import attach
from harness.stage import tool
from harness.unchanged import assert_unchanged

COUNTS = ["--counts"]
CALLS = """
fn square(x) { return x * x }
fn work(n) {
    sum = square(n) + 1
    return sum
}
fn repeat(n) { while n > 0 { work(n) n = n - 1 } }
"""


def events(box, kind, **options):
    return [event for event in box.json("code", "--events", **options) if event["event"] == kind]


def units(box):
    return [load for load in box.json("code") if load["is_compile"]]


def executions(box, **options):
    counts = Counter()
    for event in events(box, "executed", **options):
        counts[event["pid"], event["function"], event["tier"]] += event["count"]
    return +counts


def duo(box, script):
    return [box.stage.example("duo"), "--hot", "10", box.write("a.duo", CALLS + script)]


def test_a_host_reports_compiles_inlining_and_freeing(box):
    box.record(*duo(box, "repeat(25)"))
    [work] = units(box)
    assert (work["name"], work["unit"], work["executions"]) == ("work", "function", None)
    assert work["operations"] == len(work["notes"])
    assert 0 < work["compile_ns"] < work["time_ns"]
    [inlined] = events(box, "inlined")
    assert (inlined["function"], inlined["line"], inlined["id"]) == ("square", 2, work["id"])
    [freed] = events(box, "freed")
    assert (freed["function"], freed["tier"], freed["reason"]) == (
        "work",
        "interpreted",
        "replaced",
    )


def test_a_journal_has_the_events_with_no_recorder(box):
    box.run(*duo(box, "repeat(25)"), env={"JITBEACON": "journal", "JITBEACON_COUNTS": "1"})
    counts = executions(box, file=next(box.dir.glob("*.journal")))
    assert sorted(counts.values()) == [1, 10, 10, 15]


def test_counts_are_exact_and_each_process_has_its_own(box):
    box.record(*duo(box, "repeat(25) if fork() == 0 { repeat(1000) }"), flags=COUNTS)
    parent = units(box)[0]["pid"]
    assert {(pid == parent, *rest): n for (pid, *rest), n in executions(box).items()} == {
        (True, "repeat", "interpreted"): 1,
        (True, "square", "interpreted"): 10,
        (True, "work", "interpreted"): 10,
        (True, "work", "optimized"): 15,
        (False, "repeat", "interpreted"): 1,
        (False, "work", "optimized"): 1000,
    }
    assert len(units(box)) == 1


def test_a_recorder_that_attaches_gets_the_later_events(box):
    host = box.start(*duo(box, "wait() repeat(25) wait()"), stdin=subprocess.PIPE)
    host.wait_for_output("waiting")
    recorder = attach(box, host.pid)
    host.popen.stdin.write(b"\n")
    host.popen.stdin.flush()
    host.wait_for_output("waiting\nwaiting")
    recorder.signal(signal.SIGINT)
    assert recorder.wait().status == 0
    host.popen.stdin.close()
    [work] = units(box)
    assert work["compile_ns"] > 0
    assert [event["function"] for event in events(box, "inlined")] == ["square"]


@pytest.fixture(scope="module")
def luajit(module_box):
    """Records traces.lua, and gives what -jdump said of that very run."""
    script = module_box.copy_in(module_box.stage.workload("traces.lua"))
    module_box.record(tool("luajit"), "-jdump=tixT,dump.txt", script.name, flags=COUNTS)
    return (module_box.dir / "dump.txt").read_text()


def dumped_traces(dump):
    """Of each that was compiled: its number, parent, exit, IR and link."""
    start = r"---- TRACE (\d+) start (?:(\d+)/(\w+) )?.*\n(?:---- TRACE \d+ exit .*\n)*"
    return re.findall(start + r"---- TRACE \1 IR\n((?:\d.*\n)*)---- TRACE \1 stop -> (.*)", dump)


def test_luajits_traces_are_those_of_its_dump(module_box, luajit):
    expected = []
    for number, parent, guard, ir, link in dumped_traces(luajit):
        lines = [line for line in ir.splitlines() if "--- LOOP" not in line]
        loops = link == "loop" or link in ("up-recursion", "down-recursion", "tail-recursion")
        unit = "bridge" if guard.isdigit() else "loop" if loops else "entry"
        origin = (int(parent), int(guard)) if unit == "bridge" else None
        guards = sum(line[5] == ">" for line in lines)
        expected.append((int(number), unit, origin, guards, len(lines)))
    assert len(expected) == luajit.count(" stop -> ")
    assert {unit for _, unit, *_ in expected} == {"loop", "entry", "bridge"}

    traces = units(module_box)
    numbers = {trace["id"]: trace["number"] for trace in traces}
    assert expected == [
        (
            trace["number"],
            trace["unit"],
            (numbers[trace["parent"]], trace["guard"]) if trace["unit"] == "bridge" else None,
            trace["guards"] or 0,
            trace["operations"] or 0,
        )
        for trace in traces
    ]
    assert all(trace["compile_ns"] > 0 for trace in traces)
    assert (traces[0]["end_reason"], traces[-1]["end_reason"]) == ("flushed", None)
    assert all(trace["end_reason"] for trace in traces[:-1])
    inlined = {(event["function"], event["line"]) for event in events(module_box, "inlined")}
    assert inlined - {("fib", 28)} == {("half", 2)}


def test_luajits_ir_is_that_of_its_dump_and_lies_before_its_guards(module_box, luajit):
    loads = [load for load in module_box.json("code") if load["tier"] == "optimized"]
    notes = [note["text"] for load in loads for note in load["notes"][1:]]
    dumped = re.findall(r"(?m)^\d{4} .*", luajit)
    assert [note.split("  ; exit")[0].split() for note in notes] == [n.split() for n in dumped]

    # The jump of an exit lies at or after the IR of its first guard, and before the next exit's.
    first, bridge = loads[0], next(load for load in loads if load["unit"] == "bridge")
    places = {}
    for note in first["notes"]:
        if guard := re.search(r"; exit (\d+)", note["text"]):
            places.setdefault(int(guard[1]), note["offset"])
    later = min(offset for guard, offset in places.items() if guard > bridge["guard"])
    assert places[bridge["guard"]] <= bridge["guard_offset"] < later


def test_each_side_trace_is_a_patch_that_jumps_to_it(module_box, luajit):
    loads = module_box.json("code")
    targets = {
        int(load["address"], 16)
        + patch["offset"]
        + patch["size"]
        + int.from_bytes(bytes.fromhex(patch["bytes"]), "little", signed=True)
        for load in loads
        for patch in load.get("patches", [])
    }
    assert targets == {int(load["address"], 16) for load in loads if load["unit"] == "bridge"}
    assert len(targets) == sum(guard.isdigit() for _, _, guard, *_ in dumped_traces(luajit))


def test_luajits_aborts_have_its_reasons(module_box, luajit):
    aborts = events(module_box, "aborted")
    dumped = re.findall(r"---- TRACE \d+ abort (\S+) -- (.*)", luajit)

    def without_opcode(reason):  # Some versions print its number.
        return re.sub(r"bytecode \w+ *", "bytecode", reason)

    ours = [re.fullmatch(r"(.*) at (\S+) \(.*\)", abort["reason"]).groups() for abort in aborts]
    assert [(place, without_opcode(why)) for why, place in ours] == [
        (place, without_opcode(why)) for place, why in dumped
    ]
    *tries, last = [abort["reason"] for abort in aborts if abort["function"] == "closures"]
    assert set(tries) == {"NYI: bytecode FNEW at traces.lua:14 (trace from line 14)"}
    assert last == "NYI: bytecode FNEW at traces.lua:14 (trace from line 14, now blacklisted)"


def test_luajits_exits_are_counted_up_to_os_exit(module_box, luajit):
    numbers = {load["id"]: load["number"] for load in module_box.json("code")}
    counted = Counter()
    for event in events(module_box, "guard_failed"):
        counted[str(numbers[event["id"]]), str(event["guard"])] += event["count"]
    assert counted == Counter(re.findall(r"---- TRACE (\d+) exit (\d+)", luajit))
    assert max(counted.values()) > 100


def test_exits_are_not_counted_unasked_nor_again_in_a_child(box):
    script = """
        local ffi = require "ffi"
        ffi.cdef "int fork(void); int wait(int *);"
        local function spin() for i = 1, 100 do end end
        jit.off(true) jit.on(spin)
        for i = 1, 5 do spin() end
        if ffi.C.fork() == 0 then spin() spin() else ffi.C.wait(nil) end"""
    command = [tool("luajit"), box.write("a.lua", script)]
    box.record(*command, flags=COUNTS)
    assert sorted(event["count"] for event in events(box, "guard_failed")) == [2, 5]
    box.record(*command)
    assert not events(box, "guard_failed")


def test_a_trace_that_went_with_its_function_is_freed(box):
    script = """
        jit.off(true)
        for i = 1, 2 do loadstring("for i = 1, 1000 do end")() collectgarbage() collectgarbage() end
        os.exit(0)"""
    box.record(tool("luajit"), box.write("a.lua", script))
    ends = [(trace["number"], trace["end_reason"]) for trace in units(box)]
    assert ends == [(1, "collected"), (1, None)]


def test_the_ir_and_the_reasons_load_no_module_and_are_of_the_right_version(box):
    script = box.stage.workload("traces.lua").read_text().partition("jit.flush()")[0]
    script += 'print(package.loaded.ffi, package.loaded["jit.vmdef"], package.loaded["jit.util"])'
    command = [tool("luajit"), box.write("a.lua", script)]
    assert "nil\tnil\tnil" in assert_unchanged(box, *command).stdout
    assert_unchanged(box, *command, env={"LUA_PATH": "./?.lua"})
    assert events(box, "aborted")[0]["reason"].startswith("NYI: bytecode FNEW at ")

    (box.dir / "jit").mkdir()
    box.write("jit/vmdef.lua", 'assert(version == "LuaJIT 2.9")\ntraceerr = {' + '"wrong",' * 50)
    assert_unchanged(box, *command)
    assert events(box, "aborted")[0]["reason"].startswith("NYI: bytecode FNEW at ")


@pytest.mark.extra
def test_the_jvms_compiles_and_deoptimizations_are_those_that_it_logs(box):
    source = """
        public class Fickle {
            static int pick(int i, int limit) { return i < limit ? i : -i; }
            public static void main(String[] arguments) {
                int sum = 0;
                for (int i = 0; i < 300000; i++) sum += pick(i, 200000);
                System.exit(sum & 0);
            }
        }"""
    box.run(tool("javac"), "-J-XX:TieredStopAtLevel=1", box.write("Fickle.java", source))
    flags = ["-Xbatch", "-XX:-UsePerfData", "-XX:+PrintCompilation", "-XX:CompileCommand=quiet"]
    log = box.record(tool("java"), *flags, "-XX:CompileCommand=compileonly,Fickle::*", "Fickle")
    lines = re.findall(r"(?m)^ *\d+ +(\d+) (.)[ b]+([1-4]) +Fickle::.*bytes\)(.*)", log.stdout)
    bodies = [load for load in units(box) if load["name"].startswith("Fickle")]
    assert {(body["number"], body["is_osr"]) for body in bodies} == {
        (int(number), mark == "%") for number, mark, *_ in lines
    }
    logged = {int(number) for number, _, level, end in lines if level == "4" and "entrant" in end}
    assert {body["number"] for body in bodies if body["deoptimizations"]} == logged != set()


@pytest.mark.extra
def test_yjits_blocks_are_parts_of_one_compile(box):
    script = "def pick(i) = i.odd? ? i + 1 : i > 50 ? i - 1 : 0\n100.times { |i| pick(i) }"
    box.record(tool("ruby"), "--yjit", "--yjit-call-threshold=1", box.write("a.rb", script))
    first, *rest = [load for load in box.json("code") if load["name"] == "pick"]
    assert first["unit"] == "function"
    assert len(rest) > 3
    assert {(load["unit"], load["parent"]) for load in rest} == {("part", first["id"])}
    assert first["id"] in {event["id"] for event in events(box, "compiled")}
