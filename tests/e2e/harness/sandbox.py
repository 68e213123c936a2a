"""A fresh directory and an ordinary user for one test."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.folded import Stacks
from harness.process import TIMEOUT_S, Process
from harness.stage import SYSTEM_PATH

NOBODY = 65534
PROFILE = "jitbeacon.jbp"
TMP = Path("/tmp")
PROFILING_FILE = re.compile(r"perf.*\.map|jit-.*\.dump|\.?jitbeacon.*|\.debug")
# GCC's UBSan ignores log_path when ASan is linked too, so standard error is searched as well.
SANITIZER_REPORT = re.compile(r": runtime error: |ERROR: \w+Sanitizer")


def assert_no_sanitizer_report(text):
    assert not SANITIZER_REPORT.search(text), f"a sanitizer reported:\n{text}"


def isolated(script, *arguments):
    """The command that runs a shell script as pid 1, with its own mounts and an empty /tmp."""
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--kill-child", "--mount-proc"]
    return [*unshare, "sh", "-ec", f"mount -t tmpfs tmpfs /tmp\n{script}", "sh", *arguments]


class Sandbox:
    """Runs commands in `dir` with a bare environment, and ends them all when it closes."""

    def __init__(self, stage, as_root=False):
        self.stage = stage
        self._base = Path(tempfile.mkdtemp(prefix="box-", dir=stage.dir))
        self._processes = []
        self._outside = []
        self._tmp_before = set(TMP.iterdir())
        self._identity = {}
        if os.geteuid() == 0:
            # A group that nobody else has tells our files in /tmp from those of other programs.
            user = 0 if as_root else NOBODY
            self._identity = {"user": user, "group": 10**6 + os.getpid(), "extra_groups": []}
        self.give(self._base)
        self.dir, self.home, self._logs = (self._base / n for n in ("work", "home", "logs"))
        for directory in (self.dir, self.home, self._logs):
            directory.mkdir()
            self.give(directory)
        self.profile = self.dir / PROFILE
        self.env = {
            "PATH": SYSTEM_PATH,
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "ASAN_OPTIONS": f"log_path={self._logs}/sanitizer",
            "UBSAN_OPTIONS": f"log_path={self._logs}/sanitizer:print_stacktrace=1",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill_group()
        try:
            self._check_sanitizers()
        finally:
            ours = self._outside + (self.left_in_tmp() if self._identity else [])
            subprocess.run(["chmod", "-R", "u+rwX", self._base], check=False, timeout=TIMEOUT_S)
            subprocess.run(["rm", "-rf", self._base, *ours], check=True, timeout=TIMEOUT_S)

    def give(self, path):
        """Makes `path` belong to the user who runs the commands."""
        if self._identity:
            os.lchown(path, self._identity["user"], self._identity["group"])
        return path

    def write(self, name, content, mode=0o644):
        path = self.dir / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return self.give(path)

    def copy_in(self, source):
        return self.give(Path(shutil.copy(source, self.dir)))

    def files(self):
        """All that is in `dir`, at any depth."""
        return sorted(str(path.relative_to(self.dir)) for path in self.dir.rglob("*"))

    def left_in_tmp(self):
        """What the commands have left in /tmp. Without root, only what profiling might leave."""
        return sorted(filter(self._is_ours, set(TMP.iterdir()) - self._tmp_before))

    def start(self, *argv, env=None, **popen_options):
        """`env` adds to the environment. Other options are those of subprocess.Popen."""
        logs = [self._logs / f"{len(self._processes)}.{stream}" for stream in ("out", "err")]
        for log in logs:
            log.touch()
            self.give(log)
        options = {"cwd": self.dir, "env": self.env | (env or {})} | self._identity
        argv = self.stage.command_for(argv)
        self._processes.append(Process(argv, logs, **(options | popen_options)))
        return self._processes[-1]

    def run(self, *argv, status=0, timeout=TIMEOUT_S, **options):
        """Fails unless the command ends with `status`; None accepts any."""
        result = self.start(*argv, **options).wait(timeout)
        self._check_sanitizers()
        assert status in (None, result.status), f"{argv} gave {result.status}:\n{result.stderr}"
        return result

    def jitbeacon(self, *arguments, **options):
        return self.run(self.stage.jitbeacon, *arguments, **options)

    def record_argv(self, *command, flags=()):
        return [self.stage.jitbeacon, "record", *flags, "--", *command]

    def record(self, *command, flags=(), **options):
        return self.run(*self.record_argv(*command, flags=flags), **options)

    def record_isolated(self, *command, flags=(), **options):
        """Records with a private /tmp, for a program that would leave its perf map there."""
        return self.run(*isolated('"$@"', *self.record_argv(*command, flags=flags)), **options)

    def stacks(self, *flags, file=PROFILE):
        return Stacks.parse(self.jitbeacon("export", file, "--format", "folded", *flags).stdout)

    def machine_stacks(self, *flags, file=PROFILE):
        """The frames that the unwinder found, without the calls that are inlined in them."""
        return self.stacks("--no-inline", *flags, file=file)

    def json(self, command, *flags, file=PROFILE):
        return json.loads(self.jitbeacon(command, file, "--json", *flags).stdout)

    def remove_at_end(self, path):
        """For a file outside `dir` that the test makes, or has a command make."""
        self._outside.append(path)
        return path

    def _is_ours(self, path):
        try:
            status = path.lstat()
        except FileNotFoundError:
            return False
        if self._identity:
            return status.st_gid == self._identity["group"]
        return status.st_uid == os.geteuid() and PROFILING_FILE.fullmatch(path.name)

    def _check_sanitizers(self):
        for log in self._logs.iterdir():
            if log.suffix != ".out":
                assert_no_sanitizer_report(log.read_text(errors="replace"))
