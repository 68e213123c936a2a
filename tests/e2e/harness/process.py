"""A running command whose every wait has a deadline."""

import contextlib
import os
import signal
import subprocess
import time
from dataclasses import dataclass

import pytest

TIMEOUT_S = 120


def wait_until(is_done, what, timeout=TIMEOUT_S):
    """Returns the first true result of is_done()."""
    deadline = time.monotonic() + timeout
    while not (result := is_done()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(0.01)
    return result


@dataclass
class Result:
    status: int  # Negative for a death by that signal.
    stdout: str
    stderr: str


class Process:
    """Leads a session of its own. Output goes to files, so nothing blocks on a full pipe."""

    def __init__(self, argv, logs, **popen_options):
        self.argv = [str(argument) for argument in argv]
        self._stdout, self._stderr = logs
        with self._stdout.open("ab") as stdout, self._stderr.open("ab") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            self.popen = subprocess.Popen(
                self.argv, start_new_session=True, **(streams | popen_options)
            )
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return self._stdout.read_bytes().decode(errors="surrogateescape")

    @property
    def stderr(self):
        return self._stderr.read_bytes().decode(errors="surrogateescape")

    def wait_for_output(self, text):
        wait_until(lambda: text in self.stdout, f"{text!r} from {self.argv}")

    def signal(self, number):
        """Signals this process alone, and none of its children."""
        self.popen.send_signal(number)

    def wait(self, timeout=TIMEOUT_S):
        try:
            status = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            pytest.fail(f"{self.argv} still ran after {timeout} s:\n{self.stderr}")
        return Result(status, self.stdout, self.stderr)

    def kill_group(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait(TIMEOUT_S)
