"""What all commands have in common, so that whoever knows one knows the rest."""

import json
import re
import struct

import pytest

from harness.stage import REPOSITORY

STORED = REPOSITORY / "tests/data/jbp-1/library.jbp"
NO_SUCH_PID = 2**22  # The kernel's limit, which no process has.

COMMANDS = (
    *("record", "top", "report", "diff", "code", "annotate", "view", "stack", "export"),
    *("ctl", "tune", "symbolize", "check", "doctor", "help"),
)
PRINTS_NO_TABLE = {"record", "view", "export", "symbolize", "help"}
READS_A_FILE = (
    "report {}",
    "diff {0} {0}",
    "code {}",
    "annotate {} first",
    "view {} -o out.html",
    "export {} --format folded -o out.folded",
    "symbolize -e {} 0",
    "stack {}",
    "check {}",
)
TAKES_A_PROCESS = ("record", "top", "code", "annotate", "stack", "ctl", "export --format elf")

# For each placeholder in the help: values that it takes, and values that it refuses.
VALUES = {
    "TIME": (("1.5", "1.5s", "200ms"), ("1,5", "-1", "soon")),
    "PID": (("1",), ("0", "1x")),
    "N|all": (("3", "all"), ("-1", "few")),
    "PERCENT": (("5", "2.5%"), ("-5", "half")),
    "DIR": ((".",), ("missing", "/dev/null")),
}
OPTION = re.compile(r"^  (?:-(\w),|   ) --([\w-]+) ?(\S*)", re.MULTILINE)


@pytest.fixture(scope="module")
def options(module_box):
    """For each command, the letter, name and placeholder of each option in its help."""
    return {name: OPTION.findall(module_box.jitbeacon("help", name).stdout) for name in COMMANDS}


def refusal(box, *arguments, status):
    """The cause, which is followed by a next step. No result and no file is left."""
    files = box.files()
    result = box.jitbeacon(*arguments, status=status)
    assert (result.stdout, box.files()) == ("", files), arguments
    lines = re.fullmatch(r"jitbeacon: (.+)\n  \S.*\n", result.stderr)
    assert lines, (arguments, result.stderr)
    return lines[1]


def test_these_are_all_the_commands(box):
    listed = box.jitbeacon("--help").stdout.split("Commands:")[1].split("\n\n")[0]
    assert tuple(re.findall(r"^  (\w+)  ", listed, re.MULTILINE)) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_each_has_help_with_examples_and_refuses_an_unknown_option(box, command):
    page = box.jitbeacon(command, "--help").stdout
    assert page == box.jitbeacon("help", command).stdout
    assert f"Examples:\n  jitbeacon {command}" in page
    assert max(map(len, page.splitlines())) <= 80
    assert refusal(box, command, "--zzzzzz", status=2) == "unknown option '--zzzzzz'"


def test_a_letter_means_one_option_and_an_option_has_one_letter(options):
    ours = [rows for command, rows in options.items() if command != "symbolize"]  # addr2line's.
    pairs = {(letter, name) for rows in ours for letter, name, _ in rows}
    for letter, name in pairs:
        if letter:
            assert [pair for pair in pairs if letter == pair[0] or name == pair[1]] == [
                (letter, name)
            ]


def test_every_command_with_tables_has_json(options):
    without = {name for name, rows in options.items() if "json" not in {row[1] for row in rows}}
    assert without == PRINTS_NO_TABLE


@pytest.mark.parametrize("line", ["report {}", "diff {0} {0}", "code {}", "annotate {} first"])
def test_json_is_all_that_goes_to_standard_output(box, line):
    assert json.loads(box.jitbeacon(*line.format(box.copy_in(STORED)).split(), "--json").stdout)


@pytest.mark.parametrize("placeholder", VALUES)
def test_one_kind_of_value_is_spelled_one_way(box, options, placeholder):
    good, bad = VALUES[placeholder]
    users = [(name, row[1]) for name in COMMANDS for row in options[name] if row[2] == placeholder]
    assert len(users) > 1
    for command, name in users:
        box.jitbeacon(command, *(f"--{name}={value}" for value in good), "--help")
        for value in bad:
            cause = refusal(box, command, f"--{name}={value}", status=2)
            assert cause.startswith(f"invalid --{name} '{value}': ")


@pytest.mark.parametrize("line", READS_A_FILE)
def test_a_bad_file_is_named_with_a_next_step_and_status_1(box, line):
    (box.dir / "a.directory").mkdir()
    box.write("an.empty", "")
    box.write("a.stranger", bytes(range(256)))
    box.write("a.damaged", STORED.read_bytes()[:12] + struct.pack("<4Q", 1, 2, 3, 4))
    box.write("a.private", STORED.read_bytes(), mode=0)
    causes = {"a.missing": "No such file", "an.empty": "is empty", "a.private": "Permission denied"}
    for name in ("a.directory", "a.stranger", "a.damaged", *causes):
        cause = refusal(box, *line.format(name).split(), status=1)
        assert name in cause
        assert causes.get(name, "") in cause


@pytest.mark.parametrize("line", TAKES_A_PROCESS)
def test_a_dead_process_is_status_1(box, line):
    for flag in ("-p", "--process"):
        cause = refusal(box, *line.split(), flag, NO_SUCH_PID, status=1)
        assert cause == f"there is no process {NO_SUCH_PID}"


@pytest.mark.parametrize("command", ["record", "top", "stack", "ctl"])
def test_pid_means_a_running_process_where_it_cannot_mean_one_in_a_file(box, command):
    assert "there is no process" in refusal(box, command, "--pid", NO_SUCH_PID, status=1)


@pytest.mark.parametrize("command", ["record", "top", "code", "annotate", "stack"])
def test_a_process_and_an_operand_are_wrong_usage(box, command):
    cause = refusal(box, command, "-p", NO_SUCH_PID, box.copy_in(STORED), status=2)
    assert re.fullmatch(rf"{command} takes -p PID or a [a-z ]+, not both", cause)


@pytest.mark.parametrize(
    "command", ["diff", "export", "stack", "check", "ctl", "record", "top", "tune"]
)
def test_a_missing_operand_is_wrong_usage(box, command):
    assert refusal(box, command, status=2).startswith(f"{command} needs ")


def test_the_help_gives_no_default_for_what_is_off(box):
    assert "(default calls)" not in " ".join(box.jitbeacon("help", "record").stdout.split())


@pytest.mark.parametrize("command", ["record", "top", "tune"])
def test_a_program_that_is_not_there_is_status_1(box, command):
    cause = refusal(box, command, "--", "absent", status=1)
    assert cause == "cannot run 'absent': command not found"
