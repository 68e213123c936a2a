"""Ruby's JITs are named with no flags, and Ruby programs behave as they do without us."""

import shutil

import pytest

from harness.chains import (
    GENERATED,
    HOT,
    Truth,
    assert_three_to_one,
    assert_true_stacks,
    libraries_of_code,
)
from harness.stage import tool
from harness.unchanged import assert_unchanged

pytestmark = pytest.mark.extra
OFTEN = ["-F", "4999"]
EAGER = ["--yjit", "--yjit-call-threshold=1"]
WORK = "def work(x) = x * 3 + 1\np (1..100).sum { |i| work(i) }\n"
STATE = """
p RUBY_DESCRIPTION, RubyVM::YJIT.enabled?, $LOAD_PATH, ENV["RUBYOPT"], global_variables.sort
p $LOADED_FEATURES.grep_v(/jitbeacon/), Object.constants.sort, File.open("/dev/null").fileno < 10
"""


def names(box):
    return {code["function"] for code in box.json("code")}


@pytest.mark.parametrize(
    ("flags", "callers"),
    [
        (EAGER, "rb_ec_exec_node;rb_vm_exec;(vm_exec_core;)?"),
        (["--zjit", "--zjit-call-threshold=2"], "ZJIT entry trampoline;outer;middle;"),
    ],
    ids=["yjit", "zjit"],
)
def test_the_chain_is_named_and_split_under_its_true_callers(box, flags, callers):
    box.record(tool("ruby"), *flags, box.stage.workload("chain.rb"), "1.5", flags=OFTEN)
    stacks = box.machine_stacks()
    hot = stacks.ending_in(HOT)
    assert stacks.ending_in(GENERATED).share_of(hot) <= 0.01
    assert_three_to_one(stacks)
    assert libraries_of_code(box) == {"Ruby"}
    assert_true_stacks(stacks, Truth(HOT, callers))
    places = {(code["file"], code["line"]) for code in box.json("code") if code["name"] == "hot_a"}
    assert places == {(str(box.stage.workload("chain.rb")), 4)}
    assert box.left_in_tmp() == []


def test_blocks_that_c_calls_and_operators_are_named(box):
    script = """
        class Grid
          def [](i) = i * 3 + 1
        end
        grid = Grid.new
        (1..10_000_000).each { |i| grid[i] }"""
    box.record(tool("ruby"), "--yjit", box.write("a.rb", script), flags=OFTEN)
    stacks = box.machine_stacks()
    assert stacks.ending_in(r"#\[\]").total > 0
    assert (
        stacks.ending_in(GENERATED).share_of(stacks.ending_in(r"block in <main>|#\[\]|YJIT stubs"))
        <= 0.01
    )


@pytest.mark.parametrize(
    ("flags", "env", "first_line"),
    [
        (["--yjit"], {}, ""),
        ([], {"RUBYOPT": "-w --yjit"}, ""),
        ([], {"RUBY_YJIT_ENABLE": "1"}, ""),
        ([], {}, "p RubyVM::YJIT.enable"),
        ([], {}, "p RubyVM::ZJIT.enable"),
        (["--yjit", "--disable-gems"], {}, ""),
    ],
)
def test_however_the_jit_is_turned_on_it_is_named_and_nothing_changes(box, flags, env, first_line):
    script = box.write("a.rb", f"{first_line}\n{WORK}{STATE}exit 3")
    assert assert_unchanged(box, tool("ruby"), *flags, script, env=env).status == 3
    assert "work" in names(box)


def test_a_jit_that_is_off_stays_off(box):
    assert "\nfalse\n" in assert_unchanged(box, tool("ruby"), "-w", "-e", WORK + STATE).stdout


def test_children_and_forks_are_named(box):
    box.write("child.rb", WORK)
    script = """
        RubyVM::YJIT.enable
        def forked(x) = x + 1
        Process.wait fork { 100.times { |i| forked(i) } }
        system(RbConfig.ruby, "--yjit", "child.rb")"""
    box.record("sh", "-c", '"$0" a.rb', tool("ruby"), box.write("a.rb", script))
    assert {"forked", "work"} <= names(box)


def test_the_jit_goes_on_when_no_file_can_be_opened(box):
    """With --yjit-perf, this aborts Ruby."""
    script = f"Process.setrlimit(:NOFILE, 0)\n{WORK}"
    assert assert_unchanged(box, tool("ruby"), "--yjit", "-e", script).stdout == "15250\n"


def test_a_map_that_the_user_asks_for_is_written_and_stays(box):
    result = box.record(tool("ruby"), "--yjit-perf", "-e", WORK)
    path = result.stdout.splitlines()[0].removeprefix("YJIT perf map: ")
    assert "[JIT] work@" in box.run("cat", path).stdout
    assert "work" in names(box)


def test_the_users_own_rubygems_defaults_still_load(box):
    (box.dir / "lib/rubygems/defaults").mkdir(parents=True)
    box.write("lib/rubygems/defaults/ruby.rb", "puts :mine")
    bare = assert_unchanged(box, tool("ruby"), "--yjit", "-e", WORK + STATE, env={"RUBYLIB": "lib"})
    assert bare.stdout.startswith("mine\n")
    assert "work" in names(box)


def test_an_older_ruby_runs_and_the_summary_says_why_it_has_no_names(box):
    assert assert_unchanged(box, tool("ruby3.1"), "-w", "-e", WORK + STATE).status == 0
    result = box.record(tool("ruby3.1"), *EAGER, box.stage.workload("chain.rb"), "0.4")
    assert "Ruby 3.3 or later" in result.stderr


def test_ruby_runs_if_the_extension_will_not_load_or_the_recording_is_over(box):
    prefix = shutil.copytree(box.stage.dir / "prefix", box.dir / "prefix", symlinks=True)
    next(prefix.glob("**/ruby/jitbeacon.so")).write_text("not a library")
    command = [tool("ruby"), "-w", "--yjit", "-e", WORK]
    assert box.run(prefix / "bin/jitbeacon", "record", "--", *command).stdout == "15250\n"
    stale = box.record("printenv", "RUBYLIB").stdout.strip()
    late = box.run(*command, env={"RUBYLIB": stale})
    assert (late.stdout, late.stderr) == ("15250\n", "")


def test_loaded_by_hand_it_serves_other_tools(box):
    preload = next(box.stage.dir.glob("prefix/**/ruby/preload.rb"))
    box.run(tool("ruby"), "--yjit", "-r", preload, "-e", WORK, env={"JITBEACON": "jitdump"})
    codes = box.json("code", file=next(box.dir.glob("jit-*.dump")))
    assert any("work" in code["name"] for code in codes)
