"""The processes that outlive their parents."""

import ctypes
import os
import signal
from pathlib import Path

from harness.process import wait_until

PR_SET_CHILD_SUBREAPER = 36


def _children():
    lists = Path("/proc/self/task").glob("*/children")
    return {int(pid) for path in lists for pid in path.read_text().split()}


class Orphans:
    """While it is open they become our children, so that we learn how and whether they end."""

    def __enter__(self):
        self._others = _children()
        assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
        return self

    def __exit__(self, *_):
        while left := self.pids():
            for pid in left:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)

    def pids(self):
        return _children() - self._others

    def wait(self, timeout=60):
        """The status of each, by pid. Wait for the commands that you started first."""
        statuses = {}

        def have_all_ended():
            for pid in self.pids():
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    statuses[pid] = os.waitstatus_to_exitcode(status)
            return not self.pids()

        wait_until(have_all_ended, "the orphans to end", timeout)
        return statuses
