"""Crash traces and jb_backtrace, in the hosts of tests/crash."""

import json
import re
from signal import SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP

import pytest

from harness.sandbox import isolated
from harness.stage import tool

FRAME = re.compile(r"^  #(\d+) +(~?) 0x[0-9a-f]+ (\S+?)(?:\+0x[0-9a-f]+)?(?: (.*))?$", re.MULTILINE)
CALLERS = ["jit_inner", "jit_outer", "with_frame_pointer", "through_jit"]


def names(trace):
    return [name for _, _, name, _ in FRAME.findall(trace)]


def inferred(trace):
    return [name for _, mark, name, _ in FRAME.findall(trace) if mark]


def assert_whole(trace, *run):
    assert f" {' '.join(run)} " in f" {' '.join(names(trace))} ", trace
    assert "[cut]" not in trace


def libraries(box):
    return {"LD_LIBRARY_PATH": str(box.stage.shared_library().parent)}


def crash(box, *arguments, by=SIGSEGV, program="crasher", env=None, **options):
    env = libraries(box) | (env or {})
    result = box.run(box.stage.program(program), *arguments, status=-by, env=env, **options)
    result.stderr = re.sub(r"qemu: uncaught target signal .*\n", "", result.stderr)
    return result


def is_aarch64(box):
    return box.stage.platform == "aarch64"


def sure_part(box, trace):
    """musl has no unwind tables, so what called it is inferred."""
    return trace.partition("ld-musl")[0] if box.stage.platform == "musl" else trace


def needs_plain_build(box):
    if box.stage.is_sanitized:
        pytest.skip("needs a build without sanitizers")


@pytest.mark.parametrize(
    ("leaf", "number", "heading"),
    [
        ("fault", SIGSEGV, "SIGSEGV (address not mapped) at 0x10 in thread"),
        ("divide", SIGFPE, "SIGFPE (integer division) at 0x"),
        ("trap", SIGILL, "SIGILL (illegal instruction) at 0x"),
        ("breakpoint", SIGTRAP, "SIGTRAP "),
        ("read_past_file", SIGBUS, "SIGBUS (no page behind it) at 0x"),
        ("abort", SIGABRT, "SIGABRT in thread"),
        ("send", SIGSEGV, "SIGSEGV in thread"),
    ],
)
def test_a_crash_under_two_generated_frames_names_all_three(box, leaf, number, heading):
    trace = crash(box, "leaf", leaf, by=number).stderr
    assert trace.startswith(f"*** {heading}")
    assert trace.count("***") == 1
    if leaf == "breakpoint":
        assert trace.startswith("*** SIGTRAP at 0x" if is_aarch64(box) else "*** SIGTRAP in thread")
    assert_whole(trace, leaf, *CALLERS)
    assert inferred(sure_part(box, trace))[:1] == ["jit_outer"] or (
        box.stage.platform == "musl" and leaf in ("abort", "send")
    )


def test_generated_frames_have_lines_and_inlined_calls_and_with_rules_are_sure(box):
    trace = crash(box, "details", "jit_inner").stderr
    assert FRAME.findall(trace)[1:3] == [
        ("1", "", "helper", "at lib.toy:7 [inlined]"),
        ("1", "", "jit_inner", "at main.toy:21 [jit, optimized]"),
    ]
    assert_whole(trace, "fault", "helper", *CALLERS)
    assert "~" not in sure_part(box, trace)


def test_a_crash_of_the_example_language(box):
    """Duo has its own copy of the library, which then serves the preloaded one too."""
    env = libraries(box) | {
        "LD_PRELOAD": str(box.stage.program("crash_preload.so")),
        "ASAN_OPTIONS": "verify_asan_link_order=0:detect_odr_violation=0:handle_segv=0",
    }
    argv = [box.stage.example("duo"), "--hot", 0, box.stage.example("frames.duo"), 2]
    trace = box.run(*argv, env=env, status=-SIGSEGV).stderr
    frames = re.findall(r" (\w+)\S* at \S*frames.duo:(\d+)", trace)
    assert frames[:3] == [("act", "5"), ("inlined", "10"), ("outer", "14")]
    assert "~" not in sure_part(box, trace)
    assert "[cut]" not in trace


def test_names_stay_text(box):
    trace = crash(box, "details", "a\x1b[2J\n\x9b\u202eé\udcff").stderr
    assert r"a\x1b[2J\x0a\xc2\x9b\xe2\x80\xaeé\xff" in names(trace)


@pytest.mark.parametrize("program", ["crasher", "crasher_static"])
def test_module_offsets_suit_addr2line_and_no_neighbour_lends_its_name(box, program):
    if program == "crasher_static":
        needs_plain_build(box)
    trace = crash(box, "leaf", "unexported", program=program).stderr
    assert_whole(trace, "??", "jit_inner", "jit_outer")
    path = box.stage.program(program)
    offsets = re.findall(rf"\({re.escape(str(path))}\+(0x[0-9a-f]+)\)", trace)
    found = box.run(tool("addr2line"), "-fe", path, *offsets).stdout.splitlines()[::2]
    assert found[:4] == ["fault", "unexported", "with_frame_pointer", "through_jit"]
    assert found[-1] == "_start"


def test_the_vdso_is_unwound(box):
    needs_plain_build(box)
    trace = crash(box, "leaf", "vdso").stderr
    assert "(linux-vdso.so.1+0x" in trace.splitlines()[1]
    assert_whole(trace, "clock_gettime", "fault_in_vdso", *CALLERS)


@pytest.mark.parametrize("pointer", ["null", "unmapped", "data", "heap"])
def test_a_call_through_a_wild_pointer_shows_its_caller(box, pointer):
    trace = crash(box, "leaf", pointer).stderr
    assert names(trace)[:5] == ["??", *CALLERS]


def test_code_that_was_not_announced_is_a_frame_without_a_name(box):
    assert_whole(crash(box, "unannounced").stderr, "fault", "??", *CALLERS[1:])


def assert_shapes_are_traced(box, shapes):
    trace = crash(box, "shapes", *shapes).stderr
    assert_whole(trace, "fault", *reversed(shapes), "run_links", "crash_under_shapes")


@pytest.mark.parametrize("outer", ["pushes_return", "leaves_fp", "keeps_fp"])
@pytest.mark.parametrize("inner", ["pushes_return", "leaves_fp", "keeps_fp"])
def test_a_caller_that_pushes_its_return_address_and_jumps_is_a_frame(box, outer, inner):
    assert_shapes_are_traced(box, [outer, "pushes_return", inner])


def test_stale_frames_inside_a_frame_of_variable_size_are_passed_over(box):
    assert_shapes_are_traced(box, ["allocates_without_fp", "leaves_fp"])


def test_stale_frames_between_two_generated_ones_are_passed_over(box):
    """With some builds' leftovers they could be live, and then a gap is marked as well."""
    shapes = ["leaves_fp", "allocates_without_fp", "leaves_fp"]
    trace = crash(box, "shapes", *shapes).stderr
    assert names(trace)[:6] == ["fault", *shapes, "run_links", "crash_under_shapes"]


@pytest.mark.parametrize("caller", ["allocates_without_fp", "pushes_return"])
def test_a_scan_that_passes_over_a_possible_caller_says_so(box, caller):
    trace = crash(box, "shapes", caller, "allocates_without_fp").stderr
    assert names(trace)[:3] == ["fault", "allocates_without_fp", "run_links"]
    assert "frames may be missing" in trace


def test_on_aarch64_a_frame_that_cannot_be_read_gives_a_gap_or_a_cut(box):
    if not is_aarch64(box):
        pytest.skip("a scan finds the caller on this processor")
    for caller in ("keeps_fp", "with_frame_pointer"):
        trace = crash(box, "shapes", caller, "has_only_a_record").stderr
        expected = ["fault", "has_only_a_record", caller, "run_links", "crash_under_shapes"]
        assert names(trace)[:5] == expected
        assert (trace.count("frames may be missing"), names(trace)[-1]) == (1, "_start")
    trace = crash(box, "shapes", "allocates_without_fp", "leaves_fp").stderr
    assert names(trace) == ["fault", "leaves_fp", "allocates_without_fp"]
    assert "[cut]" in trace


def test_a_coroutines_stack_ends_at_its_entry(box):
    needs_plain_build(box)
    trace = crash(box, "coroutine").stderr
    assert names(trace) == ["fault", *CALLERS, "in_coroutine", "??"]


@pytest.mark.parametrize("where", ["main", "irregular", "prepared", "announcing"])
def test_an_overflow_is_short_and_shows_the_outermost_frames(box, where):
    trace = crash(box, "overflow", where).stderr
    assert "(stack overflow)" in trace
    assert_whole(trace, "jit_inner", "recurse")
    assert int(FRAME.findall(trace)[-1][0]) > (1_000 if box.stage.platform == "musl" else 10_000)
    assert ("main" in names(trace)) == (where in ("main", "irregular"))
    if where == "irregular":
        assert "frames left out" in trace
        assert len(trace.splitlines()) < 330
    else:
        assert re.search(r"the last 2 frames, \d+ more times", trace)
        assert len(trace.splitlines()) < 16


def test_a_threads_alternate_stack_ends_with_it(box):
    assert crash(box, "thread_end", by=0).stdout == "unmapped\n"


@pytest.mark.parametrize("count", [1, 8])
def test_threads_that_crash_at_once_give_whole_traces_in_turn(box, count):
    for _ in range(5):
        traces = crash(box, "threads", count).stderr.split("*** ")[1:]
        assert 1 <= len(traces) <= count
        for trace in traces:
            assert_whole(trace, "fault", *CALLERS)
            numbers = [int(frame[0]) for frame in FRAME.findall(trace)]
            assert numbers == list(range(len(numbers)))
            assert trace.endswith("unwind rules\n")


def test_the_process_ends_with_the_crashs_own_siginfo_and_registers(box):
    script = ["run", "continue", "print $_siginfo.si_code", "print/x $_siginfo._sifields._sigfault"]
    commands = [f"-ex={command}" for command in (*script, "bt 1", "continue")]
    argv = ["--args", box.stage.program("crasher"), "leaf", "fault"]
    said = box.run(tool("gdb"), "-batch", "-nx", *commands, *argv, env=libraries(box)).stdout
    assert re.search(r"\$1 = 1\n.*si_addr = 0x10\b.*\n#0 .*fault \(", said)
    assert "terminated with signal SIGSEGV" in said


def test_a_containers_first_process_ends_too(box):
    argv = isolated('exec "$@"', box.stage.program("crasher"), "leaf", "abort")
    result = box.run(*argv, status=None, env=libraries(box))
    assert result.status != 0
    assert_whole(result.stderr, "abort", *CALLERS)


@pytest.mark.parametrize(("flags", "own"), [((), 1), (("nodefer",), 0)])
def test_the_earlier_handler_follows_once_with_its_flags_and_mask(box, flags, own):
    result = crash(box, "handler", "one_shot", *flags)
    expected = f"signal 11 at 0x10, errno 33, context 1, blocked: own {own}, asked 1, other 0\n"
    assert (result.stdout, result.stderr.count("***")) == (expected, 1)


def test_a_host_that_recovers_gets_a_trace_each_time(box):
    assert names(crash(box, "handler", "recovering", by=0).stderr).count("fault") == 3


def test_installing_over_a_handler_that_chains_to_ours_makes_no_loop(box):
    result = crash(box, "handler", "sandwiched")
    assert (result.stdout, result.stderr.count("***")) == ("chaining\n", 1)


def test_an_ignored_signal_stays_ignored_but_a_fault_does_not(box):
    result = crash(box, "handler", "ignoring")
    assert (result.stdout, result.stderr.count("***")) == ("ignored\n", 1)


def test_the_hosts_small_alternate_stack_is_kept_and_is_enough(box):
    needs_plain_build(box)
    assert_whole(crash(box, "handler", "small_stack").stderr, "fault", *CALLERS)


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        (["context"], ["fault"]),
        (["caller"], ["print_own_trace", "??", "fault"]),
        (["caller", "null"], ["print_own_trace", "??", "??"]),
    ],
)
def test_a_hosts_own_handler_gets_the_trace(box, arguments, start):
    trace = crash(box, "handler", "own", *arguments, by=0).stderr
    assert names(trace)[: len(start) + 4] == start + CALLERS
    assert_whole(trace, "main")


def test_backtrace_keeps_to_its_buffers_and_says_when_it_is_cut(box):
    assert "[cut]" in crash(box, "handler", "limits", by=0).stderr


def test_a_crash_inside_malloc_on_a_corrupt_heap(box):
    needs_plain_build(box)
    trace = crash(box, "damage", "heap", by=SIGABRT).stderr
    assert_whole(trace, "malloc", "corrupt_heap", *CALLERS)


@pytest.mark.parametrize("damage", [(), ("smashed",)])
def test_a_plugin_is_found_even_if_the_loaders_list_is_overwritten(box, damage):
    trace = crash(box, "damage", "plugin", box.stage.program("crash_plugin_one.so"), *damage).stderr
    assert_whole(trace, *CALLERS, "??", "in_plugin_one")


def test_a_crash_inside_dlopen(box):
    plugin = box.stage.program("crash_plugin_one.so")
    trace = crash(box, "damage", "plugin", plugin, by=SIGILL, env={"CRASH_IN_CONSTRUCTOR": "1"})
    assert_whole(trace.stderr, "dlopen")
    assert names(trace.stderr)[0] == "in_constructor"


@pytest.mark.parametrize("limit", ["filter", "no_descriptors"])
def test_a_filter_that_kills_for_process_vm_readv(box, limit):
    assert_whole(crash(box, "damage", "confined", limit).stderr, "??", *CALLERS)


def test_a_filter_that_traps_the_host_and_the_handler(box):
    trace = crash(box, "damage", "confined", "trapped", by=SIGSYS).stderr
    assert "SIGSYS (refused by seccomp) for system call 293" in trace
    assert_whole(trace, "make_forbidden_call", *CALLERS)


def test_a_trace_needs_no_new_memory(box):
    needs_plain_build(box)
    assert_whole(crash(box, "damage", "no_memory").stderr, "fault", *CALLERS)


@pytest.mark.parametrize(
    ("how", "sure"), [("lost", ["lose_stack"]), ("", ["fault", "smash_stack"])]
)
def test_a_ruined_stack_gives_no_wrong_frame_unmarked(box, how, sure):
    trace = crash(box, "damage", "stack", how).stderr
    assert [name for _, mark, name, _ in FRAME.findall(trace) if not mark] == sure
    assert "[cut]" in trace
    assert ("frames may be missing" in trace) == bool(inferred(trace))


def test_a_fault_in_the_handler_leaves_the_first_signal_as_the_cause(box):
    trace = crash(box, "damage", "registry", by=SIGABRT).stderr
    assert ("raise" if box.stage.platform == "musl" else "abort") in names(trace)
    assert trace.endswith("[cut] tracing met a fault of its own\n")


@pytest.mark.parametrize("pipe", ["broken", "full"])
def test_output_that_goes_nowhere_does_not_change_the_end(box, pipe):
    assert crash(box, "damage", "output", pipe, by=SIGABRT).stderr == ""


def test_code_without_rules_is_unwound_exactly_at_every_instruction(box):
    result = box.run(box.stage.program("crash_stepper"), "whole")
    counts = json.loads(result.stdout)
    assert counts.pop("exact") > (2500 if is_aarch64(box) else 3000)
    assert not any(counts.values()), result.stderr[:4000]


@pytest.mark.parametrize("announced", ["bodies", "none"])
def test_code_with_no_known_entry_is_nearly_always_exact_and_never_wrong_unmarked(box, announced):
    counts = json.loads(box.run(box.stage.program("crash_stepper"), announced).stdout)
    assert counts["wrong"] == 0
    if is_aarch64(box):  # No scan makes up for a jump that cannot be followed.
        assert counts["wrong_but_marked"] == 0
        assert counts["exact"] > 0.95 * sum(counts.values()) > 2000
    else:
        assert counts["exact"] > 0.99 * sum(counts.values()) > 3000


def test_traces_at_1_khz_while_threads_throw_dlopen_and_announce(box, size):
    plugins = [box.stage.program(f"crash_plugin_{name}.so") for name in ("one", "two")]
    counts = json.loads(box.run(box.stage.program("crash_storm"), size(3, 30), *plugins).stdout)
    # While libgcc enters a catch block, it overwrites its own return address.
    assert counts["whole"] >= 0.95 * counts["traces"] > 300
    assert counts["in_generated"] > 0
    assert counts["misnamed"] == 0
