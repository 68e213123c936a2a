"""A trace too long: one step of a simulation on vector objects passes trace_limit."""


class Vector:
    def __init__(self, x: float, y: float) -> None:
        self.x, self.y = x, y

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, factor: float) -> "Vector":
        return Vector(self.x * factor, self.y * factor)


STAGE = "        speed = speed + place * -0.001; place = place + speed * 0.001\n"
SOLVER = f"""
def solve(place, speed, steps):
    for _ in range(steps):
{STAGE * 12}
    return place.x
"""

exec(SOLVER)
print(round(eval("solve")(Vector(1, 0), Vector(0, 1), 70_000), 6))
