"""Each runtime, recorded with no flags. test_node.py has what is special to Node."""

import shlex

import pytest

from harness.chains import (
    CHAIN_OUTPUT,
    PHP_JIT,
    TRUTHS,
    assert_generated_code_is_named,
    assert_start_is_whole_too,
    assert_three_to_one,
    assert_true_stacks,
    hot_phase,
)
from harness.sandbox import PROFILE
from harness.stage import tool

extra = pytest.mark.extra
OFTEN = ["-F", "4999"]


def through_script(box, command, setup=""):
    line = shlex.join(map(str, command))
    return box.write("run.sh", f"#!/bin/sh\n{setup}\n{line}\nexit $?\n", mode=0o755)


def record_chain(box, *command, **options):
    """The program's standard error goes with its output, apart from the recorder's."""
    result = box.record("sh", "-c", 'exec "$@" 2>&1', "sh", *command, **options)
    assert CHAIN_OUTPUT.fullmatch(result.stdout)


# MoarVM inlines the whole chain into its caller, unless it is told not to.
HOT_CODE = [
    ("php", "hot_[ab]"),
    ("escript", r"chain.*:hot_[ab]/3"),
    ("raku", "hot_[ab]|middle|outer|main"),
    pytest.param("python3.15", "hot_[ab]", marks=extra),
    pytest.param("julia", "hot_[ab]", marks=extra),
    pytest.param("dotnet", r"Chain::hot_[ab]\(int32,int32\)", marks=extra),
]


def samples_in(box, function):
    """Python's frames only call the interpreter, so they are never the leaf."""
    stacks = box.machine_stacks()
    is_python = stacks.through("_PyEval_EvalFrame.*").total > 0
    return (stacks.through(function) if is_python else stacks.ending_in(function)).total


@pytest.mark.parametrize(("runtime", "function"), HOT_CODE)
@pytest.mark.parametrize("by_script", [False, True], ids=["direct", "by_script"])
def test_hot_code_is_named_and_unwound_and_nothing_is_left(
    box, chain, runtime, function, by_script
):
    command = chain(runtime)
    left_by_the_build = box.left_in_tmp()
    if by_script:
        script = through_script(box, command, "export MVM_SPESH_INLINE_DISABLE=1")
        record_chain(box, script, flags=OFTEN)
    else:
        assert CHAIN_OUTPUT.fullmatch(box.record(*command, flags=OFTEN).stdout)
    assert samples_in(box, function) > 50
    stacks, hot = box.stacks(), hot_phase(box, "--no-inline")
    # While Erlang loads modules, their callers are on a stack that only a prompt look still finds.
    if runtime != "escript":
        assert_start_is_whole_too(box)
    assert_generated_code_is_named(stacks, function)
    assert_true_stacks(hot, TRUTHS[runtime])
    if by_script or runtime != "raku":
        assert_three_to_one(hot, r"(.*:)?hot_a\b.*", r"(.*:)?hot_b\b.*")
    assert box.json("code", "--findings") == []
    assert set(box.files()) - {"run.sh"} == {PROFILE}
    assert box.left_in_tmp() == left_by_the_build
    assert not (box.home / ".debug").exists()


def test_nodes_chain_is_named_and_splits_three_to_one_when_it_is_not_inlined(box, chain):
    box.record(*chain("node", "--no-turbo-inlining"), flags=OFTEN)
    assert_generated_code_is_named(box.stacks(), "hot_[ab]")
    assert_three_to_one(hot_phase(box))


@pytest.mark.parametrize(
    ("runtime", "setup", "kept"),
    [
        ("raku", "export MVM_JIT_PERF_MAP=1", {".map"}),
        ("escript", "export ERL_FLAGS='+JPperf true'", {".map", ".dump"}),
        ("php", "echo opcache.jit_debug=0x30 >php.ini; export PHPRC=$PWD", {".map", ".dump"}),
        pytest.param("python3.15", "export PYTHONPERFSUPPORT=1", {".map"}, marks=extra),
        pytest.param("dotnet", "export DOTNET_PerfMapEnabled=1", {".map", ".dump"}, marks=extra),
    ],
)
def test_files_that_a_script_asked_for_stay(box, chain, runtime, setup, kept):
    record_chain(box, through_script(box, chain(runtime), setup))
    assert {path.suffix for path in box.left_in_tmp() if path.is_file()} == kept


@extra
def test_a_julia_dump_that_a_script_asked_for_is_in_its_usual_place(box, chain):
    record_chain(box, through_script(box, chain("julia"), "export ENABLE_JITPROFILING=1"))
    assert len(list(box.home.glob(".debug/jit/*/jit-*.dump"))) == 1


@extra
def test_julia_leaves_nothing_in_the_users_jitdumpdir(box, chain):
    record_chain(box, *chain("julia"), env={"JITDUMPDIR": str(box.dir)})
    assert samples_in(box, "hot_a") > 50
    assert box.files() == [PROFILE]


def test_php_function_jit_is_named(box, chain):
    record_chain(box, *chain("php", "-d", "opcache.jit=function"))
    assert samples_in(box, "hot_a") > 50


def test_php_keeps_its_extensions_its_jit_setting_and_its_write_protection(box):
    box.write(
        "show.php",
        """<?php
        echo implode(",", get_loaded_extensions()), ini_get("opcache.jit_buffer_size");
        echo substr_count(file_get_contents("/proc/self/maps"), "rwxs");""",
    )
    for flags in ([], PHP_JIT):
        command = [tool("php"), *flags, "show.php"]
        assert box.record(*command).stdout == box.run(*command).stdout


def test_python_keeps_its_path_and_the_users_sitecustomize(box):
    box.write("sitecustomize.py", "print('mine')")
    show = "import sys, sitecustomize; print(sys.path, sitecustomize.__file__)"
    for path in (str(box.dir), ""):
        command, env = [tool("python3"), "-B", "-c", show], {"PYTHONPATH": path}
        assert box.record(*command, env=env).stdout == box.run(*command, env=env).stdout


@extra
def test_python_keeps_a_jit_that_a_script_turns_on(box):
    show = [tool("python3.15"), "-c", "import sys; print(sys._jit.is_enabled())"]
    script = through_script(box, show, "exec 2>&1; export PYTHON_JIT=1")
    assert box.record(script).stdout == "True\n"


@extra
def test_python_recurses_as_deeply_as_it_would_have(box):
    program = "import sys; sys.setrecursionlimit(10**6); f = lambda n: n and 1 + f(n - 1)"
    assert box.record(tool("python3.15"), "-c", f"{program}; print(f(10**5))").stdout == "100000\n"


@extra
def test_python_can_still_pickle_and_store_its_setrecursionlimit(box):
    box.write(
        "limit.py",
        "import pickle, sys\n"
        "class Pool: initializer = pickle.loads(pickle.dumps(sys.setrecursionlimit))\n"
        "Pool().initializer(2000)\n"
        "print(sys.getrecursionlimit(), Pool.initializer, Pool.initializer.__name__)\n",
    )
    command = [tool("python3.15"), "limit.py"]
    assert box.record(*command).stdout == box.run(*command).stdout


@extra
def test_a_forked_python_that_exits_abruptly_is_named_and_leaves_nothing(box):
    box.write(
        "fork.py",
        "import os\n"
        "def in_child(): return sum(i * i for i in range(5_000_000))\n"
        "if os.fork() == 0:\n"
        "    in_child()\n"
        "    os._exit(0)\n"
        "os.wait()\n",
    )
    box.record(tool("python3.15"), "fork.py")
    assert samples_in(box, "in_child") > 20
    assert box.left_in_tmp() == []


@extra
def test_a_python_daemon_that_closes_every_descriptor_keeps_its_files_intact(box):
    box.write(
        "daemon.py",
        "import os, sys\n"
        "print(os.open('/', os.O_RDONLY), flush=True)\n"
        "def daemon():\n"
        "    os.closerange(3, 1024)\n"
        "    files = [open(f'log{os.getpid()}', 'ab', 0) for _ in range(250)]\n"
        "    (lambda: 'new to the map')()\n"
        "    if os.fork() == 0:\n"
        "        os._exit(sum(file.write(b'x') for file in files))\n"
        "    print(os.wait()[1] >> 8, os.path.getsize(files[0].name), flush=True)\n"
        "if os.fork() == 0:\n"
        "    os._exit(daemon() or 0)\n"
        "os.wait()\n"
        "daemon()\n"
        "sys.setrecursionlimit(0)\n",
    )
    command = ["sh", "-c", 'exec "$@" 2>&1', "sh", tool("python3.15"), "daemon.py"]
    expected = box.run(*command, status=1).stdout
    assert expected.startswith("3\n250 250\n250 250\nTraceback")
    assert box.record(*command, status=1).stdout == expected
    assert box.left_in_tmp() == []


def test_no_hints_leaves_the_environment_as_it_is(box):
    assert box.record("env", flags=["--no-hints"]).stdout == box.run("env").stdout
    assert box.record("env").stdout != box.run("env").stdout


def test_no_hints_still_names_what_the_user_has_announced(box, chain):
    box.record_isolated(*chain("php"), flags=["--no-hints"])
    assert samples_in(box, "hot_a") == 0
    box.record_isolated(*chain("php", "-dopcache.jit_debug=0x10"), flags=["--no-hints"])
    assert samples_in(box, "hot_a") > 50
