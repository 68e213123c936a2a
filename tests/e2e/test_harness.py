"""The harness notices what the other tests rely on it to notice."""

import os

import pytest

from harness.sandbox import Sandbox
from harness.stage import tool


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
