"""Running and timing commands, each trial in an empty directory that is also its home."""

import os
import resource
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

REPOSITORY = Path(__file__).resolve().parents[1]

# Without -o, perf writes its data to standard output when that is a pipe.
PERF_RECORD = ("perf", "record", "-g", "-o", "perf.data")

Command = Sequence[str | Path]
Figure = TypeVar("Figure")


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class Finished:
    """Times are those of time.perf_counter()."""

    stdout: str
    started: float
    first_output: float
    ended: float

    @property
    def ms(self) -> float:
        return 1000 * (self.ended - self.started)


@dataclass(frozen=True, order=True)
class Cost:
    ms: float  # Of processor time.
    mb: float  # At the peak.
    stdout: str


@dataclass(frozen=True)
class Trial:
    dir: Path

    def cost(self, command: Command) -> Cost:
        """A child of ours would start with our own peak of memory, so `time` starts it."""
        before_s = children_cpu_s()
        finished = self.run(["time", "--format=%M", "--output=peak", *command])
        peak_kib = int((self.dir / "peak").read_text())
        return Cost(1000 * (children_cpu_s() - before_s), peak_kib * 1024 / 1e6, finished.stdout)

    def median_cost(self, command: Command, repeats: int) -> Cost:
        return sorted(self.cost(command) for _ in range(repeats))[repeats // 2]

    def run(self, command: Command) -> Finished:
        # perf keeps a copy of every binary that it meets below HOME.
        env = os.environ | {"HOME": str(self.dir), "PERF_BUILDID_DIR": str(self.dir / ".debug")}
        with tempfile.TemporaryFile() as stderr:
            started = time.perf_counter()
            with subprocess.Popen(
                command,
                cwd=self.dir,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
            ) as process:
                assert process.stdout
                stdout = process.stdout.readline()
                first_output = time.perf_counter()
                stdout += process.stdout.read()
            ended = time.perf_counter()
            if process.returncode:
                stderr.seek(0)
                message = stderr.read().decode(errors="replace")
                raise BenchError(f"{shlex.join(map(str, command))} failed:\n{message}")
        return Finished(stdout.decode(errors="replace"), started, first_output, ended)


@dataclass(frozen=True)
class Bench:
    build: Path
    dir: Path
    forced_repeats: int | None
    only: str

    @property
    def jitbeacon(self) -> Path:
        return self.build / "jitbeacon"

    def program(self, name: str) -> Path:
        """minijit, or a program of tests/programs."""
        return self.build / "tests/programs/bin" / name

    def record(self, command: Command, *flags: str) -> Command:
        return [self.jitbeacon, "record", *flags, "--", *command]

    def medians(
        self, ours: Callable[[Trial], float], peer: Callable[[Trial], float], repeats: int
    ) -> tuple[float, float]:
        pairs = self.pairs(ours, peer, repeats)
        return statistics.median(p[0] for p in pairs), statistics.median(p[1] for p in pairs)

    def pairs(
        self, ours: Callable[[Trial], Figure], peer: Callable[[Trial], Figure], repeats: int
    ) -> list[tuple[Figure, Figure]]:
        """Takes turns, also at going first, so that a change in the load falls on both."""
        pairs = []
        for turn in range(self.forced_repeats or repeats):
            if turn % 2:
                peers_figure = self._try(peer)
                pairs.append((self._try(ours), peers_figure))
            else:
                pairs.append((self._try(ours), self._try(peer)))
        return pairs

    def _try(self, figure: Callable[[Trial], Figure]) -> Figure:
        with tempfile.TemporaryDirectory(dir=self.dir) as directory:
            return figure(Trial(Path(directory)))


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def perf_record(command: Command) -> Command:
    """At our frequency, and on the clock that jitdumps use."""
    return [*PERF_RECORD, "-F", "999", "-k", "mono", "--", *command]


def tools_directory() -> Path:
    """Where the packages from conda-forge are."""
    script = 'source scripts/common.sh; printf %s "$JITBEACON_TOOLS"'
    return Path(subprocess.check_output(["bash", "-c", script], cwd=REPOSITORY, text=True))
