"""The gdb sink and `export --format elf`, as GDB, LLDB and the symbolizers see them."""

import os
import re
import resource
import subprocess

import pytest

from harness.stage import REPOSITORY, tool

SOURCES = REPOSITORY / "tests/debuggers"
LLVM = ["-Wl,--no-as-needed", "-l:libLLVM.so.19.1"]
# The leak checker needs ptrace for itself.
TRACED = {"LSAN_OPTIONS": "detect_leaks=0"}
INLINED = ["inner inner.toy:51", "middle middle.toy:42", "outer outer.toy:20"]


def address(slot, offset=0):
    return hex(0x200000000000 + 32 * slot + offset)


class Hosts:
    """Links tests/debuggers/host.c with the installed library."""

    def __init__(self, stage):
        self.stage = stage
        self.prefix = stage.dir / "prefix"
        self.archive = next(self.prefix.rglob("libjitbeacon.a"))
        self.shared = [f"-L{self.archive.parent}", f"-Wl,-rpath,{self.archive.parent}"]
        self.shared.append("-ljitbeacon")
        self.object = self.build("host.o", "-c", "-g", SOURCES / "host.c")
        self.plain = self.link("plain", *self.shared)

    def build(self, name, *arguments):
        output = self.stage.dir / f"debugged-{name}"
        command = [tool("gcc"), f"-I{self.prefix}/include", "-o", output, *arguments]
        subprocess.run(command, check=True, timeout=120)
        return output

    def link(self, name, *arguments):
        flags = ["-fsanitize=address,undefined"] if self.stage.is_sanitized else []
        return self.build(name, self.object, *flags, *arguments)


@pytest.fixture(scope="module")
def hosts(stage):
    return Hosts(stage)


class Gdb:
    FRAME = re.compile(r"^#\d+ +(?:0x\w+ in )?(.+?) \([^()]*\)(?: at (.+))?(?: from .*)?$", re.M)
    break_at_name = "break -function '{}'".format
    break_at_line = "break {}:{}".format
    load_symbols = staticmethod(lambda file: [f"add-symbol-file {file}"])

    @staticmethod
    def argv(commands, program, arguments=(), core=None):
        settings = ["breakpoint pending on", "auto-load off", "debug-file-directory /none"]
        flags = [f"-iex=set {setting}" for setting in settings] + [f"-ex={c}" for c in commands]
        target = [program, core] if core else ["--args", program, *arguments]
        return [tool("gdb"), "-nx", "-batch", *flags, *target]


class Lldb:
    FRAME = re.compile(r"^[ *]+FRAME (.*)\|(.*)$", re.M)
    break_at_name = "breakpoint set -n '{}'".format
    break_at_line = "breakpoint set -f {} -l {}".format
    load_symbols = staticmethod(
        lambda file: [f"target modules add {file}", f"target modules load -f {file} -s 0"]
    )

    @staticmethod
    def argv(commands, program, arguments=(), core=None):
        settings = [
            r"frame-format 'FRAME ${function.name}|{${line.file.basename}:${line.number}}\n'",
            "target.disable-aslr false",
            "target.preload-symbols false",
            "symbols.enable-external-lookup false",
        ]
        flags = [word for setting in settings for word in ("-O", f"settings set {setting}")]
        flags += [word for command in commands for word in ("-o", command)]
        target = ["-c", core, program] if core else ["--", program, *arguments]
        return [tool("lldb-19"), "-x", "-b", *flags, *target]


both = pytest.mark.parametrize("debugger", [Gdb, Lldb])


def debug(box, debugger, program, script, *commands, core=None):
    arguments = script.split() if isinstance(script, str) else script
    return box.run(*debugger.argv(commands, program, arguments, core), env=TRACED).stdout


def stacks(debugger, output):
    """Each backtrace that reaches main, as "NAME FILE:LINE", without the host's own frames."""
    found, frames = [], []
    for line in output.splitlines():
        if line.startswith(("#0 ", "(lldb) bt")):
            frames = []
        if match := debugger.FRAME.match(line):
            name, place = match[1].split(" [inlined] ")[-1], match[2] or ""
            if name == "main":
                found.append(frames)
                frames = []
            elif name == "foreign" or not ("host.c" in place or name == "run_other_jit"):
                frames.append(f"{name} {place}".strip())
    return found


def at_each_callback(box, debugger, program, script, count):
    commands = [debugger.break_at_name("callback"), "run", "bt", *["continue", "bt"] * (count - 1)]
    return stacks(debugger, debug(box, debugger, program, script, *commands))


@both
def test_a_backtrace_has_names_as_given_with_lines_and_inlined_calls(box, hosts, debugger):
    names = ["jitB", "a__b.c", "Foo::bar<int> [tier 2] $é*"]
    script = ["inlines", "0", "outer", "call", "0"]
    for name in names:
        script += ["lines", "1", name, "call", "1"]
    assert at_each_callback(box, debugger, hosts.plain, script, 4) == [
        INLINED,
        *([f"{name} {name}.toy:20"] for name in names),
    ]


@both
def test_breakpoints_set_before_the_code_exists_outlast_merging(box, hosts, debugger):
    script = ["bare", "0", "jitB", "bare", "1", "a b:c", "inlines", "2", "outer"]
    script += ["many", "3", "70", "free", "20", "10"]
    script += [word for slot in "01256" for word in ("call", slot)]
    breaks = [debugger.break_at_name(name) for name in ("jitB", "a b:c", "inner", "f5")]
    commands = [*breaks, debugger.break_at_line("f6.toy", 30), "run", "bt", *["continue", "bt"] * 4]
    assert stacks(debugger, debug(box, debugger, hosts.plain, script, *commands)) == [
        ["jitB"],
        ["a b:c"],
        INLINED,
        ["f5 f5.toy:10"],
        ["f6 f6.toy:30"],
    ]


@both
def test_names_follow_moves_and_reuse_of_an_address(box, hosts, debugger):
    script = "begin many 0 400 end lines 7 new call 7 move 8 500 call 500 move 500 9 call 9 call 10"
    assert at_each_callback(box, debugger, hosts.plain, script, 4) == [
        [f"{name} {name}.toy:20"] for name in ("new", "f8", "f8", "f10")
    ]


@both
def test_unloaded_code_has_no_name(box, hosts, debugger):
    ask = "info symbol {}" if debugger is Gdb else "image lookup -a {}"
    commands = [debugger.break_at_name("paused"), "run"]
    commands += [ask.format(address(slot, 1)) for slot in range(99, 104)]
    script = "begin many 0 400 end free 100 2 move 102 600 pause"
    output = debug(box, debugger, hosts.plain, script, *commands)
    assert re.findall(r"\b(f\d+) \+ 1", output) == ["f99", "f103"]


@both
def test_a_breakpoint_in_unloaded_code_leaves_its_successor_alone(box, hosts, debugger):
    alone = "lines 0 old free 0 1 scribble 0 lines 1 new check 0"
    batched = "lines 0 old begin free 0 1 scribble 0 lines 2 new end check 0"
    commands = [debugger.break_at_name("old"), "run"]
    assert debug(box, debugger, hosts.plain, f"{alone} {batched}", *commands).count("intact") == 2


def test_gdb_does_not_decode_symbols_as_ada(box, hosts):
    names = ["jitB", "a__b", "math.sqrt", "f.1", "f$2", "taskTKB", "getX", "fooBar", "a.B", "Ab.c"]
    script = [word for slot, name in enumerate(names) for word in ("bare", str(slot), name)]
    asks = [f"info symbol {address(slot)}" for slot in range(len(names))]
    output = debug(box, Gdb, hosts.plain, [*script, "pause"], "break paused", "run", *asks)
    assert re.findall(r"^(\S+) +in section", output, re.M) == names


def test_the_newest_and_oldest_of_thousands_are_named(box, hosts):
    script = "begin many 0 9500 end many 9500 500 call 9999 call 0"
    assert at_each_callback(box, Gdb, hosts.plain, script, 2) == [
        ["f9999 f9999.toy:20"],
        ["f0 f0.toy:20"],
    ]


@pytest.mark.extra
def test_ten_times_the_functions_take_gdb_about_ten_times_as_long(box, hosts, size):
    def seconds_for(count):
        script = f"many 0 {count} call {count - 1}"
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        [stack] = at_each_callback(box, Gdb, hosts.plain, script, 1)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert stack == [f"f{count - 1} f{count - 1}.toy:20"]
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    if box.stage.is_sanitized:
        pytest.skip("the time is GDB's, which is the same in every build")
    few = size(250, 1000)
    assert seconds_for(10 * few) / seconds_for(few) < 20  # Quadratic is 100.


def test_it_is_off_without_a_debugger(box, hosts):
    assert box.run(hosts.plain, "bare", "0", "f", "status").stdout == "status 0\n"


@both
def test_a_debugger_that_attaches_sees_all_code_after_the_next_event(box, hosts, debugger):
    reader, writer = os.pipe()
    script = ["lines", "0", "early", "wait", "bare", "1", "late", "call", "0"]
    host = box.start(hosts.plain, *script, stdin=reader, env=TRACED)
    host.wait_for_output("waiting")
    attach = f"attach {host.pid}" if debugger is Gdb else f"process attach -p {host.pid}"
    commands = [attach, debugger.break_at_name("early"), "continue", "bt"]
    run = box.start(*debugger.argv(commands, hosts.plain))
    run.wait_for_output("Breakpoint 1")
    os.write(writer, b"\n")
    assert stacks(debugger, run.wait().stdout) == [["early early.toy:10"]]
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("link", ["static", "before", "after"])
@both
def test_another_jits_code_is_seen_too(box, hosts, debugger, link):
    if link == "static":
        libraries = [hosts.archive, SOURCES / "other_jit.c"]
    else:
        other = ["-Wl,--no-as-needed"]
        other.append(hosts.build("other.so", "-shared", "-fPIC", SOURCES / "other_jit.c"))
        libraries = other + hosts.shared if link == "before" else hosts.shared + other
    script = "other lines 0 ours other call 0"
    found = at_each_callback(box, debugger, hosts.link(link, *libraries), script, 3)
    assert [stack[0] for stack in found] == ["foreign", "foreign", "ours ours.toy:20"]


@pytest.mark.parametrize(
    ("debugger", "link"), [(Gdb, "static"), (Gdb, "before"), (Gdb, "after"), (Lldb, "before")]
)
def test_llvms_code_is_seen_too(box, hosts, debugger, link):
    libraries = {
        "static": [hosts.archive, *LLVM],
        "before": LLVM + hosts.shared,
        "after": hosts.shared + LLVM,
    }
    host = hosts.link("llvm", SOURCES / "llvm_jit.c", *libraries[link])
    found = at_each_callback(box, debugger, host, "lines 0 ours other call 0", 2)
    assert [stack[0] for stack in found] == ["foreign", "ours ours.toy:20"]


def test_a_stripped_host_needs_only_to_export_the_two_symbols(box, hosts):
    host = hosts.link("stripped", hosts.archive, "-s", "-Wl,--export-dynamic-symbol=__jit_debug_*")
    output = debug(box, Gdb, host, "lines 0 ours call 0", "break ours", "run")
    assert "Breakpoint 1, ours () at ours.toy:10" in output


@both
def test_a_breakpoint_follows_the_two_tier_examples_code_as_it_moves(box, debugger):
    arguments = ["--hot", "0", box.stage.example("frames.duo")]
    commands = [debugger.break_at_line("frames.duo", 6), "run", "continue", "bt", "continue"]
    output = debug(box, debugger, box.stage.example("duo"), arguments, *commands)
    assert [re.sub(r" .*/", " ", frame) for frame in stacks(debugger, output)[0][:3]] == [
        "act frames.duo:6",
        "inlined frames.duo:10",
        "outer frames.duo:14",
    ]
    assert re.search("exited (normally|with status = 0)", output)


@pytest.fixture(scope="module")
def cores(module_box, hosts):
    """Two cores of one moment, with the sink on and off, and the symbol file from the second."""
    if module_box.stage.is_sanitized:
        pytest.skip("a core would hold the sanitizer's terabytes of shadow memory")
    script = "many 1 40 inlines 0 outer call 0 off call 0"
    commands = ["break callback", "run", "gcore on"]
    debug(module_box, Gdb, hosts.plain, script, *commands, "continue", "gcore off")
    export(module_box, "off")
    return module_box


def journal(box):
    (name,) = (name for name in box.files() if name.endswith(".journal"))
    return name


def export(box, source, *flags, **options):
    return box.jitbeacon("export", source, "--format", "elf", "-o", "jit.elf", *flags, **options)


@both
def test_a_core_has_the_images(cores, hosts, debugger):
    assert stacks(debugger, debug(cores, debugger, hosts.plain, "", "bt", core="on")) == [INLINED]


@both
def test_a_symbol_file_serves_a_core_without_images(cores, hosts, debugger):
    assert "outer.toy" not in debug(cores, debugger, hosts.plain, "", "bt", core="off")
    commands = [*debugger.load_symbols("jit.elf"), "bt"]
    output = debug(cores, debugger, hosts.plain, "", *commands, core="off")
    assert stacks(debugger, output) == [INLINED]


def symbolize(box, *addresses):
    """What GNU's and LLVM's symbolizers agree on."""
    gnu, llvm = (
        box.run(*program, "-f", "-i", "-e", "jit.elf", *addresses).stdout.splitlines()
        for program in ([tool("addr2line")], [tool("llvm-symbolizer-19"), "--output-style=GNU"])
    )
    assert gnu == llvm
    return [f"{name} {place}" for name, place in zip(gnu[::2], gnu[1::2], strict=True)]


def test_the_symbol_file_has_the_lines_and_bytes_of_live_code(box, hosts):
    script = "lines 0 old lines 0 f inlines 1 outer lines 2 gone free 2 1 lines 3 g move 3 900"
    box.run(hosts.plain, *script.split(), env={"JITBEACON": "journal"})
    assert export(box, journal(box)).stderr == ""
    three = [address(0, offset) for offset in (4, 5, 14)]
    assert symbolize(box, *three) == ["f f.toy:10", "f f.toy:20", "f f.toy:30"]
    assert symbolize(box, address(1, 7), address(900)) == [*INLINED, "g g.toy:10"]
    assert symbolize(box, address(2), address(3)) == ["?? ??:0"] * 2
    assert box.run(tool("objdump"), "-d", "jit.elf").stdout.count("call   *%rdi") == 3
    box.run(tool("llvm-dwarfdump-19"), "--verify", "jit.elf")


def symbols(box):
    return [line.split(" ", 2)[2] for line in box.run("nm", "-n", "jit.elf").stdout.splitlines()]


def test_a_running_process_is_exported_with_nothing_switched_on(box, hosts):
    host = box.start(hosts.plain, "inlines", "0", "outer", "wait", stdin=subprocess.PIPE)
    with host.popen.stdin:
        host.wait_for_output("waiting")
        export(box, f"-p{host.pid}")
        host.kill_group()
    assert symbolize(box, address(0, 7)) == INLINED


def test_of_a_maps_overlapping_lines_the_later_is_exported(box):
    box.write("perf-1.map", "1000 100 around\n1010 10 inside it\n2000 20 old\n2010 20 new\n")
    export(box, "perf-1.map")
    assert symbols(box) == ["inside it", "new"]


def test_scattered_code_may_need_more_sections_than_a_header_can_count(box):
    count = 66000
    box.write("perf-1.map", "".join(f"{(i + 1) << 16:x} 10 f{i}\n" for i in range(count)))
    export(box, "perf-1.map")
    last = box.run("readelf", "-sW", "jit.elf").stdout.splitlines()[-1].split()
    assert (int(last[1], 16), last[-2:]) == (count << 16, [str(count + 2), f"f{count - 1}"])


def test_a_jitdumps_unwind_rules_stay_with_their_code(box):
    export(box, box.copy_in(REPOSITORY / "tests/data/cpython.jitdump.zst"))
    starts = re.findall(r"^(\w+) T ", box.run("nm", "-n", "jit.elf").stdout, re.M)
    assert starts
    assert re.findall(r"pc=(\w+)", box.run("readelf", "-wf", "jit.elf").stdout) == starts


def test_one_of_several_processes_must_be_chosen(box, hosts):
    box.record("sh", "-c", f"{hosts.plain} bare 0 first; {hosts.plain} bare 0 last")
    message = export(box, box.profile, status=1).stderr
    assert "--pid" in message
    first = re.findall(r"(\d+) \(", message)[0]
    export(box, box.profile, "--pid", first)
    assert symbols(box) == ["first"]
    assert "no generated code" in export(box, box.profile, "--pid", "1", status=1).stderr
