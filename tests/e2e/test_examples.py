"""The programs of examples/."""

import random
import re
import signal

import pytest

NEVER = str(10**18)


@pytest.fixture
def duo(box):
    def run(*flags, program, arguments=(), **options):
        source = box.stage.example(program) if isinstance(program, str) else program
        return box.run(box.stage.example("duo"), *flags, source, *arguments, **options)

    return run


def test_the_tiny_jit_runs_and_names_its_code(box):
    assert box.run(box.stage.example("tiny_jit"), "1000").stdout == "polynomial(10) = 321\n"


@pytest.mark.parametrize("hot", ["0", "7", NEVER])
def test_duo_gives_the_same_results_in_both_tiers(duo, hot):
    assert duo("--hot", hot, program="fib.duo", arguments=["20"]).stdout == "6765\n"
    each = sum(n * n for n in range(1001)) % 65536 + 1
    assert duo("--hot", hot, program="chain.duo", arguments=["10"]).stdout == f"{10 * each}\n"


def random_program(seed):
    choose = random.Random(seed)

    def expression(callees, depth):
        if depth == 0:
            return choose.choice(["a", "b", "c", str(choose.getrandbits(choose.randint(1, 62)))])
        left, right = (expression(callees, choose.randrange(depth)) for _ in range(2))
        if callees and choose.random() < 0.2:
            return f"f{choose.randrange(callees)}({left}, {right})"
        return f"({left} {choose.choice([*'++++----****&<>', '=='])} {right})"

    bodies = ["return {}", "c = {} if {} {{ return {} }} else {{ a = {} }} return {}"]
    lines = []
    for index in range(40):
        body = choose.choice(bodies).format(*(expression(min(index, 12), 3) for _ in range(5)))
        lines += [f"fn f{index}(a, b) {{ {body} }}", f"print(f{index}({index}, 3))"]
    return "\n".join(lines + [f"print(f{index}(5, {index}))" for index in range(40)])


def test_duos_compiler_agrees_with_its_interpreter_on_random_programs(box, duo):
    for seed in range(5):
        program = box.write("random.duo", random_program(seed))
        results = [duo("--hot", hot, program=program).stdout for hot in ("0", "2", NEVER)]
        assert results[0] == results[1] == results[2]
        assert len(set(results[0].split())) > 10


def test_duo_patches_moves_and_unloads_its_code(duo):
    events = duo("--hot", "0", "--events", program="frames.duo", arguments=["3"]).stdout
    assert re.findall(r"^(\w+) outer \((\w+)\)", events, re.MULTILINE) == [
        ("load", "interpreted"),
        ("load", "optimized"),
        ("patch", "optimized"),
        ("unload", "interpreted"),
        ("move", "optimized"),
    ]


def test_the_disassembler_shows_lines_inlined_calls_and_notes(duo):
    listing = duo("--hot", "0", "--disassemble", program="chain.duo", arguments=["1"]).stdout
    hot = re.search(r"^hot \(optimized\), \d+ bytes:\n(  .*\n)+", listing, re.MULTILINE)[0]
    assert re.search(r"chain.duo:3, inlined square\n(.*\n)*.*binary s\d+ \*\n(.*\n)*.* imul ", hot)
    assert hot.endswith("  ret\n")


@pytest.mark.parametrize(
    ("hot", "frames"),
    [
        ("0", ["act (optimized) 3", "inlined (inlined) 10", "outer (optimized) 14"]),
        (NEVER, ["act (interpreted) 2", "inlined (interpreted) 9", "outer (interpreted) 13"]),
    ],
)
def test_duo_names_the_frames_that_libc_finds(duo, hot, frames):
    output = duo("--hot", hot, "--enable", "unwind", program="frames.duo").stdout
    assert output.replace("at frames.duo:", "").splitlines() == frames


def test_duo_prints_its_stack_on_request_and_at_a_crash(duo):
    frames = r"{}.*\n.* act\b.*duo:5.*\n.* inlined\b.*duo:10.*\n.* outer\b.*duo:14"
    asked = duo("--hot", "0", program="frames.duo", arguments=["4"])
    assert re.search(frames.format("duo_trace"), asked.stdout)
    no_sanitizer = {"ASAN_OPTIONS": "handle_segv=0"}
    crashed = duo(
        *("--hot", "0", "--crash-traces"),
        program="frames.duo",
        arguments=["2"],
        env=no_sanitizer,
        status=-signal.SIGSEGV,
    )
    assert re.search(frames.format("duo_peek"), crashed.stderr)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("print(1\n", "bad.duo:2: expected , or ) before the end of the file"),
        ("f(1)\r\nfn f() {}", "bad.duo:2: f has 0 arguments here, and 1 elsewhere"),
        ("g()", "g is called but never defined"),
        ("(" * 1000, "nested more than 500 deep"),
    ],
    ids=["syntax", "arguments", "undefined", "nesting"],
)
def test_duo_says_what_is_wrong_with_a_program(box, duo, source, message):
    assert message in duo(program=box.write("bad.duo", source), status=1).stderr
