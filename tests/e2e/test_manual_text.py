"""What the manual says of commands, names and other pages agrees with the product."""

import re
import shutil
from collections import Counter

import pytest

from harness.manual import PAGE_AT, PAGES, README, SHELLS, Page
from harness.stage import REPOSITORY, SYSTEM_PATH

FLAG = re.compile(r"(?<![\w=-])(--[a-z][a-z-]*|-[A-Za-z]+)(?![\w-])")
API = PAGE_AT[REPOSITORY / "docs/api.md"]
PRODUCT = ("lib", "src", "adapters", "python", "include")
# The inline functions' own tools.
NOT_API = re.compile(r"JB_(API|CAST|CONVERT|INLINE|INLINE_API|RARELY|USUALLY|DEFINE_FUNCTIONS)")


def sources(*folders):
    paths = (path for folder in folders for path in (REPOSITORY / folder).rglob("*"))
    return [p.read_text() for p in paths if p.suffix in (".c", ".h", ".cpp", ".py", ".cjs", ".rb")]


@pytest.fixture(scope="module")
def options(module_box):
    """For each command, the spellings of each of its options."""
    listing = module_box.jitbeacon("--help").stdout.partition("Commands:")[2].partition("\n\n")[0]
    found = {}
    for command in set(re.findall(r"(?m)^  (\w+)", listing)) - {"help"}:
        text = module_box.jitbeacon(command, "--help").stdout
        pairs = re.findall(r"(?m)^  (?:(-\w), |    )(--[a-z-]+)", text)
        found[command] = [set(pair) - {""} for pair in pairs]
    assert {"-o", "--output"} in found["record"]
    return found


def unknown_flags(text, spellings):
    known = set().union(*spellings)
    # Short options may be joined, as in -fi.
    single = [[f] if f[1] == "-" else [f"-{c}" for c in f[1:]] for f in FLAG.findall(text)]
    return [flag for flags in single for flag in flags if flag not in known]


def test_every_command_and_option_in_the_text_exists(options):
    wrong = []
    for page in PAGES:
        for code in page.inline_code + page.synopses:
            if not (found := re.match(r"(jitbeacon )?([a-z]+)(?= |$)(.*?)(?: -- | \| |#|$)", code)):
                continue
            is_ours, command, rest = found.groups()
            if command in options:
                wrong += [(page, code, flag) for flag in unknown_flags(rest, options[command])]
            elif is_ours and command != "help":
                wrong.append((page, code, command))
    assert not wrong, str(wrong)


def test_a_commands_table_of_options_has_only_its_own(options):
    wrong = []
    for command, spellings in options.items():
        if page := PAGE_AT.get(REPOSITORY / f"docs/{command}.md"):
            for cell in re.findall(r"(?m)^\| (`-[^|]*)\| (?!Accepted and ignored)", page.prose):
                wrong += [(page, flag) for flag in unknown_flags(cell, spellings)]
    assert not wrong, str(wrong)


def test_every_option_is_on_its_commands_page_or_one_link_away(options):
    missing = []
    for command, spellings in options.items():
        page = PAGE_AT.get(REPOSITORY / f"docs/{command}.md", README)
        near = [page] + [PAGE_AT[file] for file, _ in page.links if file in PAGE_AT]
        told = {flag for each in near for flag in FLAG.findall(each.text)} | {"--help"}
        missing += [(command, names) for names in spellings if not names & told]
    assert not missing, str(missing)


def test_links_and_anchors_resolve():
    def resolves(file, anchor):
        return file.exists() and (not anchor or anchor in Page(file).anchors)

    broken = [(page, link) for page in PAGES for link in page.links if not resolves(*link)]
    assert not broken, str(broken)


def test_the_pages_that_the_code_names_exist():
    named = {name for text in sources(*PRODUCT) for name in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named and not [name for name in named if REPOSITORY / name not in PAGE_AT]


def test_the_readmes_table_has_every_page_once():
    listed = re.findall(r"\]\((.*?)\)", README.text.partition("\n## Manual\n")[2])
    assert Counter(listed) == Counter(page.name for page in PAGES if page is not README)


def test_no_command_hides_in_a_block_that_is_not_run():
    def is_command(line):
        first = re.match(r"(?:[A-Z_]+=\S* )*(\S*)", line)[1]
        is_path = first.startswith(("./", "build/", "scripts/", "bench/"))
        return is_path or first in ("$", "jitbeacon") or shutil.which(first, path=SYSTEM_PATH)

    for page in PAGES:
        for block in page.blocks:
            if not block.language:
                assert not is_command(block.text), f"{block.place}: tag it as one of {SHELLS}"
        for line in page.synopses:
            assert re.match(r"jitbeacon \w+ .*(\[|\b[A-Z]{3,}\b)", line), f"{page}: fence {line!r}"


def api_names():
    names = set(re.findall(r"\w+", " ".join(API.inline_code)))
    for stem, first, last in re.findall(r"`(\w+?)(\d+)` to `\1(\d+)`", API.text):
        names |= {f"{stem}{number}" for number in range(int(first), int(last) + 1)}
    return names


def test_the_reference_has_every_exported_symbol(box):
    (library,) = box.stage.jitbeacon.parents[1].glob("lib*/libjitbeacon.so")
    symbols = box.run("nm", "--dynamic", "--defined-only", library).stdout
    exported = set(re.findall(r"(?m)^\w+ [^A] (?!__odr_asan)(\w+)", symbols))
    assert "jb_code_load" in exported
    assert not exported - api_names()


def test_the_reference_has_what_the_headers_declare_and_nothing_else():
    headers = re.sub(r"(?s)/\*.*?\*/", "", "".join(sources("include")))
    inline = set(re.findall(r"JB_INLINE [^(]*?(\w+)\(", headers))
    declared = {n for n in re.findall(r"\b(?:jb|JB)_\w+", headers) if not NOT_API.fullmatch(n)}
    assert {name for name in api_names() if name.lower().startswith("jb_")} == declared - inline


def test_the_reference_has_every_variable_that_the_product_reads():
    text = "".join(sources("lib", "src"))
    read = set(re.findall(r'(?:getenv|\bsetting)\("(\w+)"\)', text))
    read |= set(re.findall(r'"(JITBEACON\w*)"', "".join(sources(*PRODUCT))))
    assert {"JITBEACON_DIR", "NO_COLOR"} <= read
    assert not read - set(re.findall(r"`(\w+)`", API.text.partition("## Environment variables")[2]))
