"""The JVM's code is named with no flags, and the JVM runs as it would without us."""

import json
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.chains import CHAIN_OUTPUT, Truth, assert_true_stacks, assert_whole, hot_phase
from harness.process import wait_until
from harness.sandbox import NOBODY, isolated
from harness.stage import tool

pytestmark = pytest.mark.extra

HOT = r"Chain\.hot_[ab]\(int, int\)"
OUTER, MIDDLE, MAIN = r"Chain\.outer\(int\)", r"Chain\.middle\(int\)", r"Chain\.main\(String\[\]\)"
UNNAMED = r"\[generated code.*"
METHOD = r"[^ ]+\.[^ ]+\(.*\)"
# An interpreted method has a frame, but not its own name.
CHAIN = Truth(
    HOT,
    "jni_invoke_static;JavaCalls::call_helper;call_stub;"
    + "".join(f"({name}|Interpreter);" for name in (MAIN, OUTER, MIDDLE)),
)
# The JIT gets to inlining within its first rounds, however busy the machine is.
EAGER = ["-Xbatch", "-XX:CompileThresholdScaling=0.05", "-XX:CompileCommand=quiet"]
EAGER += ["-XX:CompileCommand=compileonly,Chain::*"]
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
PICKED_UP = r"Picked up JAVA_TOOL_OPTIONS: [^\n]*\n"


@pytest.fixture(scope="module")
def java(module_box):
    """Gives the command that runs Chain or Names."""
    sources = [module_box.stage.workload(name) for name in ("Chain.java", "Names.java")]
    classes = module_box.stage.dir / "java-classes"
    classes.mkdir()
    module_box.run(tool("javac"), "-d", module_box.give(classes), *sources)
    return lambda *arguments: [tool("java"), "-XX:-UsePerfData", "-cp", classes, *arguments]


def assert_named(stacks):
    generated = stacks.ending_in(f"{UNNAMED}|{METHOD}|Interpreter")
    assert stacks.ending_in(UNNAMED).share_of(generated) <= 0.01, stacks.ending_in(UNNAMED)


def assert_split(stacks):
    hot = stacks.through(HOT)
    assert hot.total > 1200
    assert hot.through(r"Chain\.hot_a.*").share_of(hot) == pytest.approx(0.75, abs=0.05)


def is_inlined_in(loads, function):
    """Whether optimized code has an inlined call whose name starts so."""
    return any(
        load["tier"] == "optimized" and call["name"].startswith(function)
        for load in loads
        for call in load.get("inlines", [])
    )


def installed_copy(box):
    """Another installation, to damage. Returns its command and the folder of its JVM agent."""
    prefix = Path(shutil.copytree(box.stage.dir / "prefix", box.dir / "my prefix", symlinks=True))
    return prefix / "bin/jitbeacon", next(prefix.rglob("jvm"))


def start_chain(box, java, *flags, before=()):
    """A JVM whose chain has been compiled and inlined."""
    log = ["-XX:+PrintCompilation", *EAGER]
    jvm = box.start(*before, *java(*log, *flags, "Chain", "100"))
    wait_until(lambda: re.search(r" 4 +Chain::outer", jvm.stdout), "outer to be optimized")
    return jvm


def assert_unharmed(jvm):
    assert jvm.popen.poll() is None
    assert "Full thread dump" not in jvm.stdout


def test_inlined_methods_have_their_share_their_callers_and_their_lines(box, java):
    result = box.record(*java(*EAGER, "Chain", "1.5"), flags=["-F", "9999"])
    assert CHAIN_OUTPUT.fullmatch(result.stdout)
    assert "note: the JVM prints one line about JAVA_TOOL_OPTIONS" in result.stderr
    assert_named(box.stacks())
    assert_split(box.stacks())
    assert_true_stacks(hot_phase(box), CHAIN)

    loads = box.json("code", "--name", "Chain.")
    assert is_inlined_in(loads, "Chain.hot_a")
    hot_a = [load for load in loads if load["name"] == "Chain.hot_a(int, int)"]
    assert {(load["file"], load["line"]) for load in hot_a} == {("Chain.java", 6)}
    assert {entry["line"] for load in hot_a for entry in load["lines"]} <= {6, 7, None}
    assert not box.left_in_tmp()


def test_tiers_are_those_that_the_jvm_logs(box, java):
    flags = [*EAGER, "-XX:-Inline", "-XX:+PrintCompilation"]
    log = box.record(*java(*flags, "Chain", "0.8")).stdout
    compiled = re.findall(r" ([1-4]) +Chain::(\w+)(?: @ (\d+))? \(\d+ bytes\)\n", log)
    announced = []
    for load in box.json("code", "--name", "Chain."):
        note = re.fullmatch(r"level (\d).*?(?: at bytecode (\d+))?", load["notes"][0]["text"])
        assert load["tier"] == ("optimized" if note[1] == "4" else "baseline")
        announced.append((note[1], re.match(r"Chain\.(\w+)", load["name"])[1], note[2] or ""))
    assert sorted(announced) == sorted(compiled)
    assert {("3", "hot_a", "2"), ("4", "hot_a", "")} <= set(announced)
    assert_true_stacks(hot_phase(box), CHAIN)


def test_names_unloads_and_the_users_own_options(box, java):
    flags = ["-Xcomp", "-XX:-Inline", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=quiet"]
    flags += ["-XX:CompileCommand=compileonly,demo.*::*"]
    theirs = "'-Dmine=a b' -agentlib:jdwp=transport=dt_socket,server=y,onthrow=None,launch=true"
    command = java(*flags, "demo.app.Names")
    result = box.record(*command, env={"JAVA_TOOL_OPTIONS": theirs}, status=7)
    assert result.stdout == "6 a b\n"
    assert re.fullmatch(f"{PICKED_UP}(jitbeacon: .*\n)+", result.stderr)
    assert f": {theirs} -agentpath:" in result.stderr

    loads = {load["name"]: load for load in box.json("code", "--name", "demo.")}
    prefix = "demo.app.Names"
    methods = [".pick(long[][], String)", ".pick(List, boolean, double[])", ".größe\U00010400()"]
    methods += [".lambda$main$0()", "$$Lambda.getAsInt()", "$Plugin.run()", ".last()"]
    assert {prefix + method for method in methods} <= set(loads)
    assert loads[f"{prefix}.last()"]["file"] == "demo/app/Names.java"
    assert loads[f"{prefix}$Plugin.run()"]["end_ns"]
    assert not loads[f"{prefix}.last()"]["end_ns"]


def test_javac_is_named_and_enters_java_code_only_through_the_call_stub(box):
    method = "int m{0}(java.util.List<T> l) {{ return l.stream().mapToInt(x -> {0}).sum(); }}\n"
    box.write("Big.java", f"class Big<T> {{ {''.join(map(method.format, range(300)))} }}")
    box.record(tool("javac"), "Big.java", flags=["-F", "1999"])
    stacks = box.stacks()
    assert_whole(stacks)
    assert_named(stacks)
    # Code runs before its event arrives, and calls other code meanwhile.
    assert stacks.through(UNNAMED).share_of(stacks) <= 0.005
    assert stacks.through(r"com\.sun\.tools\.javac\.comp\..*").total > 30
    # Between two Java frames there can be an adapter or a stub of the JVM's, but no C++.
    callers = "JavaCalls::call_helper;call_stub;([^;:]+;)*"
    assert_true_stacks(stacks, Truth(f"{METHOD}|Interpreter", callers), at_least=0.99)


def test_the_agent_writes_a_perf_map_with_no_recorder(box, java):
    agent = next(box.stage.dir.glob("prefix/**/jitbeacon-jvm.so"))
    command = java(f"-agentpath:{agent}=perfmap", *EAGER, "Chain", "0.05")
    result = box.run(*isolated('"$@"; cat /tmp/perf-*.map', *command))
    assert re.search(r"^\w+ \w+ Chain\.hot_a\(int, int\)$", result.stdout, re.MULTILINE)


def test_a_jvm_that_cannot_load_the_agent_runs_and_the_summary_says_why(box, java):
    jitbeacon, folder = installed_copy(box)
    (folder / "jitbeacon-jvm.so").write_bytes(b"for another C library")
    result = box.run(jitbeacon, "record", "--", *java("Chain", "0.2"))
    assert CHAIN_OUTPUT.fullmatch(result.stdout)
    assert "java lacks names: it could not load our agent" in result.stderr


def test_a_build_without_the_agent_says_so(box, java):
    jitbeacon, folder = installed_copy(box)
    shutil.rmtree(folder)
    result = box.run(jitbeacon, "record", "--", *java("Chain", "0.2"))
    assert CHAIN_OUTPUT.fullmatch(result.stdout)
    assert "java lacks names: this jitbeacon was built without its JVM agent" in result.stderr
    assert "built without its JVM agent" in box.run(jitbeacon, "doctor", status=None).stdout


def test_a_jvm_that_writes_a_class_archive_gets_no_agent(box, java):
    box.write("options", "-XX:ArchiveClassesAtExit=app.jsa\n")
    result = box.record(tool("java"), "@options", "-version", flags=["-F", "9999"])
    assert "app.jsa" in box.files()
    assert "java lacks names: a JVM that writes a class archive" in result.stderr


def test_a_jvm_can_start_after_the_recording_has_ended(box, java):
    saved = box.record("env").stdout.splitlines()
    result = box.run("env", *saved, *java("Chain", "0"))
    assert CHAIN_OUTPUT.fullmatch(result.stdout)
    assert re.fullmatch(PICKED_UP, result.stderr)
    assert not box.left_in_tmp()


@pytest.mark.root
def test_a_jvm_of_another_user_is_named_though_our_files_are_private(box, java):
    jitbeacon, _ = installed_copy(box)
    jitbeacon.parents[1].chmod(0o700)
    script = 'mount -t tmpfs tmpfs /var/cache; umask 077; cd /; exec "$@"'
    record = [jitbeacon, "record", "-o", box.profile, "--", *AS_NOBODY, *java("Chain", "0.4")]
    result = box.run("unshare", "--mount", "sh", "-ec", script, "sh", *record)
    assert CHAIN_OUTPUT.fullmatch(result.stdout)
    assert box.stacks().through(HOT).total > 10


def test_a_running_jvm_gets_the_agent_once(box, java):
    jvm = start_chain(box, java, "-XX:+UseG1GC")
    first = box.jitbeacon("record", "-p", jvm.pid, "--duration", "1", "-F", "9999")
    assert "note: loaded our adapter into java" in first.stderr
    assert_named(box.stacks())
    assert_split(box.stacks())
    assert_true_stacks(box.stacks(), CHAIN)

    second = box.jitbeacon("record", "-p", jvm.pid, "--duration", "0.3")
    assert "our adapter" not in second.stderr
    assert box.stacks().through(HOT).total > 10
    assert_unharmed(jvm)
    assert box.left_in_tmp() == [Path(f"/tmp/.java_pid{jvm.pid}")]


def test_stack_and_code_name_a_jvm_that_takes_no_signals(box, java):
    jvm = start_chain(box, java, "-Xrs")
    assert is_inlined_in(json.loads(box.jitbeacon("code", "-p", jvm.pid, "--json").stdout), "Chain")
    wait_until(lambda: re.search(OUTER, box.jitbeacon("stack", "-p", jvm.pid).stdout), "outer")
    assert_unharmed(jvm)


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("-XX:+DisableAttachMechanism", r"it runs with -XX:\+DisableAttachMechanism"),
        ("-Xrs", "its socket .* has been removed"),
        ("-XX:+StartAttachListener", "its socket .* has been removed"),
    ],
)
def test_a_jvm_that_would_not_listen_gets_no_signal(box, java, flag, reason):
    box.write("options", flag)
    jvm = start_chain(box, java, "@options")
    socket = Path(f"/tmp/.java_pid{jvm.pid}")
    if "socket" in reason:
        wait_until(socket.exists, "the socket")
        socket.unlink()
    result = box.jitbeacon("record", "-p", jvm.pid, "--duration", "0.1")
    assert re.search(f"cannot load our adapter into java: {reason}", result.stderr)
    assert_unharmed(jvm)
    assert not box.left_in_tmp()


def test_a_stopped_jvm_is_left_alone(box, java):
    jvm = start_chain(box, java)
    jvm.signal(signal.SIGSTOP)
    status = Path(f"/proc/{jvm.pid}/status")
    wait_until(lambda: "T (stopped)" in status.read_text(), "the JVM to stop")
    assert "into java: it is stopped" in box.jitbeacon("code", "-p", jvm.pid).stderr
    assert re.search(r"ShdPnd:\s+0+\n", status.read_text())


@pytest.mark.root
def test_root_attaches_to_another_users_jvm_in_a_container(box, java):
    script = f'mount -t tmpfs tmpfs /tmp; mount -t tmpfs tmpfs {box.stage.dir}/prefix; exec "$@"'
    container = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]
    jvm = start_chain(
        box, java, before=[*container, "sh", "-ec", f"cd /; {script}", "sh", *AS_NOBODY]
    )
    pid = Path(f"/proc/{jvm.pid}/task/{jvm.pid}/children").read_text().strip()
    box.jitbeacon("record", "-p", pid, "--duration", "0.3")
    assert box.stacks().through(OUTER).total > 10
    assert_unharmed(jvm)
    assert [path.name for path in Path(f"/proc/{pid}/root/tmp").iterdir()] == [".java_pid1"]
