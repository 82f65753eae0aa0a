"""The calibration pipeline, `kinetrace calibrate`: cameras from videos of a board, or of a moving person."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kinetrace.core.api.arguments import public
from kinetrace.core.api.values import short_repr
from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress, no_progress
from kinetrace.formats.calibration import derive_camera_names, require_replaceable, write_calibration
from kinetrace.formats.output_folder import log_moves
from kinetrace.media.source import open_source, require_exists
from kinetrace.pipeline import locks
from kinetrace.pipeline.folders import find_views
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.rig.calibration.board.detection import identify_board, is_timed, track_board
from kinetrace.rig.calibration.board.solve import calibrate_cameras
from kinetrace.rig.calibration.board.spec import BoardSpec
from kinetrace.rig.sync.audio import estimate_audio_offsets
from kinetrace.rig.view import require_distinct_views


@dataclass(frozen=True, eq=False)
class Calibrated:
    """The result of `calibrate`.

    Attributes:
        cameras: by name, in the order of the videos, in metres with Z up.
        errors_px: each camera's median reprojection error, in the same order.
        errors_mm: the same, at the distance of the board or the person.
        to_scale: False if the person's height was assumed. The `height` that is passed to `fuse` then gives the scale.
    """

    cameras: dict[str, Camera]
    errors_px: tuple[float, ...]
    errors_mm: tuple[float, ...]
    notes: tuple[str, ...]
    to_scale: bool = True

    __repr__ = short_repr

    @public
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the TOML file that `fuse`, Anipose and Pose2Sim read.

        A different calibration of that name moves to `earlier-N`, which is logged as a warning. Any other file there
        is refused.
        """
        path = Path(path)
        require_replaceable(path)
        with locks.hold_lock(path.with_name(locks.RESULT_LOCK), no_progress):
            log_moves(write_calibration(path, self.cameras, self.errors_px, self.to_scale))


def calibrate(
    videos: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    board: str | None = None,
    height: float | None = None,
    fps: float | None = None,
    progress: Progress = no_progress,
) -> Calibrated:
    """Estimates the intrinsics and extrinsics of the cameras that filmed one trial.

    Args:
        videos: one for each camera, or a folder of them. With a board, each may be a folder of photos, and a single
            one gives intrinsics only.
        board: such as "charuco:4x5:0.054" or "checker:8x5:0.06": the counts of squares, and a square's side in metres.
            Without it, the cameras are calibrated from a moving person.
        height: that person's height in metres.
        fps: the true capture rate.
        progress: called with the name of a stage, the work done, and the total work or None.

    Raises:
        InputError: the videos do not determine the cameras. The message says what to film instead.
    """
    paths = [Path(videos)] if isinstance(videos, str | os.PathLike) else [Path(video) for video in videos]
    CaptureOptions(height=height, fps=fps)  # validates both
    if not paths:
        raise InputError("There is nothing to calibrate from. Give a video for each camera.")
    for path in paths:
        require_exists(path)
    if len(paths) == 1 and paths[0].is_dir():
        paths = list(find_views(paths[0])) or paths
    require_distinct_views(paths)
    if board is None:
        return _calibrate_from_person(paths, height, fps, progress)
    result = _calibrate_from_board(paths, BoardSpec.parse(board), fps, progress)
    if height is None:
        return result
    return replace(result, notes=(*result.notes, "--height is not used, because the board gives the scale."))


def _calibrate_from_board(paths: list[Path], board: BoardSpec, fps: float | None, progress: Progress) -> Calibrated:
    sources = [open_source(path, fps or (1.0 if path.is_dir() else None)) for path in paths]
    if len(set(map(is_timed, sources))) > 1:
        raise InputError("Photos cannot be synchronised with videos. Give only videos, or only folders of photos.")
    pattern, names = identify_board(board, sources, progress), derive_camera_names(paths)
    tracks = [track_board(pattern, source, name, progress) for source, name in zip(sources, names, strict=True)]
    audio = estimate_audio_offsets(sources) if len(paths) > 1 else [None]
    rig = calibrate_cameras(tracks, pattern.grid, [offset.seconds if offset else None for offset in audio], progress)
    notes = [f"Found a {pattern.description}.", *rig.notes]
    notes += [f"{source.path.name}: {note}" for source in sources for note in source.notes]
    if len(paths) == 1:
        notes.append("One camera gives intrinsics only. With those, `fuse` finds the extrinsics from the person.")
    cameras = dict(zip(names, rig.cameras, strict=True))
    return Calibrated(cameras, tuple(rig.errors_px.tolist()), tuple(rig.errors_mm.tolist()), tuple(notes))


def _calibrate_from_person(
    paths: Sequence[Path], height: float | None, fps: float | None, progress: Progress
) -> Calibrated:
    if len(paths) == 1:
        raise InputError(
            f"{paths[0]}: calibrating from a person needs two or more cameras. "
            "For one camera's intrinsics, film a board and pass `board`."
        )
    from kinetrace.pipeline.multi_view import fuse  # imported late, since a board needs none of the networks

    capture = fuse(paths, height=height, fps=fps, progress=progress)
    by_source = {Path(view.source): view for view in capture.views}
    views = {name: by_source[path.absolute()] for name, path in zip(derive_camera_names(paths), paths, strict=True)}
    cameras = {name: view.camera for name, view in views.items() if view.used and view.camera is not None}
    errors_px, errors_mm = (tuple(float(views[n].quality[key]) for n in cameras) for key in ("error_px", "error_mm"))
    return Calibrated(cameras, errors_px, errors_mm, capture.notes, to_scale=height is not None)
