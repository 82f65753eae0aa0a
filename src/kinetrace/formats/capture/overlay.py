"""`overlay.mp4`: the source with each person's skeleton and number drawn on it."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from kinetrace.core.capture import CaptureData, View
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.options import Progress
from kinetrace.media.encode.mp4 import playable_size, write_mp4
from kinetrace.media.source import read_ahead, reopen_source
from kinetrace.report.colours import person_colour

FILENAME = "overlay.mp4"
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_SUBPIXEL_BITS = 4  # OpenCV draws at sixteenths of a pixel


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    view = capture.views[0]
    if view.kind in ("keypoints", "motion"):
        return ["There is no overlay, as the source has no pictures."]
    write_mp4(folder / FILENAME, _render_frames(capture, view, progress))
    return []


def _render_frames(capture: CaptureData, view: View, progress: Progress) -> Iterator[tuple[float, np.ndarray]]:
    """Times as a player shows the source, so that slow motion stays slow, and the pictures."""
    source = reopen_source(capture, view, "the overlay")
    size = playable_size(source.size)
    rows: dict[int, list[tuple[int, Keypoints, int]]] = {}
    for person in reversed(capture.people):
        for row, frame in enumerate(person.keypoints.frames.tolist()):
            rows.setdefault(frame, []).append((person.id, person.keypoints, row))
    with closing(read_ahead(source.frames(), 4)) as frames:
        for done, frame in enumerate(frames, start=1):
            picture = frame.rgb(size)
            for number, keypoints, row in rows.get(frame.index, []):
                draw_person(picture, keypoints, row, number, np.divide(size, source.size))
            yield (frame.time - view.times[0]) * source.slowdown, picture
            progress("Overlay", done, len(view.frames))


def draw_person(picture: np.ndarray, keypoints: Keypoints, row: int, number: int, scale: np.ndarray) -> None:
    """Left joints are white and right ones black. Bones to a joint that was not seen clearly are thin."""
    points = keypoints.points[row] * scale - 0.5
    inside = ~np.isnan(points[:, 0])
    if not inside.any():
        return
    colour = person_colour(number)
    low, high = points[inside].min(axis=0), points[inside].max(axis=0)
    width = int(np.clip(round(max(high - low) / 110), 1, 6)) + 1
    fixed = (np.nan_to_num(points) * (1 << _SUBPIXEL_BITS)).astype(int).tolist()
    sure, skeleton = keypoints.confidence[row] >= CONFIDENCE_THRESHOLD, keypoints.skeleton
    bones = [ends for bone in skeleton.bones if inside[ends := skeleton.indices(bone)].all()]
    for near, far in bones:
        cv2.line(
            picture,
            fixed[near],
            fixed[far],
            colour,
            width if sure[near] and sure[far] else 1,
            cv2.LINE_AA,
            _SUBPIXEL_BITS,
        )
    for joint in sorted({joint for bone in bones for joint in bone if sure[joint]}):
        fill = _WHITE if skeleton.joints[joint].startswith("left") else _BLACK
        cv2.circle(picture, fixed[joint], (width << _SUBPIXEL_BITS) * 3 // 4, fill, -1, cv2.LINE_AA, _SUBPIXEL_BITS)
    _draw_label(picture, str(number), (low[0] + high[0]) / 2, low[1] - 0.1 * (high[1] - low[1]), colour)


def _draw_label(picture: np.ndarray, text: str, x: float, y: float, colour: tuple[int, int, int]) -> None:
    font, size = cv2.FONT_HERSHEY_SIMPLEX, max(0.45, max(picture.shape) / 1800)
    (width, height), _ = cv2.getTextSize(text, font, size, 1)
    pad = height // 3
    left = int(np.clip(x - width / 2, pad, max(pad, picture.shape[1] - width - pad)))
    base = int(max(y - pad, height + pad))
    cv2.rectangle(picture, (left - pad, base - height - pad), (left + width + pad, base + pad), colour, -1)
    cv2.putText(picture, text, (left, base), font, size, _BLACK, max(1, round(size * 1.5)), cv2.LINE_AA)
