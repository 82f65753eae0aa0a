"""Reads Qualisys's .qca.txt: XML, in millimetres and 64ths of a pixel, with cameras that look along -Z with Y up."""

import re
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


def read(path: Path, text: str) -> list[CameraEntry]:
    """Returns the video cameras in order of serial number, or the marker cameras if there is no video camera."""
    cameras = parse_xml(path, text, "Export it again from QTM.").findall("cameras/camera")
    cameras = [camera for camera in cameras if camera.get("active") != "0"]
    video_cameras = [camera for camera in cameras if re.search("video|none", camera.get("model", ""), re.IGNORECASE)]
    return sort_by_name(_parse_camera(path, camera) for camera in video_cameras or cameras)


def _parse_camera(path: Path, camera: ElementTree.Element) -> CameraEntry:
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
    translation = -rotation @ values("transform", "x", "y", "z")
    matrix = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]
    return CameraEntry(path, name, bottom_right - top_left + 1, matrix, distortion, rotation, translation, 0.001)
