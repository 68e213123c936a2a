"""Compares `jitbeacon symbolize` with llvm-symbolizer at seeded random addresses.

usage: python3 agreement.py JITBEACON COUNT BINARY [WITH_SYMBOLS]
"""

import random
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

LLVM = ("llvm-symbolizer-19", "--output-style=GNU", "--no-debuginfod")
CLONE_SUFFIX = re.compile(r"(\.(cold|part|isra|constprop|lto_priv|llvm|localalias|\d+))*(@.*)?$")

Frame = tuple[str, str]  # The function, and "file:line".


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def random_addresses(binary: Path, count: int) -> str:
    text = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", output_of("readelf", "-SW", binary))
    assert text, f"{binary} has no code"
    start, size, chance = int(text[1], 16), int(text[2], 16), random.Random(1)
    return "".join(f"{start + chance.randrange(size):#x}\n" for _ in range(count))


def answers_in(output: str) -> list[list[Frame]]:
    """Of -afi. A place without a line counts as unknown, however the tool spells that."""
    answers = []
    for answer in re.split(r"^0x[0-9a-f]+\n", output, flags=re.MULTILINE)[1:]:
        lines = answer.splitlines()
        places = ["" if re.search(r":[0?]( \(.*)?$", place) else place for place in lines[1::2]]
        answers.append(list(zip(lines[::2], places, strict=True)))
    return answers


def symbol_addresses(binary: Path) -> dict[str, set[str]]:
    addresses = defaultdict(set)
    for line in output_of("nm", "--defined-only", binary).splitlines():
        words = line.split()
        addresses[CLONE_SUFFIX.sub("", words[-1])].add(words[0])
    return addresses


def agree(ours: list[Frame], theirs: list[Frame], symbols: dict[str, set[str]]) -> bool:
    """LLVM names the outermost function by a symbol, which may be a clone's or an alias. Where
    there is no source, it gives padding a name. It lacks the symbols of a debug file, which
    alone name a function that was merged with an identical one."""
    if ours[:-1] != theirs[:-1] or ours[-1][1] != theirs[-1][1]:
        return False
    our_name, their_name = (CLONE_SUFFIX.sub("", frames[-1][0]) for frames in (ours, theirs))
    is_alias = bool(symbols[our_name] & symbols[their_name])
    # GCC's DWARF has one name, C4 or D4, for the variants of a constructor or a destructor.
    is_alias |= our_name == re.sub(r"([CD])[012](?=[EIB])", r"\g<1>4", their_name)
    is_alias |= their_name == "??" and bool(symbols[our_name])
    has_no_source = len(ours) == 1 and not ours[0][1]
    return our_name == their_name or is_alias or (has_no_source and "??" in (our_name, their_name))


def differences(jitbeacon: Path, count: int, binary: Path, with_symbols: Path) -> list[str]:
    addresses = random_addresses(binary, count)
    ours = answers_in(output_of(jitbeacon, "symbolize", "-afie", binary, stdin=addresses))
    theirs = answers_in(output_of(*LLVM, "--no-demangle", "-afi", "-e", binary, stdin=addresses))
    assert any(len(frames) > 1 for frames in theirs), f"nothing is inlined in {binary}"
    symbols = symbol_addresses(with_symbols)
    return [
        f"{address}: {our_frames} against {their_frames}"
        for address, our_frames, their_frames in zip(addresses.split(), ours, theirs, strict=True)
        if not agree(our_frames, their_frames, symbols)
    ]


if __name__ == "__main__":
    found = differences(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[-1]))
    sys.exit("\n".join([f"{len(found)} differ", *found[:10]]) if found else 0)
