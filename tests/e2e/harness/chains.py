"""The chain workloads: how to run each, and what is known of its true stacks."""

import re
from dataclasses import dataclass

from harness.stage import tool

CHAIN_OUTPUT = re.compile(r"checksum=6274783 rounds=\d+ last=\d+\n")
PHP_JIT = ["-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=64M", "-dopcache.jit=tracing"]
SECONDS = "0.8"
GENERATED = r"\[(?:[\w.]+ )?generated code at 0x\w+\]"
HOT = "hot_[ab]"
ANY = "[^;]+"

# The suffix of each interpreter's script, and the flags that come before it.
SCRIPTS = {
    "escript": ["erl"],
    "guile": ["scm"],
    "julia": ["jl"],
    "luajit": ["lua"],
    "node": ["js"],
    "php": ["php", *PHP_JIT],
    "pypy3": ["py"],
    "python3.15": ["py"],
    "raku": ["raku"],
    "ruby": ["rb", "--yjit", "--yjit-call-threshold=1"],
    "sbcl": ["lisp", "--script"],
}


@dataclass(frozen=True)
class Truth:
    leaf: str  # Picks the samples in generated code.
    callers: str  # The frames just above that leaf, each followed by a semicolon.


def owned_by(runtime):
    return rf"\[{runtime} generated code at 0x\w+\]"


# An optimizing JIT may inline the chain, and a tracing one keeps it off the machine's stack.
TRUTHS = {
    "node": Truth(f"{HOT}|middle|outer", r"\(anonymous\);main;(outer;(middle;)?|middle;)?"),
    "python3.15": Truth(
        "_PyEval_EvalFrameDefault",
        "".join(f"{name};({ANY};){{3}}" for name in ("main", "outer", "middle")) + f"{HOT};",
    ),
    "php": Truth(HOT, "php_execute_script;zend_execute_scripts;zend_execute;"),
    "raku": Truth(f"{HOT}|middle|outer|main", f"__libc_start_call_main;{ANY};MVM_interp_run;"),
    "escript": Truth(f"chain.*:{HOT}/3", rf"\[own stack\];.*:outer/1;{ANY}:middle/1;"),
    "julia": Truth(HOT, "do_call;main;main;outer;middle;"),
    "guile": Truth(owned_by("Guile"), rf"scm_primitive_eval;scm_call_n;(\[libguile{ANY};){{2}}"),
    "dotnet": Truth(
        f"Chain::{HOT}.*", rf"Chain::Main{ANY};Chain::outer\(int32\);Chain::middle\(int32\);"
    ),
    "qemu": Truth(owned_by("QEMU"), f"main;cpu_loop;cpu_exec;{ANY};"),
    "pcre2": Truth(owned_by("PCRE2"), f"main;outer;middle;{HOT};pcre2_jit_match_8;{ANY};"),
}


def assert_whole(stacks):
    cut = stacks.where(lambda stack: stack[0] == "[cut]")
    assert cut.share_of(stacks) <= 0.01, f"of {stacks.total}, these are cut: {cut}"


def assert_start_is_whole_too(box):
    """Under the sanitizers the recorder lags at a runtime's start, and cuts what has changed."""
    if not box.stage.is_sanitized:
        assert_whole(box.stacks())


def hot_phase(box, *flags):
    """The stacks from the last three quarters of a chain's run. A runtime's start has callers of
    its own, and its share of the samples grows with the machine's load."""
    duration_s = box.json("report", "--limit", "1")["duration_ns"] / 1e9
    return box.stacks(*flags, "--from", f"{max(0, duration_s - 0.75 * float(SECONDS)):.3f}")


def assert_true_stacks(stacks, truth, at_least=0.97):
    """The few that may differ are the callers' own work, and the runtime's start."""
    assert_whole(stacks)
    hot = stacks.ending_in(truth.leaf)
    assert hot.total > 30, f"too few end in {truth.leaf}: {stacks}"
    others = hot.without(hot.called_by(truth.callers))
    assert others.share_of(hot) <= 1 - at_least, f"of {hot.total}, these differ: {others}"


def assert_three_to_one(stacks, hot_a="hot_a", hot_b="hot_b"):
    """5 points are 4 standard deviations of 1,200 samples. A starved run gets more room."""
    in_a, in_b = (stacks.through(name).total for name in (hot_a, hot_b))
    assert in_a + in_b > 200, f"too few are in the chain: {stacks}"
    room = max(0.05, 4 * (0.75 * 0.25 / (in_a + in_b)) ** 0.5)
    assert abs(in_a / (in_a + in_b) - 0.75) <= room, f"the split is {in_a} : {in_b}"


def assert_generated_code_is_named(stacks, hot):
    """The samples in `hot` are a part of those in generated code, so this asks for over 99%."""
    unnamed = stacks.ending_in(rf"{GENERATED}|\[(replaced|unnamed) code\]")
    assert unnamed.share_of(stacks.through(hot)) <= 0.01, unnamed


def libraries_of_code(box):
    return {load["library"] for load in box.json("code")}


class Chains:
    """Builds what a workload needs, once, in a box of its own."""

    def __init__(self, box):
        self._box = box

    def command(self, runtime, *flags):
        stage = self._box.stage
        name = runtime.split()[0]
        if script := SCRIPTS.get(name):
            suffix, *own_flags = script
            jit = ["env", "PYTHON_JIT=1"] if runtime.endswith("its JIT") else []
            workload = stage.workload(f"chain.{suffix}")
            return [*jit, tool(name), *own_flags, *flags, workload, SECONDS]
        inlining = ["-XX:-Inline"] if runtime.endswith("without inlining") else []
        commands = {
            "java": lambda: [tool("java"), *inlining, "-cp", self._java_classes(), "Chain"],
            "dotnet": lambda: [tool("dotnet"), self._dll()],
            "orc": lambda: [tool("lli-19"), self._bitcode()],
            "mcjit": lambda: [tool("lli-19"), "-jit-kind=mcjit", self._bitcode()],
            "qemu": lambda: [tool("qemu-x86_64"), stage.program("chain")],
            "pcre2": lambda: [stage.program("regex")],
        }
        return [*commands[name](), SECONDS]

    def _build(self, product, sources, *command, **options):
        if not (self._box.dir / product).exists():
            for name in sources:
                self._box.copy_in(self._box.stage.workload(name))
            self._box.run(*command, **options)
        return self._box.dir / product

    def _java_classes(self):
        return self._build("java", ["Chain.java"], tool("javac"), "-d", "java", "Chain.java")

    def _bitcode(self):
        clang = [tool("clang-19"), "-O2", "-g", "-emit-llvm", "-c", "chain.c"]
        return self._build("chain.bc", ["chain.c"], *clang)

    def _dll(self):
        return self._build(
            "out/Chain.dll",
            ["Chain.cs", "Chain.csproj", "nuget.config"],
            *(tool("dotnet"), "build", "-c", "Release", "-o", "out", "--disable-build-servers"),
            env={
                "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
                "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
                "TMPDIR": str(self._box.home),
            },
        )
