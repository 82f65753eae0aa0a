"""Detects a calibration board in the frames of a video or a folder of photos."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from kinetrace.core.camera import OPENCV_PIXEL_OFFSET
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.media.frame import Frame
from kinetrace.media.source import FrameSource, read_ahead
from kinetrace.rig.calibration.board import charuco, checker
from kinetrace.rig.calibration.board.spec import BoardPattern, BoardSpec, CornerGrid
from kinetrace.rig.calibration.board.track import BoardTrack

_DETECTION_RATE_HZ = 10  # enough to interpolate a hand-held board between detections
_MAX_FULL_SEARCHES, _MAX_SEARCH_INTERVAL_S = 100, 1.0  # of the whole image, while the board is lost
_IDENTIFICATION_FRAMES, _DECISIVE_VOTES = 30, 4
_LARGE_SEARCH_PX, _SMALL_SEARCH_PX = 1920, 640  # the image's longer side in a search
_MIN_CORNERS = 6
_ADVICE = "Film it flat, in focus, evenly lit, and filling at least a tenth of the image's width."


def identify_board(board: BoardSpec, sources: Sequence[FrameSource], progress: Progress) -> BoardPattern:
    """Identifies the printed pattern by a vote of frames spread over the sources."""
    identify = charuco.identify if board.kind == "charuco" else checker.identify
    votes: Counter[BoardPattern] = Counter()
    for done, source in enumerate(sources):
        progress("Identifying the board", done, len(sources))
        period = max(_detection_period(source), _duration(source) / _IDENTIFICATION_FRAMES)
        for frame in _sample_frames(source, period):
            images = (_grey_crop(frame, _full_roi(frame), size)[0] for size in _search_sizes(frame, source))
            if pattern := next(filter(None, (identify(board, image) for image in images)), None):
                votes[pattern] += 1
                if votes[pattern] == _DECISIVE_VOTES:
                    return pattern
    if votes:
        return votes.most_common(1)[0][0]
    kind = "ChArUco board" if board.kind == "charuco" else "whole checkerboard"
    raise InputError(
        f"{', '.join(str(source.path) for source in sources)}: no {kind} of {board.columns} x {board.rows} squares "
        f"was detected. Check the type and the counts in `board`. {_ADVICE}"
    )


def track_board(pattern: BoardPattern, source: FrameSource, name: str, progress: Progress) -> BoardTrack:
    """Detects the corners through the source: near their last position, or else by searching the whole image."""
    grid, timed = pattern.grid, is_timed(source)
    search_interval = min(_duration(source) / _MAX_FULL_SEARCHES, _MAX_SEARCH_INTERVAL_S) if timed else 0
    missing = np.full((len(grid.points), 2), np.nan)
    times, rows, last_search_time = [], [], -np.inf
    previous: np.ndarray | None = None
    for frame in _sample_frames(source, _detection_period(source)):
        progress(f"Detecting the board in {name}", frame.index + 1, source.expected_frames)
        corners = None if previous is None else _detect_near(pattern, frame, previous)
        if corners is None and (previous is not None or frame.time - last_search_time >= search_interval):
            results = (_detect(pattern, frame, _full_roi(frame), size) for size in _search_sizes(frame, source))
            corners, last_search_time = next((result for result in results if result is not None), None), frame.time
        if corners is not None and previous is not None:
            corners = grid.reorder(corners, previous)
        previous = corners if timed else None
        times.append(frame.time)
        rows.append(missing if corners is None else corners)
    track = BoardTrack(name, source.path, source.size, np.array(times), np.array(rows), timed)
    if not track.detected.any():
        raise InputError(f"{source.path}: the {pattern.description} was not detected in any frame. {_ADVICE}")
    return track


def is_timed(source: FrameSource) -> bool:
    """Whether the frame times are real. Photos with no rate of their own get a nominal rate of one a second."""
    return source.kind == "video" or source.rate > 1


def _duration(source: FrameSource) -> float:
    return (source.expected_frames or 0) / source.rate


def _detection_period(source: FrameSource) -> float:
    return max(round(source.rate / _DETECTION_RATE_HZ), 1) / source.rate


def _sample_frames(source: FrameSource, period: float) -> Iterator[Frame]:
    next_time = -np.inf
    with closing(read_ahead(source.frames(), 2)) as frames:
        for frame in frames:
            if frame.time >= next_time:
                next_time = frame.time + period - 0.5 / source.rate
                yield frame


def _search_sizes(frame: Frame, source: FrameSource) -> list[int]:
    """A near board is detected better and faster in a small image; a distant one needs the full resolution."""
    largest = min(max(frame.size), _LARGE_SEARCH_PX if is_timed(source) else 2 * _LARGE_SEARCH_PX)
    return [_SMALL_SEARCH_PX, largest] if largest > 1.3 * _SMALL_SEARCH_PX else [largest]


def _full_roi(frame: Frame) -> np.ndarray:
    return np.array([(0, 0), frame.size])


def _roi_around(corners: np.ndarray, frame: Frame) -> np.ndarray:
    """(2, 2) the top left and bottom right of an ROI, with a margin for the board's border and its motion."""
    low, high = np.nanmin(corners, axis=0), np.nanmax(corners, axis=0)
    margin = 0.8 * (high - low).max() + 16
    return np.clip([low - margin, high + margin], 0, frame.size).astype(int)


def _grey_crop(frame: Frame, roi: np.ndarray, max_size: float = np.inf) -> tuple[np.ndarray, float]:
    """The ROI in grey, downscaled to at most `max_size` pixels a side, and the downscaling factor."""
    sides = roi[1] - roi[0]
    factor = max(sides.max() / max_size, 1)
    width, height = np.maximum(sides / factor, 16).astype(int).tolist()
    return frame.grey_crop(np.column_stack([np.eye(2) * factor, roi[0]]), (width, height)), factor


def _detect_near(pattern: BoardPattern, frame: Frame, previous: np.ndarray) -> np.ndarray | None:
    """Detects around the previous corners, at the lowest resolution that works: many times faster than a search."""
    roi = _roi_around(previous, frame)
    min_size = int((roi[1] - roi[0]).max() * pattern.min_square_px / _square_px(pattern.grid, previous))
    corners = _detect(pattern, frame, roi, min_size)
    return _detect(pattern, frame, roi, 2 * min_size) if corners is None else corners


def _square_px(grid: CornerGrid, corners: np.ndarray) -> float:
    """The side of a square in pixels, in the direction in which it is foreshortened."""
    detected = ~np.isnan(corners[:, 0])
    in_image, on_board = pdist(corners[detected]), pdist(grid.points[detected]) / grid.square
    return max(float(np.percentile(in_image / on_board, 15)), 1)


def _detect(pattern: BoardPattern, frame: Frame, roi: np.ndarray, max_size: int) -> np.ndarray | None:
    """(J, 2) sub-pixel corners, or None if the ROI has too few to determine the board's pose."""
    grey, factor = _grey_crop(frame, roi, max_size)
    corners = (pattern.detect(grey) + OPENCV_PIXEL_OFFSET) * factor + roi[0]
    if not _determines_pose(pattern.grid, corners):
        return None
    corners = _refine_corners(pattern, frame, corners)
    return corners if _determines_pose(pattern.grid, corners) else None


def _determines_pose(grid: CornerGrid, corners: np.ndarray) -> bool:
    """Whether there are enough corners, and they are not collinear."""
    points = grid.points[~np.isnan(corners[:, 0]), :2]
    if len(points) < min(_MIN_CORNERS, len(corners)):
        return False
    return bool(np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] > 0.9 * grid.square)


def _refine_corners(pattern: BoardPattern, frame: Frame, corners: np.ndarray) -> np.ndarray:
    """Refines corners to sub-pixel accuracy at full resolution. One that leaves its window was false, and is NaN."""
    detected, roi = ~np.isnan(corners[:, 0]), _roi_around(corners, frame)
    radius = int(np.clip(round(pattern.clearance * _square_px(pattern.grid, corners)), 3, 15))
    grey, origin = _grey_crop(frame, roi)[0], roi[0] + OPENCV_PIXEL_OFFSET
    initial = np.clip(corners[detected] - origin, 0, np.array(grey.shape[::-1]) - 1).astype(np.float32)
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.005)
    refined = corners.copy()
    refined[detected] = cv2.cornerSubPix(grey, initial, (radius, radius), (-1, -1), criteria).reshape(-1, 2) + origin
    return np.where(np.linalg.norm(refined - corners, axis=-1, keepdims=True) < radius, refined, np.nan)
