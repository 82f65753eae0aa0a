"""Reads the rate at which Android captured a slow-motion or time-lapse video, which it stores at a playback rate."""

_TAG = "com.android.capture.fps"
_MIN_RATIO = 1.9  # between the two rates; the least that phones offer is 2
_MIN_PLAYBACK_RATE = 23.0  # frames/s
_MIN_HIGH_SPEED_RATE = 100.0  # frames/s; no ordinary clip is tagged with so many


def retimed_capture_rate(tags: dict[str, str], stored_rate: float) -> float | None:
    """Returns the frames captured in each real second, or None for a video that is stored in real time.

    Ordinary clips have the tag too. Their camera may have slowed down in dim light, or sped up in bright light, so a
    difference counts only if the stored rate is one for playback, and in a time-lapse the tagged rate is not.
    """
    tag = tags.get(_TAG, "")
    rate = float(tag) if tag.replace(".", "", 1).isdecimal() else 0.0
    is_slow_motion = rate >= _MIN_RATIO * stored_rate and (
        stored_rate >= _MIN_PLAYBACK_RATE or rate >= _MIN_HIGH_SPEED_RATE
    )
    is_time_lapse = 0 < rate < min(stored_rate / _MIN_RATIO, _MIN_PLAYBACK_RATE) and stored_rate >= _MIN_PLAYBACK_RATE
    return rate if is_slow_motion or is_time_lapse else None
