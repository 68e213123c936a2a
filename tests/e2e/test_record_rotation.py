"""record --every and --keep."""

import json
import re
import signal
import subprocess
from collections import Counter

import pytest

from harness.folded import Stacks
from harness.process import wait_until
from harness.running import WITHOUT_LEAK_CHECK, attach, start_running, stop_recorder
from harness.sandbox import isolated

both_samplers = pytest.mark.parametrize("sampler", ["perf", "ptrace"])
GENERATED = r"spin|\[generated code.*|\[unknown\]"


def periods(box):
    return sorted(path.name for path in box.dir.glob("jitbeacon-*Z.jbp"))


def merged(box, *flags):
    result = box.jitbeacon("export", *periods(box), "--format", "folded", *flags)
    assert "warning" not in result.stderr
    return Stacks.parse(result.stdout)


def wait_for_periods(box, count):
    seen = set()
    wait_until(lambda: seen.update(periods(box)) or len(seen) >= count, f"{count} files")


def start_server(box, *flags):
    recorder = box.start(*box.record_argv(box.stage.program("lasting"), "serve", flags=flags))
    recorder.wait_for_output("ready")
    return recorder


def assert_stands_alone(box, file):
    """Its code was announced, and first sampled, many periods before."""
    stacks = box.stacks(file=file)
    generated = stacks.ending_in(GENERATED)
    assert generated.through("main", "serve_requests", "spin").share_of(generated) > 0.95
    assert stacks.through("serve_requests", "work").total > 0  # An inlined call.
    assert "imul" in box.jitbeacon("annotate", file, "spin").stdout
    assert box.stacks("--thread", "lasting", file=file).total == stacks.total


@both_samplers
def test_each_file_stands_alone_and_only_the_newest_stay(box, sampler):
    recorder = start_server(box, "--every", "400ms", "--keep", "3", "--sampler", sampler)
    wait_for_periods(box, 6)
    box.write("stop", "")
    assert recorder.wait().status == 0
    assert box.files() == [*periods(box), "stop"]
    assert len(periods(box)) == 3
    assert_stands_alone(box, periods(box)[0])
    apart = sum((box.stacks(file=file).counts for file in periods(box)), Counter())
    assert merged(box).counts == apart


@both_samplers
def test_a_running_process_is_rotated_too(box, sampler):
    target = start_running(box, "serve", program=box.stage.program("lasting"))
    recorder = attach(box, target.pid, "--every", "0.4", "--keep", "2", "--sampler", sampler)
    wait_for_periods(box, 4)
    stop_recorder(recorder)
    assert len(periods(box)) == 2
    assert_stands_alone(box, periods(box)[0])


def test_no_sample_is_lost_or_repeated_at_a_boundary(box):
    minijit = [box.stage.program("minijit"), "-n", "50", "-r", "-s", "1.2"]
    box.record("time", "-f", "%U %S", "-o", "used", *minijit, flags=["--every", "100ms"])
    assert len(periods(box)) >= 5
    stacks = merged(box)
    used_ms = 1000 * sum(map(float, (box.dir / "used").read_text().split()))
    assert stacks.total == pytest.approx(used_ms, rel=0.1, abs=30)
    leaves = stacks.through("run_phase", "jit_outer").ending_in(r"(early|late)_\d+")
    assert leaves.share_of(stacks) > 0.9
    assert box.stacks(file=periods(box)[-2]).ending_in("early_.*").total == 0


@pytest.mark.parametrize("scenario", ["at-exit", "after-fork"])
def test_names_that_come_late_reach_the_earlier_files(box, scenario):
    box.record_isolated(box.stage.program("lasting"), scenario, flags=["--every", "300ms"])
    assert len(periods(box)) >= 3
    generated = merged(box).ending_in(GENERATED)
    assert generated.total > 100
    assert generated.ending_in("spin").total == generated.total
    first = box.json("report", file=periods(box)[0])
    whole = json.loads(box.jitbeacon("report", *periods(box), "--json").stdout)
    assert first["duration_ns"] < whole["duration_ns"] * 0.7


def test_each_file_has_the_calls_of_its_period(box):
    argv = box.record_argv(
        box.stage.program("calling"), "serve", flags=["--every", "200ms", "--trace", "timed"]
    )
    recorder = box.start(*argv, stdin=subprocess.PIPE, env=WITHOUT_LEAK_CHECK)
    for round_number in range(1, 4):
        wait_for_periods(box, len(periods(box)) + 3)
        recorder.popen.stdin.write(b"again\n")
        recorder.popen.stdin.flush()
        wait_until(lambda n=round_number: recorder.stdout.count("again is") == n, "the calls")
    recorder.popen.stdin.close()
    assert recorder.wait().status == 0
    calls = merged(box, "--metric", "calls").counts
    assert calls == {("before",): 5, ("serving",): 1, ("serving", "again"): 300}
    exports = [
        box.jitbeacon("export", file, "--format", "folded", "--metric", "calls", status=None).stdout
        for file in periods(box)[1:]
    ]
    counts = [int(n) for text in exports for n in re.findall(r"serving;again (\d+)", text)]
    assert sum(counts) == 300
    assert max(counts) <= 100


def test_only_our_own_files_are_deleted_and_only_once_the_command_runs(box):
    earlier = [f"jitbeacon-2020010{day}T000000.000Z.jbp" for day in (1, 2, 3)]
    others = ["jitbeacon.jbp", "jitbeacon-best.jbp", f"{earlier[0]}.bak", f"x{earlier[0]}"]
    others.append("jitbeacon-web-20200101T000000.000Z.jbp")
    for name in earlier + others:
        box.write(name, "")
    flags = ["--every", "1h", "--keep", "2"]
    broken = box.write("broken", "#!/no/such/shell\n", mode=0o755)
    before = box.files()
    box.record(broken, flags=flags, status=1)
    assert box.files() == before
    box.record("true", flags=flags)
    assert set(before) - set(box.files()) == set(earlier[:2])
    assert len(box.files()) == len(before) - 1


def test_the_suggested_pattern_fits_no_files_of_another_service(box):
    box.write("jitbeacon-web-20200101T000000.000Z.jbp", "")
    told = box.record("true", flags=["--every", "1h"]).stderr
    pattern = told.split("next: jitbeacon report ")[1].strip()
    [fitting] = box.dir.glob(pattern)
    assert fitting.stat().st_size


def test_a_file_that_has_taken_the_name_of_ours_is_not_deleted(box):
    recorder = start_server(box, "--every", "200ms", "--keep", "5")
    wait_for_periods(box, 1)
    taken = box.dir / periods(box)[-1]
    box.write("mine", "precious")
    (box.dir / "mine").replace(taken)
    wait_for_periods(box, 9)
    box.write("stop", "")
    assert recorder.wait().status == 0
    assert taken.read_text() == "precious"


def test_libraries_that_take_turns_at_one_address_are_named_in_every_file(box):
    plugins = [box.stage.program(f"swapped_{name}.so") for name in "ab"]
    box.record(box.stage.program("swapper"), *plugins, flags=["--every", "150ms"])
    stacks = merged(box)
    for name in "ab":
        leaves = stacks.ending_in(f"leaf_{name}")
        assert leaves.through("run", f"middle_{name}").total == leaves.total > 0


def test_no_file_is_claimed_when_none_could_be_written(box):
    argv = box.record_argv("true", flags=["--every", "1s"])
    result = box.run("sh", "-c", '(ulimit -f 0; exec "$@") 2>&1 | cat', "sh", *argv)
    assert "ulimit -f" in result.stdout
    assert "wrote" not in result.stdout


def test_a_killed_recorder_leaves_the_current_file_readable(box):
    recorder = start_server(box, "--every", "1h")

    def has_names():
        return periods(box) and box.stacks(file=periods(box)[0]).through("main", "spin").total

    wait_until(has_names, "samples in the file")
    recorder.signal(signal.SIGKILL)
    recorder.wait()
    assert has_names()


def test_a_full_disk_costs_its_periods_and_no_more(box):
    script = """mkdir small; mount -t tmpfs -o size=512k tmpfs small
                cat /dev/zero > small/filler || true
                "$@" 2> log &
                until grep -q 'No space left' log; do sleep 0.05; done
                rm small/filler
                until grep -q 'writing profiles again' log; do sleep 0.05; done
                touch stop; wait $!; cp small/* .; cat log >&2"""
    flags = ["--every", "300ms", "--keep", "4", "-o", "small"]
    argv = box.record_argv(box.stage.program("lasting"), "serve", flags=flags)
    result = box.run(*isolated(script, *argv))
    assert re.search(r"periods? (is|are) missing", result.stderr)
    assert merged(box).through("main", "spin").total > 0


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--keep", "3"], 2, "--every"),
        (["--every", "10ms"], 2, "at least"),
        (["--every", "soon"], 2, "expected a time"),
        (["--every", "5m", "-o", "missing/app.jbp"], 1, "No such file"),
        (["--every", "5m", "-o", "/dev/null"], 1, "a pipe or a device"),
    ],
)
def test_refusals_come_before_the_command_runs(box, flags, status, words):
    assert words in box.record("touch", "ran", flags=flags, status=status).stderr
    assert box.files() == []
