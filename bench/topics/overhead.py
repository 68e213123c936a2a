import os
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from measure import REPOSITORY, Bench, Command, Trial, perf_record
from results import Row, slowdown
from topics.size import our_sample_count, perf_sample_sizes

# Runs copies of a program side by side. Before and after, it prints the time and the processor
# time of each of the recorder's threads, so neither its start nor its last work is counted.
WRAPPER = """
mark() { echo "mark $(date +%s%N)" $(cut -d' ' -f1 /proc/$PPID/task/*/schedstat); }
mark
for copy in $(seq "$0"); do "$@" & copies="$copies $!"; done
for copy in $copies; do wait "$copy" || exit; done
mark
"""

# What jitbeacon turns on by itself. Without it perf would be recording no names.
NODE_NAMES = "NODE_OPTIONS=--perf-prof --interpreted-frames-native-stack"


@dataclass(frozen=True)
class Workload:
    command: Command
    allowed_percent: float
    perf_environment: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    cost: float  # Time for each unit of the program's work.
    recorder_us_per_sample: float


def parse(output: str, samples: int) -> Run:
    marks = [[int(word) for word in line.split()] for line in re.findall("(?m)^mark (.*)", output)]
    (started_ns, *before_ns), (ended_ns, *after_ns) = marks
    # minijit runs for a fixed time and counts its work. The others do a fixed amount.
    calls = sum(int(count) for count in re.findall(r"(?m)^(\d+) calls$", output))
    cost = 1 / calls if calls else ended_ns - started_ns
    return Run(cost, (sum(after_ns) - sum(before_ns)) / 1000 / samples)


def ours(bench: Bench, command: Command, trial: Trial) -> Run:
    output = trial.run(bench.record(command)).stdout
    return parse(output, our_sample_count(bench, trial))


def peer(command: Command, trial: Trial) -> Run:
    output = trial.run(perf_record(command)).stdout
    return parse(output, len(perf_sample_sizes(trial)))


def compare(bench: Bench, title: str, workload: Workload, copies: int) -> Iterator[Row]:
    command: Command = ["sh", "-c", WRAPPER, str(copies), *workload.command]
    with_names: Command = ["env", *workload.perf_environment, *command]
    pairs = bench.pairs(partial(ours, bench, command), partial(peer, with_names), repeats=21)
    costs = [(our_run.cost, peer_run.cost) for our_run, peer_run in pairs]
    yield slowdown(f"slower than under perf, {title}", costs, workload.allowed_percent)
    our_us, peer_us = (
        statistics.median(pair[side].recorder_us_per_sample for pair in pairs) for side in (0, 1)
    )
    yield Row("  recorder's processor time per sample", "us", our_us, peer_us, None)


def measure(bench: Bench) -> Iterator[Row]:
    """A program's speed while it is recorded, beside its speed under perf record -g"""
    minijit: Command = [bench.program("minijit"), "-s", "1"]
    typescript = REPOSITORY / "node_modules/typescript"
    tsc: Command = [typescript / "bin/tsc", "--noEmit", typescript / "lib/typescript.d.ts"]
    workloads = {
        "minijit": Workload([*minijit, "-f"], 1),
        "5,000 frames": Workload([*minijit, "-f", "-d", "5000"], 2),
        "TypeScript": Workload(["node", *tsc, "--target", "es2020"], 1, (NODE_NAMES,)),
    }
    for name, workload in workloads.items():
        yield from compare(bench, name, workload, 1)
        yield from compare(bench, f"{name}, all cores busy", workload, len(os.sched_getaffinity(0)))
