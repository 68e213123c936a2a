"""The ptrace sampler is chosen when it must be, and its samples say where the time went."""

import json

import pytest

from harness.stage import tool

PTRACE = ["--sampler", "ptrace"]


def about(count):
    return pytest.approx(count, rel=0.2)


def record(box, program, *arguments, flags=PTRACE):
    box.record(box.stage.program(program), *arguments, flags=flags)
    return box.machine_stacks()


def denying(box, what, *argv, **options):
    # In a sanitized build, our own leak check needs ptrace.
    env = {"LSAN_OPTIONS": "detect_leaks=0"} if "ptrace" in what else {}
    return box.run(box.stage.program("deny"), what, *argv, env=env, **options)


def test_without_perf_events_four_busy_threads_get_a_quarter_each(box):
    result = denying(box, "perf", *box.record_argv(box.stage.program("native"), "threads"))
    assert [line for line in result.stderr.splitlines() if "ptrace" in line] == [
        "jitbeacon: sampling with ptrace (cannot open perf events: Operation not permitted)"
    ]
    report = box.json("report", "--by", "thread")
    assert report["sampler"] == "ptrace"
    assert report["whole_samples"] >= 0.99 * report["samples"]
    shares = {row["name"]: row["self_samples"] / report["samples"] for row in report["rows"]}
    assert [shares[f"worker-{n}"] for n in range(4)] == pytest.approx([0.25] * 4, abs=0.02)


@pytest.mark.parametrize(
    ("denied", "flags", "message"),
    [
        ("perf,ptrace", [], "no sampler works"),
        ("perf", ["--sampler", "perf"], "cannot open perf events"),
        ("ptrace", ["--wall"], "cannot use ptrace"),
    ],
)
def test_without_a_sampler_the_command_does_not_run(box, denied, flags, message):
    result = denying(box, denied, *box.record_argv("touch", "ran", flags=flags), status=1)
    assert message in result.stderr
    assert box.files() == []


@pytest.mark.parametrize(
    ("denied", "sampler"), [("ptrace", "perf"), ("perf", "ptrace"), ("perf,ptrace", "none")]
)
def test_doctor_says_which_sampler_will_be_used(box, denied, sampler):
    status = int(sampler == "none")
    result = denying(box, denied, box.stage.jitbeacon, "doctor", "--json", status=status)
    checks = {check["check"]: check for check in json.loads(result.stdout)["checks"]}
    assert checks["sampler"]["value"] == sampler


@pytest.mark.parametrize(("hz", "count"), [(99, 30), (999, 300), (20000, 6000)])
def test_samples_add_up_to_the_processor_time(box, hz, count):
    stacks = record(box, "native", "chain", flags=[*PTRACE, "-F", str(hz)])
    assert stacks.through("_start", "main", "outer", "middle", "hot").total == about(count)


@pytest.mark.parametrize(
    ("program", "scenario", "expected"),
    [
        ("native", "fork", {"in_child": 200, "run_fork": 400}),
        ("native", "exec", {"run_exec": 200, "outer": 300}),
        ("native", "signal", {"on_signal": 300}),
        ("rhythms", "exec", {"replace_program": 100, "run_wall": 200}),
        ("rhythms", "orphan", {"late": 200}),
        ("rhythms", "crowd", {"late": 200}),
    ],
)
def test_every_thread_and_child_is_followed(box, program, scenario, expected):
    stacks = record(box, program, scenario)
    for function, count in expected.items():
        assert stacks.through(function, "hot").total == about(count)


def test_short_bursts_get_their_share_and_the_sleep_between_gets_none(box):
    stacks = record(box, "rhythms", "bursts")
    bursty = stacks.through("bursty")
    assert bursty.total == about(200)
    assert bursty.ending_in("burst").share_of(bursty) >= 0.75


def test_threads_that_live_for_less_than_a_period_get_their_share(box):
    used_ms = int(box.record(box.stage.program("rhythms"), "brief", flags=PTRACE).stdout)
    assert box.machine_stacks().total == about(used_ms)


def test_a_new_region_is_known_when_only_a_return_address_is_in_it(box):
    stacks = record(box, "rhythms", "regions").through("called_back")
    assert stacks.total == about(200)
    whole = stacks.through("main", "run_regions", r"\[generated code.*", "called_back")
    assert whole.share_of(stacks) >= 0.95


def test_the_jitdump_of_a_brief_process_is_found(box):
    box.record(box.stage.program("minijit"), "-n", "5", "-s", "0", flags=[*PTRACE, "-F", "1"])
    assert len(box.json("code")) >= 5


def test_five_thousand_generated_frames_are_all_there(box):
    stacks = record(box, "minijit", "-d", "5000", "-s", "0.5")
    leaves = stacks.through("jit_recurse").ending_in("(early|late)_.*")
    whole = leaves.whole().where(lambda stack: stack.count("jit_recurse") >= 5000)
    assert whole.share_of(leaves) >= 0.95


def test_node_is_named_and_whole(box):
    box.record(tool("node"), box.stage.workload("chain.js"), "0.5", flags=PTRACE)
    stacks = box.machine_stacks()
    assert stacks.through("_start", "main", "outer").share_of(stacks) >= 0.3
    assert stacks.whole().share_of(stacks) >= 0.98


def test_wall_counts_waiting_and_reports_tell_it_apart(box):
    stacks = record(box, "rhythms", "wall", flags=["--wall"])
    assert stacks.through("_start", "run_wall", "nap").total >= 380
    assert box.machine_stacks("--state", "running").through("hot").total == about(200)
    assert box.machine_stacks("--state", "running").through("nap").total <= 5
    report = box.json("report")
    nap = next(row for row in report["rows"] if row["name"] == "nap")
    assert report["waiting_samples"] >= nap["waiting_samples"] >= 380
    assert "Waiting" in box.jitbeacon("report").stdout


def test_without_wall_nothing_waits(box):
    assert record(box, "rhythms", "wall").through("nap").total <= 5
    assert "--wall" in box.jitbeacon("report", "--state", "waiting", status=1).stderr


def test_a_running_process_is_sampled_and_left_as_it_was(box):
    program = box.start(box.stage.program("touchy"), "restless")
    program.wait_for_output("ready")
    box.jitbeacon("record", "-p", program.pid, "--duration", "0.5", *PTRACE)
    assert box.machine_stacks().whole().through("keep_busy").total >= 20
    box.write("go", "")
    assert program.wait().status == 0
