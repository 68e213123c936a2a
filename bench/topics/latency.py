from collections.abc import Iterator

from measure import Bench, BenchError, Command, Finished, Trial, perf_record
from results import Row, TimesBetter


def naming_the_code(report: Finished) -> Finished:
    if "early_" not in report.stdout:
        raise BenchError(f"a report names no generated function:\n{report.stdout[:2000]}")
    return report


def measure(bench: Bench) -> Iterator[Row]:
    """Time from a program's end to its printed report, beside perf inject and perf report"""
    minijit: Command = [bench.program("minijit"), "-f", "-n", "100000", "-s", "3"]

    def ours(trial: Trial) -> float:
        # minijit prints its one line as it exits. What the recorder does after that counts.
        program_end = trial.run(bench.record(minijit)).first_output
        return 1000 * (naming_the_code(trial.run([bench.jitbeacon, "report"])).ended - program_end)

    def peer(trial: Trial) -> float:
        trial.run(perf_record(minijit))
        inject = trial.run(["perf", "inject", "--jit", "-i", "perf.data", "-o", "jit.data"])
        report = trial.run(["perf", "report", "--stdio", "-i", "jit.data"])
        return inject.ms + naming_the_code(report).ms

    figures = bench.medians(ours, peer, repeats=3)
    yield Row("end to report, 100,000 functions", "ms", *figures, TimesBetter(100))
