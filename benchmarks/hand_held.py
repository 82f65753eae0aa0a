"""Real clips from a fixed camera, filmed again by a simulated hand-held one, against the fixed camera's result."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import kinetrace
from benchmarks.support import reference_metrics
from benchmarks.support.simulated_camera import CameraMove, refilm
from kinetrace.core.time_series import interpolate_gaps


class _FixedClip(NamedTuple):
    path: str
    scale: float
    focal: float  # in long sides of the image: the calibration's, or a phone's usual one


_CLIPS = (
    _FixedClip("videos/outdoor_acrobatics.mp4", 0.72, 0.8),
    _FixedClip("mono3d/opencap_lab/walk/video.mp4", 0.75, 0.71),
    _FixedClip("multiview/opencap_phones/walk/cam0.mov", 0.75, 0.71),
)
_FIXED = CameraMove("fixed")
_MOVES = (
    CameraMove("steady-hand", shake_deg=0.2, seed=1),
    CameraMove("shake", shake_deg=1, seed=2),
    CameraMove("pan", shake_deg=0.2, pan_deg=12, seed=3),
    CameraMove("zoom", shake_deg=0.2, zoom=1.3, seed=4),
    CameraMove("all", shake_deg=0.7, pan_deg=8, zoom=1.2, seed=5),
    CameraMove("screen-recording", shake_deg=0.7, pan_deg=8, screen_recording=True, seed=6),
)
_MIN_TRAVEL_M, _MIN_JUMP_M, _SAME_JUMP_S = 1.0, 0.1, 0.15


def hand_held(data: Path) -> Iterator[str]:
    """Horizontal travel is compared over the frames that both results have. A missed jump counts its whole height."""
    travel_errors: dict[str, list[float]] = {move.name: [] for move in _MOVES}
    jump_errors: dict[str, list[float]] = {move.name: [] for move in _MOVES}
    for clip in _CLIPS:
        fixed, *moved = (
            kinetrace.capture(refilm(data / clip.path, move, clip.scale, clip.focal)) for move in (_FIXED, *_MOVES)
        )
        for move, capture in zip(_MOVES, moved, strict=True):
            travel, jumps = compare_captures(fixed, capture)
            travel_errors[move.name] += travel
            jump_errors[move.name] += jumps
            yield f"{clip.path}, {move.name}: travel {np.round(travel, 1)} %, jump height {np.round(jumps, 1)} cm"
    for name in travel_errors:
        yield f"{name}: {_summarise(travel_errors[name], jump_errors[name])}"
    yield f"all moves: {_summarise(*(np.concatenate(list(e.values())) for e in (travel_errors, jump_errors)))}"


def compare_captures(fixed: kinetrace.Capture, moved: kinetrace.Capture) -> tuple[list[float], list[float]]:
    """The errors of each person's travel in per cent, and of each jump's height in centimetres."""
    travel, jumps = [], []
    for person in fixed.people:
        other = min(moved.people, key=lambda candidate: _pose_distance(person, candidate))
        true, found = (
            reference_metrics.distance_travelled(
                interpolate_gaps(motion.positions[:, :1], motion.times)[rows, 0], motion.times[rows]
            )
            for motion, rows in zip((person.motion, other.motion), _shared_rows(person, other), strict=True)
        )
        if true > _MIN_TRAVEL_M:
            travel.append(100 * (found / true - 1))
        candidates = kinetrace.measure(other).jumps
        for jump in (jump for jump in kinetrace.measure(person).jumps if (jump.height_m or 0) > _MIN_JUMP_M):
            same = (match.height_m or 0 for match in candidates if abs(match.takeoff_s - jump.takeoff_s) < _SAME_JUMP_S)
            jumps.append(100 * (next(same, 0) - jump.height_m))
    return travel, jumps


def _shared_rows(first: kinetrace.Person, second: kinetrace.Person) -> tuple[np.ndarray, np.ndarray]:
    return np.intersect1d(first.motion.frames, second.motion.frames, return_indices=True)[1:]


def _pose_distance(first: kinetrace.Person, second: kinetrace.Person) -> float:
    """The mean difference of their angles in degrees; a frame of the first that the second lacks counts as 90."""
    rows, other_rows = _shared_rows(first, second)
    differences = np.full(len(first.motion.frames), 90.0)
    differences[rows] = np.nan_to_num(np.abs(first.angles.degrees[rows] - second.angles.degrees[other_rows])).mean(
        axis=1
    )
    return float(differences.mean())


def _summarise(travel: list[float], jumps: list[float]) -> str:
    travel, jumps = np.abs(travel), np.abs(jumps)
    return (
        f"travel off by {travel.mean():.1f} % (at most {travel.max():.1f}, of {len(travel)}), "
        f"jump height by {jumps.mean():.1f} cm (at most {jumps.max():.1f}, of {len(jumps)})"
    )
