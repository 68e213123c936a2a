"""Totals invoices. A class attribute holds the tax rate while each one is priced.

Adding and deleting it changes the class that the trace relies on, so tracing keeps aborting.
"""

import random

CHANCE = random.Random(1)
INVOICES = [(CHANCE.randrange(9000), CHANCE.randrange(25)) for _ in range(1000)]


class Money:
    tax_percent: int

    def __init__(self, cents: int) -> None:
        self.cents = cents

    def taxed(self) -> "Money":
        return Money(self.cents * (100 + self.tax_percent) // 100)


def price(cents: int, tax_percent: int) -> int:
    Money.tax_percent = tax_percent
    try:
        return Money(cents).taxed().cents + (0 if cents > 4000 else 495)
    finally:
        del Money.tax_percent


def step() -> int:
    total = 0
    for cents, tax_percent in INVOICES:
        total += price(cents, tax_percent)
    return total
