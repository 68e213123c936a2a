"""When the recorder or its file comes to harm, the program runs on and what is good is kept."""

import random
import re
import resource
import signal
import time

import pytest

from harness.folded import Stacks
from harness.sandbox import isolated

pytestmark = pytest.mark.slow


def start_halves(box, *flags):
    recorder = box.start(*box.record_argv(box.stage.program("native"), "halves", flags=flags))
    recorder.wait_for_output("half")
    return recorder


def export(box, file):
    return box.jitbeacon("export", file, "--format", "folded", "--no-inline", status=None)


def test_after_kill_9_the_profile_opens_and_the_program_runs_on(box):
    recorder = start_halves(box)
    time.sleep(2)  # The promise is all but the last second.
    recorder.signal(signal.SIGKILL)
    assert recorder.wait().status == -signal.SIGKILL
    box.write("go", "")
    recorder.wait_for_output("done")
    assert box.machine_stacks().through("main", "first_half", "hot").total > 350
    assert export(box, box.profile).stderr != "", "the reader says that the file ends early"


def test_lost_samples_are_counted(box):
    recorder = start_halves(box, "-F", "10000")
    recorder.signal(signal.SIGSTOP)
    box.write("go", "")
    recorder.wait_for_output("done")
    recorder.signal(signal.SIGCONT)
    box.write("exit", "")
    result = recorder.wait()
    lost = box.json("report")["lost_samples"]
    assert result.status == 0
    assert "lost" in result.stderr
    assert lost > 1000
    assert lost + box.machine_stacks().total == pytest.approx(10000, rel=0.35)


# A little work that fits on the disk, then names that do not.
FILL = '"$0/native" chain; sleep 1.5; cd "$HOME"; "$0/minijit" -n 100000 -s 0.3; exit 7'


def assert_cut_short(box, result, cause):
    assert re.fullmatch(r"\d+ calls\n", result.stdout)
    assert cause in result.stderr
    assert box.machine_stacks().through("outer", "hot").total > 200


def test_on_a_full_disk_the_program_runs_on(box):
    script = """mkdir small; mount -t tmpfs -o size=32k tmpfs small
                "$@" || status=$?
                cp small/jitbeacon.jbp .; exit $status"""
    programs = box.stage.program("native").parent
    record = box.record_argv("sh", "-c", FILL, programs, flags=["-o", "small/jitbeacon.jbp"])
    assert_cut_short(box, box.run(*isolated(script, *record), status=7), "No space left")


def test_at_the_limit_of_file_size_the_program_runs_on(box):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (32768, resource.RLIM_INFINITY))

    command = ["sh", "-c", f"ulimit -f unlimited; {FILL}", box.stage.program("native").parent]
    command[2] = command[2].replace("exit 7", "exit 0")
    assert_cut_short(box, box.record(*command, preexec_fn=limit, status=0), "too large")


@pytest.fixture(scope="module")
def recording(module_box):
    """A file that was written in several parts, and its stacks."""
    script = '"$0" regions dump; sleep 1.2; "$0" memfd dump; sleep 1.2; "$0" once dump'
    module_box.record("sh", "-c", script, module_box.stage.program("jit"))
    return module_box.profile.read_bytes(), module_box.machine_stacks()


def read_damaged(box, data):
    result = export(box, box.write("damaged.jbp", data))
    assert result.status == 0, result.stderr
    offset = re.search(r"(?:offset|byte) ([\d,]+)", result.stderr)
    assert offset, f"the warning has no offset: {result.stderr!r}"
    return Stacks.parse(result.stdout), int(offset[1].replace(",", ""))


def test_a_torn_file_gives_what_is_good_and_the_offset(box, recording):
    data, whole = recording
    stacks, offset = read_damaged(box, data[:-100])
    assert 0 < offset <= len(data) - 100
    assert stacks.ending_in("region_.").counts == whole.ending_in("region_.").counts != {}


def test_a_damaged_file_gives_what_is_good_and_the_offset(box, recording):
    data, whole = recording
    stacks, offset = read_damaged(box, data[:-100] + b"\xaa" * 8 + data[-92:])
    assert 0 < offset <= len(data) - 92
    assert stacks.ending_in("region_.").counts == whole.ending_in("region_.").counts != {}


def test_no_damage_crashes_the_reader_or_passes_in_silence_or_misnames_a_sample(box, recording):
    data, whole = recording
    chance = random.Random(1)
    for attempt in range(60):
        at = chance.randrange(len(data))
        flipped = bytes([data[at] ^ 1 << chance.randrange(8)])
        damaged = data[:at] + flipped + data[at + 1 :] if attempt % 2 else data[:at]
        result = export(box, box.write("damaged.jbp", damaged))
        stacks = Stacks.parse(result.stdout)
        assert result.status in (0, 1), (at, result.stderr)
        assert result.stderr or stacks.counts == whole.counts, at
        for name in ("region_.", "in_memfd", "only"):
            assert stacks.ending_in(name).total <= whole.ending_in(name).total, at
