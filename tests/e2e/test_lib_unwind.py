"""The unwind sink, with each real unwinder. The scenes are in tests/unwinders/thrower.cpp."""

import re

import pytest

from harness.stage import tool

LIBRARIES = {"libgcc": "libgcc_s.so.1", "llvm": "libunwind.so.1", "nongnu": "libunwind.so.8"}
SHARED = [*LIBRARIES, pytest.param("new_libgcc", marks=pytest.mark.extra)]
ALL = [*SHARED, "static"]


def new_libgcc():
    """The one that conda-forge's Python comes with."""
    return tool("python3.15").parents[1] / "lib/libgcc_s.so.1"


def play(box, unwinder, *scene):
    env = {}
    if unwinder == "static" and box.stage.is_sanitized:
        pytest.skip("the sanitizers cannot be linked statically")
    if unwinder == "new_libgcc":
        link = box.dir / "libgcc_s.so.1"
        if not link.exists():
            link.symlink_to(new_libgcc())
        unwinder, env = "libgcc", {"LD_LIBRARY_PATH": str(box.dir)}
    result = box.run(box.stage.program(f"thrower_{unwinder}"), *scene, env=env)
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize("unwinder", SHARED)
def test_each_host_uses_its_own_unwinder(box, unwinder):
    expected = LIBRARIES.get(unwinder, f"{box.dir.name}/libgcc_s.so.1")
    assert play(box, unwinder, "which").endswith(f"/{expected}\n")


@pytest.mark.parametrize("unwinder", ALL)
def test_exceptions_and_backtraces_follow_code_from_load_to_unload(box, unwinder):
    play(box, unwinder, "life")


@pytest.mark.parametrize("unwinder", ALL)
def test_a_jits_own_landing_pad_catches_also_after_a_move(box, unwinder):
    play(box, unwinder, "landing_pad")


@pytest.mark.parametrize("unwinder", ALL)
def test_10000_neighbours_come_and_go_while_two_threads_throw(box, unwinder):
    play(box, unwinder, "churn", 10_000)


@pytest.mark.parametrize("unwinder", ["libgcc", "llvm"])
def test_another_jit_can_register_pages_between_ours(box, unwinder):
    play(box, unwinder, "neighbour")


@pytest.mark.parametrize("library", ["libunwind.so.1", "libunwind.so.8"])
def test_an_unwinder_that_is_loaded_later_hears_of_earlier_code(box, library):
    play(box, "libgcc", "late", library)


@pytest.mark.parametrize("order", ["oldest", "newest", "random"])
@pytest.mark.parametrize("unwinder", SHARED)
def test_40000_functions_cost_far_less_than_the_square(box, unwinder, order):
    few, many = (float(play(box, unwinder, "scale", count, order)) for count in (5000, 40_000))
    assert many / few < 28  # Linear is 8, and quadratic 64.


def test_backtrace_passes_through_a_c_host_that_does_not_link_libgcc(box):
    duo = box.stage.example("duo")
    command = [duo, "--hot", "0", box.stage.example("frames.duo")]
    callers = re.compile(r"^act .*^inlined .*^outer ", re.DOTALL | re.MULTILINE)
    assert box.stage.is_sanitized or "libgcc_s" not in box.run("ldd", duo).stdout
    assert not callers.search(box.run(*command).stdout)
    assert callers.search(box.run(*command, env={"JITBEACON": "unwind"}).stdout)


@pytest.mark.extra
@pytest.mark.parametrize("order", ["oldest", "newest", "random"])
def test_doubling_the_functions_about_doubles_the_instructions(box, size, order):
    if box.stage.is_sanitized:
        pytest.skip("valgrind cannot run a sanitized program")

    def instructions(count):
        counter = [
            tool("valgrind"),
            "--tool=cachegrind",
            "--cache-sim=no",
            "--cachegrind-out-file=out",
        ]
        box.run(*counter, box.stage.program("thrower_libgcc"), "scale", count, order)
        return int((box.dir / "out").read_text().rpartition("summary:")[2])

    count = size(4000, 40_000)
    assert instructions(count) / instructions(count // 2) < 2.3
