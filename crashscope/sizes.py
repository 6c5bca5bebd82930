"""Reads an amount of memory as people write it. Watched programs import this."""

_UNITS = "KMGT"
# Below this, a number is far more likely to lack its unit than to be meant.
_LEAST_BYTES = 1 << 20
_MOST_BYTES = 1 << 60


def parse_size(size: int | str) -> int:
    """Takes bytes, or text such as "512M", "1.5 GiB" or "4Gi". Units are powers of 1,024."""
    text = str(size).strip().upper().removesuffix("B").removesuffix("I")
    power = _UNITS.find(text[-1:] or " ") + 1
    try:
        amount = float(text[:-1] if power else text) * 1024**power
    except ValueError:
        amount = 0
    if not _LEAST_BYTES <= amount <= _MOST_BYTES:
        raise ValueError(f"{size!r} is not a size of 1M or more, such as 512M or 4G")
    return int(amount)
