"""The recorder and its target are killed at any moment. scripts/stress does it 1,000 times."""

import contextlib
import os
import random
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.chains import CHAIN_OUTPUT
from harness.orphans import Orphans
from harness.process import wait_until
from harness.survivor import SAMPLERS, STATUS, assert_unharmed, pid_when_ready, survivor

pytestmark = pytest.mark.slow

EARLIER = "an earlier profile"
NEVER_STARTED = 127
GENTLE = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]


@pytest.fixture
def orphans():
    with Orphans() as adopted:
        yield adopted


@pytest.fixture
def tmp(box):
    """The commands' TMPDIR."""
    path = box.home / "tmp"
    path.mkdir()
    box.env["TMPDIR"] = str(box.give(path))
    return path


def pytest_generate_tests(metafunc):
    is_stress, first = metafunc.config.getoption("--stress"), metafunc.config.getoption("--seed")
    for name, few, many in [("seed", 40, 960), ("runtime_seed", 3, 40)]:
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(first, first + (many if is_stress else few)))


@dataclass
class Trial:
    how: str
    flags: list
    victims: list
    signal: signal.Signals
    delay_s: float


def draw(seed, victims):
    chance = random.Random(seed)
    how = chance.choice(["library", "library", "dump"])
    flags = ["--sampler", chance.choice(SAMPLERS), "-F", chance.choice(["999", "4999"])]
    if how == "library" and chance.random() < 0.5:
        flags += ["--trace", chance.choice(["calls", "timed", "timeline"])]
    number = signal.SIGKILL if chance.random() < 0.6 else chance.choice(GENTLE)
    # As often in the recorder's first milliseconds as in its first tenths of a second.
    return Trial(how, flags, chance.choice(victims), number, 0.001 * 700 ** chance.random())


def strike(trial, pids):
    for victim in trial.victims:
        time.sleep(trial.delay_s if victim == trial.victims[0] else trial.delay_s % 0.01)
        with contextlib.suppress(ProcessLookupError):
            os.kill(pids[victim], trial.signal)


def assert_profiles_are_sound(box, is_whole):
    """The earlier profile is still there, and a new one opens."""
    old = box.dir / "jitbeacon.jbp.old"
    assert set(box.files()) <= {"go", "jitbeacon.jbp", old.name}
    assert (old if old.exists() else box.profile).read_text() == EARLIER
    if is_whole or (old.exists() and box.profile.exists()):
        warnings = box.jitbeacon("report").stderr
        assert "damaged" not in warnings
        assert not is_whole or ("end mark" not in warnings and "cut short" not in warnings)


def assert_nothing_is_left(box, tmp):
    """If all was killed at once, the next run tidies up. A directory may stay, if it is empty."""
    if list(tmp.iterdir()):
        box.record("true", flags=["-o", "/dev/null"])
    assert (list(tmp.glob("*/*")), box.left_in_tmp()) == ([], [])


def launch_trial(box, orphans, seed):
    everyone = [["recorder"]] * 3 + [["job"], ["target"], ["target", "recorder"]]
    trial = draw(seed, [*everyone, ["recorder", "target"]])
    print(trial)
    recorder = box.start(*box.record_argv(*survivor(box, "steady", trial.how), flags=trial.flags))
    target = pid_when_ready(recorder) if "target" in trial.victims else None
    strike(trial, {"recorder": recorder.pid, "job": -recorder.pid, "target": target})
    is_spared = trial.victims == ["recorder"] and trial.signal == signal.SIGKILL
    status = recorder.wait().status
    assert status == -trial.signal or (status == 1 and "before it started" in recorder.stderr)
    box.write("go", "")
    statuses = orphans.wait()
    if is_spared and recorder.stdout:
        assert_unharmed(recorder.stdout, statuses.pop(pid_when_ready(recorder)))
    if is_spared:
        assert set(statuses.values()) <= {0, NEVER_STARTED}
    has_lived = trial.victims == ["target"] or (trial.signal in GENTLE and recorder.stdout)
    assert_profiles_are_sound(box, is_whole=has_lived)


def attach_trial(box, orphans, seed):
    trial = draw(
        seed, [["recorder"]] * 3 + [["target"], ["target", "recorder"], ["recorder", "target"]]
    )
    print(trial)
    target = box.start(*survivor(box, "steady", trial.how))
    recorder = box.start(box.stage.jitbeacon, "record", *trial.flags, "-p", pid_when_ready(target))
    strike(trial, {"recorder": recorder.pid, "target": target.pid})
    result = recorder.wait()
    was_too_late = result.status == 1 and "target" in trial.victims
    was_killed = result.status == -trial.signal and "recorder" in trial.victims
    assert result.status == 0 or was_killed or was_too_late, result.stderr
    box.write("go", "")
    if "target" in trial.victims:
        assert target.wait().status == -trial.signal
    else:
        status = target.wait().status
        assert_unharmed(target.stdout, status)
    orphans.wait()
    assert_profiles_are_sound(box, is_whole=result.status == 0)


def test_a_kill_at_any_moment_harms_only_its_victim(box, tmp, orphans, seed):
    box.write("jitbeacon.jbp", EARLIER)
    (attach_trial if seed % 3 == 0 else launch_trial)(box, orphans, seed)
    assert_nothing_is_left(box, tmp)


@pytest.mark.extra
def test_a_runtime_outlives_its_recorder(box, tmp, orphans, chain, runtime_seed):
    runtimes = ["node", "pypy3", "luajit", "ruby", "python3.15", "java", "julia", "dotnet"]
    chance = random.Random(runtime_seed)
    command = [*chain(runtimes[runtime_seed % len(runtimes)])[:-1], "0.1"]
    left_by_build = box.left_in_tmp()
    box.write("jitbeacon.jbp", EARLIER)
    recorder = box.start(
        *box.record_argv(*command, flags=["--sampler", chance.choice(SAMPLERS)]),
        env={"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "JDK_JAVA_OPTIONS": "-XX:-UsePerfData"},
    )
    wait_until((box.dir / "jitbeacon.jbp.old").exists, "the runtime to start")
    time.sleep(0.002 * 100 ** chance.random())
    recorder.signal(signal.SIGKILL)
    recorder.wait()
    assert set(orphans.wait().values()) <= {0}, recorder.stderr
    assert CHAIN_OUTPUT.fullmatch(recorder.stdout)
    assert_profiles_are_sound(box, is_whole=False)
    assert list(tmp.iterdir()) == []
    # CPython may have been between marking its map as ours and making it.
    left = {path.suffix for path in box.left_in_tmp() if path not in left_by_build}
    assert left <= ({".map"} if command[0].name == "python3.15" else set())


def disk_taken_by_dump(pid):
    [dump] = [fd for fd in Path(f"/proc/{pid}/fd").iterdir() if "/jit-" in str(fd.readlink())]
    status = dump.stat()
    assert status.st_nlink == 0
    return status.st_blocks * 512, status.st_size


def has_unlinked_dump(pid):
    return "dump (deleted)" in Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.parametrize("ending", ["killed", "finished"])
def test_a_jit_that_outlives_its_recorder_does_not_fill_the_disk(box, tmp, orphans, ending):
    command = survivor(box, "flood", "private-dump", 200_000)
    if ending == "finished":
        command = ["sh", "-c", '"$@" & until [ -e leave ]; do sleep 0.01; done', "sh", *command]
    recorder = box.start(*box.record_argv(*command))
    pid = pid_when_ready(recorder)
    wait_until(lambda: has_unlinked_dump(pid), "the recorder to take the dump")
    recorder.signal(signal.SIGKILL) if ending == "killed" else box.write("leave", "")
    recorder.wait()
    wait_until(lambda: not list(tmp.iterdir()), "the directory to go")
    box.write("go", "")
    recorder.wait_for_output("flooded")
    assert disk_taken_by_dump(pid)[1] > 15e6
    wait_until(lambda: disk_taken_by_dump(pid)[0] < 2e6, "the dump to be freed", timeout=30)
    box.write("exit", "")
    assert orphans.wait()[pid] == STATUS


def test_the_next_run_removes_only_what_a_dead_recorder_has_left(box, tmp, orphans):
    def start(name):
        recorder = box.start(*box.record_argv(*survivor(box, "flood", "dump"), flags=["-o", name]))
        pid_when_ready(recorder)
        return recorder

    alive = start("alive.jbp")
    box.run("sh", "-c", 'cd "$TMPDIR"; mkdir -m 700 jitbeacon-master; touch jitbeacon-master/mine')
    box.run("sh", "-c", 'cd "$TMPDIR"; mkdir -m 700 ../ours; ln -s ../ours jitbeacon-linked')
    kept = set(tmp.iterdir())
    dead = start("dead.jbp")
    for child in Path(f"/proc/{dead.pid}/task/{dead.pid}/children").read_text().split():
        if Path(f"/proc/{child}/comm").read_text() == "jb-janitor\n":
            os.kill(int(child), signal.SIGKILL)
    dead.kill_group()
    [abandoned] = set(tmp.iterdir()) - kept
    box.run("cp", *abandoned.glob("in-use-*"), box.home / "ours")
    box.record("true")
    assert set(tmp.iterdir()) == kept
    assert len(list((box.home / "ours").iterdir())) == 1
    alive.kill_group()


def test_a_profile_that_was_cut_off_before_its_samples_does_not_blame_the_program(box):
    box.record(box.stage.program("native"), "chain")
    data = box.profile.read_bytes()
    box.profile.write_bytes(data[: data.index(b"jbB", data.index(b"jbB") + 1)])
    stderr = box.jitbeacon("report").stderr
    assert "stopped abruptly" in stderr
    assert "has no samples" in stderr
    assert "hardly used" not in stderr
