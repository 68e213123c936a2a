"""A command on a real pseudo-terminal, which is its controlling terminal."""

import contextlib
import fcntl
import os
import termios

from harness.process import wait_until
from harness.sandbox import assert_no_sanitizer_report


class Terminal:
    """`with Terminal(box, *argv) as terminal:` starts the command."""

    def __init__(self, box, *argv, rows=24, columns=80, env=None):
        self._master, slave = os.openpty()
        self._output = b""
        os.set_blocking(self._master, False)
        termios.tcsetwinsize(slave, (rows, columns))
        try:
            self.process = box.start(
                *argv,
                env={"TERM": "xterm"} | (env or {}),
                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
                **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
            )
        finally:
            os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        output = self.output
        os.close(self._master)
        assert_no_sanitizer_report(output)

    @property
    def output(self):
        """All that has been printed so far."""
        # Reading fails when nothing is waiting, and when every writer has gone.
        with contextlib.suppress(OSError):
            while chunk := os.read(self._master, 65536):
                self._output += chunk
        return self._output.decode(errors="replace").replace("\r\n", "\n")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def wait_for_output(self, text):
        wait_until(lambda: text in self.output, f"{text!r} on the terminal")

    def wait(self):
        """Returns the exit status. It keeps reading, or a full terminal would block the command."""
        wait_until(lambda: (self.output, self.process.popen.poll())[1] is not None, "its exit")
        return self.process.popen.returncode
