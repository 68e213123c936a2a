from collections.abc import Iterator

from measure import Bench, Command, Trial
from results import Row

LOAD_RECORD = 0


def code_bytes_of(dump: bytes) -> bytes:
    """The code of every load in a jitdump, end to end."""
    at, pieces = int.from_bytes(dump[8:12], "little"), []
    while size := int.from_bytes(dump[at + 4 : at + 8], "little"):
        if int.from_bytes(dump[at : at + 4], "little") == LOAD_RECORD:
            start = dump.index(b"\0", at + 56) + 1
            pieces.append(dump[start : start + int.from_bytes(dump[at + 40 : at + 48], "little")])
        at += size
    return b"".join(pieces)


def silenced(*command: object) -> Command:
    return ["sh", "-c", '"$@" > /dev/null', "sh", *map(str, command)]


def measure(bench: Bench) -> Iterator[Row]:
    """Listing all of a jitdump of Node, against objdump on the same bytes"""
    Trial(bench.dir).run(["env", "-C", bench.dir, "node", "--perf-prof", "-e", ""])
    dump = next(bench.dir.glob("jit-*.dump"))
    blob = bench.dir / "code.bin"
    size = blob.write_bytes(code_bytes_of(dump.read_bytes()))
    ours = silenced(bench.jitbeacon, "annotate", dump, "--all")
    peer = silenced("objdump", "-D", "-b", "binary", "-m", "i386:x86-64", "-M", "intel", blob)
    ours_ms, peer_ms = bench.medians(
        lambda trial: trial.run(ours).ms, lambda trial: trial.run(peer).ms, repeats=5
    )
    note = f"{size / 1e6:.1f} MB of code"
    yield Row("annotate --all", "ms", ours_ms, peer_ms, None, note)
