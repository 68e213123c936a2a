"""The pages of the manual, taken apart into prose, blocks, links and anchors."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from harness.stage import REPOSITORY

FENCE = re.compile(r"(?ms)^( *)```(\w*)\n(.*?)^\1```$")
# Markdown's other kind of block. One that continues an item of a list is indented less.
INDENTED = re.compile(r"(?m)(?<=\n\n)(?: {4}.*\n)+")
SHELLS = ("sh", "console")


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str

    @property
    def commands(self):
        """A shell block's lines. In a console block, those after a prompt."""
        lines = re.split(r"(?<!\\)\n", self.text)
        if self.language == "console":
            return [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        return [line for line in lines if line.strip()]

    @property
    def output(self):
        """What a console block shows beside its commands."""
        return [line for line in self.text.splitlines() if not line.startswith("$ ")]


class Page:
    def __init__(self, path):
        self.path = path
        self.name = str(path.relative_to(REPOSITORY))
        self.text = path.read_text()

    def __repr__(self):
        return self.name

    @cached_property
    def blocks(self):
        def block(found):
            line = self.text.count("\n", 0, found.start()) + 1
            return Block(f"{self.name}:{line}", found[2], re.sub(f"(?m)^{found[1]}", "", found[3]))

        return [block(found) for found in FENCE.finditer(self.text)]

    @cached_property
    def prose(self):
        return FENCE.sub("", self.text)

    @property
    def synopses(self):
        """The lines of indented blocks, which give a command's form and cannot be run."""
        return [line.strip() for text in INDENTED.findall(self.prose) for line in text.splitlines()]

    @property
    def inline_code(self):
        return [" ".join(code.split()) for code in re.findall("`([^`]+)`", self.prose)]

    @property
    def links(self):
        """The file and the anchor of each link within the repository."""
        without_code = re.sub("`[^`]+`", "code", self.prose)
        for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", without_code):
            yield (self.path.parent / file).resolve() if file else self.path, anchor

    @property
    def anchors(self):
        """As GitHub makes them from headings."""
        headings = re.findall("(?m)^#+ (.*)", self.prose)
        counts = Counter(re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings)
        return {f"{name}-{n}" if n else name for name in counts for n in range(counts[name])}


README = Page(REPOSITORY / "README.md")
PAGES = [README, Page(REPOSITORY / "CHANGELOG.md")]
PAGES += [Page(path) for path in sorted((REPOSITORY / "docs").rglob("*.md"))]
PAGE_AT = {page.path: page for page in PAGES}
