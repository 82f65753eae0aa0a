"""Adapts a calibrated camera to an image of another size or orientation."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.formats.calibration.entry import CameraEntry
from kinetrace.media.decode.video import Video
from kinetrace.media.source import VIDEO_SUFFIXES

_ASPECT_TOLERANCE = 0.01
_IMAGE_MARGIN = 0.05  # of a side; some models extrapolate joints a little beyond the image
_MAX_FRACTION_OUTSIDE = 0.1  # of the confident keypoints
_CLOCKWISE = np.array([[0, -1], [1, 0]])  # a quarter turn of an image, whose y axis points down
_MAX_PRINCIPAL_POINT_OFFSET = 0.12  # from the image centre, as a fraction of the image's side


def resize_camera(
    camera: Camera, entry: CameraEntry, source: Path, size: tuple[int, int] | None
) -> tuple[Camera, list[str]]:
    """Adapts the camera of `entry` to the upright image of `source`. Also returns notes for the user."""
    if (rotation := _find_rotation(camera, entry, source, size)) is None:
        return _scale_camera(camera, entry, source, size)
    camera, notes = _scale_camera(_rotate_camera(camera, rotation), entry, source, size)
    mounting = "sideways" if rotation[0, 1] else "upside down"
    return camera, [
        f"Camera {entry.name} was calibrated {mounting}, and was rotated to match an upright video.",
        *notes,
    ]


def _find_rotation(camera: Camera, entry: CameraEntry, source: Path, size: tuple[int, int] | None) -> np.ndarray | None:
    """Returns the (2, 2) rotation from the calibrated image's axes to the view's, or None if there is none to apply."""
    mounting = np.linalg.matrix_power(_CLOCKWISE, entry.quarter_turns) if entry.quarter_turns else None
    # Where the size cannot show whether the video was rotated, it is taken to be upright, as pose models need it.
    if size is None or entry.quarter_turns == 2:
        return mounting
    if entry.size is None or not _has_same_aspect(camera.size[::-1], size):
        return None
    if _has_same_aspect(camera.size, size):
        return mounting
    tagged = _display_rotation(source)
    return mounting if tagged is None else tagged


def _scale_camera(
    camera: Camera, entry: CameraEntry, source: Path, size: tuple[int, int] | None
) -> tuple[Camera, list[str]]:
    if size is None or size == camera.size:
        return camera, []
    calibrated, actual = ("{} x {}".format(*sides) for sides in (camera.size, size))
    old, new = np.array(camera.size), np.array(size)
    if entry.size is None:
        if np.abs(old / new - 1).max() / 2 > _MAX_PRINCIPAL_POINT_OFFSET:
            raise InputError(
                f"{entry.path}: camera {entry.name} has no size, and its principal point implies about {calibrated} "
                f"pixels, but {source.name} is {actual}. Give the videos at their calibrated resolution."
            )
        return replace(camera, size=size), [f"{entry.path.name} has no image size, so {actual} is assumed."]
    if not _has_same_aspect(camera.size, size):
        advice = "Another aspect ratio implies an unknown crop, so calibrate in the mode that you record in."
        if _has_same_aspect(camera.size[::-1], size):
            advice = "It was calibrated sideways, in an unknown direction. Calibrate in the same orientation."
        raise InputError(
            f"{entry.path}: camera {entry.name} is for {calibrated} pixels, but {source.name} is {actual}. {advice}"
        )
    # Video editors keep pixels square: they scale the whole image to fit, and letterbox it symmetrically.
    scale = (new / old).min()
    matrix = np.diag([scale, scale, 1]) @ camera.matrix
    matrix[:2, 2] += (new - scale * old) / 2
    note = (
        f"The calibration is for {calibrated} pixels, and is rescaled to {actual}. That is wrong if the video was "
        "cropped or zoomed to this size."
    )
    return replace(camera, size=size, matrix=matrix), [note]


def require_keypoints_inside(camera: Camera, tracks: Sequence[Keypoints], source: Path) -> None:
    """Raises InputError if a keypoint file is from a larger or a turned image. It states no size to compare."""
    seen = np.concatenate([np.zeros((0, 2)), *(t.points[t.confidence >= CONFIDENCE_THRESHOLD] for t in tracks)])
    outside = (seen > (1 + _IMAGE_MARGIN) * np.array(camera.size)).any(axis=1)
    if outside.sum() > _MAX_FRACTION_OUTSIDE * len(seen):
        reach = " x ".join(f"{side:.0f}" for side in np.percentile(seen, 99, axis=0))
        raise InputError(
            f"{source}: its keypoints reach {reach} pixels, but its calibrated image is {camera.size[0]} x "
            f"{camera.size[1]}. Give the videos, or keypoints from videos of the calibrated size and orientation."
        )


def _display_rotation(source: Path) -> np.ndarray | None:
    """Returns the (2, 2) rotation from a video's stored axes to its upright axes, if it is tagged with ±90°."""
    if source.suffix.lower() not in VIDEO_SUFFIXES or not source.is_file():
        return None
    with closing(Video(source).frames()) as frames:
        rotation = np.sign(next(frames).to_stored[:, :2]).T
    return rotation if rotation[0, 1] * rotation[1, 0] == -1 else None


def _rotate_camera(camera: Camera, rotation: np.ndarray) -> Camera:
    size = camera.size[::-1] if rotation[0, 1] else camera.size
    matrix, distortion, axes = np.eye(3), camera.distortion.copy(), np.eye(3)
    matrix[:2, :2] = np.diag(np.abs(rotation) @ np.diag(camera.matrix)[:2])
    matrix[:2, 2] = rotation @ (camera.matrix[:2, 2] - np.array(camera.size) / 2) + np.array(size) / 2
    distortion[[3, 2]] = rotation @ distortion[[3, 2]]  # (p2, p1) rotates like a vector in the image
    if not camera.assumed:
        axes[:2, :2] = rotation
    return Camera(size, matrix, distortion, axes @ camera.rotation, axes @ camera.translation, camera.assumed)


def _has_same_aspect(first: tuple[int, int], second: tuple[int, int]) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= _ASPECT_TOLERANCE
