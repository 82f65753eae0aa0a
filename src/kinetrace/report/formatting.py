"""Numbers and names as the pages print them."""

import math


def format_timestamp(seconds: float) -> str:
    """72.34 is "1:12.3"."""
    minutes, tenths = divmod(round(abs(seconds) * 10), 600)
    return f"{'-' * (seconds <= -0.05)}{minutes}:{tenths / 10:04.1f}"


def format_number(value: float | None, decimals: int = 0, unit: str = "") -> str:
    """A dash stands for what was not seen."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    return f"{value:z,.{decimals}f}{unit}".replace("-", "\N{MINUS SIGN}")


def format_label(name: str) -> str:
    """`left_knee` is "Left knee"."""
    return name[:1].upper() + name[1:].replace("_", " ")


def format_count(count: int, one: str, several: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"
