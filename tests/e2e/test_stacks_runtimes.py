"""Stacks through real JITs are whole and true, with no flags.

test_runtimes.py and test_record_scale.py ask the same of the recordings that they make.
"""

import pytest

from harness.chains import (
    ANY,
    GENERATED,
    TRUTHS,
    Truth,
    assert_start_is_whole_too,
    assert_true_stacks,
    hot_phase,
)
from harness.stage import tool

extra = pytest.mark.extra


@pytest.mark.parametrize(
    "runtime",
    ["node", "pcre2", pytest.param("guile", marks=extra), pytest.param("qemu", marks=extra)],
)
def test_the_chain_has_its_true_callers(box, chain, runtime):
    assert "checksum=" in box.record(*chain(runtime), flags=["-F", "2999"]).stdout
    assert_start_is_whole_too(box)
    assert_true_stacks(hot_phase(box, "--no-inline"), TRUTHS[runtime])
    assert box.json("code", "--findings") == []


def test_the_summary_says_whose_code_has_no_names(box, chain):
    assert "PCRE2 has no way to tell" in box.record(*chain("pcre2")).stderr
    assert box.json("report", "--by", "library")["rows"][0]["name"] == "PCRE2"


@extra
def test_perl_under_qemu_has_one_generated_frame_below_the_cpu_loop(box):
    program = 'for (1..60000) { $h{$_ % 999} .= join ",", sort split //, $_ * $_ } print "done"'
    assert box.record(tool("qemu-x86_64"), tool("perl"), "-e", program).stdout == "done"
    stacks = box.stacks()
    assert_true_stacks(stacks, TRUTHS["qemu"], at_least=0.99)
    in_helpers = Truth(ANY, f"cpu_loop;cpu_exec;{ANY};{GENERATED};((?!{GENERATED}){ANY};)*")
    jitted = stacks.through(GENERATED)
    assert_true_stacks(jitted.without(jitted.ending_in(GENERATED)), in_helpers, at_least=0.99)
