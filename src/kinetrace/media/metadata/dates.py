"""When a video was recorded, by its camera's own clock."""

from datetime import UTC, datetime
from pathlib import Path

import av

from kinetrace.media.decode.container import open_input

_APPLE_DATE_TAG, _ANDROID_TAG = "com.apple.quicktime.creationdate", "com.android.version"
_EARLIEST_PLAUSIBLE_DATE = datetime(2005, 1, 1, tzinfo=UTC)  # a clock that was never set gives 1904, 1970 or 2000


def recording_interval(path: Path, phones_only: bool = False) -> tuple[float, float] | None:
    """Its start and end, as seconds since 1970. None if the file does not say, or cannot be read.

    A phone sets its clock by the network; any other camera's may be minutes or hours out.
    """
    try:
        with open_input(f"file:{path}", container_options={"protocol_whitelist": "file"}) as file:
            tags, seconds = file.metadata, (file.duration or 0) / av.time_base
        # Apple's own tag outlasts an export, which renews the other. FFmpeg 9 joins a repeated tag's values.
        date = datetime.fromisoformat((tags.get(_APPLE_DATE_TAG) or tags.get("creation_time", "")).partition(";")[0])
    except (av.FFmpegError, OSError, ValueError):
        return None
    if (
        date.replace(tzinfo=UTC) < _EARLIEST_PLAUSIBLE_DATE
        or seconds <= 0
        or (phones_only and not {_APPLE_DATE_TAG, _ANDROID_TAG} & set(tags))
    ):
        return None
    # Android dates a file as it closes it.
    start = date.timestamp() - seconds * (_ANDROID_TAG in tags)
    return start, start + seconds
