import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import REPOSITORY, Bench, Command, Trial, tools_directory
from results import Row, slowdown

WORKLOADS = REPOSITORY / "tests/workloads"
IMPORTS = "import argparse, asyncio, decimal, email.parser, http.client, json, logging, unittest"
PHP = "php -dopcache.enable_cli=1 -dopcache.jit_buffer_size=64M -dopcache.jit=tracing"


@dataclass(frozen=True)
class Runtime:
    """Commands, in which {w} is the workloads, {r} the repository, {t} the tools, and {d} where
    `setup` ran."""

    chain: str  # Takes a number of seconds.
    start_up: str = ""  # By default, the chain's first round.
    setup: str = ""


RUNTIMES = {
    "Node": Runtime("node {w}/chain.js", "node {r}/node_modules/typescript/bin/tsc --version"),
    "Java": Runtime("java -cp {d} Chain", "javac -d . {w}/Chain.java", "javac -d . {w}/Chain.java"),
    ".NET": Runtime(
        "{t}/dotnet/lib/dotnet/dotnet {d}/out/Chain.dll",
        setup="cp {w}/Chain.cs {w}/Chain.csproj {w}/nuget.config . && "
        "DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "
        "{t}/dotnet/lib/dotnet/dotnet build -c Release -o out --disable-build-servers",
    ),
    "CPython": Runtime(
        "{t}/python/bin/python3.15 {w}/chain.py", f"{{t}}/python/bin/python3.15 -c '{IMPORTS}'"
    ),
    "CPython's JIT": Runtime(
        "env PYTHON_JIT=1 {t}/python/bin/python3.15 {w}/chain.py",
        f"env PYTHON_JIT=1 {{t}}/python/bin/python3.15 -c '{IMPORTS}'",
    ),
    "PyPy": Runtime("pypy3 {w}/chain.py", f"pypy3 -c '{IMPORTS}'"),
    "LuaJIT": Runtime(
        "luajit {w}/chain.lua", "sh -c 'luajit -bl /usr/share/luajit-*/jit/dis_x86.lua'"
    ),
    "PHP": Runtime(PHP + " {w}/chain.php"),
    "YJIT": Runtime(
        "{t}/ruby/bin/ruby --yjit --yjit-call-threshold=1 {w}/chain.rb",
        "{t}/ruby/bin/ruby --yjit {t}/ruby/bin/gem list",
    ),
    "MoarVM": Runtime("raku {w}/chain.raku"),
    "Erlang": Runtime("escript {w}/chain.erl"),
    "Julia": Runtime("{t}/julia/bin/julia {w}/chain.jl"),
    "SBCL": Runtime("sbcl --script {w}/chain.lisp"),
    "PostgreSQL": Runtime("{r}/bench/postgres.sh {d}", setup="{r}/bench/postgres.sh {d} init"),
    "LLVM": Runtime("lli-19 {d}/chain.bc", setup="clang-19 -O2 -g -emit-llvm -c {w}/chain.c"),
}


def time_per_round(command: Command, trial: Trial) -> float:
    (rounds,) = re.findall(r"rounds=(\d+)", trial.run(command).stdout)
    return 1 / int(rounds)


def time_to_exit(bench: Bench, command: Command, trial: Trial) -> float:
    """The program's own, without the recorder's start and its last work."""
    trial.run(command)
    report = trial.run([bench.jitbeacon, "report", "--json", "--limit", "1"]).stdout
    return float(json.loads(report)["duration_ns"])


def compare(bench: Bench, name: str, runtime: Runtime, tools: Path) -> Iterator[Row]:
    paths = {"w": WORKLOADS, "t": tools, "d": bench.dir, "r": REPOSITORY}
    places = {key: shlex.quote(str(path)) for key, path in paths.items()}
    Trial(bench.dir).run(["sh", "-c", runtime.setup.format(**places)])

    def both_ways(line: str) -> list[Command]:
        # Hardly any samples, whose cost is the subject of `overhead`.
        command = shlex.split(line.format(**places))
        return [bench.record(command, "-F", "9"), bench.record(command, "-F", "9", "--no-hints")]

    hinted, plain = (partial(time_per_round, way) for way in both_ways(f"{runtime.chain} 1"))
    yield slowdown(f"{name}, hot", bench.pairs(hinted, plain, repeats=11), 2)
    start_up = runtime.start_up or f"{runtime.chain} 0.0"
    hinted, plain = (partial(time_to_exit, bench, way) for way in both_ways(start_up))
    yield slowdown(f"{name}, starting", bench.pairs(hinted, plain, repeats=21), 10)


def measure(bench: Bench) -> Iterator[Row]:
    """What the hints and the adapter cost each runtime, beside record --no-hints"""
    tools = tools_directory()
    for name, runtime in RUNTIMES.items():
        if bench.only.lower() in name.lower():
            yield from compare(bench, name, runtime, tools)
