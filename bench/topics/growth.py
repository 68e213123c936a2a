import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from measure import Bench, Command, Cost, Trial
from results import AtMost, Row

# A sort grows by 13 from a thousand to ten thousand, and the larger input leaves the caches.
ALLOWED_GROWTH = 20
# Less than this is within the noise of starting a command.
SHORTEST_MS = 3
# One miss in the caches costs more than this.
SHORTEST_NS = 30

FORMATS = "folded pprof speedscope firefox chrome callgrind sqlite svg elf jbp"
ON_PROFILE = (
    "report",
    "report --tree",
    "report --callers hot",
    "report --lines --json",
    "report --by thread",
    "code",
    "code --json",
    "annotate hot",
    "view -o out",
    "diff jitbeacon.jbp jitbeacon.jbp",
    "report jitbeacon.jbp jitbeacon.jbp.old",
    *(f"export --format {name} -o out" for name in FORMATS.split()),
)
ON_DUMP = ("check jit.dump", "code jit.dump", "symbolize -e jit.dump -f 0")
ON_CALLS = ("report --calls --tree", "report --paths hot", "report --allocations")
ON_PROCESS = ("stack -p PID", "code -p PID", "annotate -p PID hot", "ctl -p PID stats")


@dataclass(frozen=True)
class Shape:
    """One of bench/shapes.c."""

    small: int
    commands: tuple[str, ...]
    flags: tuple[str, ...] = ()
    # Their output has every frame of every stack, so it grows with the square of the depth.
    quadratic: tuple[str, ...] = ()


SHAPES = {
    "functions": Shape(10_000, ON_DUMP + ON_PROCESS),
    "recompiles": Shape(10_000, ON_DUMP + ON_PROCESS),
    "body": Shape(10_000, ON_DUMP + ON_PROCESS),
    "depth": Shape(300, ON_PROCESS, quadratic=("folded", "pprof", "speedscope")),
    "threads": Shape(100, ON_PROCESS),
    "processes": Shape(100, ()),
    "paths": Shape(10_000, ON_CALLS, ("--trace", "timed")),
}


def costs_of(bench: Bench, name: str, count: int) -> dict[str, Cost]:
    shape, trial = SHAPES[name], Trial(bench.dir / f"{name}-{count}")
    trial.dir.mkdir()
    program: Command = [bench.build / "bench/shapes", name, str(count)]

    def least(command: Command, repeats: int = 3) -> Cost:
        return min(trial.cost(command) for _ in range(bench.forced_repeats or repeats))

    recording = bench.record(program, "-F", "4999", *shape.flags)
    trial.run(recording)
    costs = {"record, with the program": least(recording, 1)}
    if ON_DUMP[0] in shape.commands:
        trial.run(["env", "JITBEACON=jitdump", *program])
        next(trial.dir.glob("jit-*.dump")).rename(trial.dir / "jit.dump")
    with subprocess.Popen([*program, "wait"], stdout=subprocess.PIPE) as live:
        try:
            assert live.stdout
            live.stdout.readline()
            for line in ON_PROFILE + shape.commands:
                costs[line] = least([bench.jitbeacon, *line.replace("PID", str(live.pid)).split()])
        finally:
            live.kill()
    return costs


def of_commands(bench: Bench, name: str) -> Iterator[Row]:
    shape = SHAPES[name]
    small, large = (costs_of(bench, name, shape.small * times) for times in (1, 10))
    for line, cost in large.items():
        growth = max(cost.ms / max(small[line].ms, SHORTEST_MS), cost.mb / small[line].mb)
        allowed = ALLOWED_GROWTH * (10 if any(word in line for word in shape.quadratic) else 1)
        note = f"{small[line].ms:.0f} to {cost.ms:.0f} ms, {small[line].mb:.0f} to {cost.mb:.0f} MB"
        yield Row(f"{name}: {line}", "x", growth, None, AtMost(allowed), note)


def of_library(bench: Bench) -> Iterator[Row]:
    def least(count: int) -> dict[str, float]:
        times: dict[str, list[float]] = {}
        for _ in range(bench.forced_repeats or 3):
            output = Trial(bench.dir).run([bench.build / "bench/library_growth", str(count)]).stdout
            for line in output.splitlines():
                ns, title = line.split(" ", 1)
                times.setdefault(title, []).append(float(ns))
        return {title: min(series) for title, series in times.items()}

    small, large = least(20_000), least(200_000)
    for title, ns in large.items():
        note = f"{small[title]:.0f} to {ns:.0f} ns a call"
        growth = 10 * ns / max(small[title], SHORTEST_NS)
        yield Row(title, "x", growth, None, AtMost(ALLOWED_GROWTH), note)


def measure(bench: Bench) -> Iterator[Row]:
    """How time and memory grow with ten times the input, for each command and library call"""
    for name in SHAPES:
        if bench.only in name:
            yield from of_commands(bench, name)
    if bench.only in "library":
        yield from of_library(bench)
