"""Stacks through real JITs are whole and true, with no flags.

test_runtimes.py and test_record_scale.py ask the same of the recordings that they make.
"""

import pytest

from harness.chains import ANY, GENERATED, TRUTHS, Truth, assert_true_stacks
from harness.stage import tool

extra = pytest.mark.extra


@pytest.mark.parametrize(
    "runtime",
    ["node", "pcre2", pytest.param("guile", marks=extra), pytest.param("qemu", marks=extra)],
)
def test_the_chain_has_its_true_callers(box, chain, runtime):
    assert "checksum=" in box.record(*chain(runtime)).stdout
    assert_true_stacks(box.stacks(), TRUTHS[runtime])


@extra
def test_perl_under_qemu_has_one_generated_frame_below_the_cpu_loop(box):
    program = 'for (1..60000) { $h{$_ % 999} .= join ",", sort split //, $_ * $_ } print "done"'
    assert box.record(tool("qemu-x86_64"), tool("perl"), "-e", program).stdout == "done"
    stacks = box.stacks()
    assert_true_stacks(stacks, TRUTHS["qemu"], at_least=0.99)
    in_helpers = Truth(ANY, f"cpu_loop;cpu_exec;{ANY};{GENERATED};((?!{GENERATED}){ANY};)*")
    jitted = stacks.through(GENERATED)
    assert_true_stacks(jitted.without(jitted.ending_in(GENERATED)), in_helpers, at_least=0.99)
