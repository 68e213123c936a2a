import re
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from agreement import LLVM, differences, output_of, random_addresses
from measure import Bench, Command, Trial, tools_directory
from results import AtMost, Row, TimesBetter

COUNT = 100_000
LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")


def programs() -> dict[str, tuple[Path, Path]]:
    """Each binary, and the file that has its symbols."""
    tools = tools_directory()
    python, library = tools / "python/bin/python3.15", tools / "julia/lib/libstdc++.so.6"
    start, rest = re.findall(r"Build ID: (..)(\w+)", output_of("readelf", "-n", LIBC))[0]
    return {
        "libstdc++": (library, library),
        "CPython": (python, python),
        "libc": (LIBC, Path(f"/usr/lib/debug/.build-id/{start}/{rest}.debug")),
    }


def cost(command: Command, addresses: Path, trial: Trial) -> tuple[float, float]:
    """Milliseconds of processor time, and peak megabytes."""
    line = f"exec {shlex.join(map(str, command))} <{shlex.quote(str(addresses))} >/dev/null"
    measured = trial.cost(["sh", "-c", line])
    return measured.ms, measured.mb


def elapsed_ms(command: Command, trial: Trial) -> float:
    return trial.run(command).ms


def one_address(bench: Bench, name: str, binary: Path, address: str) -> Row:
    arguments: Command = ["-afi", "-e", binary, address]
    ours_ms, peer_ms = bench.medians(
        partial(elapsed_ms, [bench.jitbeacon, "symbolize", *arguments]),
        partial(elapsed_ms, ["addr2line", *arguments]),
        31,
    )
    return Row(f"symbolize one address in {name}", "ms", ours_ms, peer_ms, TimesBetter(1))


def tiny_program(directory: Path) -> Path:
    """So small that starting the tool is all of the cost."""
    source, binary = directory / "tiny.c", directory / "tiny"
    source.write_text("int main(void) { return 0; }\n")
    output_of("cc", "-g", "-o", binary, source)
    return binary


def measure(bench: Bench) -> Iterator[Row]:
    """Addresses to inlined calls, beside the better of addr2line and llvm-symbolizer"""
    for name, (binary, with_symbols) in programs().items():
        addresses = bench.dir / "addresses"
        addresses.write_text(random_addresses(binary, COUNT))
        flags: Command = ["-afi", "-e", binary]
        ours: Command = [bench.jitbeacon, "symbolize", *flags]
        pairs = [
            pair
            for peer in (["addr2line"], [*LLVM, "--no-demangle"])
            for pair in bench.pairs(
                partial(cost, ours, addresses), partial(cost, [*peer, *flags], addresses), repeats=3
            )
        ]
        for figure, (what, unit, ratio) in enumerate((("time", "ms", 3), ("memory", "MB", 2.5))):
            best = [min(pair[side][figure] for pair in pairs) for side in (0, 1)]
            title = f"symbolize 100,000 in {name}: {what}"
            yield Row(title, unit, best[0], best[1], TimesBetter(ratio))

        yield one_address(bench, name, binary, addresses.read_text().split()[0])
        found = differences(bench.jitbeacon, COUNT, binary, with_symbols)
        yield Row(f"answers in {name} unlike llvm-symbolizer's", "", len(found), None, AtMost(0))

    tiny = tiny_program(bench.dir)
    main = re.findall(r"(\w+) T main\n", output_of("nm", tiny))[0]
    yield one_address(bench, "a tiny program", tiny, f"0x{main}")
