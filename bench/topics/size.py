import json
import statistics
import struct
from collections.abc import Iterator
from functools import partial

from measure import REPOSITORY, Bench, Command, Trial, perf_record
from results import AtMost, Row

# See docs/jbp.md.
JBP_HEADER_BYTES = 12
JBP_BLOCK_HEADER = struct.Struct("<3xBI8x")
JBP_CODE_AND_NAME_BLOCKS = (2, 3, 4, 7)

PERF_DATA_SECTION = struct.Struct("<40xQQ")
PERF_RECORD_HEADER = struct.Struct("<I2xH")
PERF_RECORD_SAMPLE = 9


def our_bytes(bench: Bench, command: Command, trial: Trial) -> float:
    """Counts all of the file but code and names: stacks, threads and mappings too."""
    trial.run(bench.record(command))
    data = (trial.dir / "jitbeacon.jbp").read_bytes()
    counted, offset = len(data), JBP_HEADER_BYTES
    while offset < len(data):
        kind, payload_size = JBP_BLOCK_HEADER.unpack_from(data, offset)
        size = JBP_BLOCK_HEADER.size + payload_size
        counted -= size if kind in JBP_CODE_AND_NAME_BLOCKS else 0
        offset += size
    return counted / our_sample_count(bench, trial)


def our_sample_count(bench: Bench, trial: Trial) -> int:
    return int(json.loads(trial.run([bench.jitbeacon, "report", "--json"]).stdout)["samples"])


def perf_sample_sizes(trial: Trial) -> list[int]:
    data = (trial.dir / "perf.data").read_bytes()
    offset, section_size = PERF_DATA_SECTION.unpack_from(data)
    end = offset + section_size
    sizes: list[int] = []
    while offset < end:
        kind, size = PERF_RECORD_HEADER.unpack_from(data, offset)
        if kind == PERF_RECORD_SAMPLE:
            sizes.append(size)
        offset += size
    return sizes


def perf_bytes(command: Command, trial: Trial) -> float:
    """Counts its sample records alone."""
    trial.run(perf_record(command))
    return statistics.mean(perf_sample_sizes(trial))


def measure(bench: Bench) -> Iterator[Row]:
    """Bytes on disk for a sample, beyond code and names, beside perf record -g"""
    typescript = REPOSITORY / "node_modules/typescript"
    tsc: Command = [typescript / "bin/tsc", "--noEmit", "--target", "es2020"]
    workloads: dict[str, Command] = {
        "minijit": [bench.program("minijit"), "-f", "-s", "3"],
        "chain.js": ["node", REPOSITORY / "tests/workloads/chain.js", "3"],
        "TypeScript compiler": ["node", *tsc, typescript / "lib/typescript.d.ts"],
    }
    for name, command in workloads.items():
        ours, peer = bench.medians(
            partial(our_bytes, bench, command), partial(perf_bytes, command), repeats=3
        )
        yield Row(f"bytes per sample, {name}", "B", ours, peer, AtMost(16))
