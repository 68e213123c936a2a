"""Recording with too little disk, too few descriptors, or a limit on the size of files."""

import re

import pytest

from harness.chains import CHAIN_OUTPUT
from harness.running import attach
from harness.sandbox import isolated
from harness.survivor import SAMPLERS, STATUS, assert_unharmed, pid_when_ready, survivor

pytestmark = pytest.mark.slow

RUNTIMES = ["node", "pypy3", "luajit", "php", "raku", "ruby", "julia", "python3.15", "java"]


def briefly(chain, runtime):
    return [*chain(runtime)[:-1], "0.05"]


def assert_named_or_explained(box, summary, cause):
    stacks = box.machine_stacks()
    if stacks.ending_in("last_0").total < 10:
        assert re.search(cause, summary), stacks
        assert "without announcing" not in summary
    assert stacks.through("run_last", "body_.*").total == 0


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_full_temporary_directory_costs_at_most_names(box, size, sampler):
    script = """mkdir small; mount -t tmpfs -o size="$1"k tmpfs small; shift
                TMPDIR=$PWD/small "$@" || status=$?
                ls small >left; umount small; rmdir small; exit $status"""
    record = box.record_argv(
        *survivor(box, "recompile", "library", 20_000), flags=["--sampler", sampler]
    )
    for kib in size([8, 64], [4, 8, 16, 20, 32, 64, 256, 1024]):
        result = box.run(*isolated(script, kib, *record), status=None)
        assert_unharmed(result.stdout, result.status)
        assert_named_or_explained(box, result.stderr, "No space left|full disk")
        assert (box.dir / "left").read_text() == ""


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_disk_that_fills_at_any_point_keeps_the_earlier_profile(box, size, sampler):
    script = """mkdir -p small; mount -t tmpfs -o size="$1"k tmpfs small; shift
                echo earlier >small/jitbeacon.jbp
                "$@" || status=$?
                cp small/* .; exit $status"""
    flags = ["--sampler", sampler, "-o", "small/jitbeacon.jbp"]
    record = box.record_argv(*survivor(box, "recompile", "library", 20_000), flags=flags)
    for kib in size([4, 8], [4, 8, 12, 16, 24]):
        result = box.run(*isolated(script, kib, *record), status=None)
        assert "No space left" in result.stderr
        assert "make room" in result.stderr
        if kib == 4:
            assert (result.status, result.stdout) == (1, "")
            assert box.profile.read_text() == "earlier\n"
        else:
            assert_unharmed(result.stdout, result.status)
            assert (box.dir / "jitbeacon.jbp.old").read_text() == "earlier\n"
            box.jitbeacon("report")


@pytest.mark.extra
def test_runtimes_run_on_when_the_temporary_directory_fills(box, size, chain):
    for runtime in size(["node", "php"], [*RUNTIMES, "escript"]):
        record = box.record_argv(*briefly(chain, runtime))
        script = 'mount -t tmpfs -o size=8k tmpfs /tmp; exec "$@"'
        result = box.run(*isolated(script, *record), env={"JDK_JAVA_OPTIONS": "-XX:-UsePerfData"})
        assert CHAIN_OUTPUT.fullmatch(result.stdout), runtime
        box.jitbeacon("report")


def with_small_files(box, *command, **options):
    """The streams go through a pipe, since the limit would apply to the test's logs."""
    script = 'set -o pipefail; prlimit --fsize=1024 "$@" 2>&1 | cat'
    return box.run("bash", "-c", script, "bash", *command, **options).stdout


def test_a_limit_on_file_size_is_given_as_the_reason(box):
    command = survivor(box, "recompile", "library", 0)
    output = with_small_files(box, *box.record_argv(*command, flags=["-F", "9999"]), status=STATUS)
    assert re.search("File too large\n.*ulimit -f", output)
    assert not re.search("make room|without announcing|hardly", output)


@pytest.mark.extra
def test_no_runtime_dies_of_a_file_that_it_writes_for_us(box, size, chain):
    for runtime in size(["php", "raku"], RUNTIMES):
        record = box.record_argv(*briefly(chain, runtime), flags=["-o", "/dev/null"])
        output = with_small_files(box, *record, env={"JDK_JAVA_OPTIONS": "-XX:-UsePerfData"})
        assert CHAIN_OUTPUT.search(output), runtime


@pytest.mark.extra
def test_the_summary_says_when_the_limit_on_file_size_has_cost_names(box, chain):
    summary = box.run("prlimit", "--fsize=1000000", *box.record_argv(*briefly(chain, "php"))).stderr
    assert re.search("php lacks names: .*ulimit -f", summary)


def limits_to_try(box, size):
    if box.stage.is_sanitized:
        pytest.skip("the sanitizers need descriptors of their own")
    return size([4, 6, 26, 27, 32], range(4, 48))


def assert_refused(box, result):
    assert "Too many open files" in result.stderr or "descriptors" in result.stderr
    assert re.search("ulimit -H?n", result.stderr)
    assert box.profile.read_text() == "earlier"


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("how", ["library", "dump"])
def test_a_recorder_with_few_descriptors_refuses_or_records(box, size, sampler, how):
    record = box.record_argv(*survivor(box, "recompile", how, 10), flags=["--sampler", sampler])
    outcomes = set()
    for limit in [*limits_to_try(box, size), 1024]:
        box.write("jitbeacon.jbp", "earlier")
        result = box.run("prlimit", f"--nofile={limit}", *record, status=None)
        print(limit, result)
        outcomes.add(result.status)
        if result.status == 1:
            assert result.stdout == ""
            assert_refused(box, result)
        else:
            assert_unharmed(result.stdout, result.status)
            assert_named_or_explained(box, result.stderr, "ulimit -H?n")
        assert box.left_in_tmp() == []
    assert outcomes == {1, STATUS}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_an_attach_with_few_descriptors_refuses_or_records(box, size, sampler):
    target = box.start(*survivor(box, "steady", "library"))
    flags = ["--sampler", sampler, "--duration", "0.1"]
    outcomes = set()
    for limit in [*limits_to_try(box, size), 1024]:
        box.write("jitbeacon.jbp", "earlier")
        before = ["prlimit", f"--nofile={limit}"]
        result = attach(box, pid_when_ready(target), *flags, before=before).wait()
        print(limit, result)
        outcomes.add(result.status)
        if result.status:
            assert_refused(box, result)
        else:
            assert box.json("code") or "ulimit -Hn" in result.stderr
    assert outcomes == {0, 1}
    box.write("go", "")
    status = target.wait().status
    assert_unharmed(target.stdout, status)


@pytest.mark.parametrize("trace", [[], ["--trace", "timed"]], ids=["samples", "calls"])
def test_a_target_with_few_descriptors_runs_as_it_would_have(box, size, trace):
    for limit in limits_to_try(box, size)[: size(2, 8)]:
        command = ["prlimit", f"--nofile={limit}", *survivor(box, "processes", "library", 3)]
        result = box.record(*command, flags=trace, status=None)
        assert_unharmed(result.stdout, result.status)
        assert_named_or_explained(box, result.stderr, "ulimit -H?n")


def test_running_out_of_descriptors_in_mid_recording_is_reported(box):
    script = """for i in $(seq 20); do "$@" >>out & done
                until [ "$(grep -c ready out)" = 20 ]; do sleep 0.02; done; sleep 0.2
                touch go exit; wait"""
    command = ["sh", "-c", script, "sh", *survivor(box, "flood", "library", 1)]
    record = box.record_argv(*command, flags=["--sampler", "ptrace"])
    result = box.run("prlimit", "--nofile=32", *record)
    assert (box.dir / "out").read_text().count("done") == 20
    assert "ran short of descriptors" in result.stderr
    assert box.machine_stacks().total > 0
