"""Every thread and process is sampled, and native stacks are whole without frame pointers.

The programs work for a fixed processor time, so each millisecond of it should be one sample.
"""

import re

import pytest


def record(box, scenario, *flags):
    box.record(box.stage.program("native"), scenario, flags=flags)
    return box.machine_stacks()


def about(count):
    return pytest.approx(count, rel=0.3)


def test_a_stack_has_exactly_the_true_frames(box):
    hot = record(box, "chain").ending_in("hot")
    assert hot.total == about(300)
    assert {stack[-4:] for stack in hot.counts} == {("main", "outer", "middle", "hot")}
    assert {stack[0] for stack in hot.counts} == {"_start"}


def test_the_frequency_sets_the_number_of_samples(box):
    assert record(box, "chain", "-F", "199").ending_in("hot").total == about(60)


def test_every_thread_is_sampled_under_its_name(box):
    workers = record(box, "threads").through("worker", "hot")
    assert workers.whole().share_of(workers) >= 0.99
    for number in range(4):
        assert box.machine_stacks("--thread", f"worker-{number}").ending_in("hot").total == about(
            200
        )


def test_a_forked_child_is_sampled_with_its_parents_symbols(box):
    stacks = record(box, "fork")
    assert stacks.through("_start", "run_fork", "in_child", "hot").total == about(200)
    assert stacks.ending_in("hot").total == about(400)


def test_both_sides_of_an_exec_are_named(box):
    stacks = record(box, "exec")
    assert stacks.through("_start", "run_exec", "hot").total == about(200)
    assert stacks.through("_start", "outer", "hot").total == about(300)


def test_the_children_of_a_shell_are_sampled(box):
    box.record("sh", "-c", '"$0" chain & "$0" chain; wait', box.stage.program("native"))
    assert box.machine_stacks().through("_start", "outer", "hot").total == about(600)


def test_a_program_that_deletes_itself_is_still_named(box):
    box.copy_in(box.stage.program("native"))
    box.record("sh", "-c", "./native chain; rm native")
    assert box.machine_stacks().through("_start", "outer", "hot").total == about(300)


@pytest.mark.parametrize(
    ("scenario", "leaf", "callers"),
    [
        ("qsort", "compare", ["run_qsort", ".*qsort.*"]),
        ("signal", "hot", ["run_signal", ".*(raise|gsignal)", "on_signal"]),
    ],
)
def test_stacks_pass_through_libc_and_signal_handlers(box, scenario, leaf, callers):
    stacks = record(box, scenario).ending_in(leaf)
    assert stacks.total == about(300)
    assert stacks.through("_start", "main", *callers).share_of(stacks) >= 0.99


def test_stacks_pass_through_the_vdso(box):
    stacks = record(box, "vdso")
    # libc's function calls the vDSO's, of the same name.
    in_vdso = stacks.through("_start", "main", "run_vdso", "clock_gettime", ".*clock_gettime")
    assert in_vdso.share_of(stacks) >= 0.1
    assert stacks.whole().share_of(stacks) >= 0.98


def test_a_stack_of_200_kb_is_whole_or_marked_cut(box):
    stacks = record(box, "deep").ending_in("hot")
    assert stacks.total == about(300)
    for stack in stacks.counts:
        if stack[0] == "[cut]":
            assert set(stack[1:-1]) == {"descend"}
        else:
            assert stack[-203:] == ("main", "run_deep", *["descend"] * 200, "hot")
    report = box.json("report")
    assert report["whole_samples"] == box.machine_stacks().whole().total
    share = re.search(r"([\d.]+)% whole stacks", box.jitbeacon("report").stdout)[1]
    assert float(share) == pytest.approx(
        100 * report["whole_samples"] / report["samples"], abs=0.11
    )


@pytest.mark.root
def test_root_gets_kernel_frames_below_the_programs(box):
    stacks = record(box, "reads")
    assert stacks.total == about(300)
    in_kernel = stacks.through("_start", "run_reads", ".*read", "do_syscall_64", ".*read.*")
    assert in_kernel.share_of(stacks) >= 0.8


def test_many_threads_that_are_too_brief_for_perf_events_get_a_warning(box):
    program, perf = box.stage.program("rhythms"), ["--sampler", "perf", "-F", "99"]
    told = box.record(program, "brief", flags=perf).stderr
    assert int(re.search(r"(\d+) threads or processes ended before", told)[1]) == about(500)
    assert "ended before" not in box.record(program, "brief", flags=["--sampler", "ptrace"]).stderr
    assert "ended before" not in box.record(program, "wall", flags=perf).stderr
