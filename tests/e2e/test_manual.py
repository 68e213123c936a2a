"""Follows each page of the manual as a reader would: its blocks in order, in one directory."""

import re
import signal
import socket
from dataclasses import replace

import pytest

from harness import fragments
from harness.furniture import Furniture
from harness.manual import PAGES, README, SHELLS

pytestmark = [pytest.mark.extra, pytest.mark.once]

# Each key is a pattern that is looked for in a command, or in the whole of another kind of block.
NOT_RUN = {
    "^scripts/(demo|test)": "it installs packages and builds the project, and runs this test",
    "^ctest | -m pytest ": "it runs the tests, this one too",
    "build/tests/stepping/": "ctest runs the single-step test",
    r"^cmake -S \. -B build": "it builds the project, as was done for this test",
    r"^cmake --(build|install) |^scripts/amalgamate|vendor\b|jitbeacon::": (
        "test_install.py installs, and takes the library in each way"
    ),
    "^scripts/install-packages|apt install": "scripts/check-fresh-debian installs the package",
    "tests/fuzz/fuzz ": "it needs the build with sanitizers, where ctest runs the same program",
    r"^scrape_configs:|^pyroscope\.scrape": "Debian packages neither Parca nor Alloy",
    "vtune -collect|operf ": "Debian packages neither VTune nor oprofile",
    r"\[SWITCH\]": "a pattern for a code generator; test_duo_calls.py runs what Duo makes of it",
    " -m pip install ": "test_python_package.py installs the package",
    "^SELECT |^WITH ": "test_sqlite.py runs the queries",
    r"def test_\w+\(box": "it needs this suite's fixtures, so it has a test of its own below",
    "class Patient": "test_learner.py runs it",
}
# Commands that are shown in order to fail, and their status.
FAILS = {
    r"^\./first": 128 + signal.SIGSEGV,
    "check jit-13747": 1,
    "--crash-traces": 128 + signal.SIGSEGV,
    "guest.bc crash": 128 + signal.SIGILL,
}
# Commands that go on running, and what tells that they are ready for the next.
RUNS_ON = {
    "(duo|-m jitbeacon) .*&$": "jitbeacon ctl -p $! --json | jq -e '.knobs | length > 5'",
    r"^jitbeacon record --serve \d+ -p": "echo > /dev/tcp/127.0.0.1/6060",
    "postgres -D": "grep ready data/postmaster.pid",
}
# All that is changed in a command, but for pids, ports and the prefix: it is kept short.
REPLACED = {
    r"--duration \d+": "--duration 0.3",
    r"(top -p \d+ --json) -d 5": r"\1 -d 0.3",
    r"(top -p \d+) +#.*": r"\1 -d 0.3 -c 1",
    r"\?seconds=\d+": "?seconds=1",
    "tune -- ": "tune --trials 1 -- ",
    r"(drive\.py \S+) 250": r"\1 5",
    r"(\$jit guest\.bc)$": r"\1 0.2",
    r"(-- \S+/duo chain\.duo)$": r"\1 5000",
    r"(--counters orchard\.duo)$": r"\1 1",
    "annotate NAME": "annotate inner",
}
# These end with 0 whatever they find, so they must also print something.
PRINTS = {
    "break inner": r"#0 +inner (?s:.*)#1 .* parse ",
    "break middle": r"#0 +middle (?s:.*)#1 .* outer ",
    "add-symbol-file": r"#1 .* parse .*\n#2 .* main (?s:.*)frame #2.* my-jit`main",
    "perf annotate --stdio": "hot_a",
    "go tool pprof 'http": "Total samples = ",
}
SHELL_PRELUDE = """
set -e -o pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
"""


def look_up(table, text):
    return next((value for key, value in table.items() if re.search(key, text, re.M)), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def units(block):
    return block.commands if block.language in SHELLS else [block.text]


def runnable(block):
    return [unit for unit in units(block) if block.language and not look_up(NOT_RUN, unit)]


def as_shell(command):
    status, is_ready = look_up(FAILS, command), look_up(RUNS_ON, command)
    for pattern, replacement in REPLACED.items():
        command = re.sub(pattern, replacement, command)
    if status:
        return f"status=0; {{ {command}\n}} || status=$?; test $status = {status}"
    if is_ready:
        job = re.sub(r"\s*(&|\s#.*)$", "", command)
        return f"{job} &\nuntil {{ {is_ready}; }} &>/dev/null; do kill -0 $!; sleep 0.1; done"
    return command


class Reader:
    """Has a method for each language of block, which returns what the block printed."""

    def __init__(self, box, furniture):
        self._box = box
        self._furniture = furniture
        self._python = ""
        furniture.move_into(box)

    def follow(self, block):
        assert hasattr(self, block.language), f"{block.place} is neither run nor in NOT_RUN"
        return getattr(self, block.language)(block)

    def sh(self, block):
        script = "\n".join(map(as_shell, runnable(block)))
        self._furniture.add_for(self._box, script)
        is_live = re.search(r"-p (4242|PID)\b", script)
        pid = self._furniture.start_my_jit(self._box) if is_live else self._furniture.recorded_pid
        script = re.sub(r"\b4242\b|(?<=-p )PID\b", str(pid), script)
        script = re.sub(r"\b6060\b", str(free_port()), script)
        printed = self._run(block, "bash", "-c", SHELL_PRELUDE + self._relocated(script))
        for command, expected in PRINTS.items():
            assert command not in block.text or re.search(expected, printed), block.place
        return printed

    console = sh

    def ini(self, block):
        """Runs the command of a systemd unit."""
        command = re.search("(?m)^ExecStart=(.*)", block.text)[1]
        command = re.sub("/usr/bin/|/srv/app/", "", command)
        return self.sh(replace(block, language="sh", text=f"STATE_DIRECTORY=.\n{command}"))

    def c(self, block):
        if "int main(" in block.text:  # The page goes on to build and run it.
            self._box.write("first.c", block.text)
            return self._compile(block, "cc", "first.c")
        return self._run_fragment(block, "cc", "fragment.c")

    def cpp(self, block):
        shim = self._furniture.prefix / "share/jitbeacon/llvm"
        llvm = self._box.run("llvm-config", "--includedir", "--ldflags", "--libs").stdout.split()
        flags = ["-fno-rtti", f"-I{shim}", "-isystem", *llvm, "-ljitbeacon-object"]
        return self._run_fragment(block, "c++", "fragment.cpp", *flags)

    def python(self, block):
        self._python += block.text
        if not re.search(r"\bjitbeacon\.", self._python):
            return self._run(block, "python3", "-c", self._python)
        self._box.write("page.py", fragments.PYPY_PRELUDE + self._python)
        return self._run(block, "pypy3", "-m", "jitbeacon", "page.py")

    def lua(self, block):
        self._box.write("page.lua", self._relocated(block.text))
        return self._run(block, "luajit", "page.lua")

    def _relocated(self, text):
        text = re.sub(r"(/usr/local|\bPREFIX)/lib\b", str(self._furniture.libraries), text)
        return re.sub(r"/usr/local|\bPREFIX(?=/)", str(self._furniture.prefix), text)

    def _compile(self, block, compiler, source, *flags):
        strict = ["-Wall", "-Wextra", "-Werror"]
        return self._run(block, compiler, *strict, source, *flags, "-ljitbeacon", "-o", "block")

    def _run_fragment(self, block, compiler, source, *flags):
        self._box.write(source, fragments.whole_program(block.text))
        self._compile(block, compiler, source, *flags)
        printed = self._run(block, "./block")
        assert fragments.frame_of(block.text).prints in printed, block.place
        return printed

    def _run(self, block, *argv):
        # The package is taken as installed, on the pages that are about it.
        is_python = re.match(r"docs/python\.md", block.place)
        env = {"PYTHONPATH": f"{self._box.dir}/build/python"} if is_python else {}
        result = self._box.run(*argv, status=None, env=env)
        assert result.status == 0, f"{block.place} gave {result.status}:\n{result.stderr}"
        return result.stdout + result.stderr


@pytest.fixture(scope="module")
def furniture(module_box):
    return Furniture(module_box)


@pytest.mark.parametrize("page", [p for p in PAGES if any(map(runnable, p.blocks))], ids=str)
def test_a_pages_blocks_run(furniture, box, page):
    reader = Reader(box, furniture)
    for block in filter(runnable, page.blocks):
        reader.follow(block)


def test_the_readmes_program_prints_the_trace_that_it_shows(furniture, box):
    def without_places(line):
        return re.sub(r"0x\w{9,}|(thread|process) \d+|(?<=main)\+.*", "", line)

    program, session = (next(b for b in README.blocks if b.language == n) for n in ("c", "console"))
    reader = Reader(box, furniture)
    reader.follow(program)
    printed = "\n".join(map(without_places, reader.follow(session).splitlines()))
    shown = re.escape("\n".join(map(without_places, session.output)))
    assert re.match(shown.replace(re.escape("..."), "(?s:.*)"), printed), printed


def test_the_example_of_a_test_passes(box):
    (example,) = (b for page in PAGES for b in page.blocks if b.text.startswith("def test_"))
    defined = {}
    exec(example.text, {}, defined)
    defined.popitem()[1](box)


def test_every_exception_is_still_needed():
    texts = [unit for page in PAGES for block in page.blocks for unit in units(block)]
    patterns = [*NOT_RUN, *FAILS, *RUNS_ON, *REPLACED, *PRINTS, *map(re.escape, fragments.FRAMES)]
    assert not [p for p in patterns if not any(re.search(p, text, re.M) for text in texts)]
