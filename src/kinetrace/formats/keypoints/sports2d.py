"""Reads the TRC in which Sports2D saves image keypoints: pixels with y down and a Z of 0, under a header of metres."""

import numpy as np

from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.formats.joint_names import KEYPOINT_JOINTS, match_joint_names
from kinetrace.formats.keypoints.detections import ImportedPoses, build_recording
from kinetrace.formats.mocap.marker_files import MarkerFile
from kinetrace.formats.placeholders import is_placeholder

_MIN_EXTENT_PX = 20  # a body that measures less is in metres


def is_flat(file: MarkerFile) -> bool:
    """Whether every marker has a Z of 0, so that the file holds no depth."""
    points = _present_points(file)
    return bool(np.isfinite(points[..., 0]).any() and not np.nan_to_num(points[..., 2]).any())


def recording_from_pixels(file: MarkerFile) -> Recording:
    """Takes the markers of a flat file for one person's keypoints."""
    points = _present_points(file)[..., :2]
    extents = (np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)).max(axis=-1)
    if file.units.strip().lower() not in ("", "m", "px") or not np.nanmedian(extents) > _MIN_EXTENT_PX:
        raise InputError(
            f"{file.path}: every Z is 0, so these are not 3D markers. If it is from Sports2D, give the file in pixels "
            "instead, whose name has _px_."
        )
    names, notes = match_joint_names(file.path, file.names, KEYPOINT_JOINTS)
    no_confidence = np.full(len(points), np.nan)
    joints = {
        joint: np.column_stack([points[:, file.names.index(name)], no_confidence]) for joint, name in names.items()
    }
    notes = [*file.notes, f"{file.path.name}: every Z is 0, so it was read as 2D keypoints in pixels.", *notes]
    poses = ImportedPoses(file.frames, joints, np.zeros(len(points), int))
    return build_recording(file.path, poses, file.frames, file.times, notes)


def _present_points(file: MarkerFile) -> np.ndarray:
    return np.where(is_placeholder(file.points)[..., None], np.nan, file.points)
