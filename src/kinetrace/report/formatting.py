"""Formats numbers and names for the pages. The templates use these functions as filters."""

import math
import re

from kinetrace.analysis.kinematics.signals import split_unit
from kinetrace.core.text import plural

# The decimals and the symbol of each unit that a quantity's name may end in.
_UNITS = {"deg": (0, "°"), "deg_s": (0, "°/s"), "m": (2, " m"), "m_s": (2, " m/s"), "s": (2, " s")}
_UNITS |= {"pct": (0, " %"), "per_min": (0, "/min")}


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
    """Formats `left_knee` as "Left knee". The abbreviated joints of the fingers are in capitals."""
    words = [word.upper() if word in ("cmc", "mcp", "ip", "pip", "dip") else word for word in name.split("_")]
    return name[:1].upper() + " ".join(words)[1:]


def format_quantity(value: float | None, name: str) -> str:
    """Formats a value in the unit that its name ends in."""
    return format_number(value, *_UNITS[split_unit(name)[1]])


def format_magnitude(value: float | None, name: str) -> str:
    """The same without the unit's symbol, as for a standard deviation."""
    return format_number(value, _UNITS[split_unit(name)[1]][0])


def format_signed(value: float, name: str) -> str:
    return "+" * (round(value, _UNITS[split_unit(name)[1]][0]) > 0) + format_quantity(value, name)


def format_quantity_label(name: str) -> str:
    """Formats `left_knee_flexion_max_deg` as "Left knee flexion, max"."""
    stem, unit = split_unit(name)
    suffix = {"deg_s": " velocity", "pct": ", of the cycle"}.get(unit, "")
    return format_label(re.sub(r"_(max|min)$", r", \1", stem)) + suffix


def format_count(count: int, singular: str, irregular: str | None = None) -> str:
    """Like `plural`, with thousands separators."""
    return plural(count, singular, irregular).replace(str(count), f"{count:,}", 1)
