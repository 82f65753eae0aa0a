"""Work on a long recording that is kept beside its result until that is written: its parts, and each person's fit."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from kinetrace.core.errors import InputError
from kinetrace.core.version import VERSION
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.pose2d.tracking.camera_motion import BackgroundSample
from kinetrace.pose2d.tracking.chunks import ChunkResult
from kinetrace.pose2d.tracking.tracklet import Tracklet

_MIN_CACHED_FRAMES = 10_000  # rows of a track, which take some seconds to fit
_Value = TypeVar("_Value")


class ChunkCheckpoints:
    """A file for each part, in a folder that is named by everything the parts depend on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, place: int) -> ChunkResult | None:
        return _read(self._path(place), ChunkResult, Tracklet, BackgroundSample)

    def __setitem__(self, place: int, part: ChunkResult) -> None:
        _write(part, self._path(place))

    def _path(self, place: int) -> Path:
        return self.folder / f"{place:09}.npz"


def disk_cached(
    work: Callable[..., _Value], kind: type[_Value], folder: Path | None, weights: str = ""
) -> Callable[..., _Value]:
    """`work` on a track and whatever else it takes, with the answer kept in a file that is named by all of those."""

    def once(track: Any, *others: object) -> _Value:
        if folder is None or len(track.frames) < _MIN_CACHED_FRAMES:
            return work(track, *others)
        path = folder / kind.__name__.lower() / f"{capture_npz.sha256_of_value((VERSION, weights, track, others))}.npz"
        if (answer := _read(path, kind)) is None:
            _write(answer := work(track, *others), path)
        return answer

    return once


def _read(path: Path, kind: type[_Value], *others: type) -> _Value | None:
    """None for one that is missing or damaged, which is then worked out again."""
    with suppress(InputError):
        return capture_npz.read_value(path, kind, *others)
    return None


def _write(value: object, path: Path) -> None:
    with exports.atomic_output(path.parent) as stage:
        capture_npz.write(value, stage / path.name)
