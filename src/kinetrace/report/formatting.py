"""Formats numbers and names for the pages. The templates use these functions as filters."""

import math

from kinetrace.core.text import plural


def format_timestamp(seconds: float) -> str:
    """Formats 72.34 as "1:12.3"."""
    minutes, tenths = divmod(round(abs(seconds) * 10), 600)
    return f"{'-' * (seconds <= -0.05)}{minutes}:{tenths / 10:04.1f}"


def format_number(value: float | None, decimals: int = 0, unit: str = "") -> str:
    """A missing value is shown as a dash."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    return f"{value:z,.{decimals}f}{unit}".replace("-", "\N{MINUS SIGN}")


def format_label(name: str) -> str:
    """Formats `left_knee` as "Left knee"."""
    return name[:1].upper() + name[1:].replace("_", " ")


def format_count(count: int, singular: str, irregular: str | None = None) -> str:
    """Like `plural`, with thousands separators."""
    return plural(count, singular, irregular).replace(str(count), f"{count:,}", 1)
