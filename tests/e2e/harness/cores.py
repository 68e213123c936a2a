"""Cores, from the kernel and from gcore."""

import resource
from pathlib import Path

import pytest

from harness.stage import tool

both_writers = pytest.mark.parametrize("writer", ["kernel", "gcore"])


def allow_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)


def dump_core(box, target, writer, fatal_signal):
    """`target` was started with allow_cores, and crashes once there is a file called "crash"."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if writer == "kernel" and (
        pattern != "core" or not resource.getrlimit(resource.RLIMIT_CORE)[1]
    ):
        pytest.skip("needs a kernel that writes cores to the current directory")
    if writer == "gcore":
        box.run(tool("gcore"), target.pid)
    else:
        box.write("crash", "")
        assert target.wait().status == -fatal_signal
    return next(box.dir.glob("core*"))
