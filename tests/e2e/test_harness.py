"""The harness notices what the other tests rely on it to notice."""

import os
import subprocess
import sys

import pytest

from harness.sandbox import Sandbox
from harness.stage import REPOSITORY, tool


def test_commands_run_as_an_ordinary_user(box):
    assert box.run("id", "-u").stdout != "0\n"


def test_a_file_that_is_left_in_tmp_is_seen(box):
    path = box.run("mktemp", f"/tmp/jitbeacon-{os.getpid()}-XXXXXX").stdout.strip()
    box.remove_at_end(path)
    assert [str(left) for left in box.left_in_tmp()] == [path]


@pytest.mark.parametrize("fault", ["return ((char *)malloc(1))[n];", "return n << (31 + n);"])
def test_a_sanitizers_report_fails_a_test_whatever_the_exit_status(stage, fault):
    def run_faulty_program():
        with Sandbox(stage) as box:
            box.write("faulty.c", f"#include <stdlib.h>\nint main(int n, char **v) {{ {fault} }}")
            box.run(tool("gcc"), "-fsanitize=address,undefined", "faulty.c")
            box.start("sh", "-c", "./a.out; true").wait()

    with pytest.raises(AssertionError, match="a sanitizer reported"):
        run_faulty_program()


@pytest.mark.parametrize(
    ("message", "count", "is_listed"),
    [
        ("too few samples", 6, True),
        ("too few samples", 7, False),
        ("a sanitizer reported", 1, False),
        ("record gave -11:", 1, False),
    ],
)
def test_only_a_few_harmless_failures_may_be_repeated(tmp_path, message, count, is_listed):
    tests = (f"def test_{n}(): assert False, {message!r}\n" for n in range(count))
    (tmp_path / "test_it.py").write_text("".join(tests))
    command = [sys.executable, "-B", "-m", "pytest", "-p", "conftest", "--doubtful=list"]
    env = {"PYTHONPATH": str(REPOSITORY / "tests/e2e")}
    assert subprocess.run(command, cwd=tmp_path, env=env, check=False).returncode == 1
    assert (tmp_path / "list").exists() == is_listed
