"""Compiling that never pays: each of many generated rules is dropped soon after it turns hot."""

RULE = """
def total(amounts):
    result = 0
    for amount in amounts:
        price = divmod(amount * {factor}, 100)[0]
        result += max(min(price, {cap}), abs(amount - {cap}) // 7) + len(str(price))
    return result
"""


def main() -> None:
    amounts = [i * 7919 % 1000 for i in range(1100)]
    checksum = 0
    for customer in range(35):
        names = {"amounts": amounts}
        exec(RULE.format(factor=80 + customer, cap=2000 + customer), names)
        checksum += eval("total(amounts)", names)
    print(checksum)


main()
