"""Cameras from videos of a board, or of a person."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kinetrace.batch.trials import find_views
from kinetrace.core import limits
from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress, no_progress
from kinetrace.formats.calibration import derive_camera_names, write_calibration
from kinetrace.media.source import open_source, require_exists
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.rig.calibration.board import detection
from kinetrace.rig.calibration.board.solve import calibrate_cameras
from kinetrace.rig.calibration.board.spec import BoardSpec
from kinetrace.rig.sync.audio import estimate_audio_offsets


@dataclass(frozen=True, eq=False)
class Calibrated:
    """Attributes:
    cameras: by name, in the order of the videos; metres, Z up.
    errors_px: for each camera in that order, the median distance of a point from where the calibration puts it.
    errors_mm: the same, at the board or the person.
    to_scale: False if the person's height was assumed. The height that `fuse` is given then decides.
    """

    cameras: dict[str, Camera]
    errors_px: tuple[float, ...]
    errors_mm: tuple[float, ...]
    notes: tuple[str, ...]
    to_scale: bool = True

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the TOML that `fuse`, Anipose and Pose2Sim read. It replaces only an earlier one of that kind."""
        write_calibration(Path(path), self.cameras, self.errors_px, self.to_scale)


def calibrate(
    videos: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    board: str | None = None,
    height: float | None = None,
    fps: float | None = None,
    progress: Progress = no_progress,
) -> Calibrated:
    """The lens and the place of each camera that filmed one take.

    Args:
        videos: one for each camera, or a folder of those; with a board, folders of photos too. One alone gives its
            lens only.
        board: such as "charuco:4x5:0.054" or "checker:8x5:0.06": squares, and a square's side in metres.
            With none, the cameras are found from a person who moves.
        height: of that person, in metres.
        fps: the true capture rate.

    Raises:
        InputError: with the cause, and what to film.
    """
    paths = [Path(videos)] if isinstance(videos, str | os.PathLike) else [Path(video) for video in videos]
    CaptureOptions(height=height, fps=fps)  # checks both
    if not paths:
        raise InputError("There is nothing to calibrate from. Give a video for each camera.")
    for path in paths:
        require_exists(path)
    if len(paths) == 1 and paths[0].is_dir():
        paths = list(find_views(paths[0])) or paths
    limits.require_within(limits.CAMERAS, len(paths), paths[0])
    repeated, count = Counter(path.resolve() for path in paths).most_common(1)[0]
    if count > 1:
        raise InputError(f"{repeated}: it is given twice. Give one video for each camera.")
    if board is None:
        return _from_person(paths, height, fps, progress)
    unused = [] if height is None else ["--height is not used, since the board gives the scale."]
    return _from_board(paths, BoardSpec.parse(board), fps, progress, unused)


def _from_board(
    paths: list[Path], board: BoardSpec, fps: float | None, progress: Progress, notes: list[str]
) -> Calibrated:
    sources = [open_source(path, fps or (1.0 if path.is_dir() else None)) for path in paths]
    if len(set(map(detection.is_timed, sources))) > 1:
        raise InputError("Photos cannot be put in step with videos. Give only videos, or only folders of photos.")
    pattern = detection.identify_board(board, sources, progress)
    names = derive_camera_names(paths)
    tracks = [
        detection.track_board(pattern, source, name, progress) for source, name in zip(sources, names, strict=True)
    ]
    heard = estimate_audio_offsets(sources) if len(paths) > 1 else [None]
    rig = calibrate_cameras(
        tracks, pattern.grid, [None if offset is None else offset.seconds for offset in heard], progress
    )
    notes = [f"Found a {pattern.description}.", *notes, *rig.notes]
    notes += [f"{source.path.name}: {note}" for source in sources for note in source.notes]
    if len(paths) == 1:
        notes.append("One camera gives its lens alone. With that, `fuse` finds the cameras' places from the person.")
    cameras = dict(zip(names, rig.cameras, strict=True))
    return Calibrated(cameras, tuple(rig.errors_px.tolist()), tuple(rig.errors_mm.tolist()), tuple(notes))


def _from_person(paths: Sequence[Path], height: float | None, fps: float | None, progress: Progress) -> Calibrated:
    if len(paths) == 1:
        raise InputError(f"{paths[0]}: a person calibrates two cameras or more. For one lens, film a board: --board.")
    from kinetrace.pipeline.multi_view import fuse  # here, since a board needs none of the networks

    capture = fuse(paths, height=height, fps=fps, progress=progress)
    by_source = {Path(view.source): view for view in capture.views}
    views = {name: by_source[path.absolute()] for name, path in zip(derive_camera_names(paths), paths, strict=True)}
    used = {name: view for name, view in views.items() if view.used and view.camera is not None}
    return Calibrated(
        {name: view.camera for name, view in used.items() if view.camera is not None},
        tuple(float(view.quality["error_px"]) for view in used.values()),
        tuple(float(view.quality["error_mm"]) for view in used.values()),
        capture.notes,
        height is not None,
    )
