"""Numbers as a reader would say them."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: int) -> str:
    """A number of bytes, as in `32 B`, `4,242 B` or `64 MiB`. It is exact below 10,000."""
    if number < 10_000:
        return f"{number:,} B"
    units = ("KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    power = min((number.bit_length() - 1) // 10, len(units))
    return f"{number / 1024**power:,.1f}".removesuffix(".0") + f" {units[power - 1]}"
