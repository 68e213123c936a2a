"""Node, however it is started: the same output, no file left, and its hot code named."""

import json
import os
import re
import signal

import pytest

from harness.process import wait_until
from harness.sandbox import PROFILE
from harness.stage import SYSTEM_PATH, tool

# Calling through an array of several functions keeps V8 from inlining `hot`.
WORK = """
function hot(x) { for (let i = 0; i < 1e5; i++) x = (x * 33 ^ i) & 0xffffff; return x; }
function work() {
  const steps = [hot, (x) => x + 1, (x) => x - 1];
  const usedMs = () => process.cpuUsage().user / 1000;
  for (let x = 1, end = usedMs() + 300; usedMs() < end; ) for (const f of steps) x = f(x);
  console.log("done");
}
"""
HOT = "hot"
IN_WORKER = """
const threads = require("worker_threads");
if (threads.isMainThread) { process.chdir("/"); new threads.Worker(__filename); } else work();
"""
IN_CHILD = """
if (process.send) work(); else require("child_process").fork(__filename, { cwd: "/" });
"""


@pytest.fixture(autouse=True, params=["node", pytest.param("node26", marks=pytest.mark.extra)])
def node(request, box):
    box.env["PATH"] = f"{tool(request.param).parent}:{SYSTEM_PATH}"
    box.write("app.js", WORK + "work();")


def record_cleanly(box, *command, output="done\n", **options):
    """Recording changes no output, and adds only the profile."""
    before = box.files()
    result = box.record(*command, flags=["-o", box.profile], **options)
    assert result.stdout == output
    assert box.files() == sorted([*before, PROFILE])
    assert box.left_in_tmp() == []
    return result


def assert_hot_is_named(box):
    assert box.stacks().ending_in(HOT).total > 50


@pytest.mark.parametrize(
    "launcher", [[], ["sh", "-c", '"$@"; exit $?', "sh"]], ids=["direct", "sh"]
)
@pytest.mark.parametrize(
    ("name", "start"),
    [("a b.js", "work();"), ("a b.mjs", "work();"), ("w.js", IN_WORKER), ("f.js", IN_CHILD)],
    ids=["script", "module", "worker", "fork"],
)
def test_hot_code_is_named(box, launcher, name, start):
    script = box.write(name, WORK + start)
    record_cleanly(box, *launcher, "node", script)
    assert_hot_is_named(box)
    assert str(script) in json.dumps(box.json("report"))


@pytest.mark.extra
def test_chain_is_named_through_npm_test(box):
    chain = box.stage.workload("chain.js")
    box.write("package.json", json.dumps({"scripts": {"test": f"node {chain} 0.6"}}))
    env = {"npm_config_update_notifier": "false", "NODE_DISABLE_COMPILE_CACHE": "1"}
    result = box.record("npm", "test", "--silent", env=env)
    assert re.fullmatch(r"checksum=6274783 rounds=\d+ last=\d+\n", result.stdout)
    assert box.stacks().ending_in("hot_[ab]|middle|outer|main").total > 50
    assert box.files() == ["app.js", PROFILE, "package.json"]
    assert box.left_in_tmp() == []


def test_code_that_the_collector_moves_keeps_its_name(box):
    garbage = "for (let i = 0; i < 500; i++) eval(`(function junk${i}() {})`)();"
    warm_up = "for (let i = 0; i < 300; i++) hot(i);"
    box.write("app.js", WORK + garbage + warm_up + "gc(); gc(); work();")
    record_cleanly(box, "env", "node", "--expose-gc", "--stress-compaction", "app.js")
    stacks = box.stacks().through("work")
    assert stacks.ending_in(HOT).share_of(stacks) > 0.5


def test_a_read_only_directory_changes_nothing(box):
    record_cleanly(box, "node", box.dir / "app.js", cwd="/")
    assert_hot_is_named(box)


def test_a_script_may_change_to_a_read_only_directory(box):
    record_cleanly(box, "sh", "-c", f"cd /; node {box.dir}/app.js 2>&1")
    assert_hot_is_named(box)


def test_the_program_sees_no_trace_in_its_directory_or_its_modules(box):
    show = "[fs.readdirSync('.').filter((f) => !/jbp/.test(f)), Object.keys(require.cache)].join()"
    record_cleanly(box, "node", "-p", show, output="app.js,\n")


@pytest.mark.parametrize("launcher", [[], ["env"]], ids=["v8_dump", "own_dump"])
def test_ctrl_c_keeps_the_newest_code(box, launcher):
    # Nothing is compiled after `hot`, so its record would be the last one in a buffer.
    box.write(
        "app.js",
        "function hot(x) { for (let i = 0; i < 1e8; i++) x = (x * 33 ^ i) & 0xffff; return x; }"
        "const { writeSync } = require('fs'); writeSync(1, '.');"
        "for (let n = 0; ; n++) { hot(n); if (n === 2) writeSync(1, 'hot'); }",
    )
    process = box.start(*box.record_argv(*launcher, "node", "app.js"))
    process.wait_for_output("hot")
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait().status in (-signal.SIGINT, 128 + signal.SIGINT)
    stacks = box.stacks()
    assert stacks.ending_in(HOT).share_of(stacks) > 0.5
    assert box.files() == ["app.js", PROFILE]


def test_the_users_options_are_kept(box):
    box.write("first.js", "console.log('first')")
    env = {"NODE_OPTIONS": "--require ./first.js"}
    record_cleanly(box, "node", "app.js", env=env, output="first\ndone\n")
    assert_hot_is_named(box)


def test_options_in_an_env_file_are_not_hidden(box):
    if "--env-file" not in box.run("node", "--help").stdout:
        pytest.skip("this Node has no --env-file")
    box.write(".env", "NODE_OPTIONS=--title=mine")
    record_cleanly(box, "node", "--env-file=.env", "-p", "process.title", output="mine\n")


@pytest.mark.parametrize("launcher", [[], ["env"]], ids=["direct", "env"])
def test_a_dump_that_the_user_asked_for_stays(box, launcher):
    box.record(*launcher, "node", "--perf-prof", "app.js")
    assert_hot_is_named(box)
    assert len(list(box.dir.glob("jit-*.dump"))) == len(list(box.dir.glob("isolate-*.log"))) == 1


@pytest.mark.parametrize("option", ["--no-addons", "--jitless", "--permission"])
@pytest.mark.parametrize("by_script", [False, True], ids=["direct", "by_script"])
def test_a_restricted_node_still_runs(box, option, by_script):
    if option == "--permission":
        known = re.search(r"--(experimental-)?permission\b", box.run("node", "--help").stdout)
        if not known:
            pytest.skip("this Node has no permission model")
        option = known[0]
    script = box.write("run.sh", f"#!/bin/sh\nnode {option} -p 6*7\n", mode=0o755)
    command = [script] if by_script else ["node", option, "-p", "6*7"]
    record_cleanly(box, *command, output="42\n")


def test_a_node_that_fails_early_keeps_its_status_and_leaves_nothing(box):
    record_cleanly(box, "node", "--require", "./missing.js", "app.js", status=1, output="")


def test_a_node_that_starts_after_the_recording_is_unharmed(box):
    box.record("sh", "-c", "(until [ -e go ]; do sleep 0.05; done; node app.js >out 2>&1) &")
    box.write("go", "")
    out = box.dir / "out"
    assert wait_until(lambda: out.exists() and out.read_text(), "the output") == "done\n"
    assert box.left_in_tmp() == []


def test_source_lines_are_in_every_view(box):
    script = box.copy_in(box.stage.workload("chain.js"))
    no_inlining = ["--no-turbo-inlining"]
    if "--maglev " in box.run("node", "--v8-options").stdout:
        no_inlining.append("--no-maglev")
    box.record("node", *no_inlining, script, "0.8", flags=["-F", "2999"])
    body = {"hot_a": (5, 6), "hot_b": (9, 10)}
    rows = {row["name"]: row for row in box.json("report", "--name", "hot_")["rows"]}
    assert all(rows[name]["hot_line"] in lines for name, lines in body.items()), rows
    hottest = box.json("report", "--lines")["rows"][0]
    assert (hottest["name"], hottest["file"]) == ("hot_a", str(script))
    assert hottest["line"] in body["hot_a"]
    by_line = box.stacks("--lines").ending_in(rf"hot_a \({script}:[56]\)")
    assert by_line.share_of(box.stacks().ending_in("hot_a")) > 0.5
    callers = box.json("report", "--lines", "--callers", "hot_a")["rows"]
    assert (callers[0]["line"], callers[1]["name"]) == (hottest["line"], "middle")


def test_a_line_that_is_inlined_from_another_script_is_not_given_to_this_one(box):
    box.write("other.js", "\n" * 100 + "exports.mix = (x, i) => (Math.imul(x, 33) ^ i) % 1000003;")
    box.write(
        "app.js",
        """const { mix } = require("./other.js");
        function hot(x) {
          for (let i = 0; i < 1e5; i++) x = (Math.imul(mix(x, i), 7) + i) % 999983;
          return x;
        }
        for (let x = 1, round = 0; round < 500; round++) x = hot(x);""",
    )
    box.record("node", "--always-sparkplug", "app.js")
    rows = box.json("report", "--lines", "--name", "hot")["rows"]
    lines = {row["line"] for row in rows if row["name"] == "hot"}
    assert {3, None} <= lines
    assert 101 not in lines
