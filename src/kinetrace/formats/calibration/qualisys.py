"""Reads Qualisys's .qca.txt: XML, in millimetres and 64ths of a pixel, with cameras that look along -Z with Y up."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from kinetrace.formats.calibration.entry import CameraEntry, lowercase_keys, parse_array, sort_by_name
from kinetrace.formats.text import parse_xml

_SUBPIXELS = 64
_TO_OPENCV_AXES = np.diag([1.0, -1, -1])
_ROTATION_KEYS = [f"r{row}{column}" for row in "123" for column in "123"]
# These are dimensionless, so they are not in subpixels. The spelling is Qualisys's.
_DISTORTION_KEYS = [f"{kind}Distortion{term}" for kind in ("radial", "tangental") for term in "12"]
# Pose2Sim writes the model "none". The colour cameras of the Oqus series end in C.
_VIDEO_MODEL = re.compile(r"video|hybrid|none|\d ?c$", re.IGNORECASE)
_MAX_LENS_DISTORTION = np.array([0.5, 1.0, 0.01, 0.01])  # k1, k2, p1 and p2, well beyond those of Qualisys's lenses
_MIN_VERTICAL_COSINE = 0.4  # of a sideways camera's x axis with Z; below this, Z is not the world's vertical axis


def read(path: Path, text: str) -> list[CameraEntry]:
    """Returns the video cameras in order of serial number, or the marker cameras if there is no video camera."""
    root = parse_xml(path, text, "Export it again from QTM.")
    cameras = [camera for camera in root.findall("cameras/camera") if camera.get("active") != "0"]
    cameras = [camera for camera in cameras if _VIDEO_MODEL.search(camera.get("model", "").strip())] or cameras
    by_pose2sim = root.get("qtm-version") == "none" or all(camera.get("model") == "none" for camera in cameras)
    entries = sort_by_name(_parse_camera(path, camera, by_pose2sim) for camera in cameras)
    return _undo_distortion_scaling(entries) if by_pose2sim else entries


def _undo_distortion_scaling(entries: list[CameraEntry]) -> list[CameraEntry]:
    """Pose2Sim multiplies the distortion by 64 when it writes this format, and divides it when it reads it.

    A file that it converted from QTM's and back is therefore right, and only the values can tell the two apart.
    """
    if all((np.abs(np.array(entry.distortion)[:4]) <= _MAX_LENS_DISTORTION).all() for entry in entries):
        return entries
    note = f"Pose2Sim wrote {entries[0].path.name} with {_SUBPIXELS} times the distortion, which was divided again."
    return [replace(entry, distortion=np.array(entry.distortion) / _SUBPIXELS, notes=(note,)) for entry in entries]


def _count_quarter_turns(degrees: float, rotation: np.ndarray, centre: np.ndarray) -> int:
    """Returns the clockwise quarter turns that make a camera's image upright, from its `viewrotation`.

    The attribute's sense is not documented, so the camera's pose decides which way a sideways image turns.
    """
    turns = round(degrees / 90) % 4
    if turns % 2 == 0:
        return turns
    # The image's x axis is then near the world's vertical axis, whose up is the camera's side of the floor.
    vertical = np.abs(rotation[0]).argmax() if abs(rotation[0, 2]) < _MIN_VERTICAL_COSINE else 2
    return 1 if rotation[0, vertical] * centre[vertical] < 0 else 3


def _parse_camera(path: Path, camera: ElementTree.Element, by_pose2sim: bool) -> CameraEntry:
    name = camera.get("serial", "").strip()

    def values(tag: str, *keys: str, default: float | None = None) -> np.ndarray:
        element = camera.find(tag)
        attributes = lowercase_keys(None if element is None else element.attrib)
        return np.concatenate(
            [parse_array(path, name, f"{tag} {key}", attributes.get(key.lower(), default), 1) for key in keys]
        )

    top_left, bottom_right = values("fov_video", "left", "top"), values("fov_video", "right", "bottom")
    fx, fy = values("intrinsic", "focalLengthU", "focalLengthV") / _SUBPIXELS
    cx, cy = values("intrinsic", "centerPointU", "centerPointV") / _SUBPIXELS - top_left
    distortion = [*values("intrinsic", *_DISTORTION_KEYS), *values("intrinsic", "radialDistortion3", default=0)]
    rotation = _TO_OPENCV_AXES @ values("transform", *_ROTATION_KEYS).reshape(3, 3)
    centre, size = values("transform", "x", "y", "z"), bottom_right - top_left + 1
    if by_pose2sim:  # It writes the size where QTM writes the last pixel, and a video's sides are even.
        size -= size % 2
    matrix = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]
    degrees = parse_array(path, name, "viewrotation", camera.get("viewrotation", 0), 1)[0]
    turns = _count_quarter_turns(degrees, rotation, centre)
    return CameraEntry(path, name, size, matrix, distortion, rotation, -rotation @ centre, 0.001, quarter_turns=turns)
