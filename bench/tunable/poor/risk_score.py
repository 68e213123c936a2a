"""An explosion of bridges: independent tests on random records, so that no path is common."""

TEST = "    if record >> {bit} & 1:\n        score += weights[{bit}]\n"


def main() -> None:
    tests = "".join(TEST.format(bit=bit) for bit in range(30))
    names = {"weights": [bit * 37 % 11 for bit in range(30)]}
    exec(f"def score_of(record):\n    score = 0\n{tests}    return score", names)
    score_of = eval("score_of", names)
    record, checksum = 1, 0
    for _ in range(6000):
        record = record * 48271 % 2147483647
        checksum += score_of(record)
    print(checksum)


main()
