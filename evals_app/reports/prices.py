from math import floor, log10


def price(cost: float | None) -> str:
    """For tables and axes. It keeps two significant digits, since cheap models differ by fractions of a cent."""
    if cost is None:
        return "unknown"
    if cost >= 0.1:
        return f"${cost:,.2f}"
    if cost <= 0:
        return "$0"
    decimals = f"{cost:.{1 - floor(log10(cost))}f}".rstrip("0")
    return "$" + decimals.ljust(len("0.10"), "0")
