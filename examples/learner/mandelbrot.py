"""Counts points of the Mandelbrot set. PyPy compiles it once, and no setting helps."""


def is_inside(real: float, imaginary: float) -> bool:
    x = y = 0.0
    for _ in range(200):
        x, y = x * x - y * y + real, 2 * x * y + imaginary
        if x * x + y * y > 4:
            return False
    return True


def step() -> int:
    return sum(is_inside(i / 50 - 2, j / 50 - 1) for i in range(150) for j in range(100))
