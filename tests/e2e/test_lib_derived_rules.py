"""Code that is announced without unwind rules. The host is tests/unwinders/bare.cpp."""

import re

import pytest

from harness.stage import tool

UNWIND = {"JITBEACON": "unwind"}
CLEAR = {
    # push rbp; mov rbp, rsp; call rdi; pop rbp; ret
    "frame_pointer": "55 4889e5 ffd7 5d c3",
    # push rbx; push r12; sub rsp, 24; zero both; call rdi; add rsp, 24; pop r12; pop rbx; ret
    "no_frame_pointer": "53 4154 4883ec18 31db 4d31e4 ffd7 4883c418 415c 5b c3",
    # sub rsp, 24; mov [rsp + 8], rbx; zero it; call rdi; reload it; add rsp, 24; ret
    "saved_by_move": "4883ec18 48895c2408 31db ffd7 488b5c2408 4883c418 c3",
    # push rbp; mov rbp, rsp; push rbx; and rsp, -32; zero it; call rdi; reload it; leave; ret
    "realigned": "55 4889e5 53 4883e4e0 31db ffd7 488b5df8 c9 c3",
    # push rbx; zero it; test rdi, rdi; jnz 1f; pop rbx; ret; padding; 1: call rdi; pop rbx; ret
    "two_epilogues": "53 31db 4885ff 7506 5b c3 0f1f00 cc ffd7 5b c3",
}
DOUBTFUL = {
    "register_not_saved": "50 31db ffd7 58 c3",
    "registers_swapped": "53 55 50 ffd7 58 5b 5d c3",
    "entered_with_a_frame": "ffd7 5d c3",
    "returns_with_a_frame": "50 ffd7 c3",
    "two_frames_at_one_place": "7401 50 ffd7 58 c3",
    "never_returns": "50 ffd7 0f0b",
    "unknown_instruction": "50 ffd7 06 58 c3",
    "second_function": "c3 50 ffd7 58 c3",
    "own_subroutine": "e800000000 c3",
    "switches_stacks": "4889f4 ffd7 c3",
    "replaces_its_return_address": "48893c24 c3",
    "jumps_away_with_a_frame": "50 7402 ffe6 58 c3",
}


def host(box, code):
    return [box.stage.program("bare_thrower"), code.replace(" ", "")]


@pytest.mark.parametrize("shape", CLEAR)
def test_an_exception_passes_and_registers_are_restored(box, shape):
    assert box.run(*host(box, CLEAR[shape]), env=UNWIND).stdout == "caught 3 12\n"


@pytest.mark.parametrize("shape", ["frame_pointer", "no_frame_pointer"])
def test_gdb_finds_the_caller(box, shape):
    commands = ["-ex=break callback", "-ex=run", "-ex=bt"]
    result = box.run(tool("gdb"), "-nx", "-batch", *commands, "--args", *host(box, CLEAR[shape]))
    names = re.findall(r"^#\d+ +(?:0x\w+ in )?(\S+)", result.stdout, re.MULTILINE)
    assert names == ["callback", "generated", "main"]


@pytest.mark.parametrize("shape", DOUBTFUL)
def test_doubtful_code_gets_no_rules(box, shape):
    assert box.run(*host(box, DOUBTFUL[shape]), env=UNWIND).stdout == "no rules\n"


def test_unreadable_code_is_loaded_without_rules(box):
    command = host(box, CLEAR["frame_pointer"])
    assert box.run(*command, "unreadable", env=UNWIND).stdout == "no rules\n"


def test_nothing_is_derived_while_no_sink_needs_it(box):
    assert box.run(*host(box, CLEAR["frame_pointer"])).stdout == "no rules\n"
