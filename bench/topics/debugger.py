import math
from collections.abc import Iterator, Sequence

from measure import REPOSITORY, Bench, BenchError, Command, Trial, children_cpu_s
from results import Row, TimesBetter

COUNT = 10_000
TARGET = 10
SOURCES = REPOSITORY / "tests/debuggers"


def under_gdb_s(trial: Trial, *command: object, limit_s: int = 3600) -> float:
    """Of GDB and the program together. GDB is killed when it has used `limit_s`."""
    gdb = ["gdb", "-nx", "-batch", "-return-child-result", "-ex=run", "--args"]
    before = children_cpu_s()
    try:
        trial.run(["prlimit", f"--cpu={limit_s}", *gdb, *map(str, command)])
    except BenchError:
        if children_cpu_s() - before < 0.95 * limit_s:
            raise
    return children_cpu_s() - before


def measure(bench: Bench) -> Iterator[Row]:
    """Processor time to register 10,000 functions under GDB, beside one image for each"""
    host, peer = bench.dir / "gdb-host", bench.dir / "gdb-peer"
    library: Command = [f"-I{REPOSITORY}/include", bench.build / "libjitbeacon.a"]
    trial = Trial(bench.dir)
    trial.run(["cc", "-O2", "-o", host, SOURCES / "host.c", *library])
    trial.run(["cc", "-O2", "-o", peer, SOURCES / "other_jit.c", "-DPEER"])

    ours_s = under_gdb_s(trial, host, "many", 0, COUNT)
    # The peer is quadratic and takes minutes, so it runs only until the target is settled.
    limit_s = math.ceil(ours_s * (TARGET + 1))
    peer_s = under_gdb_s(trial, peer, COUNT, limit_s=limit_s)
    note = "the peer was stopped unfinished" if peer_s >= 0.95 * limit_s else ""
    yield Row(
        "GDB: 10,000 functions, one at a time", "s", ours_s, peer_s, TimesBetter(TARGET), note
    )
    batch = ["begin", "many", 0, COUNT, "end"]
    scripts: dict[str, Sequence[object]] = {
        "1,000 functions, one at a time": ["many", 0, COUNT // 10],
        "10,000 functions in one batch": batch,
        "the same, and unloading each in a mixed order": [*batch, "free", 0, COUNT],
    }
    for title, script in scripts.items():
        yield Row(f"GDB: {title}", "s", under_gdb_s(trial, host, *script), None, None)
