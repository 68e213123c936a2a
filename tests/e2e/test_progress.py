"""The line that shows long work. Reading a pipe lasts for as long as a test likes."""

import os
import re
import signal
import time

import pytest

from harness.terminal import Terminal

ERASE = "\r\x1b[K"
DRAWING = re.compile(r"\r([^\r\n]*?)\.\.\.(?: \d+%)? (\d+\.\d)s\x1b\[K")
MAP = "7f0000001000 20 work\nno entry\n7f0000002000 20 rest\n"


def slow_file(box, name="slow"):
    os.mkfifo(box.dir / name)
    return box.give(box.dir / name)


def test_it_comes_late_and_is_erased_before_warnings_and_results(box):
    pipe = slow_file(box, "\x1b[31m" + "long" * 30)
    with Terminal(box, box.stage.jitbeacon, "code", pipe.name, "--loads", columns=60) as terminal:
        terminal.wait_for_output("reading \\x1b[31mlong")
        pipe.write_text(MAP)
        assert terminal.wait() == 0
        drawings = list(DRAWING.finditer(terminal.output))
        assert float(drawings[0][2]) >= 0.5
        assert all(len(drawing[0]) - len(ERASE) < 60 for drawing in drawings)
        after = terminal.output[drawings[-1].end() :]
        assert after.startswith(ERASE + "jitbeacon: warning:")
        assert "work" in after


def test_ctrl_c_erases_it_and_leaves_no_file(box):
    pipe, kept = slow_file(box), box.write("kept", "old")
    export = [box.stage.jitbeacon, "export", pipe.name, "-f", "sqlite", "-o", "kept"]
    with Terminal(box, *export) as terminal:
        terminal.wait_for_output("reading slow")
        terminal.type("\x03")
        assert terminal.wait() == -signal.SIGINT
        assert terminal.output.endswith(ERASE)
    assert (box.files(), kept.read_text()) == (["kept", "slow"], "old")


@pytest.mark.parametrize("script", ['"$0" code slow 2>log', 'TERM=dumb "$0" code slow; : >log'])
def test_a_file_and_a_dumb_terminal_get_none(box, script):
    pipe = slow_file(box)
    with Terminal(box, "sh", "-c", script, box.stage.jitbeacon) as terminal:
        with pipe.open("w") as writer:
            time.sleep(0.7)
            writer.write(MAP)
        assert terminal.wait() == 0
        assert "reading" not in terminal.output + (box.dir / "log").read_text()
