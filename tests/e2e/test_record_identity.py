"""Names come from the very file that was mapped, and finding it disturbs no other profiler."""

import json
import signal

import pytest

from harness.sandbox import isolated
from harness.stage import tool

PERF_RECORD = ("record", "-q", "-e", "cpu-clock:u", "-F", "999", "--no-bpf-event", "-N")


def assert_hot_is_named(box, **options):
    assert box.machine_stacks(**options).ending_in("hot|work").total > 100


def perf_record(*flags):
    return [tool("perf"), *PERF_RECORD, *flags, "--"]


def test_a_perf_that_records_the_same_process_is_unharmed(box):
    box.run(*perf_record(), *box.record_argv(box.stage.program("native"), "chain"))
    assert " hot" in box.run(tool("perf"), "report", "--stdio", "--sort", "symbol").stdout
    assert_hot_is_named(box)


@pytest.mark.parametrize("outer", ["jitbeacon", "perf"])
def test_build_ids_that_another_recording_asked_for_are_not_believed(box, outer):
    """The kernel flags them in the older recording too, where it gives an inode."""
    inner = [*perf_record("--buildid-mmap", "-o", "inner"), box.stage.program("native"), "chain"]
    if outer == "perf":
        box.run(*perf_record("--no-buildid"), *inner)
        assert_hot_is_named(box, file="perf.data")
    else:
        box.record(*inner)
        assert_hot_is_named(box)
    assert_hot_is_named(box, file="inner")


@pytest.mark.parametrize("replace", ['cp -p "$0" native', 'rm native; cp -p "$0" native'])
def test_a_program_that_is_replaced_before_we_look_gets_no_names_of_its_successor(box, replace):
    box.copy_in(box.stage.program("native"))
    script = f"""echo ready; until [ -e go ]; do sleep 0.01; done
        ./native chain; {replace}; echo done"""
    successor = box.stage.program("running")
    flags = ["--sampler", "perf", "-F", "99"]
    recorder = box.start(*box.record_argv("sh", "-ec", script, successor, flags=flags))
    recorder.wait_for_output("ready")
    recorder.signal(signal.SIGSTOP)
    box.write("go", "")
    recorder.wait_for_output("done")
    recorder.signal(signal.SIGCONT)
    assert "native is missing, unreadable or was replaced" in recorder.wait().stderr
    rows = box.json("report")["rows"]
    assert {row["name"] for row in rows if row["library"] == "native"} == {"[native]"}


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
@pytest.mark.parametrize("xino", ["on", "off"])
def test_a_program_that_an_overlay_has_copied_up_is_named(box, sampler, xino):
    script = f"""mkdir -p lower merged /tmp/upper /tmp/work; cp "$1" lower; shift
        mount -t overlay overlay merged \\
            -o lowerdir=lower,upperdir=/tmp/upper,workdir=/tmp/work,userxattr,xino={xino}
        chmod 700 merged/native; "$@" """
    record = box.record_argv("merged/native", "chain", flags=["--sampler", sampler])
    box.run(*isolated(script, box.stage.program("native"), *record))
    assert_hot_is_named(box)


@pytest.fixture
def unsanitized(box):
    if box.stage.is_sanitized:
        pytest.skip("the sanitizers need a /proc of their own too")


@pytest.mark.usefixtures("unsanitized")
@pytest.mark.parametrize("words", [("record", "--", "touch", "ran"), ("stack", "-p", "2")])
@pytest.mark.parametrize("setup", ["true", "mount -t tmpfs tmpfs /proc"])
def test_a_proc_that_is_not_ours_is_refused(box, setup, words):
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    script = f'{setup}; "$@"'
    result = box.run(*unshare, "sh", "-ec", script, "sh", box.stage.jitbeacon, *words, status=1)
    assert "another PID namespace" in result.stderr
    assert box.files() == []


@pytest.mark.usefixtures("unsanitized")
def test_doctor_tells_of_a_proc_that_is_not_ours(box):
    unshare = ["unshare", "--map-root-user", "--pid", "--fork"]
    findings = json.loads(
        box.run(*unshare, box.stage.jitbeacon, "doctor", "--json", status=1).stdout
    )
    assert not findings["can_record"]
    assert [row["check"] for row in findings["checks"] if row["status"] == "problem"] == ["proc"]


@pytest.mark.parametrize("command", [("./native", "chain"), ("sh", "-c", "./native chain; true")])
def test_a_program_that_the_kernel_hides_from_perf_events_gets_a_warning(box, command):
    box.copy_in(box.stage.program("native")).chmod(0o111)
    result = box.record(*command, flags=["--sampler", "perf"])
    assert result.stderr.count("not sampled") == 1
    assert "native has privileges of its own or is unreadable" in result.stderr
