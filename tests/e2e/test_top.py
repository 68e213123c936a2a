"""top, in tmux and without a terminal."""

import json
import os
import re
import shlex
import signal
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.running import states

pytestmark = pytest.mark.extra

# It spins until a line is typed, and takes little of a processor.
APP = r"""
const spin = { "漢字\x1b[31m"(n) { let x = 0; while (n--) x = (x * 31 + n) | 0; return x; } };
setInterval(() => Object.values(spin)[0](4e6), 40);
console.log(`early words from ${process.pid}`);
process.stdin.on("data", (line) => console.log(`got ${line}`));
"""
HOT = r"漢字\x1b[31m"


class Tmux:
    """A shell on a server of its own."""

    def __init__(self, box):
        self.box = box
        self._command = ["tmux", "-u", "-S", box.dir / "tmux", "-f", "/dev/null"]
        self.run("new", "-d", "-x", "100", "-y", "30", "env", "PS1=$ ", "bash", "--norc")

    def run(self, *arguments, **options):
        return self.box.run(*self._command, *arguments, env={"SHELL": "/bin/sh"}, **options).stdout

    def press(self, *keys):
        self.run("send-keys", *keys)

    def top(self, *arguments, before="", after=""):
        """Afterwards the shell prints the status, and whether the terminal's modes are the same."""
        top = shlex.join(map(str, [self.box.stage.jitbeacon, "top", "-d", "0.2", *arguments]))
        script = f"""modes=$(stty -g); {before} {top} {after}; status=$?
            [ "$modes" = "$(stty -g)" ] && echo "restored, status $status"
            """
        self.press(f"sh {self.box.write('top.sh', script).name}", "Enter")

    def see(self, pattern, *flags):
        def look():
            self.text = self.run("capture-pane", "-p", "-J", *flags)
            return re.search(pattern, self.text, re.MULTILINE)

        try:
            return wait_until(look, pattern, timeout=60)
        except pytest.fail.Exception:
            pytest.fail(f"no {pattern!r} in:\n{self.text}")

    def see_end(self, status):
        self.see(f"restored, status {status}$")
        assert self.run("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.fixture
def tmux(box):
    server = Tmux(box)
    yield server
    server.run("kill-server", status=None)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_jit_is_browsed_and_its_terminal_stays_its_own(box, tmux):
    tmux.top("-o", "kept.jbp", "--window", "2", "--", "node", box.write("app.js", APP).name)
    tmux.see(rf"optimized.* {re.escape(HOT)} .*app\.js:2")
    tmux.see(r"% named, .*% whole stacks\nTiers: .*optimized.*\nJIT: ")
    assert "early words" not in tmux.text

    tmux.press("w")
    tmux.see(r"since the start(.*\n)+JIT: [\d,]+ compiles")
    tmux.press("/", "漢", "Enter")
    tmux.see(r"Function.*\n.*漢字.*\n\s*\n")
    tmux.press("Enter")
    tmux.see(r"Body \d+, optimized(.*\n)+.* push rbp")
    tmux.press("End")
    tmux.see(r"line [1-9]\d+ of")
    tmux.press("q", "t")
    tmux.see("all threads")
    tmux.press("Down", "Enter")
    tmux.see(r"\| thread \d+(.*\n)+.*漢字")
    tmux.press("p", "s", "?")
    tmux.see(r"PAUSED.*by total(.*\n)+.*Choose a thread")
    tmux.press("q", "p")

    for columns, rows in ((1, 1), (40, 2), (100, 30)):
        tmux.run("resize-window", "-x", str(columns), "-y", str(rows))
        tmux.see({1: r"\A.?\n\Z", 2: r"\A +Self.*\n.*漢字", 30: "Tiers: "}[rows])

    tmux.see("o 1 new line")
    tmux.press("o")
    pid = int(tmux.see(r"early words from (\d+)")[1])
    tmux.press("hello", "Enter")
    tmux.see("got hello")
    tmux.press("C-t")
    tmux.see("q quit")
    tmux.press("C-z")
    tmux.see("Stopped")
    wait_until(lambda: set(states(pid)) <= set("Tt"), "the command to stop")
    tmux.press("fg", "Enter")
    tmux.see("q quit")
    tmux.press("C-c")
    tmux.see_end(0)
    assert has_ended(pid)
    assert "漢字" in box.jitbeacon("report", "kept.jbp").stdout


def test_no_output_is_lost_and_the_status_is_the_commands(box, tmux):
    tmux.run("pipe-pane", "cat > " + shlex.quote(str(box.dir / "all")))
    script = (
        "yes 'a line of output that is rather long' | head -40000; echo last > /dev/tty; exit 7"
    )
    tmux.top("--", "sh", "-c", script)
    tmux.see_end(7)
    wait_until(lambda: b"restored" in (box.dir / "all").read_bytes(), "tmux to write")
    shown = (box.dir / "all").read_bytes()
    # One line may be split, where the view comes back in between.
    assert shown.count(b"a line of output that is rather long\r") >= 39999
    assert b"last\r" in shown


def test_a_command_that_will_not_end_is_killed_only_when_asked(tmux):
    tmux.top("--", "sh", "-c", "trap '' TERM; echo set; exec sleep 300", before="trap : INT;")
    tmux.see("1 new line")
    tmux.press("q")
    pid = int(tmux.see(r"waiting for process (\d+) to end")[1])
    assert not has_ended(pid)
    tmux.press("C-c")
    tmux.see_end(0)
    assert has_ended(pid)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGABRT, 134)])
def test_a_signal_leaves_the_terminal_as_it_was(box, tmux, number, status):
    tmux.top("--", "sh", "-c", "echo $PPID > pid; echo; exec sleep 300", before="ulimit -c 0;")
    tmux.see("1 new line")
    os.kill(int((box.dir / "pid").read_text()), number)
    tmux.see_end(status)


def test_a_lost_terminal_ends_top_and_its_command(box, tmux):
    tmux.top("--", "sh", "-c", "echo $$ $PPID > pids; echo; exec sleep 300")
    tmux.see("1 new line")
    tmux.run("kill-server")
    pids = (box.dir / "pids").read_text().split()
    wait_until(lambda: all(map(has_ended, pids)), "both to end")


def test_an_attached_process_is_never_stopped_or_ended(box, tmux):
    box.write("target.lua", "while true do for i = 1, 1e9 do end end")
    target = box.start("nice", "luajit", "target.lua")
    wait_until(lambda: "luajit" in os.readlink(f"/proc/{target.pid}/exe"), "its exec")
    tmux.top("-p", target.pid, "--sampler", "ptrace", before="NO_COLOR=1 LC_ALL=C")
    tmux.see(r"Self +Total")
    tmux.see("Tiers", "-e")
    assert tmux.text.isascii()
    assert not re.search(r"\x1b\[[\d;]*3[1-7]m", tmux.text)
    tmux.press("C-z")
    tmux.see("Not suspended")
    tmux.press("q")
    tmux.see_end(0)
    assert target.popen.poll() is None
    assert "R" in states(target.pid)


@pytest.mark.parametrize("kind", ["dumb", "no-such-terminal"])
def test_a_terminal_that_cannot_be_drawn_on_gets_snapshots(tmux, kind):
    tmux.top("-c", "1", "-n", "3", "--", "sleep", "300", before=f"TERM={kind}")
    tmux.see_end(0)
    assert f"TERM={kind}" in tmux.text
    assert "0:00 to 0:0" in tmux.text


def test_json_snapshots_add_up_to_what_the_kept_profile_reports(box):
    flags = ["--json", "-d", "0.1", "--window", "0.5", "-n", "all", "-o", "kept.jbp"]
    result = box.jitbeacon("top", *flags, "--", "node", box.stage.workload("churn.js"), "1.2")
    *recent, final = map(json.loads, result.stdout.splitlines())
    assert "checksum=" in result.stderr
    assert final["final"]
    assert recent[-1]["from_ns"] > 0
    assert not recent[-1]["final"]
    assert final["compiles"] > 0
    report = box.json("report", "--no-inline", file="kept.jbp")
    assert final["samples"] == report["samples"]

    def churned(functions):
        return {
            (f["name"], f["self_samples"], f["total_samples"])
            for f in functions
            if re.fullmatch(r"(early|late)_\d+", f["name"])
        }

    assert churned(final["functions"]) == churned(report["rows"])


def test_a_count_ends_the_command_and_its_children(box):
    script = "sleep 300 & echo $! > pid; wait"
    result = box.jitbeacon("top", "--json", "-d", "0.3", "-c", "2", "--", "sh", "-c", script)
    assert len(result.stdout.splitlines()) == 2
    if (box.dir / "pid").exists():
        wait_until(lambda: has_ended(int((box.dir / "pid").read_text())), "the child to end")


def test_wrong_usage_and_a_missing_command_are_told_apart(box):
    assert "-p PID" in box.jitbeacon("top", status=2).stderr
    assert "not both" in box.jitbeacon("top", "-p", "1", "true", status=2).stderr
    assert "not found" in box.jitbeacon("top", "no-such-command", status=1).stderr
