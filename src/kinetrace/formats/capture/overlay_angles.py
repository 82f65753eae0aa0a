"""Draws chosen angles at the joints of the overlay video, each with its standard deviation."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.capture import Person
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.report.colours import SIDE_COLOURS

_SHORT_NAMES = {"hip": "hip_flexion", "knee": "knee_flexion", "ankle": "ankle_dorsiflexion"}
_SHORT_NAMES |= {"shoulder": "shoulder_elevation", "elbow": "elbow_flexion", "trunk": "trunk_inclination"}
_TRUNK_ANGLES = ("trunk_inclination", "trunk_forward_lean", "trunk_side_lean", "hip_shoulder_separation")
_SEGMENT_ANGLES = (*_TRUNK_ANGLES, *both_sides("knee_valgus"))
_IMAGE_ANGLES = tuple(f"{name}_2d" for name in (*both_sides(*list(_SHORT_NAMES.values())[:-1]), "trunk_inclination"))
_NAMES = (*ANGLE_NAMES, *_SEGMENT_ANGLES, *_IMAGE_ANGLES)
# The arc of these angles runs from the direction of one (from, to) segment to that of another.
_ARCS = {
    "hip_flexion": (("shoulder", "hip"), ("hip", "knee")),
    "knee_flexion": (("hip", "knee"), ("knee", "ankle")),
    "shoulder_elevation": (("shoulder", "hip"), ("shoulder", "elbow")),
    "elbow_flexion": (("shoulder", "elbow"), ("elbow", "wrist")),
}
_MIDLINE_ANCHORS = {"pelvis": both_sides("hip"), "neck": both_sides("shoulder")}  # Other angles are at mid-trunk.
_ARC_RADIUS, _LABEL_DISTANCE, _FONT_SIZE = 0.07, 0.1, 0.036  # as fractions of the person's size in the image
_MIN_FONT_PX = 11


def parse_angles(angles: Iterable[str] | str) -> list[str]:
    """Validates a list or a comma-separated string. A name with no side stands for both, and `knee` for its flexion."""
    names = []
    for text in angles.split(",") if isinstance(angles, str) else angles:
        name = text.strip().lower().removesuffix("_deg")
        stem, suffix = name.removesuffix("_2d"), "_2d" * name.endswith("_2d")
        side = next((f"{side}_" for side in SIDES if stem.startswith(f"{side}_")), "")
        name = side + _SHORT_NAMES.get(stem.removeprefix(side), stem.removeprefix(side)) + suffix
        if not (matches := [full for full in (name, *both_sides(name)) if full in _NAMES]):
            raise InputError(
                f"`angles`: {text!r} is not an angle. Choose from {', '.join(_SHORT_NAMES)}, or a column of angles.csv "
                "such as left_hip_adduction. See docs/reference/outputs.md."
            )
        names += matches
    return list(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class _AngleLabel:
    """One angle of one person. `degrees` and `sd` have a row for each row of their keypoints."""

    side: str
    name: str
    anchors: tuple[str, ...]
    degrees: np.ndarray
    sd: np.ndarray

    def text(self, row: int) -> str:
        stem = self.name.removesuffix("_2d")
        title = {full: short for short, full in _SHORT_NAMES.items()}.get(stem, stem.replace("_", " "))
        title = f"{self.side[0].upper()} {title}" if self.side in SIDES else title.capitalize()
        error = "" if np.isnan(self.sd[row]) else f" ±{self.sd[row]:.0f}"
        return f"{title}{' 2D' * (stem != self.name)} {self.degrees[row]:z.0f}°{error}"


class AngleOverlay:
    """The labels of one person, in an image that is `scale` times the source's size."""

    def __init__(self, person: Person, names: list[str], scale: np.ndarray) -> None:
        keypoints = self._keypoints = person.keypoints
        self._points = keypoints.points * scale
        self._sizes = keypoints.extents * scale.max()
        self._typical_size = float(np.percentile(self._sizes, 80))
        labels = (_label_of(person, name) for name in names)
        self._labels = [label for label in labels if set(label.anchors) <= set(keypoints.skeleton.joints)]
        # Each side's labels keep to one side of the body throughout, so that they do not jump about.
        left_minus_right = self._points[..., 0] - self._points[:, keypoints.skeleton.mirror, 0]
        lefts = [joint.startswith("left") for joint in keypoints.skeleton.joints]
        self._left_is_rightwards = np.nansum(left_minus_right[:, lefts]) >= 0

    def draw(self, image: np.ndarray, row: int) -> None:
        """An angle that was not measured in this frame is not drawn, and one at a hidden joint is faint."""
        joints, size = self._keypoints.skeleton.joints, self._typical_size
        points = dict(zip(joints, self._points[row], strict=True))
        confidence = dict(zip(joints, self._keypoints.confidence[row], strict=True))
        anchored = [(np.mean([points[joint] for joint in label.anchors], axis=0), label) for label in self._labels]
        anchored = [(at, label) for at, label in anchored if np.isfinite([*at, label.degrees[row]]).all()]
        next_free_y = {True: 0, False: 0}
        for at, label in sorted(anchored, key=lambda pair: pair[0][1]):
            colour, rightwards = SIDE_COLOURS[label.side], (label.side == "left") == self._left_is_rightwards
            if arc := _ARCS.get(label.name.removesuffix("_2d")):
                ends = [[points.get(f"{label.side}_{joint}", at * np.nan) for joint in segment] for segment in arc]
                _draw_arc(image, at, np.diff(ends, axis=1)[:, 0], _ARC_RADIUS * size, colour)
            patch = _render_text(label.text(row), max(round(_FONT_SIZE * size), _MIN_FONT_PX), colour)
            height, width = patch.shape[:2]
            x = at[0] + _LABEL_DISTANCE * size if rightwards else at[0] - _LABEL_DISTANCE * size - width
            left = max(min(round(x), image.shape[1] - width), 0)
            top = max(min(max(round(at[1] - height / 2), next_free_y[rightwards]), image.shape[0] - height), 0)
            next_free_y[rightwards] = top + height + 2
            edge = left if rightwards else left + width
            cv2.line(image, at.round().astype(int).tolist(), (edge, top + height // 2), colour, 1, cv2.LINE_AA)
            seen = all(confidence[joint] >= CONFIDENCE_THRESHOLD for joint in label.anchors)
            target, opacity = image[top : top + height, left : left + width], 0.95 if seen else 0.45
            target[:] = opacity * patch[: target.shape[0], : target.shape[1]] + (1 - opacity) * target


def _label_of(person: Person, name: str) -> _AngleLabel:
    kinematics, frames, angles = derive_kinematics(person), person.keypoints.frames, person.angles
    signals = kinematics.image_angles[0] if name.endswith("_2d") else kinematics.segments
    column = f"{name.removesuffix('_2d')}_deg"
    degrees, sd = signals.values.get(column), signals.sd.get(column)
    if angles and name in angles.names:
        degrees, sd = angles[name], None if angles.sd is None else angles.sd[:, angles.names.index(name)]
    _, own_rows, rows = np.intersect1d(frames, signals.frames, return_indices=True)
    aligned = np.full((2, len(frames)), np.nan)
    for target, values in zip(aligned, (degrees, sd), strict=True):
        target[own_rows] = np.nan if values is None else values[rows]
    side, unsided = name.split("_", 1) if name.startswith(SIDES) else ("middle", name)
    part = unsided.split("_")[0]
    anchors = (f"{side}_{part}",) if side in SIDES else _MIDLINE_ANCHORS.get(part, both_sides("hip", "shoulder"))
    return _AngleLabel(side, unsided, anchors, *aligned)


def _draw_arc(
    image: np.ndarray, centre: np.ndarray, directions: np.ndarray, radius: float, colour: tuple[int, int, int]
) -> None:
    """Outlines the sector between (2, 2) directions in the image."""
    if np.isfinite(directions).all():
        start, end = np.arctan2(directions[:, 1], directions[:, 0])
        turns = start + np.linspace(0, (end - start + np.pi) % (2 * np.pi) - np.pi, 20)
        outline = centre + radius * np.vstack([[0, 0], np.column_stack([np.cos(turns), np.sin(turns)])])
        cv2.polylines(
            image, [(outline * 16).astype(np.int32)], True, colour, max(round(radius / 20), 1), cv2.LINE_AA, 4
        )


@functools.lru_cache(maxsize=512)
def _render_text(text: str, size_px: int, background: tuple[int, int, int]) -> np.ndarray:
    """(H, W, 3) white text on a colour. OpenCV's fonts have no degree sign."""
    font, pad = ImageFont.load_default(size_px), size_px // 4
    patch = Image.new("RGB", (round(font.getlength(text)) + 2 * pad, size_px + 2 * pad), background)
    ImageDraw.Draw(patch).text((pad, patch.height / 2), text, "white", font, anchor="lm")
    return np.asarray(patch)
