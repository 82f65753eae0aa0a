"""Qualisys's .qca.txt: XML, in millimetres and 64ths of a pixel, with cameras that look along their -Z with Y up."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from kinetrace.formats.calibration.entry import Entry, fields, in_order_of_names, numbers
from kinetrace.formats.text import parse_xml

_SUBPIXELS = 64
_TO_OUR_AXES = np.diag([1.0, -1, -1])
_ROTATION = [f"r{row}{column}" for row in "123" for column in "123"]
# Ratios with no unit, so not in subpixels. The spelling is Qualisys's.
_DISTORTION = [f"{kind}Distortion{term}" for kind in ("radial", "tangental") for term in "12"]


def read(path: Path, text: str) -> list[Entry]:
    """The video cameras in the order of their serial numbers; marker cameras only if there are no others."""
    cameras = parse_xml(path, text, "Export it again from QTM.").findall("cameras/camera")
    cameras = [camera for camera in cameras if camera.get("active") != "0"]
    filming = [camera for camera in cameras if re.search("video|none", camera.get("model", ""), re.IGNORECASE)]
    return in_order_of_names(_entry(path, camera) for camera in filming or cameras)


def _entry(path: Path, camera: ElementTree.Element) -> Entry:
    name = camera.get("serial", "").strip()

    def values(tag: str, *keys: str, default: float | None = None) -> np.ndarray:
        element = camera.find(tag)
        stated = fields(None if element is None else element.attrib)
        return np.concatenate(
            [numbers(path, name, f"{tag} {key}", stated.get(key.lower(), default), 1) for key in keys]
        )

    first, last = values("fov_video", "left", "top"), values("fov_video", "right", "bottom")
    fx, fy = values("intrinsic", "focalLengthU", "focalLengthV") / _SUBPIXELS
    cx, cy = values("intrinsic", "centerPointU", "centerPointV") / _SUBPIXELS - first
    distortion = [*values("intrinsic", *_DISTORTION), *values("intrinsic", "radialDistortion3", default=0)]
    rotation = _TO_OUR_AXES @ values("transform", *_ROTATION).reshape(3, 3)
    translation = -rotation @ values("transform", "x", "y", "z")
    matrix = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]
    return Entry(path, name, last - first + 1, matrix, distortion, rotation, translation, 0.001)
