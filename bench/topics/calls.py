import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import REPOSITORY, Bench, BenchError, Command, Trial, tools_directory
from results import AtMost, Row, TimesBetter

ROUNDS = 5
CALLS_IN_ROUND = 1_000_000
PATTERNS = {
    "flat": ("flat", 1),
    "wide": ("wide", 1),
    "recursive": ("recursive", 1),
    "two threads": ("flat", 2),
}


@dataclass(frozen=True)
class Variant:
    command: Command
    count_calls: Callable[[Trial], int] | None = None


@dataclass(frozen=True)
class Cost:
    ns: float
    resident_kib: float
    disk_kib: float


def build_variants(bench: Bench) -> dict[str, Variant]:
    def compiled(name: str, *flags: str, compiler: str = "cc") -> Path:
        source = REPOSITORY / "bench/calls_time.c"
        Trial(bench.dir).run([compiler, "-O2", "-pthread", source, "-o", name, *flags])
        return bench.dir / name

    def count_ours(trial: Trial) -> int:
        (path,) = trial.dir.glob("*.calls")
        folded = trial.run([bench.jitbeacon, "export", path, "--format=folded", "--metric=calls"])
        return sum(int(line.split()[-1]) for line in folded.stdout.splitlines())

    def count_uftrace(trial: Trial) -> int:
        report = trial.run(["uftrace", "report", "--no-pager", "--output-fields=call"]).stdout
        return sum(int(line.split()[0]) for line in report.splitlines() if " traced_" in line)

    tracy = tools_directory() / "tracy"
    tracy_flags = ["-DWITH_TRACY", "-DTRACY_ENABLE", f"-I{tracy}/include/tracy", f"-L{tracy}/lib"]
    tracy_flags += [f"-Wl,-rpath,{tracy}/lib", "-lTracyClient"]
    with_tracy = compiled("tracy", *tracy_flags, compiler="c++")
    uftrace = ["uftrace", "record", "--no-libcall", "--no-event"]
    variants = {
        "bare": Variant([compiled("bare")]),
        "clock": Variant([compiled("clock", "-DWITH_CLOCK")]),
        # Its client listens and broadcasts, so it gets no network. Only a viewer could count zones.
        "tracy": Variant(["unshare", "--map-root-user", "--net", with_tracy]),
        "uftrace": Variant([*uftrace, compiled("mcount", "-pg")], count_uftrace),
    }
    for kind in ("static", "shared"):
        program = bench.build / f"bench/calls_time_{kind}"
        variants[f"off, {kind}"] = Variant(["env", "JITBEACON=", program])
        for mode in ("calls", "timed"):
            variants[f"{mode}, {kind}"] = Variant(["env", f"JITBEACON={mode}", program], count_ours)
    return variants


def run(bench: Bench, variant: Variant, pattern: str, threads: int, rounds: int = ROUNDS) -> Cost:
    with tempfile.TemporaryDirectory(dir=bench.dir) as directory:
        trial = Trial(Path(directory))
        output = trial.run([*variant.command, pattern, str(threads), str(rounds)]).stdout
        disk_bytes = sum(path.stat().st_blocks * 512 for path in trial.dir.rglob("*"))
        made = threads * rounds * CALLS_IN_ROUND
        if variant.count_calls and (counted := variant.count_calls(trial)) != made:
            raise BenchError(f"{variant.command} counted {counted} of {made} calls")
    ns, resident_kib = map(float, output.split())
    return Cost(ns, resident_kib, disk_bytes / 1024)


def added_ns(bench: Bench, variants: dict[str, Variant], title: str) -> dict[str, float]:
    """What each adds to a bare call. They take turns; noise only adds time, so the least counts."""
    times: dict[str, list[float]] = {name: [] for name in variants}
    for _ in range(bench.forced_repeats or 3):
        for name, variant in variants.items():
            rounds = 2 if name == "uftrace" else ROUNDS  # Its report is slow.
            times[name].append(run(bench, variant, *PATTERNS[title], rounds).ns)
    return {name: max(min(ns) - min(times["bare"]), 0.01) for name, ns in times.items()}


def measure(bench: Bench) -> Iterator[Row]:
    """jb_enter and jb_leave beside a Tracy zone, uftrace, and two readings of the clock"""
    variants = build_variants(bench)
    for title in PATTERNS:
        if bench.only not in title:
            continue
        ns = added_ns(bench, variants, title)
        uftrace, floor = f"uftrace {ns['uftrace']:.0f} ns", f"two rdtsc {ns['clock']:.1f} ns"
        timed_target = AtMost(round(ns["clock"] + 4, 1))
        for kind in ("static", "shared"):
            calls, timed, off = (ns[f"{mode}, {kind}"] for mode in ("calls", "timed", "off"))
            what = f"{title}, {kind} library"
            yield Row(f"calls: {what}", "ns", calls, ns["tracy"], TimesBetter(10), uftrace)
            yield Row(f"timed: {what}", "ns", timed, ns["tracy"], timed_target, floor)
            yield Row(f"off: {what}", "ns", off, None, AtMost(0.5))
    ours, tracy, on_disk = (
        run(bench, variants[name], "flat", 1) for name in ("timed, static", "tracy", "uftrace")
    )
    title = "5 million calls of one function"
    yield Row(f"{title}, memory", "KiB", ours.resident_kib, tracy.resident_kib, AtMost(976))
    yield Row(f"{title}, disk", "KiB", ours.disk_kib, on_disk.disk_kib, AtMost(976), "uftrace")
