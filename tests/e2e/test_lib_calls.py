"""The call profiler as a guest: how it links, and where it cannot write. See also tests/calls."""

import pytest

from harness.sandbox import isolated
from harness.stage import tool

CALLS = {"JITBEACON": "calls"}
TWO_CALLS = {"f0": 1, "f0;inner": 1, "f1": 1, "f1;inner": 1, "last": 1}

HOST = """#include <jitbeacon/jitbeacon.h>
int main(void)
{
    jb_token token = jb_enter(jb_function("outer", "a.vm", 1));
    jb_leave(jb_enter_as(jb_function("inner", "a.vm", 2), JB_INLINED));
    jb_leave(token);
    return 0;
}
"""


def counted(box):
    (path,) = box.dir.glob("*.calls")
    export = [box.stage.jitbeacon, "export", path, "--format", "folded", "--metric", "calls"]
    lines = box.run(*export).stdout.splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


def in_plugins(box, count):
    plugins = [box.stage.program(f"lib{name}_calls_plugin.so") for name in ("first", "second")]
    return [box.stage.program("calls_host"), "plugin", *plugins, str(count)]


@pytest.fixture
def library(box):
    if box.stage.is_sanitized:
        pytest.skip("a plain program cannot load the sanitized library")
    (path,) = box.stage.jitbeacon.parents[1].glob("lib*/libjitbeacon.so")
    return path


@pytest.mark.parametrize("compiler", ["gcc", "clang-14"])
@pytest.mark.parametrize(
    "dialect", ["-xc -std=c11 -O0", "-xc -std=c11 -O2", "-xc++ -std=c++11 -O2 -Wold-style-cast"]
)
def test_strict_c_and_cxx_count_through_the_shared_library(box, library, compiler, dialect):
    flags = [*dialect.split(), "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
    include = box.stage.jitbeacon.parents[1] / "include"
    source = box.write("source", HOST)
    box.run(tool(compiler), *flags, "-I", include, source, "-xnone", library, "-o", "host")
    box.run("./host", env=CALLS | {"LD_LIBRARY_PATH": str(library.parent)})
    assert counted(box) == {"outer": 1, "outer;inner": 1}


def test_calls_through_dlsym_are_counted(box, library):
    box.run(box.stage.program("calls_host"), "jb", library, library, "2", env=CALLS)
    assert counted(box) == TWO_CALLS


def test_copies_in_plugins_share_one_tree_and_their_tokens(box):
    box.run(*in_plugins(box, 2), env=CALLS)
    assert counted(box) == TWO_CALLS


def test_no_calls_file_is_written_by_default(box):
    box.run(*in_plugins(box, 2))
    assert (box.files(), box.left_in_tmp()) == ([], [])


def test_a_full_disk_keeps_what_was_counted_and_the_report_says_so(box):
    script = 'mount -t tmpfs -o size=600k tmpfs /mnt; "$@"; cp /mnt/*.calls .'
    box.run(*isolated(script, *in_plugins(box, 20000)), env=CALLS | {"JITBEACON_DIR": "/mnt"})
    assert counted(box)["f19999;inner"] == 1
    (path,) = box.dir.glob("*.calls")
    report = box.run(box.stage.jitbeacon, "report", path)
    assert "No space left" in report.stdout + report.stderr


def test_a_read_only_directory_leaves_the_host_running_and_silent(box):
    script = 'mount -t tmpfs -o ro tmpfs /mnt; "$@"'
    result = box.run(*isolated(script, *in_plugins(box, 2)), env=CALLS | {"JITBEACON_DIR": "/mnt"})
    assert (result.stdout, result.stderr, box.files()) == ("", "", [])


def paths_of_main(box, library, body, *flags):
    source = box.write("host.c", "#include <jitbeacon/jitbeacon.h>\n#include <dlfcn.h>\n" + body)
    include = box.stage.jitbeacon.parents[1] / "include"
    link = [library, f"-Wl,-rpath,{library.parent}", *flags]
    box.run(tool("gcc"), "-I", include, source, *link, "-o", "host")
    box.run("./host", env=CALLS)
    return counted(box)


def test_a_catcher_that_began_untraced_closes_what_was_thrown_through(box, library):
    body = """int main(void) {
        jb_enter(jb_function("traced", 0, 0));
        jb_disable("calls");
        jb_token catcher = jb_enter(jb_function("catcher", 0, 0));
        jb_enable("calls");
        for (int i = 0; i < 3; i++) {
            jb_enter(jb_function("thrower", 0, 0));
            jb_catch(catcher);
        }
    }"""
    assert paths_of_main(box, library, body) == {"traced": 1, "traced;thrower": 3}


def test_libraries_that_hold_an_address_in_turn_keep_their_names(box, library):
    for name in ("alpha", "gamma"):
        source = box.write(f"{name}.c", f"void {name}(void) {{}}")
        box.run(tool("gcc"), "-shared", "-fPIC", "-fno-builtin", source, "-o", f"{name}.so")
    body = """static void *visit(const char *path, const char *name) {
        void *handle = dlopen(path, RTLD_NOW), *function = dlsym(handle, name);
        jb_leave(jb_enter_address(function, JB_COMPILED));
        dlclose(handle);
        jb_libraries_changed();
        return function;
    }
    int main(void) {
        jb_leave(jb_enter(jb_function("first", 0, 0)));
        void *alpha = visit("./alpha.so", "alpha"), *gamma = visit("./gamma.so", "gamma");
        return (visit("./alpha.so", "alpha") != alpha) | (gamma != alpha);
    }"""
    assert paths_of_main(box, library, body) == {"first": 1, "alpha": 2, "gamma": 1}
