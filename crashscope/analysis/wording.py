"""Numbers and lists as a reader would say them."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: int) -> str:
    """A number of bytes, as in `32 B`, `4,242 B` or `64 MiB`. It is exact below 10,000."""
    if number < 10_000:
        return f"{number:,} B"
    units = ("KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    power = min((number.bit_length() - 1) // 10, len(units))
    return f"{number / 1024**power:,.1f}".removesuffix(".0") + f" {units[power - 1]}"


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


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def first_few(items: Iterable[object], most: int) -> str:
    """A list such as `7, 8, 9, ...`."""
    words = list(map(str, items))
    return ", ".join(words[:most] + ["..."] * (len(words) > most))
