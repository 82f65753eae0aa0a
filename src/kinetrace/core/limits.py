"""Limits on the size of input, checked before memory is allocated. All are well above what real recordings need."""

from pathlib import Path
from typing import NamedTuple

from kinetrace.core.errors import InputError


class Limit(NamedTuple):
    """The largest accepted amount, its unit, and advice for a user who exceeds it."""

    maximum: int
    unit: str
    fix: str


_SHORTEN_ADVICE = "Check its frame numbers, times and rate, or cut it into parts."

PIXELS = Limit(210_000_000, "pixels in an image", "Scale it down.")  # a little over the largest phone sensors
SIDE = Limit(32_000, "pixels along a side", "Scale it down.")  # OpenCV addresses a warp's source with 16 bits
FRAMES = Limit(25_000_000, "frames", _SHORTEN_ADVICE)  # over a day at 240 frames/s
SECONDS = Limit(48 * 3600, "seconds from start to end", _SHORTEN_ADVICE)
FRAME_RATE = Limit(20_000, "frames a second", "Check the unit of its times, or pass `fps`.")
# Resampling fills gaps, so two distant rows would cost as much as all the frames between them.
MISSING_FRAMES = Limit(250_000, "frames missing within one person's track", "Cut it at its longest gaps.")
# Later stages resample at a fixed rate, so three frames hours apart would cost as much as hours of video.
EMPTY_SECONDS = Limit(1800, "seconds with no frame", "Cut it into parts, or pass `fps` to space its frames evenly.")
PEOPLE = Limit(10_000, "people", "Check their IDs, or cut it into parts.")
PEOPLE_AT_ONCE = Limit(500, "people in one frame", "Check its frame numbers, or keep only the people you need.")
CAMERAS = Limit(64, "cameras", "Give fewer views.")
SENSORS = Limit(64, "sensors", "Give only the sensors of one recording.")
TARGETS = Limit(200, "target angles", "Keep only the angles of one pose.")
JOINTS = Limit(10_000, "joints or markers", "Export only the body.")
NESTING = Limit(100, "levels of nesting", "Export it again, with only what is needed.")  # a body has about 15
TEXT_BYTES = Limit(2 * 10**9, "bytes of text", "Split it.")
SETTINGS_BYTES = Limit(10**7, "bytes of calibration or settings", "Check that it is the right file.")
CHARACTER_BYTES = Limit(10**9, "bytes of a character", "Scale its textures down.")
UNPACKED_BYTES = Limit(8 * 10**9, "bytes once unpacked", "Split it.")
# Real measurements compress by at most about ten times. Files up to `_EXPANSION_EXEMPT_BYTES` unpacked are exempt.
EXPANSION = Limit(200, "times its own size once unpacked", "It is probably damaged: copy or export it again.")
_EXPANSION_EXEMPT_BYTES = 10**8


def require_within(limit: Limit, amount: float, source: object) -> None:
    """Raises InputError, naming the `source`, if the amount exceeds the limit."""
    if amount > limit.maximum:
        shown = f"{amount:,.0f}" if amount < 1e18 else "countless"
        raise InputError(f"{source}: it has {shown} {limit.unit}, and the limit is {limit.maximum:,}. {limit.fix}")


def require_image_size(size: tuple[int, int], source: object) -> None:
    """Checks an image's width and height in pixels."""
    require_within(SIDE, max(size), source)
    require_within(PIXELS, size[0] * size[1], source)


def require_length(frames: float, seconds: float, source: object) -> None:
    require_within(FRAMES, frames, source)
    require_within(SECONDS, seconds, source)


def require_unpacked_size(size: int, file: Path) -> None:
    """Checks the bytes of memory that a file's header or structure asks for, to catch decompression bombs."""
    require_within(UNPACKED_BYTES, size, file)
    if size > _EXPANSION_EXEMPT_BYTES:
        require_within(EXPANSION, size / max(file.stat().st_size, 1), file)
