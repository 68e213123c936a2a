import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import REPOSITORY, Bench, BenchError, children_cpu_s
from results import Row, TimesBetter, confidence, slowdown

EXAMPLE = REPOSITORY / "examples/learner"
DRIVER = str(EXAMPLE / "drive.py")
REAL = REPOSITORY / "bench/tunable/real"

# Each with the steps that take PyPy's defaults a few seconds, and the target.
MENDABLE = (
    (EXAMPLE / "queries.py", 250, TimesBetter(1.5)),
    (EXAMPLE / "invoices.py", 700, None),
)
UNMENDABLE = (EXAMPLE / "mandelbrot.py", 1400)
ALLOWED_PERCENT = 3
NOT_OURS = (
    ("lib2to3", REAL / "parse_python.py", 300),
    ("difflib", REAL / "diff_lines.py", 100),
    ("Pygments", REPOSITORY / "bench/highlight.py", 70),
)
IMPORT_AND_RUN = "import jitbeacon, runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], None, "
LAUNCHERS = {
    "package, imported": ("-c", IMPORT_AND_RUN + "'__main__')"),
    "package, with counts": ("-m", "jitbeacon"),
}


def pair(bench: Bench, program: Path, steps: int, launcher: tuple[str, ...]) -> tuple[float, float]:
    """Seconds of processor time for the whole process: ours, and with the defaults. Ours has the
    learner, or only the package if a launcher starts it.

    The two share one processor, so they take turns every few milliseconds and meet the same noise.
    """
    processor = str(max(os.sched_getaffinity(0)))
    pypy = ["taskset", "-c", processor, "pypy3"]
    learning = [DRIVER, str(program), str(steps)]
    defaults = [*learning, "--defaults"]
    env = os.environ | {
        "PYTHONPATH": str(bench.build / "python"),
        "PYTHONPYCACHEPREFIX": str(bench.dir),
    }
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    processes = [
        subprocess.Popen(pypy + each, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        for each in ([*launcher, *defaults] if launcher else learning, defaults)
    ]
    seconds, outputs = [], set()
    for process in processes:
        before = children_cpu_s()
        output, errors = process.communicate()
        if process.returncode:
            raise BenchError(f"{program} failed:\n{errors.decode(errors='replace')}")
        seconds.append(children_cpu_s() - before)
        outputs.add(output)
    if len(outputs) > 1:
        raise BenchError(f"the learner changed what {program} prints")
    return seconds[0], seconds[1]


def pairs(
    bench: Bench, program: Path, steps: int, launcher: tuple[str, ...] = ()
) -> list[tuple[float, float]]:
    pair(bench, program, 0, launcher)  # Writes the bytecode, as installing does.
    return [pair(bench, program, steps, launcher) for _ in range(bench.forced_repeats or 9)]


def comparison(title: str, costs: list[tuple[float, float]], target: TimesBetter | None) -> Row:
    ours, defaults = (1000 * statistics.median(side) for side in zip(*costs, strict=True))
    percents = [100 * (with_it / without - 1) for with_it, without in costs]
    note = f"{statistics.median(percents):+.1f}%, {confidence(percents)}"
    return Row(title, "ms", ours, defaults, target, note)


def measure(bench: Bench) -> Iterator[Row]:
    """Processor time with the example learner or the package alone, against PyPy's defaults"""
    for program, steps, target in MENDABLE:
        if bench.only in program.stem:
            yield comparison(f"learner: {program.stem}", pairs(bench, program, steps), target)
    program, steps = UNMENDABLE
    if bench.only in program.stem:
        costs = pairs(bench, program, steps)
        yield slowdown(f"learner: cost on {program.stem}", costs, ALLOWED_PERCENT)
    for title, program, steps in NOT_OURS:
        if bench.only in title:
            yield comparison(f"learner: {title}", pairs(bench, program, steps), None)
    for title, program, steps in (("mandelbrot", *UNMENDABLE), NOT_OURS[0]):
        for way, launcher in LAUNCHERS.items():
            if bench.only in way:
                yield comparison(f"{way}: {title}", pairs(bench, program, steps, launcher), None)
