"""Writes `overlay.mp4`: the source video with each person's skeleton and ID, and any chosen angles, drawn on it.

If the camera moves, crosses mark the floor. They stay on it as far as the camera's motion was measured correctly.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from kinetrace.core.capture import CaptureData, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.options import Progress
from kinetrace.formats.capture.overlay_angles import AngleOverlay, parse_angles
from kinetrace.media.arrays import as_rgb
from kinetrace.media.decode.video import Video
from kinetrace.media.encode.mp4 import playable_size, write_mp4
from kinetrace.media.encode.remux import PacketRange
from kinetrace.media.frame import Frame
from kinetrace.media.source import FrameSource, read_ahead, reopen_source
from kinetrace.report.colours import person_colour

FILENAME = "overlay.mp4"
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_CROSS_M = 0.08  # from a cross's centre to its ends
_SUBPIXEL_BITS = 4  # OpenCV then draws to a sixteenth of a pixel


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    view = capture.views[0]
    if view.kind in ("keypoints", "motion"):
        return [f"{FILENAME}: it was not written, because the source has no images."]
    write_mp4(folder / FILENAME, _render_frames(capture, view, progress), quickly=True)
    return []


def _render_frames(capture: CaptureData, view: View, progress: Progress) -> Iterator[tuple[float, np.ndarray]]:
    """Yields each frame's playback time in seconds and its image. Slow motion stays slow."""
    source = reopen_source(capture, view, "the overlay")
    size = playable_size(source.size)
    rows: dict[int, list[tuple[int, Keypoints, int]]] = {}
    for person in reversed(capture.people):
        for row, frame in enumerate(person.keypoints.frames.tolist()):
            rows.setdefault(frame, []).append((person.id, person.keypoints, row))
    scale, names = np.divide(size, source.size), capture.settings.get("angles")
    labelled = [person for person in capture.people if names and len(person.keypoints.frames)]
    angles = {person.id: AngleOverlay(person, parse_angles(str(names)), scale) for person in labelled}
    parts = [(person.id, part.keypoints) for person in capture.people for part in (person.hands, person.face) if part]
    floor = floor_crosses(capture) if view.camera_moves else None
    with closing(read_ahead(_read_resized(source, size), 4)) as frames:
        for done, frame in enumerate(frames, start=1):
            (image,) = frame.planes
            if floor is not None:
                draw_floor(image, floor, view, frame.index, scale)
            for part in parts:
                _draw_part(image, *part, frame.index, scale)
            for person_id, keypoints, row in rows.get(frame.index, []):
                draw_person(image, keypoints, row, person_id, scale)
                if person_id in angles:
                    angles[person_id].draw(image, row)
            yield (frame.time - view.times[0]) * source.slowdown, image
            progress("Overlay", done, len(view.frames))


def _read_resized(source: FrameSource, size: tuple[int, int]) -> Generator[Frame]:
    if isinstance(source, Video):
        return source.rgb_frames(size)
    return (Frame.from_rgb(frame.rgb(size), frame.index, frame.time) for frame in source.frames())


def floor_crosses(capture: CaptureData) -> np.ndarray:
    """(N, 2, 2, 3) the ends of both lines of a cross, at the corners of each square metre that someone was in."""
    pelvises = np.concatenate([np.zeros((0, 2)), *(person.motion.positions[:, 0, :2] for person in capture.people)])
    squares = np.unique(np.floor(pelvises[np.isfinite(pelvises[:, 0])]), axis=0)
    corners = np.unique((squares[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]).reshape(-1, 2), axis=0)
    return np.pad(corners, ((0, 0), (0, 1)))[:, None, None] + _CROSS_M * np.eye(3)[:2, None] * [[-1], [1]]


def draw_floor(image: np.ndarray, crosses: np.ndarray, view: View, frame: int, scale: np.ndarray) -> None:
    """Nothing is drawn in a frame in which the camera's motion was not measured."""
    row = min(int(np.searchsorted(view.frames, frame)), len(view.frames) - 1)
    camera = view.camera_at(row)
    if camera is None or view.camera_path is None or not view.camera_path.tracked[row]:
        return
    ends = camera.project(crosses).reshape(-1, 2, 2) * scale - 0.5
    ends = ends[((ends > 0) & (ends < image.shape[1::-1])).all(axis=(1, 2))]
    lines, width = list((ends * (1 << _SUBPIXEL_BITS)).astype(np.int32)), max(1, round(max(image.shape) / 1000))
    for colour, thickness in ((_BLACK, width + 2), (_WHITE, width)):
        cv2.polylines(image, lines, False, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_frame(capture: CaptureData, view_index: int, frame: int, image: object = None) -> np.ndarray:
    """Draws everyone in one frame on a copy of the image, at any scale, or else on the source's own frame."""
    view = capture.views[view_index]
    assert view.camera is not None
    if image is not None:
        canvas = as_rgb(image, "`image`").copy()
    elif view.kind == "keypoints":
        raise InputError("`image` is needed, because this capture was made from keypoints.")
    else:
        canvas = _read_frame(reopen_source(capture, view, "drawing"), view, frame)
    scale = np.divide(canvas.shape[1::-1], view.camera.size)
    for person in reversed(capture.people):
        for part in filter(None, (person.hands, person.face)):
            _draw_part(canvas, person.id, part.views[view_index], frame, scale)
        if (row := person.views[view_index].row_of(frame)) is not None:
            draw_person(canvas, person.views[view_index], row, person.id, scale)
    return canvas


def _read_frame(source: FrameSource, view: View, index: int) -> np.ndarray:
    if not isinstance(source, Video):
        return source.read_range(index, index + 1)[0].rgb()
    packets, row = PacketRange.from_video(source), int(np.searchsorted(view.frames, index))
    if packets and len(packets.times) == len(view.frames):
        return dict(source.frames_at({row: float(packets.times[row])}, packets.keyframe_offsets))[row].rgb()
    with closing(source.frames()) as frames:  # the packets do not locate the frames
        return next(frame for frame in frames if frame.index == index).rgb()


def draw_person(image: np.ndarray, keypoints: Keypoints, row: int, person_id: int, scale: np.ndarray) -> None:
    """Draws one pose. Left joints are white, right joints are black, and bones to low-confidence joints are thin."""
    points = keypoints.points[row] * scale - 0.5
    present = ~np.isnan(points[:, 0])
    if not present.any():
        return
    colour = person_colour(person_id)
    low, high = points[present].min(axis=0), points[present].max(axis=0)
    width = int(np.clip(round(max(high - low) / 110), 1, 6)) + 1
    fixed_point = (np.nan_to_num(points) * (1 << _SUBPIXEL_BITS)).astype(int).tolist()
    confident, skeleton = keypoints.confidence[row] >= CONFIDENCE_THRESHOLD, keypoints.skeleton
    bones = [ends for bone in skeleton.bones if present[ends := skeleton.indices(bone)].all()]
    for start, end in bones:
        cv2.line(
            image,
            fixed_point[start],
            fixed_point[end],
            colour,
            width if confident[start] and confident[end] else 1,
            cv2.LINE_AA,
            _SUBPIXEL_BITS,
        )
    for joint in sorted({joint for bone in bones for joint in bone if confident[joint]}):
        fill = _WHITE if skeleton.joints[joint].startswith("left") else _BLACK
        cv2.circle(image, fixed_point[joint], (width << _SUBPIXEL_BITS) * 3 // 4, fill, -1, cv2.LINE_AA, _SUBPIXEL_BITS)
    _draw_label(image, str(person_id), (low[0] + high[0]) / 2, low[1] - 0.1 * (high[1] - low[1]), colour)


def _draw_part(image: np.ndarray, person_id: int, keypoints: Keypoints, frame: int, scale: np.ndarray) -> None:
    """Draws the hands or the face with thin lines, if this frame has them."""
    if (row := keypoints.row_of(frame)) is not None:
        lines = keypoints.points[row, [keypoints.skeleton.indices(bone) for bone in keypoints.skeleton.bones]]
        lines = (lines[np.isfinite(lines).all(axis=(1, 2))] * scale - 0.5) * (1 << _SUBPIXEL_BITS)
        colour = person_colour(person_id)
        cv2.polylines(image, list(lines.astype(np.int32)), False, colour, 1, cv2.LINE_AA, _SUBPIXEL_BITS)


def _draw_label(image: np.ndarray, text: str, x: float, y: float, colour: tuple[int, int, int]) -> None:
    font, size = cv2.FONT_HERSHEY_SIMPLEX, max(0.45, max(image.shape) / 1800)
    (width, height), _ = cv2.getTextSize(text, font, size, 1)
    pad = height // 3
    left = int(np.clip(x - width / 2, pad, max(pad, image.shape[1] - width - pad)))
    baseline = int(max(y - pad, height + pad))
    cv2.rectangle(image, (left - pad, baseline - height - pad), (left + width + pad, baseline + pad), colour, -1)
    cv2.putText(image, text, (left, baseline), font, size, _BLACK, max(1, round(size * 1.5)), cv2.LINE_AA)
