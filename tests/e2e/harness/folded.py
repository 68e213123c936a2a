"""The output of `export --format folded`, for asking where the samples are."""

import re
from collections import Counter


class Stacks:
    """Sample counts by stack: a tuple of frame names from the root to the leaf.

    A pattern is a regular expression that must match the whole of a frame's name.
    """

    def __init__(self, counts):
        self.counts = Counter(counts)
        self.total = sum(self.counts.values())

    @classmethod
    def parse(cls, text):
        counts = Counter()
        for line in text.split("\n")[:-1]:
            frames, count = line.rsplit(" ", 1)
            counts[tuple(frames.split(";"))] += int(count)
        return cls(counts)

    def where(self, is_wanted):
        return Stacks({stack: n for stack, n in self.counts.items() if is_wanted(stack)})

    def ending_in(self, pattern):
        return self.where(lambda stack: re.fullmatch(pattern, stack[-1]))

    def through(self, *patterns):
        """The stacks that have these frames in this order, with or without others between."""

        def has_in_order(stack):
            frames = iter(stack)
            return all(any(re.fullmatch(p, frame) for frame in frames) for p in patterns)

        return self.where(has_in_order)

    def called_by(self, pattern):
        """The stacks whose innermost callers, each followed by a semicolon, match."""
        callers = re.compile(f";{pattern}$")
        return self.where(lambda stack: callers.search(";".join(("", *stack[:-1], ""))))

    def without(self, others):
        return Stacks(self.counts - others.counts)

    def named(self):
        """The stacks whose leaf has a name."""
        return self.where(lambda stack: not stack[-1].startswith("["))

    def whole(self):
        """The stacks that reach their root."""
        return self.where(lambda stack: stack[0] != "[cut]")

    def share_of(self, others):
        assert others.total > 0, "there are no samples to take a share of"
        return self.total / others.total

    def __repr__(self):
        top = (f"{';'.join(stack[-8:])} {n}" for stack, n in self.counts.most_common(8))
        return f"<{self.total} samples: {' | '.join(top)}>"
