"""The library's journal, as a file and under record."""

import random
import signal
import struct
from pathlib import Path

import pytest

from harness.marks import both_samplers
from harness.process import wait_until
from harness.scripted import assert_described, assert_ran, host, names, reach

LIFE = ("load=first", "run", "patch", "move", "run", "replace=second", "run", "unload")
HEADER_BYTES = 32


def assert_life(loads):
    first, second = loads
    assert names(loads) == ["first", "second"]
    assert_described(first)
    [patch], [move] = first["patches"], first["moves"]
    assert (patch["offset"], patch["size"], patch["bytes"]) == (9, 2, "cccc")
    assert (patch["is_seen"], patch["earliest_ns"]) == (False, patch["time_ns"])
    assert move["address"] == second["address"] != first["address"]
    assert patch["time_ns"] < move["time_ns"] < first["end_ns"] < second["end_ns"]


def write_journal(box, *steps, **options):
    box.run(*host(box, *steps), env={"JITBEACON": "journal"}, **options)
    return next(box.dir.glob("jitbeacon-*.journal"))


def test_a_journal_tells_all_up_to_a_kill(box):
    steps = [step for step in LIFE if step != "run"]
    journal = write_journal(box, *steps, "die", status=-signal.SIGKILL)
    loads = box.json("code", file=journal)
    assert_life(loads)
    assert f"jitbeacon-{loads[0]['pid']}.journal" == journal.name
    assert box.jitbeacon("code", journal).stderr == ""


def test_a_name_in_a_runtimes_form_stays_whole(box):
    [load] = box.json("code", file=write_journal(box, "load=JS:*f app.js:4:2"))
    assert (load["function"], load["library"]) == ("JS:*f app.js:4:2", "generated")
    assert_described(load)


def test_a_torn_or_damaged_journal_gives_the_rest(box):
    whole = write_journal(box, "many=10").read_bytes()
    [size] = struct.unpack_from("I", whole, HEADER_BYTES)
    fifth = HEADER_BYTES + 4 * size
    for content, count, words in [
        (whole[: fifth + 20], 4, f"cut short or damaged at offset {fifth}"),
        (whole[:fifth], 4, "cut short"),
        (whole[:fifth] + b"\xff" * 8 + whole[fifth + 8 :], 9, f"damaged at offset {fifth}"),
        (whole[:24] + b"\xff" * 8 + whole[32:], 10, "its header says"),
    ]:
        file = box.write("damaged", content)
        assert len(box.json("code", file=file)) == count
        assert words in box.jitbeacon("code", file).stderr
    for content, words in [(whole[:20], "header"), (whole[:8] + b"\7" + whole[9:], "version 7")]:
        assert words in box.jitbeacon("code", box.write("bad", content), status=1).stderr


def test_changed_bytes_never_crash_the_reader(box):
    whole = write_journal(box, "load=a", "patch", "move", "replace=b").read_bytes().rstrip(b"\0")
    generator = random.Random(1)
    for _ in range(30):
        damaged = bytearray(whole + bytes(64))
        for _ in range(6):
            damaged[generator.randrange(len(whole))] = generator.choice([0, 1, 4, 255])
        result = box.jitbeacon("code", "--json", box.write("damaged", damaged), status=None)
        assert result.status in (0, 1)


@both_samplers
def test_record_gets_all_and_leaves_the_users_files(box, sampler):
    command = host(box, *LIFE, "die", linking="shared")
    env = {"JITBEACON": "jitdump,perfmap,journal"}
    box.record(*command, flags=["--sampler", sampler], env=env, status=-signal.SIGKILL)
    loads = box.json("code")
    pid = loads[0]["pid"]
    assert_life(loads)
    assert_ran(box, "first", "second")
    assert box.json("report", "--name", "busy_frame")["inferred_frames"] == 0
    assert box.files() == [f"jit-{pid}.dump", f"jitbeacon-{pid}.journal", "jitbeacon.jbp"]
    assert [path.name for path in box.left_in_tmp()] == [f"perf-{pid}.map"]


@both_samplers
def test_forks_and_execs_each_have_their_own_code(box, sampler):
    child = ("fork", "run", "replace=child", "run", "exit")
    steps = ("load=parent", *child, "run", "exec", "load=again", "run")
    box.record(*host(box, *steps), flags=["--sampler", sampler])
    assert names(box.json("code")) == ["parent", "child", "again"]
    assert_ran(box, "parent", "child", "again")


@both_samplers
def test_short_lived_processes_lose_nothing(box, sampler):
    script = 'for n in 1 2 3 4 5; do "$0" load=a$n exec load=b$n; done'
    box.record("sh", "-c", script, *host(box), flags=["--sampler", sampler])
    assert names(box.json("code")) == [f"{letter}{n}" for n in range(1, 6) for letter in "ab"]


def test_what_has_been_read_is_freed(box):
    recorder = box.start(*box.record_argv(*host(box, "many=60000", "await=end")))
    reach(recorder, "end")
    children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
    files = [fd for pid in children for fd in Path(f"/proc/{pid}/fd").iterdir()]
    [journal] = [fd for fd in files if ".journal" in str(fd.readlink())]
    assert journal.stat().st_size > 4 << 20
    wait_until(lambda: journal.stat().st_blocks * 512 < 5 << 19, "the journal to be freed")
    assert journal.stat().st_nlink == 0


@pytest.mark.parametrize("variable", ["JITBEACON_RECORDER=/absent", "--unset=JITBEACON_RECORDER"])
def test_a_host_that_is_cut_off_from_the_directory_is_still_named(box, variable):
    box.record("env", variable, *host(box, "load=only", "run", "run"))
    assert names(box.json("code")) == ["only"]
    assert_ran(box, "only")


def test_a_host_whose_clock_is_set_off_is_named_at_the_right_moments(box):
    unshare = ["unshare", "--map-root-user", "--time", "--monotonic=-5", "--fork"]
    box.record(*unshare, *host(box, "load=first", "run", "replace=second", "run"))
    assert_ran(box, "first", "second")


def test_the_registry_takes_over_from_a_journal_that_fails(box):
    steps = ("load=early", "run", "limit=20000", "many=1000", "replace=late", "run", "run")
    result = box.record(*host(box, *steps))
    assert "stops early (File too large)" in result.stderr
    assert_ran(box, "early", "late", may_end_unnamed=True)


def test_the_example_language_is_named_with_no_flags(box):
    box.record(box.stage.example("duo"), box.stage.example("fib.duo"), 35)
    hot = box.stacks().ending_in("fib")
    assert hot.total > 10
    assert hot.whole().share_of(hot) == 1
    assert any(load["name"] == "fib" and load["lines"] for load in box.json("code"))
