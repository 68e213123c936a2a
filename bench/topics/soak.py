import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import REPOSITORY, Bench, BenchError, Command, Trial
from results import AtMost, Row

PARTS = 5
KEPT_FILES = 6
PERIODS = 60
BLOCK_BYTES = 512
FREEING_STEP_MB = 2**20 / 1e6  # A jitdump is freed this much at a time.


@dataclass(frozen=True)
class Reading:
    resident_mb: float
    peak_mb: float
    disk_mb: float


def files_of(pid: int, directory: Path) -> Iterator[Path]:
    """Also those that are open and have no name, as a jitdump that is being consumed."""
    yield from directory.rglob("*")
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    for holder in (pid, *children):
        for link in Path(f"/proc/{holder}/fd").iterdir():
            if os.path.realpath(link).endswith(" (deleted)"):
                yield link


def read_recorder(pid: int, directory: Path) -> Reading | None:
    """None if something went away as it was read."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        files = {(s.st_dev, s.st_ino): s for s in map(Path.stat, files_of(pid, directory))}
    except OSError:
        return None
    mb = {key: int(kib) * 1024 / 1e6 for key, kib in re.findall(r"(\w+):\s+(\d+) kB", status)}
    disk_mb = sum(file.st_blocks for file in files.values()) * BLOCK_BYTES / 1e6
    return Reading(mb["VmRSS"], mb["VmHWM"], disk_mb) if "VmRSS" in mb else None


def watch(bench: Bench, seconds: float) -> list[list[Reading]]:
    """The readings of each part of the run."""
    flags = ("--every", f"{seconds / PERIODS:.3f}", "--keep", str(KEPT_FILES))
    churn: Command = ["node", REPOSITORY / "tests/workloads/churn.js", str(seconds)]
    parts: list[list[Reading]] = [[] for _ in range(PARTS)]
    started = time.monotonic()
    with subprocess.Popen(
        bench.record(churn, *flags),
        cwd=bench.dir,
        env=os.environ | {"TMPDIR": str(bench.dir)},
        stdout=subprocess.DEVNULL,
    ) as recorder:
        while recorder.poll() is None:
            part = int((time.monotonic() - started) / seconds * PARTS)
            if part < PARTS and (reading := read_recorder(recorder.pid, bench.dir)):
                parts[part].append(reading)
            time.sleep(min(1, seconds / 500))
    if recorder.returncode or not all(parts):
        raise BenchError(f"the recording failed or ended early, with status {recorder.returncode}")
    return parts


def check_names(bench: Bench) -> Iterator[Row]:
    """Each file is read alone. By the end, churn.js runs only functions named late_N."""
    files = sorted(bench.dir.glob("*.jbp"))
    yield Row("soak: files at the end", "", len(files), None, AtMost(KEPT_FILES))
    trial = Trial(bench.dir)
    worst = stale = lost = 0.0
    for file in files:
        folded = trial.run([bench.jitbeacon, "export", file, "--format", "folded"]).stdout
        rows = [line.rpartition(";")[2].rsplit(" ", 1) for line in folded.splitlines()]

        def count(prefix: str, rows: list[list[str]] = rows) -> int:
            return sum(int(samples) for leaf, samples in rows if leaf.startswith(prefix))

        unnamed = count("[generated") + count("[unknown") + count("[replaced")
        if file != files[-1] and not count("late_"):
            raise BenchError(f"{file.name} has no samples in the workload's functions")
        worst = max(worst, 100 * unnamed / max(1, unnamed + count("late_")))
        stale += count("early_")
        report = json.loads(trial.run([bench.jitbeacon, "report", file, "--json"]).stdout)
        lost += report["lost_samples"]
    yield Row("soak: unnamed in generated code, worst file", "%", worst, None, AtMost(1))
    yield Row("soak: samples with a stale name", "", stale, None, AtMost(0))
    yield Row("soak: samples lost", "", lost, None, AtMost(0))


def measure(bench: Bench) -> Iterator[Row]:
    """Memory and disk while churn.js is recorded with --every, for $SOAK_MINUTES or 30"""
    parts = watch(bench, 60 * float(os.environ.get("SOAK_MINUTES", "30")))
    memory = [statistics.median(reading.resident_mb for reading in part) for part in parts]
    disk = [statistics.median(reading.disk_mb for reading in part) for part in parts]
    figures = (("recorder's memory", memory, 0), ("disk in use", disk, FREEING_STEP_MB))
    for what, medians, step_mb in figures:
        for number, median in enumerate(medians, start=1):
            yield Row(f"soak: {what}, part {number} of {PARTS}", "MB", median, None, None)
        # In the first part, the caches and the set of files are still filling.
        middle = max(medians[1:3])
        allowed = AtMost(round(middle / 10 + step_mb, 1))
        growth = medians[-1] - middle
        yield Row(f"soak: {what}, growth since the middle", "MB", growth, None, allowed)
    yield Row("soak: recorder's peak memory", "MB", parts[-1][-1].peak_mb, None, AtMost(100))
    yield from check_names(bench)
