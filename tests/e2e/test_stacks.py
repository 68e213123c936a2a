"""Stacks that are deep, that change under the unwinder, or that are not the thread's own."""

import re

import pytest

from harness.chains import GENERATED
from harness.marks import both_samplers
from harness.stage import tool


def record(box, sampler, *command):
    box.record(*command, flags=["--sampler", sampler])
    return box.machine_stacks()


def scenario(box, sampler, name):
    return record(box, sampler, box.stage.program("stacks"), name)


def assert_all_5000_frames(box, leaves, caller, function, exact_share=1):
    whole = leaves.whole()
    assert whole.total > 50
    exact = whole.where(lambda stack: stack[-5002:-1] == (caller, *[function] * 5000))
    assert exact.share_of(whole) >= exact_share
    # A few are cut whenever the outer frames change, and more if the recorder has to wait its turn.
    assert whole.share_of(leaves) >= (0.7 if box.stage.is_sanitized else 0.9)


@both_samplers
def test_minijit_gives_all_5000_frames(box, sampler):
    stacks = record(box, sampler, box.stage.program("minijit"), "-d", "5000")
    assert_all_5000_frames(box, stacks.ending_in(r"early_\d+"), "jit_outer", "jit_recurse")


@both_samplers
def test_node_gives_all_5000_frames(box, sampler):
    stacks = record(box, sampler, tool("node"), box.stage.workload("deep.js"), "2")
    # As `descend` changes tier its frames change size, and a stack that is completed a little later
    # can be spliced from two descents.
    assert_all_5000_frames(box, stacks.ending_in("hot_leaf"), "main", "descend", exact_share=0.99)


@both_samplers
def test_a_deep_stack_whose_outer_frames_keep_changing_is_cut(box, sampler):
    stacks = scenario(box, sampler, "alternate")
    for side in ("left", "right"):
        leaves = stacks.ending_in(f"{side}_leaf")
        whole = leaves.whole()
        right = whole.through("run_alternate", side, *["descend"] * 100)
        assert right.share_of(whole) >= 0.9, "callers that change and change back can go unseen"
        assert whole.share_of(leaves) > 0.1, "the long turns can be completed"


@both_samplers
def test_code_that_is_overwritten_in_silence_gets_no_wrong_frame(box, sampler):
    generated = scenario(box, sampler, "overwrite").ending_in(GENERATED)
    whole = generated.whole()
    assert {stack[-4:-1] for stack in whole.counts} == {("main", "run_overwrite", "call_code")}
    assert {len(stack) for stack in generated.without(whole).counts} <= {2}
    assert whole.share_of(generated) > 0.1, "the long turns can be unwound"


@both_samplers
def test_code_whose_memory_is_given_back_keeps_the_callers_of_its_last_samples(box, sampler):
    generated = scenario(box, sampler, "wipe").ending_in(GENERATED)
    assert generated.called_by("main;run_wipe;call_code;").share_of(generated) >= 0.99


@both_samplers
def test_announced_code_that_is_replaced_keeps_its_callers(box, sampler):
    generated = scenario(box, sampler, "replace").ending_in("replaced")
    whole = generated.whole()
    right = whole.called_by("main;run_replace;call_code;")
    assert right.share_of(whole) >= 0.97, "code can be read between its change and its announcement"
    assert {len(stack) for stack in generated.without(whole).counts} <= {2}
    assert whole.share_of(generated) > 0.1, "the long turns can be unwound"


@both_samplers
def test_fibers_end_under_their_own_stack(box, sampler):
    hot = scenario(box, sampler, "fibers").ending_in("hot")
    in_fibers = hot.through("in_fiber")
    assert in_fibers.share_of(hot) == pytest.approx(0.75, abs=0.15)
    # Between the root and the fiber's function is libc's, to which that would return.
    assert {(stack[0], *stack[2:]) for stack in in_fibers.counts} == {
        ("[own stack]", "in_fiber", "hot")
    }
    assert {(stack[0], *stack[-3:]) for stack in hot.without(in_fibers).counts} == {
        ("_start", "main", "run_fibers", "hot")
    }


@both_samplers
def test_a_handler_on_an_alternate_stack_is_shown_under_what_it_interrupted(box, sampler):
    hot = scenario(box, sampler, "signal_stack").ending_in("hot")
    true = hot.through("_start", "main", "run_signal_stack", "raise").called_by("on_signal;")
    assert true.total == hot.whole().total
    assert true.share_of(hot) >= 0.8, "a recorder that is late finds the interrupted stack gone"


def test_unannounced_code_is_unwound_and_shown_by_region_with_a_hint(box):
    result = box.record(box.stage.program("minijit"), "-a", "none", "-d", "3", "-s", "0.5")
    generated = box.machine_stacks().ending_in(GENERATED)
    assert len({stack[-1] for stack in generated.counts}) == 1, "1,000 functions, one region"
    assert generated.called_by(f"main;run_phase;({GENERATED};){{4}}").share_of(generated) >= 0.98
    assert re.search("shown by region.*jitdump.*perf map", result.stderr)
