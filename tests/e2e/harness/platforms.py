"""The tests that scripts/test-platforms cannot run on a platform, and why."""

import re

CANNOT_RUN = {
    "aarch64": {
        r"\[divide-": "a division by zero does not trap on AArch64",
        "vdso": "qemu-user has no vDSO",
        "stale_frames|a_scan_that": "AArch64 has no such scan; its own test expects a gap or a cut",
        "own_siginfo": "qemu-user has no ptrace, and cannot resend a fault's siginfo",
        "containers_first": "process 1 would be the emulator",
        "a_filter_that": "qemu-user has no seccomp",
        "disassembler": "Zydis decodes only x86",
        r"\[record |samples_are_whole": "record would profile the emulator",
    },
    "musl": {
        "coroutines": "musl has no makecontext",
        "corrupt_heap": "it relies on a check in glibc's malloc",
        "that_libc_finds": "musl has no backtrace",
        "disassembler": "Debian has no Zydis for musl",
    },
}


def reason_to_skip(platform, test):
    reasons = CANNOT_RUN.get(platform, {}).items()
    return next((reason for pattern, reason in reasons if re.search(pattern, test)), None)
