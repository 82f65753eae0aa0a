"""Stereo calibration: the relative pose and clock offset of two cameras that both see the board."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.geometry import nearest_rotation
from kinetrace.rig.calibration.board.adjustment import MAX_JITTER_S, BoardCamera, BoardFit, BoardPoses, adjust_cameras
from kinetrace.rig.calibration.board.spec import CornerGrid

SYNCED_BY_REST = "a resting board"
_MAX_SHARED_KEYFRAMES, _MAX_UNSHARED_KEYFRAMES = 40, 15
_MIN_SHARED_POSES, _MAX_DELAY_SIGMA_S = 8, 0.025  # for the board's motion to determine an offset
_SAME_OFFSET_S = 0.2
_MIN_REST_S = 2.0
_INLIER_SIGMAS, _MIN_INLIER_RATIO = 4.0, 0.85  # of the shared poses
_MAX_PRINCIPAL_POINT_SHIFT = 0.04  # of the image's longer side; a larger shift only hides an inconsistency
_DISTINCT_POSITION = 0.05  # between two solutions' cameras, as a fraction of their distance from the board
_AMBIGUOUS_ERROR_RATIO = 1.5  # another solution whose error is within this factor of the best is as good
_INCONSISTENT = "never agree on where the board is"


@dataclass(frozen=True, eq=False)
class StereoPair:
    """`second` is in the first camera's frame and on its clock. `synced_by` names the evidence for the offset."""

    second: BoardCamera
    synced_by: str


def calibrate_pair(
    first: BoardCamera,
    second: BoardCamera,
    grid: CornerGrid,
    audio_offset: float | None,
    motion_offsets: Sequence[float],
) -> StereoPair | str:
    """The calibrated pair, or the reason for failure, worded to follow the two cameras' names.

    Both cameras come with intrinsics only. The offset is tried from audio, then from the board's motion, and lastly
    it is ignored, if the board rests where both cameras see it.
    """

    def fit_at(offset: float) -> list[BoardFit]:
        shifted = replace(second, offset=offset)
        return _fit_pair(first, shifted, grid, shared_keyframe_times(first, shifted))

    def consistent(fits: list[BoardFit]) -> list[BoardFit]:
        return [fit for fit in fits if is_consistent(fit, [first, second])]

    if not first.track.timed:
        by_order = consistent(fit_at(0.0))
        return _choose_best(by_order, "their order") if by_order else _INCONSISTENT
    by_audio = [] if audio_offset is None else fit_at(audio_offset)
    if consistent(by_audio):
        return _choose_best(consistent(by_audio), "audio")
    simultaneous = [] if any(abs(offset) < _SAME_OFFSET_S for offset in motion_offsets) else [0.0]
    by_motion = {offset: fit_at(offset) for offset in [*motion_offsets, *simultaneous]}
    if timed := [fit for fits in by_motion.values() for fit in consistent(fits) if _determines_offset(fit)]:
        return _choose_best(timed, "the board's motion")
    # If both cameras saw the board move and contradict each other, they may also have seen different rests.
    near_zero = [fit for offset, fits in by_motion.items() if abs(offset) < _SAME_OFFSET_S for fit in fits]
    if by_audio or any(fit.shared.sum() >= _MIN_SHARED_POSES and not consistent([fit]) for fit in near_zero):
        return _INCONSISTENT
    if by_rest := consistent(_fit_pair(first, second, grid, shared_rest_times(first, second))):
        return _choose_best(by_rest, SYNCED_BY_REST)
    return "see too little of the board together" if near_zero else "never see the board at the same time"


def shared_keyframe_times(first: BoardCamera, second: BoardCamera) -> np.ndarray:
    """Times on the rig's clock at which both cameras see the board, in varied poses."""
    times = first.track.times + first.offset
    rows = np.flatnonzero(first.track.detected & second.sees_board(times))
    return times[first.track.select_keyframes(rows, _MAX_SHARED_KEYFRAMES)]


def shared_rest_times(first: BoardCamera, second: BoardCamera) -> np.ndarray:
    """One time on the rig's clock in each long rest of the board that both cameras see."""
    a, b = (np.reshape(view.track.rest_periods(_MIN_REST_S), (-1, 2)) + view.offset for view in (first, second))
    starts, ends = np.maximum.outer(a[:, 0], b[:, 0]), np.minimum.outer(a[:, 1], b[:, 1])
    return ((starts + ends) / 2)[ends - starts >= _MIN_REST_S]


def is_consistent(fit: BoardFit, separate: Sequence[BoardCamera]) -> bool:
    """Whether each camera fits the shared poses about as well as it did `separate`ly, and with similar intrinsics."""
    outliers = ((fit.normalised_errors > _INLIER_SIGMAS) | (np.abs(fit.timing_errors) > 2 * MAX_JITTER_S)).any(axis=1)
    for n, (before, after) in enumerate(zip(separate, fit.cameras, strict=True)):
        shared = fit.shared & ~np.isnan(fit.errors[:, n])
        shift = np.linalg.norm((after.camera.matrix - before.camera.matrix)[:2, 2])
        if shift > _MAX_PRINCIPAL_POINT_SHIFT * max(after.camera.size):
            return False
        if not shared.any() or 1 - outliers[shared].mean() < _MIN_INLIER_RATIO:
            return False
    return True


def _fit_pair(first: BoardCamera, second: BoardCamera, grid: CornerGrid, shared: np.ndarray) -> list[BoardFit]:
    """Adjusts the pair from each plausible initial pose, at the `shared` times."""
    # Poses that only one camera sees constrain its intrinsics, which would otherwise absorb a wrong offset.
    first_times, second_times = (view.keyframe_times(_MAX_UNSHARED_KEYFRAMES) for view in (first, second))
    unshared = first_times[~second.sees_board(first_times)], second_times[~first.sees_board(second_times)]
    times, free_clocks = np.concatenate([shared, *unshared]), len(shared) >= _MIN_SHARED_POSES
    initial = _initial_poses(first, second, grid, shared)
    fits = (adjust_cameras([first, view], grid, times, free_clocks) for view in initial)
    return [fit for fit in fits if fit is not None and fit.shared.any()]


def _initial_poses(first: BoardCamera, second: BoardCamera, grid: CornerGrid, times: np.ndarray) -> list[BoardCamera]:
    """The second camera at the relative pose that fits most times, and at others that the board's symmetry allows."""
    a, b = (BoardPoses.from_corners(v.camera, grid, v.track.at(times - v.offset)[0]) for v in (first, second))
    both = a.known & b.known
    if not both.any():
        return []
    a, b = a.take(both), b.take(both)
    symmetries = nearest_rotation(grid.points[grid.orderings].swapaxes(1, 2) @ grid.points + np.diag([0, 0, 1]))
    rotations = b.rotations @ symmetries[:, None] @ a.rotations.swapaxes(1, 2)  # (S, N, 3, 3)
    translations = b.centres - np.einsum("snij,nj->sni", rotations, a.centres)
    predicted = np.einsum("snij,mj->snmi", rotations, a.centres) + translations[:, :, None]
    rotation_errors = np.linalg.norm(rotations[:, :, None, None] - rotations, axis=(-1, -2)).min(axis=2)
    costs = np.median(np.linalg.norm(predicted - b.centres, axis=-1) / grid.radius + rotation_errors, axis=-1)
    best = int(costs.min(axis=0).argmin())
    cameras = (
        replace(second.camera, rotation=rotations[symmetry, best], translation=translations[symmetry, best])
        for symmetry in np.flatnonzero(costs[:, best] < 2 * costs.min() + 0.2)
    )
    return [replace(second, camera=camera) for camera in cameras]


def _determines_offset(fit: BoardFit) -> bool:
    return bool(fit.shared.sum() >= _MIN_SHARED_POSES and fit.sigmas["delay"][1] < _MAX_DELAY_SIGMA_S)


def _choose_best(fits: list[BoardFit], synced_by: str) -> StereoPair | str:
    best, *others = sorted(fits, key=_shared_error)
    if any(_is_ambiguous(best, other) for other in others):
        return "see the board in a way that fits more than one relative pose"
    return StereoPair(best.cameras[1], synced_by)


def _shared_error(fit: BoardFit) -> float:
    return float(np.median(fit.errors[fit.shared].max(axis=1)))


def _is_ambiguous(best: BoardFit, other: BoardFit) -> bool:
    """Whether `other` fits about as well as `best`, with the second camera somewhere else."""
    position, other_position = best.cameras[1].camera.centre, other.cameras[1].camera.centre
    distance = np.median(np.linalg.norm(best.poses.centres - position, axis=1))
    max_error = _AMBIGUOUS_ERROR_RATIO * max(_shared_error(best), *(view.noise for view in best.cameras))
    elsewhere = np.linalg.norm(position - other_position) > _DISTINCT_POSITION * distance
    return bool(_shared_error(other) < max_error and elsewhere)
