"""Answers one-off queries on a table, each compiled to Python as dataclasses and ORMs do.

PyPy traces each query's loop, and then bridge after bridge, just before the query is thrown away.
"""

import random
from typing import Any

COLUMNS = ("age", "visits", "basket", "returns", "rating", "distance", "tenure", "discount")
CHANCE = random.Random(1)
TABLE = [{column: CHANCE.randrange(100) for column in COLUMNS} for _ in range(4000)]


def next_query() -> str:
    lines = ["def query(table):", "  score = 0", "  for row in table:"]
    for _ in range(6):
        tested, weighed = CHANCE.sample(COLUMNS, 2)
        limit, weight = CHANCE.randrange(30, 70), CHANCE.randrange(1, 9)
        lines.append(f"    if row[{tested!r}] > {limit}: score += {weight} * row[{weighed!r}]")
    return "\n".join([*lines, "  return score"])


def step() -> int:
    names: dict[str, Any] = {}
    exec(next_query(), names)
    return int(names["query"](TABLE))
