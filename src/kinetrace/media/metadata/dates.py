"""Reads when a video was recorded, according to its camera's clock."""

from datetime import UTC, datetime
from pathlib import Path

import av

from kinetrace.media.decode.container import open_input

_APPLE_DATE_TAG, _ANDROID_TAG = "com.apple.quicktime.creationdate", "com.android.version"
_EARLIEST_PLAUSIBLE_DATE = datetime(2005, 1, 1, tzinfo=UTC)  # a clock that was never set gives 1904, 1970 or 2000


def recording_interval(path: Path, phones_only: bool = False) -> tuple[float, float] | None:
    """Returns the start and end of recording as Unix times, or None if the file has no date or cannot be read.

    A phone sets its clock from the network. Any other camera's clock may be wrong by minutes or hours.
    """
    try:
        with open_input(f"file:{path}", container_options={"protocol_whitelist": "file"}) as file:
            tags, seconds = file.metadata, (file.duration or 0) / av.time_base
        # Apple's tag survives an export, which resets `creation_time`. FFmpeg 9 joins a repeated tag's values.
        date = datetime.fromisoformat((tags.get(_APPLE_DATE_TAG) or tags.get("creation_time", "")).partition(";")[0])
    except (av.FFmpegError, OSError, ValueError):
        return None
    if (
        date.replace(tzinfo=UTC) < _EARLIEST_PLAUSIBLE_DATE
        or seconds <= 0
        or (phones_only and not {_APPLE_DATE_TAG, _ANDROID_TAG} & set(tags))
    ):
        return None
    # Android writes the time at which the recording ended.
    start = date.timestamp() - seconds * (_ANDROID_TAG in tags)
    return start, start + seconds
