"""The file that record writes, and the mistakes that it refuses before any work starts."""

import os
import re
import stat

import pytest

from harness.stage import tool


def test_the_summary_gives_samples_shares_and_the_next_step(box):
    result = box.record(box.stage.program("native"), "chain")
    assert result.stdout == ""
    assert re.search(rf"\b{box.machine_stacks().total} samples", result.stderr)
    assert re.search(r"[\d.]+% named", result.stderr)
    assert re.search(r"[\d.]+% whole stacks", result.stderr)
    assert "jitbeacon report" in result.stderr


def test_the_profile_is_private_and_the_only_file_left(box):
    box.record("true", umask=0)
    assert stat.S_IMODE(box.profile.stat().st_mode) == 0o600
    assert (box.files(), box.left_in_tmp()) == (["jitbeacon.jbp"], [])


def test_an_existing_profile_is_kept_as_old(box):
    for _ in range(3):
        earlier = box.profile.read_bytes() if box.profile.exists() else None
        box.record("true")
    assert box.files() == ["jitbeacon.jbp", "jitbeacon.jbp.old"]
    assert (box.dir / "jitbeacon.jbp.old").read_bytes() == earlier != box.profile.read_bytes()


def test_a_profile_that_replaces_a_public_file_is_private(box):
    box.write("out.jbp", "earlier", mode=0o666)
    box.record("true", flags=["-o", "out.jbp"])
    assert stat.S_IMODE((box.dir / "out.jbp").stat().st_mode) == 0o600
    assert (box.dir / "out.jbp.old").read_text() == "earlier"


def test_the_profile_stands_alone(box):
    box.copy_in(box.stage.program("jit"))
    box.record("./jit", "once", "dump")
    before = box.machine_stacks()
    box.run("sh", "-c", "rm -r jit dump-*")
    assert box.machine_stacks().counts == before.counts
    assert before.through("main", "only").total > 200


def assert_one_message(result, *words):
    """A message is a line that names the cause, and perhaps one with the next step."""
    lines = result.stderr.splitlines()
    assert result.stdout == ""
    assert 1 <= len(lines) <= 2, result.stderr
    assert all(word in lines[0] for word in words), result.stderr


@pytest.mark.parametrize("command", ["no-such-program", "./missing", "./plain", "./bad", "/usr"])
def test_a_command_that_cannot_run_gets_one_message_and_keeps_the_profiles(box, command):
    box.write("plain", "#!/bin/sh\n")
    box.write("bad", "#!/no/such/interpreter\n", mode=0o755)
    box.write("jitbeacon.jbp", "earlier")
    box.write("jitbeacon.jbp.old", "earliest")
    before = box.files()
    assert_one_message(box.record(command, status=1), command)
    assert (box.files(), box.left_in_tmp()) == (before, [])
    assert box.profile.read_text() == "earlier"
    assert (box.dir / "jitbeacon.jbp.old").read_text() == "earliest"


@pytest.mark.parametrize(
    ("output", "cause"),
    [("missing/out.jbp", "No such file"), ("locked/out.jbp", "denied"), ("locked", "directory")],
)
def test_an_unwritable_output_gets_one_message_and_runs_nothing(box, output, cause):
    box.run("sh", "-c", "mkdir locked; echo earlier >locked/out.jbp; chmod 555 locked")
    assert_one_message(box.record("touch", "ran", flags=["-o", output], status=1), output, cause)
    assert (box.files(), box.left_in_tmp()) == (["locked", "locked/out.jbp"], [])
    assert (box.dir / "locked/out.jbp").read_text() == "earlier\n"


@pytest.mark.parametrize("flags", [["-F", "0"], ["-F", "fast"], ["--sampler", "x"], ["--what"]])
def test_wrong_usage_runs_nothing(box, flags):
    box.record("touch", "ran", flags=flags, status=2)
    assert box.files() == []


def test_a_pipe_given_as_the_output_is_not_renamed(box):
    os.mkfifo(box.dir / "pipe")
    box.give(box.dir / "pipe")
    box.start("sh", "-c", "cat pipe >/dev/null")
    box.record("true", flags=["-o", "pipe"], status=None, timeout=30)
    assert box.files() == ["pipe"]
    assert (box.dir / "pipe").is_fifo()


def test_node_prints_the_same_in_a_read_only_directory(box):
    box.dir.chmod(0o555)
    profile = box.home / "out.jbp"
    result = box.record(tool("node"), box.stage.workload("chain.js"), "0.5", flags=["-o", profile])
    assert re.fullmatch(r"checksum=6274783 rounds=\d+ last=\d+\n", result.stdout)
    assert box.machine_stacks(file=profile).through("main", "main|outer|middle|hot_.").total > 0
