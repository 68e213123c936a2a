"""Varied work in Python's standard library. usage: stdlib.py SECONDS"""

import ast
import collections
import difflib
import fractions
import inspect
import json
import re
import sys
import textwrap
import time


def one_round(source):
    words = collections.Counter(re.findall(r"\w+", source))
    lines = textwrap.wrap(source[:6000], 60)
    changes = list(difflib.unified_diff(lines, sorted(lines, key=len)))
    nodes = sum(1 for _ in ast.walk(ast.parse(source)))
    harmonic = sum(fractions.Fraction(1, n) for n in range(1, 300))
    return json.loads(json.dumps([words, changes, nodes, str(harmonic)], indent=1))


end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    one_round(inspect.getsource(textwrap))
print("done")
