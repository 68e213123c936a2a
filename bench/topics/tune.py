import json
import shlex
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import REPOSITORY, Bench, BenchError, Command, Trial, children_cpu_s
from results import AtMost, Row

PROGRAMS = REPOSITORY / "bench/tunable"
RUNTIMES = {".py": "pypy3", ".lua": "luajit"}
RANDOM_TRIALS = 150
GUIDED_TRIALS = RANDOM_TRIALS // 5
HOPELESS_RUNS = 20


def programs_in(bench: Bench, group: str) -> list[Path]:
    paths = sorted(path for path in (PROGRAMS / group).iterdir() if path.suffix in RUNTIMES)
    return [path for path in paths if bench.only.lower() in f"{group}/{path.name}"]


def plain(program: Path) -> Command:
    return [RUNTIMES[program.suffix], program]


def tune(bench: Bench, program: Path, search: str, trials: int, seed: int = 1) -> Command:
    """The command that tune recommends: the plain one, if it claims no gain."""
    options = f"--json --fresh --time cpu --search {search} --trials {trials} --seed {seed}"
    run = Trial(bench.dir).run([bench.jitbeacon, "tune", *options.split(), "--", *plain(program)])
    result = json.loads(run.stdout)
    return shlex.split(result["command"]) if result["flags"] else plain(program)


def flags_of(command: Command) -> str:
    return " ".join(map(str, command[1:-1])) or "the defaults"


def remeasure(bench: Bench, commands: list[Command], repeats: int) -> list[float]:
    """Median milliseconds of each, on fresh runs that take turns, also at going first."""
    times: list[list[float]] = [[] for _ in commands]
    outputs = set()
    for turn in range(bench.forced_repeats or repeats):
        for place in range(len(commands)):
            index = (turn + place) % len(commands)
            before = children_cpu_s()
            outputs.add(Trial(bench.dir).run(commands[index]).stdout)
            times[index].append(1000 * (children_cpu_s() - before))
    if len(outputs) > 1:
        raise BenchError(f"tuning changed what {commands[0][-1]} prints")
    return [statistics.median(series) for series in times]


def against_random(bench: Bench, program: Path) -> Iterator[Row]:
    """A gain is the time saved."""
    guided = tune(bench, program, "guided", GUIDED_TRIALS)
    random = tune(bench, program, "random", RANDOM_TRIALS)
    default_ms, guided_ms, random_ms = remeasure(bench, [plain(program), guided, random], 15)
    yield Row(f"{program.name}, guided", "ms", guided_ms, default_ms, None, flags_of(guided))
    yield Row(f"{program.name}, random", "ms", random_ms, default_ms, None, flags_of(random))
    title = f"{program.name}, random's gain that guided lacks"
    if random == plain(program) or random_ms >= default_ms:
        yield Row(title, "%", 0, None, None, "the random search found no gain to compare with")
    else:
        lacking = 100 * (guided_ms - random_ms) / (default_ms - random_ms)
        yield Row(title, "%", lacking, None, AtMost(10))


def false_claims(bench: Bench, program: Path) -> Row:
    search = partial(tune, bench, program, "guided", GUIDED_TRIALS)
    winners = [search(seed) for seed in range(1, HOPELESS_RUNS + 1)]
    claims = [flags_of(winner) for winner in winners if winner != plain(program)]
    title = f"{program.name}, gains claimed in {HOPELESS_RUNS} runs"
    return Row(title, "", len(claims), None, AtMost(1), "; ".join(claims))


def against_defaults(bench: Bench, program: Path) -> Row:
    guided = tune(bench, program, "guided", GUIDED_TRIALS)
    default_ms, guided_ms = remeasure(bench, [plain(program), guided], 7)
    return Row(f"{program.name}, guided", "ms", guided_ms, default_ms, None, flags_of(guided))


def measure(bench: Bench) -> Iterator[Row]:
    """What tune gains in processor time, beside the defaults and a random search 5 times as long"""
    for program in programs_in(bench, "poor"):
        yield from against_random(bench, program)
    for program in programs_in(bench, "hopeless"):
        yield false_claims(bench, program)
    for program in programs_in(bench, "real"):
        yield against_defaults(bench, program)
