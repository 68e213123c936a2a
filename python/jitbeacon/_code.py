"""A unit's machine code."""

from __future__ import annotations

import os

from . import _library
from ._queries import why_not_live
from ._types import CodeNotLiveError, DisassemblerError, Unit
from ._watch import watcher

_OBJDUMP_MACHINES = {"x86_64": ["-m", "i386:x86-64", "-M", "intel"], "aarch64": ["-m", "aarch64"]}


def machine_code(unit: Unit) -> bytes:
    """The bytes that are at the unit's address now, with PyPy's patches."""
    with watcher.lock:
        reason = why_not_live(unit)
        if reason is None:
            # PyPy never unmaps code, but may free it at any moment, so ask again afterwards.
            code = _library.read_memory(unit.address, unit.size)
            reason = why_not_live(unit)
    if reason is not None:
        raise CodeNotLiveError(f"no code for {unit.kind} {unit.number} of {unit.name}: {reason}")
    return code


def disassemble(unit: Unit) -> str:
    """One instruction a line, at its real address. It needs GNU objdump."""
    # These take long to import, and few programs need them.
    import subprocess
    import tempfile

    code = machine_code(unit)
    with tempfile.NamedTemporaryFile(prefix="jitbeacon-") as file:
        file.write(code)
        file.flush()
        command = ["objdump", "-D", "-z", "-b", "binary", "--no-show-raw-insn"]
        command += _OBJDUMP_MACHINES.get(os.uname().machine, [])
        command += [f"--adjust-vma={unit.address:#x}", file.name]
        try:
            result = subprocess.run(command, capture_output=True, text=True, check=False)
        except OSError as error:
            raise DisassemblerError(
                f"cannot run objdump ({error.strerror}): install binutils, "
                f"or run 'jitbeacon annotate -p {os.getpid()} {unit.name}'"
            ) from None
    if result.returncode != 0:
        raise DisassemblerError(f"objdump failed: {result.stderr.strip()}")
    return "\n".join(line.strip() for line in result.stdout.splitlines() if ":\t" in line)
