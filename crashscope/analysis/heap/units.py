"""Times and rates as a reader would say them."""

from crashscope.analysis.wording import size


def duration(milliseconds: int) -> str:
    if milliseconds < 100:
        return f"{milliseconds} ms"
    units = (("days", 86_400_000), ("hours", 3_600_000), ("minutes", 60_000))
    name, length = next((unit for unit in units if milliseconds >= 2 * unit[1]), ("seconds", 1000))
    number = f"{milliseconds / length:,.1f}".removesuffix(".0")
    return "1 second" if number == "1" else f"{number} {name}"


def rate(bytes_per_second: float) -> str:
    """A rate per second, minute, hour or day, whichever is the first to reach a kilobyte."""
    units = (("s", 1), ("min", 60), ("h", 3600))
    name, length = next((u for u in units if abs(bytes_per_second) * u[1] >= 1024), ("day", 86_400))
    return f"{size(round(abs(bytes_per_second) * length))}/{name}"
