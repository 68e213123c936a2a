"""Man pages in a real formatter, and completions in the real shells."""

import os
import re

import pytest

from harness.stage import tool
from harness.terminal import Terminal

pytestmark = [pytest.mark.extra, pytest.mark.once]

# What is typed after "jitbeacon ", and what a tab makes of its last word.
COMPLETIONS = {
    "rec": "record",
    "--vers": "--version",
    "help sym": "symbolize",
    "record --samp": "--sampler",
    "record --sampler pt": "ptrace",
    "record --sampler=pt": "--sampler=ptrace",
    "record -o uni": "unique.jbp",
    "record -F 99 zzz_pro": "zzz_program",
    "record --wall -- zzz_pro": "zzz_program",
    "record -- zzz_program uni": "unique.jbp",
    "record zzz_program --samp": "--samp",
    "report uni": "unique.jbp",
    "report unique.jbp --tre": "--tree",
    "report --limit a": "all",
    "report --metric alloc": "allocations",
    "report --name uni": "uni",
    "export -f spee": "speedscope",
    "export --format ppr": "pprof",
    "view --source fol": "folder",
    "ctl -p 1 res": "reset",
    "ctl -p 1 get res": "res",
    "doctor uni": "uni",
}


@pytest.fixture
def share(stage):
    return stage.dir / "prefix/share"


def formatted(box, page):
    text = box.run(tool("mandoc"), "-Tascii", "-Owidth=999", page).stdout
    return " ".join(re.sub(".\b", "", text).split())


def test_the_pages_are_well_formed(box, share):
    pages = [*share.glob("man/man1/*"), share / "man/man3/libjitbeacon.3"]
    remarks = box.run(tool("mandoc"), "-Tlint", "-Wwarning", *pages, status=None).stdout
    assert len(pages) > 15
    assert [line for line in remarks.splitlines() if "missing date" not in line] == []


def test_each_command_has_a_page_with_all_of_its_help(box, share):
    overview = formatted(box, share / "man/man1/jitbeacon.1")
    listed = box.jitbeacon("--help").stdout.split("Commands:")[1].split("Examples:")[0]
    commands = re.findall(r"(?m)^  (\w+)", listed)
    assert "record" in commands
    for command in commands:
        assert f"jitbeacon-{command}(1)" in overview
        page = formatted(box, share / f"man/man1/jitbeacon-{command}.1")
        for line in box.jitbeacon(command, "--help").stdout.removeprefix("Usage:").splitlines():
            assert re.fullmatch(r"\w+:", line) or " ".join(line.split()) in page


def test_each_function_of_the_library_has_a_page(box, stage, share):
    headers = stage.dir / "prefix/include/jitbeacon"
    inner = (headers / "calls_inline.h").read_text()
    exported = box.run("nm", "-D", stage.dir / "prefix/lib/libjitbeacon.so").stdout
    names = set(re.findall(r" (jb_\w+)", exported)) - set(re.findall(r"jb_calls_\w+", inner))
    page = formatted(box, share / "man/man3/libjitbeacon.3")
    assert {path.stem for path in share.glob("man/man3/jb_*")} == names
    assert names <= set(re.findall(r"\w+", page))


@pytest.fixture
def shell_env(box):
    box.write("unique.jbp", "")
    box.write("follower", "")
    for directory in ("folder", "bin"):
        (box.dir / directory).mkdir()
    box.write("bin/zzz_program", "#!/bin/sh\n", mode=0o755)
    box.write("bin/jitbeacon", '#!/bin/sh\nfor last; do :; done; echo "<$last>"\n', mode=0o755)
    return {"PATH": f"{box.dir}/bin{os.pathsep}{box.env['PATH']}"}


BASH = "source {share}/bash-completion/completions/jitbeacon"
SHELLS = {
    "bash": (["bash", "--norc"], BASH),
    "bash-completion": (
        ["bash", "--norc"],
        f"source /usr/share/bash-completion/bash_completion; {BASH}",
    ),
    "zsh": (
        ["zsh", "-f"],
        "fpath+=({share}/zsh/site-functions); autoload -U compinit; compinit -u -D",
    ),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_completes_on_a_terminal(box, share, shell_env, shell):
    argv, setup = SHELLS[shell]
    with Terminal(box, tool(argv[0]), *argv[1:], columns=200, env=shell_env) as terminal:
        terminal.type(f"{setup.format(share=share)}; PS1='$? ready> '\n")
        terminal.wait_for_output("ready> ")
        terminal.type("".join(f"jitbeacon {line}\t\n" for line in COMPLETIONS) + "exit\n")
        terminal.wait()
        words = re.findall(r"<(\S*?)/?>", terminal.output)
    assert dict(zip(COMPLETIONS, words, strict=True)) == COMPLETIONS


def test_fish_completes(box, share, shell_env):
    script = f"source {share}/fish/vendor_completions.d/jitbeacon.fish\n"
    script += "".join(f"complete -C 'jitbeacon {line}'; echo ==\n" for line in COMPLETIONS)
    result = box.run(tool("fish"), "--no-config", "-c", script, env=shell_env)
    assert result.stderr == ""
    for line, answer in zip(COMPLETIONS, result.stdout.split("==\n"), strict=False):
        typed = line.split()[-1]
        offered = [row.split("\t")[0].rstrip("/") for row in answer.splitlines()]
        assert ([w for w in offered if w.startswith(typed)] or [typed]) == [COMPLETIONS[line]], line
