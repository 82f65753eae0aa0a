"""A calibrated camera for a picture of another size."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.entry import CameraEntry
from kinetrace.media.decode.video import Video
from kinetrace.media.source import VIDEO_SUFFIXES

_ASPECT_TOLERANCE = 0.01
_MAX_PRINCIPAL_POINT_OFFSET = 0.12  # of the picture's side: how far from its middle a lens's axis may be


def resize_camera(
    camera: Camera, entry: CameraEntry, source: Path, size: tuple[int, int] | None
) -> tuple[Camera, list[str]]:
    """`camera`, which `entry` gave, for the upright picture of `source`; and notes for the user."""
    if size is None or size == camera.size:
        return camera, []
    if entry.size is not None and not _has_same_aspect(camera.size, size) and _has_same_aspect(camera.size[::-1], size):
        turn = _display_rotation(source)
        if turn is not None:
            camera, notes = resize_camera(_rotate_camera(camera, turn), entry, source, size)
            return camera, [f"Camera {entry.name} was calibrated sideways, and is turned as its video is.", *notes]
    calibrated, actual = ("{} x {}".format(*sides) for sides in (camera.size, size))
    old, new = np.array(camera.size), np.array(size)
    if entry.size is None:
        if np.abs(old / new - 1).max() / 2 > _MAX_PRINCIPAL_POINT_OFFSET:
            raise InputError(
                f"{entry.path}: camera {entry.name} states no size, and its centre is that of about {calibrated} "
                f"pixels, but {source.name} is {actual}. Give the videos at the size they were calibrated at."
            )
        return replace(camera, size=size), [f"{entry.path.name} states no picture size, so it is taken as {actual}."]
    if not _has_same_aspect(camera.size, size):
        fix = "A picture of another shape is cropped by an unknown amount: calibrate in the mode that was filmed in."
        if _has_same_aspect(camera.size[::-1], size):
            fix = "It was calibrated sideways, and which way is unknown: calibrate with the picture the same way up."
        raise InputError(
            f"{entry.path}: camera {entry.name} is for {calibrated} pixels, but {source.name} is {actual}. {fix}"
        )
    # Editors keep pixels square: they scale the whole picture to fit, and fill what is left with equal bars.
    scale = (new / old).min()
    matrix = np.diag([scale, scale, 1]) @ camera.matrix
    matrix[:2, 2] += (new - scale * old) / 2
    note = f"The calibration is for {calibrated} pixels, and is rescaled to {actual}."
    return replace(camera, size=size, matrix=matrix), [note]


def _display_rotation(source: Path) -> np.ndarray | None:
    """(2, 2) from a video's stored axes to the upright ones, if it is tagged to be shown on its side."""
    if source.suffix.lower() not in VIDEO_SUFFIXES or not source.is_file():
        return None
    with closing(Video(source).frames()) as frames:
        turn = np.sign(next(frames).to_stored[:, :2]).T
    return turn if turn[0, 1] * turn[1, 0] == -1 else None


def _rotate_camera(camera: Camera, turn: np.ndarray) -> Camera:
    size, matrix, distortion, axes = camera.size[::-1], np.eye(3), camera.distortion.copy(), np.eye(3)
    matrix[:2, :2] = np.diag(camera.matrix[[1, 0], [1, 0]])
    matrix[:2, 2] = turn @ (camera.matrix[:2, 2] - np.array(camera.size) / 2) + np.array(size) / 2
    distortion[[3, 2]] = turn @ distortion[[3, 2]]  # p2 and p1 are a direction in the picture
    if not camera.assumed:
        axes[:2, :2] = turn
    return Camera(size, matrix, distortion, axes @ camera.rotation, axes @ camera.translation, camera.assumed)


def _has_same_aspect(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= _ASPECT_TOLERANCE
