"""`code` on real runtimes. test_runtimes.py and test_stacks_runtimes.py ask their chains too."""

import pytest

from harness.stage import tool

extra = pytest.mark.extra

WORKERS = """
const threads = require("worker_threads");
function hot(x) { for (let i = 0; i < 100; i++) x = (x * 33 ^ i) & 0xffffff; return x; }
if (threads.isMainThread) for (let i = 0; i < 10; i++) new threads.Worker(__filename);
else eval("%PrepareFunctionForOptimization(hot); hot(1); %OptimizeFunctionOnNextCall(hot); hot(2)");
"""


@pytest.mark.parametrize("node", ["node", pytest.param("node26", marks=extra)])
def test_a_deoptimization_loop_is_found_by_its_recompiles(box, node):
    summary = box.record(tool(node), box.stage.workload("deopt.js"), "0.1").stderr
    [finding] = box.json("code", "--findings")
    assert (finding["kind"], finding["function"]) == ("deoptimization_loop", "shifty")
    optimized = [
        load for load in box.json("code") if "*" in load["name"] and "shifty" in load["name"]
    ]
    assert finding["count"] == sum(not load["is_osr"] for load in optimized) >= 16
    for text in (summary, box.jitbeacon("report").stderr, box.jitbeacon("code").stdout):
        assert "shifty keeps being deoptimized" in text
    assert "Builtin:" not in box.jitbeacon("code", "--limit", "all").stdout
    story = box.jitbeacon("code", box.profile, "shifty").stdout
    assert story.count("recompiled at") >= 15
    assert box.jitbeacon("code", "shifty").stdout == story
    assert "No such file" in box.jitbeacon("code", "jit-1.dump", status=1).stderr


def test_workers_that_each_optimize_a_function_once_are_no_loop(box):
    box.record(tool("node"), "--allow-natives-syntax", box.write("workers.js", WORKERS))
    [hot] = box.json("code", "--functions", "--name", "hot")
    assert hot["compiles"] >= 10
    assert box.json("code", "--findings", "--name", "hot") == []


@pytest.mark.parametrize(
    ("runtime", "seconds"),
    [
        ("luajit", "0.2"),
        pytest.param("java", "0.8", marks=extra),
        pytest.param("pypy3", "0.2", marks=extra),
        pytest.param("ruby", "0.2", marks=extra),
    ],
)
def test_a_chain_is_compiled_and_gets_no_finding(box, chain, runtime, seconds):
    box.record(*chain(runtime)[:-1], seconds)
    [hot] = box.json("code", "--functions", "--name", "hot_a")
    assert 1 <= hot["compiles"] <= 8
    assert box.json("code", "--findings") == []


@extra
def test_on_stack_replacement_in_node_26_is_no_finding(box):
    box.record(tool("node26"), box.stage.workload("chain.js"), "0.8")
    assert box.json("code", "--functions", "--name", "hot_a")[0]["osr_compiles"] > 0
    assert box.json("code", "--findings") == []


@pytest.mark.parametrize(
    "arguments",
    [["--loads", "--timeline"], ["--from", "1"], ["a.jbp", "f", "--name", "g"]],
    ids=["two_views", "times_without_timeline", "two_names"],
)
def test_options_that_do_not_go_together_are_wrong_usage(box, arguments):
    assert box.jitbeacon("code", *arguments, status=2).stdout == ""
