import statistics
from collections.abc import Iterator

from measure import REPOSITORY, Bench, Command, Trial, perf_record, tools_directory
from results import Row, TimesBetter

TRANSPILE = """
const ts = require(process.argv[1]);
const source = require("fs").readFileSync(process.argv[1] + "/lib/_tsc.js", "utf8");
for (const end = Date.now() + 8000; Date.now() < end; )
    ts.transpileModule(source, { compilerOptions: { target: "es2015" } });
"""


def measure(bench: Bench) -> Iterator[Row]:
    """`report` on a perf.data and its jitdump, beside samply import"""
    samply = tools_directory() / "samply/bin/samply"
    commands: list[Command] = [
        [bench.jitbeacon, "report", "perf.data"],
        [samply, "import", "--save-only", "--unstable-presymbolicate", "perf.data"],
    ]
    node = ["node", "--perf-prof", "--interpreted-frames-native-stack"]
    workloads: dict[str, Command] = {
        "minijit": [bench.program("minijit"), "-f", "-n", "100000", "-s", "3"],
        "TypeScript": [*node, "-e", TRANSPILE, REPOSITORY / "node_modules/typescript"],
    }
    for name, workload in workloads.items():
        trial = Trial(bench.dir / f"perf-data-{name}")
        trial.dir.mkdir()
        trial.run(perf_record(workload))
        turns = [[trial.cost(c) for c in commands] for _ in range(bench.forced_repeats or 9)]
        for what, unit in (("time", "ms"), ("memory", "MB")):
            ours, peer = (
                statistics.median(getattr(turn[who], unit.lower()) for turn in turns)
                for who in (0, 1)
            )
            yield Row(f"report a perf.data, {name}, {what}", unit, ours, peer, TimesBetter(2))
