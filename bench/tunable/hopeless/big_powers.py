"""No setting helps: the time goes to arithmetic on long integers, inside the runtime."""

print(pow(3, 2**3000 + 1, 2**3217 - 1) % 1_000_003)
