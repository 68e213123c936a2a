"""`jitbeacon ctl` on the running example JIT."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.running import wait_for_state

FUNCTIONS = """
fn step(x) { y = x + 1 return y }
fn forever() { step(0) idle(0) print(1) idle(0) while 1 { x = step(x) } }
"""
PATIENT = ("--timeout", "20")


class Target:
    def __init__(self, box, script, *flags, **options):
        self.box = box
        program = box.write("a.duo", FUNCTIONS + script)
        self.process = box.start(box.stage.example("duo"), *flags, program, **options)
        self.pid = self.process.pid
        wait_until(lambda: self.process.stdout, "duo to start")

    def ctl(self, *words, **options):
        return self.box.jitbeacon("ctl", "-p", self.pid, *words, **options)

    def json(self, *words, **options):
        return json.loads(self.ctl("--json", *words, **options).stdout)

    def values(self):
        return {knob["name"]: knob["value"] for knob in self.json()["knobs"]}

    def tier(self, name):
        """Of the function's latest code."""
        units = [unit for unit in self.json("stats")["units"] if unit["name"] == name]
        return max(units, key=lambda unit: unit["id"])["tier"]


def blocked(box, then=""):
    return Target(box, f"wait() {then}", stdin=subprocess.PIPE)


def release(target):
    target.process.popen.stdin.close()


@pytest.fixture
def busy(box):
    """It runs a compiled loop, and has nothing left to compile."""
    return Target(box, "forever()", "--hot", "0")


@pytest.fixture(scope="module")
def idle(module_box):
    return Target(module_box, "print(1) idle(600000)", "--hot", "7")


def test_a_knob_takes_effect_in_a_loop_that_has_stopped_compiling(busy):
    assert busy.tier("step") == "optimized"
    assert busy.ctl("jit=off", *PATIENT).stdout == "applied: set jit=false\n"
    assert busy.tier("step") == "interpreted"
    assert busy.ctl("get", "jit").stdout == "false\n"
    busy.ctl("reset", *PATIENT)
    wait_until(lambda: busy.tier("step") == "optimized", "step to be compiled again")


def test_a_barred_function_is_dropped_and_refused_once(busy):
    def aborts():
        functions = busy.json("stats")["functions"]
        return {row["name"]: row["aborts"] for row in functions if row["aborts"]}

    busy.ctl("bar", "st*", *PATIENT)
    assert (busy.tier("step"), busy.tier("forever")) == ("interpreted", "optimized")
    wait_until(aborts, "the refusal")
    busy.ctl("bar", "\x1b[2J", *PATIENT)
    assert "  bar st*\n  bar \\x1b[2J\n" in busy.ctl().stdout
    assert aborts() == {"step": 1}
    assert re.search(r"step .*barred", busy.ctl("stats").stdout)
    busy.ctl("allow", "step", *PATIENT)
    wait_until(lambda: busy.tier("step") == "optimized", "step to be compiled again")


def test_a_request_to_a_stopped_process_is_pending_and_applied_later(busy):
    busy.process.signal(signal.SIGSTOP)
    wait_for_state(busy.pid, "T")
    result = busy.ctl("set", "hot_calls", "5", "--timeout", "20ms", status=1)
    assert result.stdout == ""
    assert re.search(r"'set hot_calls=5' is pending.*\n.* is stopped", result.stderr)
    assert "Pending: set hot_calls=5\n" in busy.ctl().stdout
    assert busy.values()["hot_calls"] == 0
    busy.process.signal(signal.SIGCONT)
    wait_until(lambda: not busy.json()["pending"], "the request to be served")
    assert busy.values()["hot_calls"] == 5


def test_requests_to_a_blocked_process_queue_up_in_order(box):
    target = blocked(box, "idle(600000)")
    sets = [f"hot_calls={n}" for n in range(1, 34)]
    requests = target.json(*sets, "--timeout", "0", status=1)["requests"]
    assert [request["status"] for request in requests] == ["pending"] * 32 + ["unsent"]
    release(target)
    wait_until(lambda: not target.json()["pending"], "the requests to be served")
    assert target.values()["hot_calls"] == 32
    assert target.ctl(*sets, *sets, *PATIENT).stdout.count("applied") == 66


def test_a_process_that_ends_first_is_no_success(box):
    target = blocked(box)
    client = box.start(box.stage.jitbeacon, "ctl", "-p", target.pid, "osr=1", *PATIENT)
    wait_until(lambda: target.json()["pending"], "the request")
    target.process.signal(signal.SIGKILL)
    result = client.wait()
    assert (result.status, result.stdout) == (1, "")
    assert "the process ended" in result.stderr


def test_the_listing_has_value_default_range_and_help(idle):
    assert re.search(r"hot_calls +7 +7 +0 to 1000000 +Compile a function", idle.ctl().stdout)
    [knob] = idle.json("get", "inline_depth")["knobs"]
    assert [knob[key] for key in ("type", "value", "min", "max")] == ["integer", 3, 0, 3]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("osr=on inline_depth=4", "out of range: it takes a whole number from 0 to 3"),
        ("set osr=on,hot_calls=1.5", "not valid: it takes a whole number"),
        ("set osr=maybe", "true or false"),
        ("set hot_cals=1", "did you mean 'hot_calls'?"),
        ("set hot_calls", "needs a value"),
        ("get ors", "no knob called 'ors'"),
        ("enable jitdump,perfmpa", "did you mean 'perfmap'?"),
        ("alow f", "did you mean 'allow'?"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(idle, words, message):
    before = idle.json()
    assert message in idle.ctl(*words.split(), status=2).stderr
    assert idle.json() == before


def test_sinks_and_tracing_are_switched(box):
    def switched_on():
        return {sink["name"] for sink in target.json()["sinks"] if sink["on"]}

    target = Target(box, "print(1) idle(600000)")
    target.ctl("enable", "jitdump,calls", *PATIENT)
    assert {"jitdump", "calls"} <= switched_on()
    assert b"forever\0" in (box.dir / f"jit-{target.pid}.dump").read_bytes()
    target.ctl("disable", "jitdump", "calls", *PATIENT)
    assert not {"jitdump", "calls"} & switched_on()


def test_changes_are_events_in_a_recording(box):
    program = box.write("a.duo", FUNCTIONS + "wait() step(1)")
    recorder = box.start(*box.record_argv(box.stage.example("duo"), program), stdin=subprocess.PIPE)
    recorder.wait_for_output("waiting")
    children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
    [pid] = [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "duo\n"]
    for words in (["hot_calls=42"], ["bar", "f*"], ["enable", "unwind"]):
        box.jitbeacon("ctl", "-p", pid, "--timeout", "0", *words, status=1)
    recorder.popen.stdin.close()
    assert recorder.wait().status == 0
    events = [event for event in box.json("code", "--events") if event["subject"]]
    assert [(event["event"], event["subject"], event["value"]) for event in events] == [
        ("knob_set", "hot_calls", "42"),
        ("barred", "f*", None),
        ("enabled", "unwind", None),
    ]


def test_a_process_that_cannot_be_steered_gets_a_reason(box):
    sleeper = box.start("sleep", "600")
    message = box.jitbeacon("ctl", "-p", sleeper.pid, status=1).stderr
    assert re.search(r"no control page\n.*pypy3 -m jitbeacon", message)
    assert "there is no process" in box.jitbeacon("ctl", "-p", 2**31 - 1, status=1).stderr


def test_another_user_is_refused(idle):
    if os.geteuid() != 0:
        pytest.skip("needs root, to be two users")
    assert "belongs to user" in idle.ctl("osr=on", status=1, user=65533, cwd="/").stderr
    assert idle.values()["osr"] is False


def test_a_damaged_page_is_an_error(box):
    target = blocked(box)
    fds = Path(f"/proc/{target.pid}/fd")
    [page] = [fd for fd in fds.iterdir() if "jitbeacon-control" in os.readlink(fd)]
    header_bytes = 32
    with page.open("r+b") as file:
        file.seek(header_bytes)
        file.write(b"\xff" * (page.stat().st_size - header_bytes))
    assert "control page is damaged" in target.ctl(status=1).stderr


def test_duo_prints_what_has_changed_since_its_last_snapshot(box):
    script = "fn nojit_f() {} step(1) nojit_f() nojit_f() snapshot() print(0) snapshot()"
    program = box.write("a.duo", FUNCTIONS + script)
    output = box.run(box.stage.example("duo"), "--set", "hot_calls=0", program).stdout
    first, second = output.split("\n0\n")
    assert "step: compiles 1, aborts 0" in first
    assert "nojit_f: compiles 0, aborts 1" in first
    assert "step" not in second


def test_settings_of_the_environment_that_had_no_effect_are_listed(box):
    knobs = {"JITBEACON_KNOBS": "hot_cals = 3, inline_depth=-1,,jit=on,\x1b[2J"}
    target = Target(box, "print(1) idle(600000)", env=knobs)
    assert target.json()["ignored"] == [
        {"setting": "inline_depth=-1", "reason": "not in its range"},
        {"setting": "hot_cals", "reason": "no knob has that name"},
        {"setting": "\x1b[2J", "reason": "no knob has that name"},
    ]
    listing = target.ctl().stdout
    assert "as no knob has that name: hot_cals\n" in listing
    assert "\x1b" not in listing


def test_reports_of_executions_do_not_crowd_out_other_events(box):
    """Duo reports them before it forks."""
    calls = "".join(f"fn f{n}() {{ return {n} }} f{n}() f{n}()\n" for n in range(15))
    script = calls + "if fork() { print(1) idle(600000) }"
    target = Target(box, script, "--hot", "0", env={"JITBEACON_COUNTS": "1"})
    assert [event["kind"] for event in target.json("stats")["events"]].count("executed") > 10
    text = target.ctl("stats").stdout
    assert re.search(r"compiled +f14", text)
    assert "executed" not in text
