"""Options and fixtures of the end-to-end tests. docs/testing.md shows how to write one."""

import os
import re
import signal
import tempfile
from pathlib import Path

import pytest

from harness.chains import Chains
from harness.platforms import reason_to_skip
from harness.sandbox import Sandbox
from harness.stage import REPOSITORY, Stage, is_sanitized

MAX_DOUBTFUL_TESTS = 6
# A sanitizer's report, or a command that died of SIGILL, SIGABRT, SIGBUS, SIGFPE or SIGSEGV.
CERTAIN_FAULT = re.compile(r"(?m)^E .*(a sanitizer reported| gave -(4|6|7|8|11):)")


def pytest_configure():
    # A job in the background starts with these ignored, and would pass that on to every command.
    for number in (signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--build-dir",
        type=Path,
        default=REPOSITORY / "build",
        help="a build made with -DJITBEACON_TESTS=ON (default: build)",
    )
    parser.addoption(
        "--platform-dir",
        type=Path,
        help="take the library's hosts from this build of scripts/test-platforms",
    )
    parser.addoption(
        "--all", action="store_true", help="also run the tests that are slow or need more packages"
    )
    parser.addoption("--stress", action="store_true", help="give faults and scale their full size")
    parser.addoption("--seed", type=int, default=0, help="the first seed of the random kills")
    parser.addoption(
        "--doubtful",
        type=Path,
        metavar="FILE",
        help="list the failed tests there, if a stall of the machine could explain them all",
    )


def pytest_collection_modifyitems(config, items):
    left_out = {
        "extra": not config.getoption("--all"),
        "slow": not config.getoption("--all"),
        "once": is_sanitized(config.getoption("--build-dir")),
    }
    for marker in filter(left_out.get, left_out):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(marker)])
        items[:] = [i for i in items if not i.get_closest_marker(marker)]
    if platform := config.getoption("--platform-dir"):
        for item in items:
            if reason := reason_to_skip(platform.name, item.name):
                item.add_marker(pytest.mark.skip(reason))


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    failures = terminalreporter.stats.get("failed", []) + terminalreporter.stats.get("error", [])
    if (
        (path := config.getoption("--doubtful"))
        and exitstatus == pytest.ExitCode.TESTS_FAILED
        and len(failures) <= MAX_DOUBTFUL_TESTS
        and not any(CERTAIN_FAULT.search(failure.longreprtext) for failure in failures)
    ):
        path.write_text("".join(f"{name}\n" for name in {failure.nodeid for failure in failures}))


@pytest.fixture(scope="session")
def stage(pytestconfig):
    """The installed product and the programs to record, where any user can read them."""
    # Not in /tmp, so that a test can mount a private one over it.
    with tempfile.TemporaryDirectory(prefix="e2e-", dir="/var/tmp") as directory:
        build, platform = (
            pytestconfig.getoption(f"--{name}-dir") for name in ("build", "platform")
        )
        yield Stage(build.resolve(), Path(directory), platform and platform.resolve())


@pytest.fixture(scope="session")
def size(pytestconfig):
    """size(small, full) gives the second with --stress, and otherwise the first."""
    return lambda small, full: full if pytestconfig.getoption("--stress") else small


@pytest.fixture
def box(request, stage):
    """An empty directory in which to run commands as an ordinary user."""
    as_root = request.node.get_closest_marker("root") is not None
    if as_root and os.geteuid() != 0:
        pytest.skip("needs root")
    with Sandbox(stage, as_root=as_root) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def module_box(stage):
    """A box that a module's tests share, for a recording that several of them read."""
    with Sandbox(stage) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def chain(module_box):
    """Gives the command that runs a runtime's chain workload."""
    return Chains(module_box).command
