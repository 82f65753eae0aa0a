"""Follows a board through the frames of each view."""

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

_LOOKS_A_SECOND = 10  # enough to tell where a hand-held board is in between
_MOST_SEARCHES, _SLOWEST_SEARCH_S = 100, 1.0  # of whole pictures, while the board is lost
_IDENTIFYING_LOOKS, _VOTES = 30, 4
_WHOLE_PX, _SMALL_PX = 1920, 640  # the longest sides that are searched
_FEWEST_CORNERS = 6
_ADVICE = "Film it flat, sharp and evenly lit, filling a tenth of the picture's width or more, and not mirrored."


def identify_board(board: BoardSpec, sources: Sequence[FrameSource], progress: Progress) -> BoardPattern:
    """The print that frames spread over the sources agree on."""
    recognise = charuco.identify if board.kind == "charuco" else checker.identify
    votes: Counter[BoardPattern] = Counter()
    for done, source in enumerate(sources):
        progress("Identifying the board", done, len(sources))
        for frame in _looks(source, max(_look_period(source), _duration(source) / _IDENTIFYING_LOOKS)):
            found = (recognise(board, _grey(frame, _whole(frame), side)[0]) for side in _search_sides(frame, source))
            if pattern := next(filter(None, found), None):
                votes[pattern] += 1
                if votes[pattern] == _VOTES:
                    return pattern
    if votes:
        return votes.most_common(1)[0][0]
    kind = "ChArUco board" if board.kind == "charuco" else "whole checkerboard"
    raise InputError(
        f"{', '.join(str(source.path) for source in sources)}: no {kind} of {board.columns} x {board.rows} squares "
        f"is ever seen. Check the kind and the counts in --board. {_ADVICE}"
    )


def track_board(pattern: BoardPattern, source: FrameSource, name: str, progress: Progress) -> BoardTrack:
    grid, period = pattern.grid, _look_period(source)
    pause = min(_duration(source) / _MOST_SEARCHES, _SLOWEST_SEARCH_S) if is_timed(source) else 0
    nothing = np.full((len(grid.points), 2), np.nan)
    times, rows, searched = [], [], -np.inf
    last: np.ndarray | None = None
    for frame in _looks(source, period):
        progress(f"Finding the board in {name}", frame.index + 1, source.expected_frames)
        corners = None if last is None else _found_near(pattern, frame, last)
        if corners is None and (last is not None or frame.time - searched >= pause):
            found = (_found(pattern, frame, _whole(frame), side) for side in _search_sides(frame, source))
            corners, searched = next((one for one in found if one is not None), None), frame.time
        if corners is not None and last is not None:
            corners = grid.renumbered(corners, last)
        last = corners if is_timed(source) else None
        times.append(frame.time)
        rows.append(nothing if corners is None else corners)
    track = BoardTrack(name, source.path, source.size, np.array(times), np.array(rows), is_timed(source))
    if not track.seen.any():
        raise InputError(f"{source.path}: the {pattern.description} is never seen in it. {_ADVICE}")
    return track


def is_timed(source: FrameSource) -> bool:
    """Photos with no rate of their own come a second apart, which says nothing of the time between them."""
    return source.kind == "video" or source.rate > 1


def _duration(source: FrameSource) -> float:
    return (source.expected_frames or 0) / source.rate


def _look_period(source: FrameSource) -> float:
    return max(round(source.rate / _LOOKS_A_SECOND), 1) / source.rate


def _looks(source: FrameSource, period: float) -> Iterator[Frame]:
    due = -np.inf
    with closing(read_ahead(source.frames(), 2)) as frames:
        for frame in frames:
            if frame.time >= due:
                due = frame.time + period - 0.5 / source.rate
                yield frame


def _search_sides(frame: Frame, source: FrameSource) -> list[int]:
    """A near board is found best, and soonest, in a small picture; a far one needs the pixels."""
    longest = min(max(frame.size), _WHOLE_PX if is_timed(source) else 2 * _WHOLE_PX)
    return [_SMALL_PX, longest] if longest > 1.3 * _SMALL_PX else [longest]


def _whole(frame: Frame) -> np.ndarray:
    return np.array([(0, 0), frame.size])


def _around(corners: np.ndarray, frame: Frame) -> np.ndarray:
    """The (2, 2) first and last corners of a box with room for the board's rim, and for it to move."""
    low, high = np.nanmin(corners, axis=0), np.nanmax(corners, axis=0)
    margin = 0.8 * (high - low).max() + 16
    return np.clip([low - margin, high + margin], 0, frame.size).astype(int)


def _grey(frame: Frame, box: np.ndarray, longest: float = np.inf) -> tuple[np.ndarray, float]:
    """A box of the picture, shrunk to fit `longest`; and the picture's pixels in each of its own."""
    sides = box[1] - box[0]
    step = max(sides.max() / longest, 1)
    width, height = np.maximum(sides / step, 16).astype(int).tolist()
    return frame.grey_crop(np.column_stack([np.eye(2) * step, box[0]]), (width, height)), step


def _found_near(pattern: BoardPattern, frame: Frame, last: np.ndarray) -> np.ndarray | None:
    """Where the board just was, in as few pixels as show it, which is many times quicker than a search."""
    box = _around(last, frame)
    fewest = int((box[1] - box[0]).max() * pattern.legible_px / _square_px(pattern.grid, last))
    corners = _found(pattern, frame, box, fewest)
    return _found(pattern, frame, box, 2 * fewest) if corners is None else corners


def _square_px(grid: CornerGrid, corners: np.ndarray) -> float:
    """The side of a square where it is foreshortened."""
    seen = ~np.isnan(corners[:, 0])
    in_picture, on_board = pdist(corners[seen]), pdist(grid.points[seen]) / grid.square
    return max(float(np.percentile(in_picture / on_board, 15)), 1)


def _found(pattern: BoardPattern, frame: Frame, box: np.ndarray, longest: int) -> np.ndarray | None:
    """(J, 2) pixels, if enough corners are in the box to fix the board's pose."""
    grey, step = _grey(frame, box, longest)
    corners = (pattern.find(grey) + OPENCV_PIXEL_OFFSET) * step + box[0]
    if not _fixes_a_pose(pattern.grid, corners):
        return None
    corners = _sharpened(pattern, frame, corners)
    return corners if _fixes_a_pose(pattern.grid, corners) else None


def _fixes_a_pose(grid: CornerGrid, corners: np.ndarray) -> bool:
    points = grid.points[~np.isnan(corners[:, 0]), :2]
    if len(points) < min(_FEWEST_CORNERS, len(corners)):
        return False
    return bool(np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] > 0.9 * grid.square)


def _sharpened(pattern: BoardPattern, frame: Frame, corners: np.ndarray) -> np.ndarray:
    """To a fraction of a pixel, at the picture's full size. A corner that slides away was not one."""
    seen, box = ~np.isnan(corners[:, 0]), _around(corners, frame)
    reach = int(np.clip(round(pattern.clearance * _square_px(pattern.grid, corners)), 3, 15))
    grey, origin = _grey(frame, box)[0], box[0] + OPENCV_PIXEL_OFFSET
    start = np.clip(corners[seen] - origin, 0, np.array(grey.shape[::-1]) - 1).astype(np.float32)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.005)
    sharp = corners.copy()
    sharp[seen] = cv2.cornerSubPix(grey, start, (reach, reach), (-1, -1), stop).reshape(-1, 2) + origin
    return np.where(np.linalg.norm(sharp - corners, axis=-1, keepdims=True) < reach, sharp, np.nan)
