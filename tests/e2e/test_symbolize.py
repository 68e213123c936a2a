"""`symbolize` agrees with llvm-symbolizer and addr2line, wherever the build put the DWARF."""

import random
import re
import subprocess
import sys

import pytest

from harness.sink_host import ARENA, host
from harness.stage import REPOSITORY, tool

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
BUILDS = [(compiler, f"-gdwarf-{v}") for compiler in ("gcc", "clang-14") for v in (4, 5)]


def build(box, compiler="gcc", *flags, name="host"):
    sources = [box.stage.workload(f"inlining/{file}.c") for file in ("main", "churn")]
    box.run(tool(compiler), "-O2", "-g", *flags, "-o", name, *sources)
    return name


def symbolize(box, file, *arguments, **options):
    return box.jitbeacon("symbolize", "-e", file, *arguments, **options)


def offsets_in(box, file, function):
    size = re.search(rf"(\w+) T {function}$", box.run("nm", "-S", file).stdout, re.MULTILINE)[1]
    return [f"{function}+{offset}" for offset in range(int(size, 16))]


def every_answer(box, file):
    questions = offsets_in(box, file, "churn") + offsets_in(box, file, "main")
    result = symbolize(box, file, "-fips", *questions)
    assert result.stderr == ""
    assert re.search(r"^rotate at mix.h:8.*\n .* mix at mix.h:15.*\n .* churn at churn.c:17",
                     result.stdout, re.MULTILINE)  # fmt: skip
    return result.stdout


def assert_agrees_with_llvm(box, file, count=1000, *with_symbols):
    script = box.copy_in(REPOSITORY / "bench/agreement.py")
    box.run(sys.executable, script, box.stage.jitbeacon, str(count), file, *with_symbols)


@pytest.fixture(scope="module")
def plain(module_box):
    return module_box.dir / build(module_box)


@pytest.fixture(scope="module")
def expected(module_box, plain):
    return every_answer(module_box, plain)


@pytest.mark.parametrize(
    "how",
    [*BUILDS, ("gcc", "-gdwarf-2"), ("gcc", "-gdwarf64"), ("gcc", "-flto"), ("g++", "-xc++")],
    ids=" ".join,
)
def test_code_inlined_from_a_header_has_the_lines_that_llvm_gives(box, how):
    assert_agrees_with_llvm(box, build(box, *how))


def test_the_c_library_has_the_lines_that_llvm_gives(box):
    build_id = re.search(r"Build ID: (..)(\w+)", box.run("readelf", "-n", LIBC).stdout)
    assert_agrees_with_llvm(
        box, LIBC, 2000, "/usr/lib/debug/.build-id/{}/{}.debug".format(*build_id.groups())
    )


@pytest.mark.parametrize("how", BUILDS, ids=" ".join)
def test_split_dwarf_is_found_in_dwo_files_and_in_a_package(box, how):
    whole = every_answer(box, build(box, *how, name="whole"))
    assert every_answer(box, build(box, *how, "-gsplit-dwarf")) == whole
    if how == ("gcc", "-gdwarf-5"):
        return  # Neither dwp nor llvm-dwp can package these.
    parts = list(box.dir.glob("*.dwo"))
    box.run("dwp" if how[1] == "-gdwarf-4" else tool("llvm-dwp-19"), "-o", "host.dwp", *parts)
    for part in parts:
        part.unlink()
    assert every_answer(box, "host") == whole

    (box.dir / "host.dwp").unlink()
    result = symbolize(box, "host", "-fs", "churn")
    assert re.fullmatch(r"churn\nchurn.c:\d+.*\n", result.stdout)
    assert "churn.dwo, which is missing" in result.stderr


@pytest.mark.parametrize(
    "script",
    [
        "objcopy --compress-debug-sections=zlib host",
        "objcopy --compress-debug-sections=zlib-gnu host",
        "objcopy --compress-debug-sections=zstd host",
        "objcopy -R .debug_aranges host",
        "objcopy --dump-section .debug_aranges=all host;"
        "head -c $(($(od -An -tu4 -N4 all) + 4)) all >one;"
        "objcopy --update-section .debug_aranges=one host",
        "mkdir .debug; objcopy --only-keep-debug host .debug/h;"
        "objcopy -g --add-gnu-debuglink=.debug/h host",
        "cp host twin; dwz -m shared -M shared host twin",
        "cp host twin; dwz --dwarf-5 -m shared -M shared host twin",
    ],
    ids=["zlib", "zdebug", "zstd", "no aranges", "some aranges", "debuglink", "dwz", "dwz 5"],
)
def test_answers_do_not_depend_on_how_the_dwarf_is_stored(box, plain, expected, script):
    before = box.copy_in(plain).read_bytes()
    box.run("sh", "-ec", script)
    assert (box.dir / "host").read_bytes() != before
    assert every_answer(box, "host") == expected


@pytest.mark.parametrize("how", [*BUILDS[:2], ("clang-14", "-fuse-ld=gold")], ids=" ".join)
def test_a_discarded_function_claims_no_address(box, how):
    build(box, *how, "-ffunction-sections", "-Wl,--gc-sections")
    answers = symbolize(box, "host", "-fips", *(f"{at:x}" for at in range(0, 0x1400, 4))).stdout
    assert "churn at churn.c:17" in answers
    assert not re.search(r"discarded|churn.c:(9|10|11)\b", answers)


def test_an_object_file_is_asked_by_section(box):
    source = box.stage.workload("inlining/churn.c")
    box.run("gcc", "-O2", "-g", "-ffunction-sections", "-c", source)
    for name in ("churn", "discarded"):
        question = ["-e", "churn.o", "-fi", "-j", f".text.{name}", "0"]
        answer = box.jitbeacon("symbolize", *question).stdout
        assert answer == box.run("addr2line", *question).stdout
        assert f"{name}\n" in answer


@pytest.mark.parametrize(
    "flags", ["", "-f", "-afi", "-Cfips", "-ap", "--demangle=auto --functions --inl -r"]
)
def test_output_is_that_of_addr2line(box, plain, flags):
    questions = [*offsets_in(box, plain, "churn"), "0", "0xffffffff", ",", "missing", "_start"]
    ours, theirs = (
        box.run(*command, "-e", plain, *flags.split(), *questions).stdout
        for command in ([box.stage.jitbeacon, "symbolize"], ["addr2line"])
    )
    # addr2line repeats the innermost frame's discriminator for its callers.
    assert re.sub(r" \(disc.*", "", ours) == re.sub(r" \(disc.*", "", theirs)


def test_names_are_demangled_with_their_parameters(box):
    build(box, "g++", "-xc++")
    assert symbolize(box, "host", "-Cf", "_Z5churnm").stdout.startswith("churn(unsigned long)\n")


def test_each_line_is_answered_before_the_next_is_sent(box, plain):
    process = box.start(box.stage.jitbeacon, "symbolize", "-fse", plain, stdin=subprocess.PIPE)
    for question, answer in ((b" churn\r\n", "churn\nchurn.c:"), (b",\n", "??\n??:0\n")):
        process.popen.stdin.write(question)
        process.popen.stdin.flush()
        process.wait_for_output(answer)
    process.popen.stdin.close()
    assert process.wait().status == 0


def test_stock_perf_gets_the_same_lines_and_inlined_calls_from_the_drop_in(box, plain):
    (link,) = (box.stage.dir / "prefix").glob("lib*/**/drop-in/addr2line")
    assert box.run(link, "--version").stdout.startswith("jitbeacon")
    flags = ("--call-graph=dwarf,512", "--user-callchains", "-e", "cpu-clock:u", "-F", "999")
    box.run(tool("perf"), "record", *flags, "-B", "--no-bpf-event", "-o", "data", plain)
    script = [tool("perf"), "script", "-i", "data", "--inline", "-F", "ip,sym,srcline"]
    ours = box.run(*script, env={"PATH": str(link.parent)}).stdout
    assert re.search(r"mix\n +mix.h:\d+ \(inlined\)", ours)
    in_host = r"\b(?:mix.h|churn.c):\d+"
    assert re.findall(in_host, ours) == re.findall(in_host, box.run(*script).stdout)


def test_damaged_dwarf_is_skipped_and_reported(box, plain):
    found = re.findall(r"\.debug_(?:info|abbrev|line|rnglists|aranges) +\w+ +\w+ (\w+) (\w+)",
                       box.run("readelf", "-SW", plain).stdout)  # fmt: skip
    questions, chance, messages = offsets_in(box, plain, "churn"), random.Random(1), ""
    for start, size in found * 6:
        image = bytearray(plain.read_bytes())
        for _ in range(6):
            image[int(start, 16) + chance.randrange(int(size, 16))] = chance.randrange(256)
        result = symbolize(box, box.write("damaged", bytes(image)), "-af", *questions)
        assert result.stdout.count("\n") == 3 * len(questions)
        messages += result.stderr
    assert "has damaged debug information" in messages


def test_generated_code_is_named_by_what_was_there_at_the_time(box):
    steps = ("load:first:0", "load:second:0", "inlined:gone:64", "unload:64")
    box.record(*host(box, *steps))
    loads = {load["name"]: load for load in box.json("code")}

    def name(address, *flags):
        return symbolize(box, box.profile, "-f", *flags, f"{address:#x}").stdout.split("\n")[0]

    between = f"{(loads['first']['time_ns'] + loads['second']['time_ns']) / 2e9:.9f}"
    assert [name(ARENA + 1), name(ARENA + 1, "--at", between)] == ["second", "first"]
    assert [name(ARENA + 64), name(ARENA + 64, "--at", "1000")] == ["gone", "??"]
    assert symbolize(box, box.profile, "-fip", f"{ARENA + 64 + 5:x}").stdout.splitlines() == [
        "inner at inner.src:31",
        " (inlined by) middle at middle.src:22",
        " (inlined by) gone at outer.src:2",
    ]
    assert "no process 1" in symbolize(box, box.profile, "--pid", "1", "0", status=1).stderr


def test_a_jitdump_gives_lines_and_a_perf_map_names_as_text(box):
    dump = box.copy_in(REPOSITORY / "tests/data/lli-mcjit.jitdump.zst")
    load = box.json("code", file=dump)[0]
    answer = symbolize(box, dump, "-fs", load["address"]).stdout
    assert re.fullmatch(rf"{load['name']}\n\w+\.c:\d+\n", answer)
    box.write("perf-7.map", "1000 10 evil\x1b[2J\n")
    assert (
        symbolize(box, "perf-7.map", "-fp", "100f", "1010").stdout
        == "evil\\x1b[2J at ??:?\n?? ??:0\n"
    )
    assert "does not say when" in symbolize(box, "perf-7.map", "--at", "1", "0", status=1).stderr


def test_a_binary_that_is_cut_short_says_so(box):
    whole = box.stage.program("patcher")
    assert symbolize(box, whole, "0").stderr == ""
    assert "cut short" in symbolize(box, box.write("cut", whole.read_bytes()[:-1]), "0").stderr


def test_a_file_that_cannot_be_read_is_an_error_with_a_next_step(box):
    for file in ("absent", box.write("text", "hello\n")):
        assert "give -e an ELF binary" in symbolize(box, file, "0", status=1).stderr
