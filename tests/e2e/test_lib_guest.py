"""libjitbeacon as a guest: how it links, what it writes, and what it survives."""

import errno
import os
import re
import signal
import stat
import struct

import pytest

from harness.sandbox import NOBODY, isolated
from harness.sink_host import names_in_dump
from harness.stage import tool

JOURNAL = {"JITBEACON": "journal"}
HEADER = struct.Struct("=8sIIIiQ")
RECORD = struct.Struct("=IHHQqQIIQ")
LOAD = 1


def read_journal(path):
    """The names of the loads, and the error that ended the journal."""
    data = path.read_bytes()
    magic, _, _, _, error, end = HEADER.unpack_from(data)
    assert magic == b"JBJOURNL"
    names, at = [], HEADER.size
    while at < end:
        size, kind, *_ = RECORD.unpack_from(data, at)
        if kind == LOAD:
            names.append(data[at + RECORD.size + 8 : at + size].split(b"\0")[0].decode())
        at += size
    assert at == end
    return names, error


def only_journal(box):
    (path,) = box.dir.glob("*.journal")
    return read_journal(path)


def functions(count):
    return [f"f{i}" for i in range(count)]


@pytest.fixture
def host(box):
    return box.stage.program("guest_host")


@pytest.fixture
def prefix(box):
    return box.stage.jitbeacon.parents[1]


def test_the_shared_library_exports_just_its_headers_and_the_debuggers_two(box, prefix):
    (library,) = prefix.glob("lib*/libjitbeacon.so")
    listing = box.run(tool("nm"), "--dynamic", "--defined-only", library).stdout
    headers = [path for path in prefix.glob("include/jitbeacon/*.h") if path.name != "llvm.h"]
    text = "".join(path.read_text() for path in headers)
    declared = set(re.findall(r"^JB_API [^(;]*\b(jb_\w+)[(;]", text, re.MULTILINE))
    exported = set(re.findall(r" [^A] (\w+)", listing))
    assert exported == declared | {"__jit_debug_descriptor", "__jit_debug_register_code"}


def test_the_static_library_takes_no_name_that_a_host_might_use(box, prefix):
    (library,) = prefix.rglob("libjitbeacon.a")
    listing = box.run(tool("nm"), "--extern-only", "--defined-only", library).stdout
    names = re.findall(r"^\w+ \w (\S+)$", listing, re.MULTILINE)
    assert "jb_code_load" in names
    assert [name for name in names if not name.startswith(("jb_", "jbi_", "_"))] == []


def test_the_shared_library_needs_only_libc(box, prefix):
    (library,) = prefix.glob("lib*/libjitbeacon.so")
    needed = re.findall(r"NEEDED +([\w-]+)", box.run(tool("objdump"), "-p", library).stdout)
    sanitizers = {"libasan", "libubsan"} if box.stage.is_sanitized else set()
    assert set(needed) - {"ld-linux-x86-64"} - sanitizers == {"libc"}


@pytest.mark.once
@pytest.mark.parametrize("compiler", ["gcc", "clang-14"])
@pytest.mark.parametrize("standard", ["c11", "c++11", "c++14", "c++17", "c++20"])
def test_each_header_is_plain_c_and_cxx(box, prefix, compiler, standard):
    flags = ["-Wpedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-std={standard}"]
    names = [path.name for path in prefix.glob("include/jitbeacon/*.h")]
    assert "jitbeacon.h" in names
    sources = [box.write(name + ".use", f"#include <jitbeacon/{name}>\n") for name in names]
    box.run(tool(compiler), *flags, "-I", prefix / "include", "-x", standard[:-2], *sources)


def test_nothing_is_written_by_default(box, host):
    assert box.run(host, "100").stdout == "journal 0, secure 0\n"
    assert (box.files(), box.left_in_tmp()) == ([], [])


@pytest.mark.parametrize("program", ["guest_host", "guest_host_static"])
def test_the_journal_survives_kill_9_and_never_reads_the_code(box, program):
    box.run(box.stage.program(program), "30000", "kill", env=JOURNAL, status=-signal.SIGKILL)
    assert only_journal(box) == (functions(30000), 0)


def test_an_unknown_name_in_the_environment_leaves_the_others_in_force(box, host):
    box.run(host, "1", env={"JITBEACON": "later,journal"})
    assert only_journal(box) == (["f0"], 0)


def test_the_journal_is_private_and_follows_no_link(box, host):
    box.write("kept", "as it was")
    script = "umask 0; ln -s kept jitbeacon-$$.journal; ln -s new jitbeacon-$$-1.journal; exec $0 3"
    box.run("sh", "-ec", script, host, env=JOURNAL)
    (journal,) = (path for path in box.dir.glob("*.journal") if not path.is_symlink())
    assert read_journal(journal) == (functions(3), 0)
    assert stat.S_IMODE(journal.stat().st_mode) == 0o600
    assert (box.dir / "kept").read_text() == "as it was"
    assert "new" not in box.files()


def assert_ended_whole(box, result, error):
    assert result.stdout == f"journal {-error}, secure 0\n"
    names, recorded_error = only_journal(box)
    assert 100 < len(names) < 10000
    assert (names, recorded_error) == (functions(len(names)), error)


def test_a_full_disk_ends_the_journal_and_the_host_runs_on(box, host):
    script = 'mount -t tmpfs -o size=100k tmpfs /tmp; "$1" 10000; cp /tmp/*.journal .'
    result = box.run(*isolated(script, host), env=JOURNAL | {"JITBEACON_DIR": "/tmp"})
    assert_ended_whole(box, result, errno.ENOSPC)


def test_a_limit_on_file_size_ends_the_journal_and_the_host_runs_on(box, host):
    result = box.run(tool("prlimit"), "--fsize=100000", host, "10000", env=JOURNAL)
    assert_ended_whole(box, result, errno.EFBIG)


def test_a_journal_that_cannot_begin_leaves_no_file(box, host):
    result = box.run(tool("prlimit"), "--fsize=100", host, "10", env=JOURNAL)
    assert (result.stdout, box.files()) == (f"journal {-errno.EFBIG}, secure 0\n", [])


def test_a_descriptor_that_the_host_has_reused_is_left_alone(box, host):
    assert_ended_whole(box, box.run(host, "10000", "close", env=JOURNAL), errno.EBADF)
    assert (box.dir / "own").read_bytes() == b""


@pytest.mark.root
def test_a_set_uid_program_ignores_the_environment(box, host):
    program = box.copy_in(host)
    os.chown(program, NOBODY, NOBODY)
    box.dir.chmod(0o777)
    env = JOURNAL | {"JITBEACON_RECORDER": "."}
    program.chmod(0o4755)
    assert box.run(program, "1", env=env).stdout == "journal 0, secure 1\n"
    assert box.files() == [program.name]
    program.chmod(0o755)
    assert box.run(program, "1", env=env).stdout == "journal 1, secure 0\n"
    assert len(box.files()) == 3


@pytest.mark.parametrize(
    ("program", "engines"),
    [("plugin_host", ["first", "second", "host"]), ("bare_plugin_host", ["first", "second"])],
)
def test_copies_in_plugins_are_one_library_also_after_dlclose(box, program, engines):
    plugins = [box.stage.program(f"lib{name}_plugin.so") for name in ("first", "second")]
    lines = box.run(box.stage.program(program), *plugins, env=JOURNAL).stdout.splitlines()
    assert [line.split() for line in lines] == [engines, engines, ["?"] * len(engines)]
    assert only_journal(box) == ([name for name in engines for _ in range(50)], 0)

    # The reader fails at a second header, and at an index that is repeated.
    box.run(box.stage.program(program), *plugins, env={"JITBEACON": "jitdump"})
    [dump] = box.dir.glob("jit-*.dump")
    assert names_in_dump(dump) == [name for name in engines for _ in range(50)]


def memory_figure(box, name, spacing):
    if box.stage.is_sanitized:
        pytest.skip("a sanitizer's own memory would be counted")
    program = box.copy_in(box.stage.build / "bench/library_time")
    (library,) = box.stage.jitbeacon.parents[1].glob("lib*/libjitbeacon.so")
    result = box.run(program, name, spacing, env={"LD_LIBRARY_PATH": str(library.parent)})
    return float(result.stdout)


@pytest.mark.parametrize("spacing", [16, 48, 128, 2048, 4096, 1 << 23, 0])
def test_a_million_functions_cost_under_100_bytes_each_beyond_their_names(box, spacing):
    assert 0 < memory_figure(box, "hold", spacing) < 100


@pytest.mark.parametrize("spacing", [0, 256], ids=["same addresses", "new addresses"])
def test_memory_stays_flat_over_ten_million_loads_and_unloads(box, spacing):
    assert memory_figure(box, "churn", spacing) <= 64
