"""Running tests/programs/survivor.c, and judging how it fared."""

import re

from harness.process import wait_until

STATUS = 7
SAMPLERS = ["perf", "ptrace"]


def survivor(box, scenario, how, count=0):
    # A leak check needs ptrace for itself.
    prefix = ["env", "LSAN_OPTIONS=detect_leaks=0"] if box.stage.is_sanitized else []
    return [*prefix, box.stage.program("survivor"), scenario, how, count]


def pid_when_ready(process):
    """`process` is the survivor, or shares its standard output."""
    return int(wait_until(lambda: re.match(r"ready (\d+)\n", process.stdout), "the program")[1])


def assert_unharmed(stdout, status):
    assert re.fullmatch(r"ready \d+\ndone\n", stdout)
    assert status == STATUS
