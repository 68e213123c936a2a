"""The jitdump and the perf map stay whole, and harm nothing, whatever the host does."""

import os
import re
import signal

import pytest

from harness.running import WITHOUT_LEAK_CHECK
from harness.sandbox import isolated
from harness.sink_host import (
    FRAMED,
    FRAMELESS,
    host,
    loads,
    names,
    names_in_dump,
    names_in_map,
    read_dump,
)

BOTH = "enable:jitdump,perfmap"
STATUS = ("status:jitdump", "status:perfmap")
DUMP, MAP = "jit-PID.dump", "/tmp/perf-PID.map"


def run(box, *steps, before="", wrapper=()):
    """Runs the host as pid 1 with tmp/ as its /tmp, and gives the errors that it printed."""
    script = f'mkdir -p tmp\nmount --bind tmp /tmp\n{before}\nexec "$@"'
    return box.run(*isolated(script, *wrapper, *host(box, *steps))).stdout.split()


def announced(box, pid=1):
    """The names in a process's files, which must agree."""
    found = names_in_dump(box.dir / f"jit-{pid}.dump")
    assert names_in_map(box.dir / f"tmp/perf-{pid}.map") == found
    return found


def test_private_files_survive_a_kill(box):
    environment = {"JITBEACON": "jitdump,perfmap", "JITBEACON_DIR": str(box.home)}
    result = box.run(*host(box, *loads(10), "die"), env=environment, status=None)
    assert result.status in (-signal.SIGKILL, 128 + signal.SIGKILL)
    [dump], [perf_map] = box.home.iterdir(), box.left_in_tmp()
    assert names_in_dump(dump) == names_in_map(perf_map) == names(10)
    assert {path.stat().st_mode & 0o777 for path in (dump, perf_map)} == {0o600}


def test_a_call_is_one_write_and_so_is_a_batch(box):
    steps = (BOTH, "framed:alone:9000", "begin", *loads(100), "end")
    trace = ("strace", "-e", "trace=write,writev,pwrite64", "-y", "-o", "trace")
    box.run(*trace, *host(box, *steps), env=WITHOUT_LEAK_CHECK)
    files = re.findall(r"\.(dump|map)>", (box.dir / "trace").read_text())
    assert files == ["dump", "dump", "map", "dump", "map"]  # The first is the header.


@pytest.mark.parametrize("denied", ["nothing", "memory"])
def test_unreadable_code_is_refused_and_the_rest_is_kept(box, denied):
    deny = (box.stage.program("deny"), denied)
    assert run(box, BOTH, "unreadable:bad", *loads(100), wrapper=deny) == ["EFAULT"]
    assert announced(box) == names(100)
    assert {load.code for load in read_dump(box.dir / "jit-1.dump")} == {FRAMELESS}


def test_unreadable_code_has_the_given_bytes_or_zeros_if_it_was_there_first(box):
    assert run(box, "unreadable:early", BOTH, "unreadable:given:1") == []
    assert [load.code for load in read_dump(box.dir / "jit-1.dump")] == [bytes(14), FRAMED]


def test_no_line_is_lost_beside_a_foreign_writer(box):
    assert run(box, BOTH, f"race:{MAP}", *STATUS) == []
    ours = [f"ours_{n}" for n in range(8000)]
    theirs = [f"theirs_{n}" for n in range(1000)]
    assert sorted(names_in_map(box.dir / "tmp/perf-1.map")) == sorted(ours + theirs)
    assert sorted(names_in_dump(box.dir / "jit-1.dump")) == sorted(ours)


@pytest.mark.parametrize("around_fork", [("fork",), ("disable:jitdump,perfmap", "fork", BOTH)])
def test_a_child_has_files_of_its_own(box, around_fork):
    unloads = [f"unload:{n * 16}" for n in range(100)]
    assert run(box, BOTH, *loads(50), *around_fork, *loads(50, 50), *unloads) == []
    [child] = {path.stem[4:] for path in box.dir.glob("*.dump")} - {"1"}
    assert (announced(box), announced(box, child)) == (names(50), names(100))


def test_switching_off_and_on_repeats_nothing_and_misses_nothing(box):
    steps = (*loads(50), "disable:jitdump,perfmap", *loads(25, 50), BOTH, *loads(25, 75))
    assert run(box, BOTH, *steps) == []
    assert announced(box) == names(100)


def test_the_hosts_file_is_safe_when_it_takes_our_descriptors(box):
    assert run(box, BOTH, *loads(1), "reuse_descriptors:own-PID", *loads(1, 1), *STATUS) == []
    assert (announced(box), (box.dir / "own-1").read_bytes()) == (names(2), b"")


def test_an_earlier_process_leaves_nothing_behind(box):
    run(box, BOTH, "load:old:0")
    for path in (box.dir / "jit-1.dump", box.dir / "tmp/perf-1.map"):
        os.utime(path, (1, 1))
        path.chmod(0o644)
    assert run(box, BOTH, "load:new:0") == []
    assert announced(box) == ["new"]


def test_junk_under_our_names_is_replaced(box):
    before = "echo 1000 10 junk | tee jit-1.dump > /tmp/perf-1.map"
    assert run(box, BOTH, *loads(1), before=before) == []
    assert announced(box) == names(1)


def test_an_exec_continues_the_dump_and_starts_a_new_map(box):
    assert run(box, BOTH, "load:old:0", "exec", BOTH, "load:new:0") == []
    assert names_in_dump(box.dir / "jit-1.dump") == ["old", "new"]
    assert names_in_map(box.dir / "tmp/perf-1.map") == ["new"]


@pytest.mark.parametrize("closes", [0, 1])
def test_the_runtimes_own_map_is_added_to(box, closes):
    assert run(box, f"foreign:{MAP}:{closes}", BOTH, *loads(1)) == []
    assert names_in_map(box.dir / "tmp/perf-1.map") == ["theirs", "fn_0"]


@pytest.mark.parametrize(
    ("steps", "errors"),
    [
        ((f"foreign:{DUMP}", BOTH, *loads(2)), []),
        ((BOTH, *loads(1), f"foreign:{DUMP}", *loads(1, 1), *STATUS, BOTH), ["EBUSY"]),
    ],
)
def test_another_writers_dump_is_left_to_it(box, steps, errors):
    assert run(box, *steps) == errors
    assert (box.dir / "jit-1.dump").read_text() == "0x20000000 1 theirs\n"
    [ours] = box.dir.glob("jitbeacon-1-*/jit-1.dump")
    assert names_in_dump(ours) == names(2)


@pytest.mark.parametrize("link", ["ln -s", "ln"])
def test_links_are_not_followed(box, link):
    target = box.write("target", "kept")
    before = f"{link} $PWD/target jit-1.dump; {link} $PWD/target tmp/perf-1.map"
    assert run(box, BOTH, *loads(1), *STATUS, before=before) == ["ELOOP"] * 3
    assert target.read_text() == "kept"


@pytest.mark.root
def test_another_users_files_are_left_alone(box):
    plant = (
        "for f in jit-$$.dump /tmp/perf-$$.map; do (set -C; echo kept > $f); chown 65534 $f; done"
    )
    script = f'{plant}; exec "$@"'
    result = box.run("sh", "-ec", script, "sh", *host(box, BOTH, *loads(1)))
    [perf_map], [dump], [ours] = box.left_in_tmp(), box.dir.glob("*.dump"), box.dir.glob("*/*.dump")
    assert (result.stdout, perf_map.read_text(), dump.read_text()) == ("EPERM\n", *["kept\n"] * 2)
    assert names_in_dump(ours) == names(1)


def test_a_full_disk_leaves_whole_records(box):
    script = """mount -t tmpfs -o size=16k tmpfs /tmp
        JITBEACON_DIR=/tmp "$@"
        cp /tmp/* ."""
    result = box.run(*isolated(script, *host(box, BOTH, *loads(1000), *STATUS)))
    assert result.stdout.split() == ["ENOSPC"] * 2
    [dump], [perf_map] = box.dir.glob("*.dump"), box.dir.glob("*.map")
    for kept in (names_in_dump(dump), names_in_map(perf_map)):
        assert len(kept) > 50
        assert kept == names(len(kept))


def test_a_limit_on_file_size_stops_the_sinks_and_not_the_host(box):
    assert run(box, BOTH, *loads(100), *STATUS, before="ulimit -f 1") == ["EFBIG"] * 2
    assert names_in_dump(box.dir / "jit-1.dump") == names(6)


def test_any_name_is_one_line_of_text(box):
    given = ["two\nlines\r", "f", "", "größe 名 🙂", os.fsdecode(b"a\xff\xc0\x80\xed\xa0\x80\xe2")]
    clean = ["two lines ", "f", "(unnamed)", "größe 名 🙂", "a???????"]
    run(box, BOTH, *(f"load:{name}:{n * 16}" for n, name in enumerate(given)))
    assert names_in_dump(box.dir / "jit-1.dump") == clean
    assert names_in_map(box.dir / "tmp/perf-1.map") == [name.ljust(3) for name in clean]


def test_packed_code_in_a_batch_is_written_once_and_only_the_last_has_tables(box):
    run(box, BOTH, "begin", *loads(100, kind="frameless", stride=11), "end")
    assert announced(box) == names(100)
    assert [load.name for load in read_dump(box.dir / "jit-1.dump") if load.has_tables] == ["fn_99"]


def test_tables_are_withdrawn_when_a_neighbour_takes_their_place(box):
    run(box, BOTH, "framed:first:0", "load:far:128", "load:near:16")
    written = [(load.name, load.has_tables) for load in read_dump(box.dir / "jit-1.dump")]
    assert written == [("first", True), ("far", False), ("first", False), ("near", False)]


def test_endless_patching_makes_few_copies(box):
    run(box, BOTH, "load:patched:0", *["patch:0"] * 1000)
    first, *copies = read_dump(box.dir / "jit-1.dump")
    assert first.code == FRAMELESS
    assert [copy.code for copy in copies] == [FRAMELESS.replace(b"\x90", b"\xfc")] * 11


def test_our_own_reader_agrees(box):
    run(box, "framed:early:0", BOTH, "framed:late:256")
    result = box.jitbeacon("code", "jit-1.dump")
    assert (result.stderr, "moved" in result.stdout) == ("", False)
    assert [code["name"] for code in box.json("code", file="jit-1.dump")] == ["early", "late"]
