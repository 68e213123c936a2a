"""Past a limit of docs/limits.md the refusal is quick and clear, in little memory and time."""

import ctypes
import os
import re
import struct

import pytest

from harness.stage import tool
from harness.survivor import SAMPLERS, STATUS, survivor

pytestmark = pytest.mark.slow

MIB = 1 << 20
NONCE = re.compile(rb'nonce(-|=")[0-9a-f]{16}')
READERS = [
    ["report"],
    ["code"],
    ["check"],
    ["view", "-o", "out.html"],
    ["export", "--format", "pprof", "-o", "out.pb"],
    ["diff", "/dev/zero"],
]


def capped(box, mib, seconds=2):
    """The sanitizers reserve terabytes of addresses, and are slower."""
    if box.stage.is_sanitized:
        return ["prlimit", f"--cpu={5 * seconds}", box.stage.jitbeacon]
    return ["prlimit", f"--cpu={seconds}", f"--as={mib * MIB}", box.stage.jitbeacon]


def piped(box, producer, *command, **options):
    return box.run("sh", "-c", f'{producer} 2>/dev/null | "$@"', "sh", *command, **options)


def assert_refusal(result, cause, next_step):
    assert result.status == 1, result.stderr
    assert re.fullmatch(f"jitbeacon: .*{cause}.*\n  .*{next_step}.*\n", result.stderr)


@pytest.mark.parametrize("command", READERS, ids=lambda command: command[0])
@pytest.mark.parametrize("device", ["/dev/zero", "/dev/urandom"])
def test_an_endless_device_is_refused_by_its_start(box, command, device):
    result = box.run(*capped(box, 64), *command, device, status=None)
    assert_refusal(result, "/dev/", "")
    assert "out of memory" not in result.stderr
    assert box.files() == []


@pytest.mark.parametrize("command", [["stack"], ["symbolize", "0", "-e"], ["annotate", "--"]])
def test_the_other_readers_refuse_an_endless_device_too(box, command):
    name = ["main"] if command[0] == "annotate" else []
    result = box.run(*capped(box, 64), *command, "/dev/zero", *name, status=None)
    assert_refusal(result, "/dev/zero", "")
    assert "out of memory" not in result.stderr


@pytest.mark.extra
def test_an_endless_map_is_refused_at_the_limit_for_a_pipe(box):
    if box.stage.is_sanitized:
        pytest.skip("ASan copies a block each time that it grows")
    producer = "yes '7f0000001000 40 name'"
    result = piped(box, producer, *capped(box, 2200, seconds=20), "code", "-", status=None)
    assert_refusal(result, "more than 1 GiB, the limit for a pipe", "save it to a file")


def zstd_frame(start, zeros):
    """`start` as it is, then so many zeros in blocks of four bytes each."""
    run = 128 << 10

    def block(kind, size, is_last):
        return (size << 3 | kind << 1 | is_last).to_bytes(3, "little")

    runs = (block(1, run, False) + b"\0") * (zeros // run)
    return (
        b"\x28\xb5\x2f\xfd\0\x38" + block(0, len(start), False) + start + runs + block(0, 0, True)
    )


def test_a_compressed_bomb_of_no_known_kind_is_refused_by_its_start(box):
    box.write("bomb.zst", zstd_frame(b"x", 8 << 30))
    result = box.run(*capped(box, 64), "report", "bomb.zst", status=None)
    assert_refusal(result, "is not a kind of file", "give one of these")


def test_a_compressed_bomb_that_starts_well_is_refused_at_the_limit(box):
    box.write("bomb.zst", zstd_frame(b"7f0000001000 40 name\n" * 100, 4 << 30))
    result = box.run(*capped(box, 600, seconds=5), "code", "bomb.zst", status=None)
    assert_refusal(result, "more than 256 MiB, the limit", "zstd -d")


@pytest.mark.parametrize("block_mib", [1, 500])
def test_a_bomb_in_a_profile_is_refused_before_it_is_unpacked(box, block_mib):
    box.record("true")
    frame = zstd_frame(b"\0", block_mib * MIB)
    header = b"jbB\x01" + struct.pack("<2I", len(frame), block_mib * MIB + 1)
    check = ctypes.CDLL("libxxhash.so.0").XXH32(header, ctypes.c_size_t(len(header)), 0)
    block = header + struct.pack("<i", check) + frame
    box.write("bomb.jbp", box.profile.read_bytes() + block * (4000 // block_mib))
    result = box.run(*capped(box, 64), "report", "bomb.jbp", status=None)
    assert_refusal(result, r"more than \d+ MiB, the limit", "record it again")


def test_a_line_of_gigabytes_is_skipped_without_being_held(box, size):
    path = box.write("perf-1.map", "".join(f"{0x7F0000 + n:x}000 40 fn_{n}\n" for n in range(200)))
    with path.open("ab") as file:
        file.write(b"7f1000000 40 " + b"x" * 2 * MIB)
        file.truncate(size(64, 3000) * MIB)
        file.seek(0, os.SEEK_END)
        file.write(b"x\n7f2000000 40 after_it\n")
    # The file is mapped, which takes addresses but no data.
    memory = [] if box.stage.is_sanitized else [f"--data={32 * MIB}"]
    caps = ["prlimit", f"--cpu={size(10, 60)}", *memory]
    result = box.run(*caps, box.stage.jitbeacon, "code", path, "--json")
    assert "1 MiB" in result.stderr
    assert ("fn_199" in result.stdout, "after_it" in result.stdout) == (True, True)


def test_a_huge_question_to_symbolize_is_not_held(box, size):
    producer = f"(head -c {size(80, 3000)}M /dev/zero | tr '\\0' 1; echo; echo 0)"
    command = [
        *capped(box, 64, seconds=size(2, 30)),
        "symbolize",
        "-e",
        box.stage.program("native"),
    ]
    assert piped(box, producer, *command).stdout == "??:0\n??:0\n"


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (["record", "-F", "100001", "true"], "100,?000"),
        (["record", "-p", "99999999999"], "2,?147,?483,?647"),
        (["top", "-F", "100001", "true"], "100,?000"),
    ],
)
def test_a_number_past_its_limit_is_wrong_usage_that_names_the_limit(box, arguments, limit):
    assert re.search(limit, box.run(*capped(box, 64), *arguments, status=2).stderr)


@pytest.fixture(scope="module")
def large_profile(module_box):
    if module_box.stage.is_sanitized:
        pytest.skip("the sanitizers reserve terabytes of addresses")
    module_box.record(*survivor(module_box, "recompile", "dump", 20_000), status=STATUS)
    return module_box.profile


def caps_mib(box, size, most):
    """From the least with which the command is loaded."""
    if box.stage.is_sanitized:
        pytest.skip("the sanitizers reserve terabytes of addresses")
    mib = 4
    while box.run(*capped(box, mib), "--version", status=None).status:
        mib += 1
    while mib < most:
        yield mib
        mib += size(max(2, mib // 4), max(1, mib // 40))
    yield most


EXPORTS = [
    "folded",
    "pprof",
    "speedscope",
    "firefox",
    "chrome",
    "callgrind",
    "sqlite",
    "elf",
    "jbp",
]
WRITERS = [
    ["report", "--json"],
    ["code", "--json"],
    ["view", "-o", "out"],
    ["export", "--format", "sqlite", "-o", "out"],
]


def test_without_memory_a_command_gives_its_whole_result_or_says_so(box, size, large_profile):
    more = [["export", "--format", name, "-o", "out"] for name in EXPORTS]
    more += [["report"], ["code"], ["diff", large_profile], ["annotate", "last_0"]]
    out = box.dir / "out"
    for command, *flags in WRITERS + size([], more):

        def result_of(*start, command=command, flags=flags):
            result = box.run(*start, command, large_profile, *flags, status=None)
            written = NONCE.sub(b"", out.read_bytes()) if out.exists() else None
            out.unlink(missing_ok=True)
            return result, written

        whole, whole_file = result_of(box.stage.jitbeacon)
        for mib in caps_mib(box, size, 300):
            result, written = result_of(*capped(box, mib, seconds=10))
            assert box.files() == []
            if result.status == 0:
                assert (result.stdout, written) == (whole.stdout, whole_file), (command, flags, mib)
                break
            assert (result.status, written) == (1, None), (command, flags, mib, result.stderr)
            causes = f"out of memory at the limit of {mib} MiB|needs more memory than there is"
            assert re.search(f"({causes}).*\n  (raise 'ulimit -v'|export a part)", result.stderr)
        else:
            pytest.fail(f"{command} {flags} never had enough memory")


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_recorder_without_memory_says_so_and_the_program_runs_on(box, size, sampler):
    program = [tool("prlimit"), "--as=unlimited", *survivor(box, "recompile", "library", 5000)]
    outcomes = set()
    for mib in caps_mib(box, size, 400):
        box.write("jitbeacon.jbp", "earlier")
        record = box.record_argv(*program, flags=["--sampler", sampler])
        recorder = box.start("prlimit", f"--as={mib * MIB}:unlimited", *record)
        result = recorder.wait()
        print(mib, result)
        outcomes.add(result.status)
        assert result.status in (1, STATUS)
        assert result.status == STATUS or "ulimit -v" in result.stderr
        if box.profile.read_bytes() != b"earlier":
            recorder.wait_for_output("done")
            box.jitbeacon("report")
        if result.status == STATUS:
            break
    assert outcomes == {1, STATUS}
