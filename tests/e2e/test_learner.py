"""Learning in process: against a simulation, and on the real PyPy."""

import re
import shutil

import pytest

from harness.stage import REPOSITORY, tool

pytestmark = pytest.mark.extra

# The clock is the number of steps, so that each step is a window.
TRIAL = """
import itertools, jitbeacon, sys
from jitbeacon.learn import Learner, Settings

def spin():
    for i in range(5000):
        pass

class Once:
    tried = [Settings(barred=frozenset([spin])) if sys.argv[1] == "bar" else
             Settings({"threshold": 1000000})]
    def act(self, observation):
        return self.tried.pop() if self.tried else None
    def reward(self, tried, gain):
        return False

learner = Learner(Once(), clock=itertools.count().__next__)
learner.did()
for _ in range(2):
    spin()
    print(len(jitbeacon.snapshot().units_of(spin)))
    learner.did()
spin()
print(len(jitbeacon.snapshot().units_of(spin)))
print(jitbeacon.get_parameters()["threshold"])
"""
ABORTS = """
import itertools, invoices
from jitbeacon.learn import Learner

class Watcher:
    def act(self, observation):
        print(*(function.__qualname__ for function in observation.aborts))

learner = Learner(Watcher(), clock=itertools.count().__next__)
for _ in range(10):
    invoices.step()
learner.did()
"""


@pytest.fixture(scope="module")
def pypy(module_box):
    """Runs PyPy in a copy of the example, with the package beside it."""
    shutil.copytree(REPOSITORY / "examples/learner", module_box.dir / "example")
    shutil.copytree(
        module_box.stage.build / "python/jitbeacon", module_box.dir / "example/jitbeacon"
    )
    env = {"PYTHONPATH": str(module_box.dir / "example")}
    return lambda *arguments: module_box.run(tool("pypy3"), "-B", *arguments, env=env)


def test_it_learns_from_a_simulated_reward(pypy, stage):
    assert re.search(r"Ran \d\d tests", pypy(stage.workload("learner_checks.py")).stderr)


@pytest.mark.parametrize("change", ["bar", "threshold"])
def test_a_trial_stops_pypy_from_compiling_and_is_undone(pypy, change):
    result = pypy("--jit", "threshold=900", "-c", TRIAL, change)
    assert result.stdout.split() == ["0", "0", "1", "900"]


def test_a_trials_bar_is_an_event_in_the_profile(pypy, module_box):
    env = {"PYTHONPATH": str(module_box.dir / "example")}
    module_box.record(tool("pypy3"), "-B", "-c", TRIAL, "bar", env=env)
    timeline = module_box.jitbeacon("code", "jitbeacon.jbp", "--timeline", "--limit", "all").stdout
    assert re.findall(r"(barred|allowed) .*spin@<string>:5", timeline) == ["barred", "allowed"]


def test_a_model_sees_which_functions_abort(pypy):
    assert "step" in pypy("-c", ABORTS).stdout.split()


def test_the_example_leaves_a_programs_result_alone(pypy):
    command = ["example/drive.py", "example/invoices.py", "80"]
    learnt = pypy(*command)
    assert learnt.stdout == pypy(*command, "--defaults").stdout
    assert learnt.stderr.startswith("kept: ")


def test_the_guides_model_runs(pypy):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs/learning.md").read_text())
    # Which of the two is a matter of timing.
    assert pypy("-c", code).stdout in ("{'threshold': 20000}\n", "{}\n")
