"""Calibrates a whole rig from each camera's track of the board."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from kinetrace.body.monocular.ground_plane import world_to_camera_rotation
from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unit_vector
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.text import plural
from kinetrace.core.time_series import frame_period
from kinetrace.rig.calibration.board.adjustment import BoardCamera, BoardFit, BoardPoses, adjust_cameras
from kinetrace.rig.calibration.board.intrinsics import MAX_KEYFRAMES, calibrate_intrinsics, distortion_folds
from kinetrace.rig.calibration.board.spec import CornerGrid
from kinetrace.rig.calibration.board.stereo import (
    SYNCED_BY_REST,
    StereoPair,
    calibrate_pair,
    is_consistent,
    shared_keyframe_times,
    shared_rest_times,
)
from kinetrace.rig.calibration.board.timing import BoardTrajectory, candidate_offsets
from kinetrace.rig.calibration.board.track import BoardTrack

_MIN_POSES = 3
_WARN_FOCAL_SIGMA, _MAX_FOCAL_SIGMA = 0.01, 0.04  # as fractions of the focal length
_GOOD_COVERAGE = 0.6
_WARN_JITTER_S = 0.015
_MIN_FLOOR_REST_S = 1.0
_PITCH_WEIGHT = 0.02  # relative to roll, in the search for up: cameras are often pitched and seldom rolled
_MIN_FLOOR_COSINE, _MAX_ROLL_SINE = np.cos(np.radians(35)), np.sin(np.radians(12))
_MAX_DEPTH_BELOW_FLOOR_M = 0.05
_MAX_THICKNESS_M, _THICKNESS_TOLERANCE_M = 0.025, 0.0005
_SPLIT_FRACTIONS, _MIN_POSES_IN_PERIOD = (0.2, 0.5, 0.8), 12
_MOVED_ERROR_RATIO = 1.4  # with fixed cameras, a second set of parameters gains up to 1.2
_ADVICE = "Move it slowly to all parts of the image, near enough to fill a third of it, and tilt it by 30 degrees."

_SyncMethods = dict[tuple[int, int], str]  # for each pair of views in the spanning tree, `StereoPair.synced_by`


@dataclass(frozen=True, eq=False)
class BoardCalibration:
    """A calibrated rig.

    Attributes:
        cameras: in metres, with Z up. A single camera has only intrinsics, and identity extrinsics.
        offsets: (C,) seconds to add to each view's times to get the first view's.
        errors_px: (C,) the median reprojection error.
        errors_mm: (C,) the same, at the board's distance.
    """

    cameras: list[Camera]
    offsets: np.ndarray
    errors_px: np.ndarray
    errors_mm: np.ndarray
    notes: list[str]


def calibrate_cameras(
    tracks: Sequence[BoardTrack],
    grid: CornerGrid,
    audio_offsets: Sequence[float | None],
    progress: Progress = no_progress,
) -> BoardCalibration:
    """Estimates the intrinsics, joins the cameras in pairs, and refines everything in one bundle adjustment.

    `audio_offsets` are each view's clock offset from audio in seconds, or None.
    """
    separate: list[BoardCamera] = []
    for track in tracks:
        progress("Calibrating intrinsics", len(separate), len(tracks))
        _require_poses(track)
        separate.append(calibrate_intrinsics(track, grid))
    views, sync_methods = _join_cameras(separate, grid, audio_offsets, progress)
    progress("Refining the calibration", 0, 1)
    times, rest_times = _choose_times(views, sync_methods)
    fit = _adjust_with_thickness(views, grid, times, free_clocks=SYNCED_BY_REST not in sync_methods.values())
    if fit is None or (sync_methods and not is_consistent(fit, separate)):
        raise InputError(
            f"{_list_paths(tracks)}: the cameras do not agree on where the board is. Keep every camera fixed, with "
            "zoom, mirroring and stabilisation off, and move a stiff board slowly. For slow motion, pass `fps`."
        )
    if sync_methods and SYNCED_BY_REST not in sync_methods.values():
        _require_fixed_cameras(fit)
    cameras, notes = [view.camera for view in fit.cameras], _check_intrinsics(fit)
    errors_mm = [_error_mm(fit, n) for n in range(len(tracks))]
    if sync_methods:
        notes += _check_sides(fit, sync_methods)
        cameras, world_note = _choose_world_frame(cameras, fit.poses, np.isin(fit.times, rest_times))
        notes = [*_timing_notes(fit, set(sync_methods.values())), world_note, *notes]
    offsets = np.array([view.offset for view in fit.cameras])
    return BoardCalibration(cameras, offsets, np.nanmedian(fit.errors, axis=0), np.array(errors_mm), notes)


def _adjust_with_thickness(
    views: list[BoardCamera], grid: CornerGrid, times: np.ndarray, free_clocks: bool
) -> BoardFit | None:
    """Adjusts the rig. If cameras see both sides of the board at once, it also finds how far apart the sides are."""
    thin = adjust_cameras(views, grid, times, free_clocks)
    if thin is None or not (np.ptp(thin.sides, axis=1) == 2).any():
        return thin

    def adjust(thickness: float) -> BoardFit:
        return adjust_cameras(thin.cameras, grid, times, free_clocks, thickness) or thin

    search = minimize_scalar(
        lambda thickness: np.nanmean(adjust(thickness).normalised_errors),
        bounds=(0, _MAX_THICKNESS_M),
        options={"xatol": _THICKNESS_TOLERANCE_M},
    )
    return adjust(search.x)


def _require_fixed_cameras(fit: BoardFit) -> None:
    """Raises InputError if two periods of the recording fit much better apart than together.

    A camera that was bumped by a fraction of a degree leaves small errors, because the intrinsics absorb most of it.
    """
    shared_times = fit.times[fit.shared]
    for fraction in _SPLIT_FRACTIONS:
        count = round(fraction * len(shared_times))
        if min(count, len(shared_times) - count) < _MIN_POSES_IN_PERIOD:
            continue
        early = fit.times < shared_times[count]
        periods = [
            adjust_cameras(fit.cameras, fit.poses.grid, fit.times[rows | ~fit.shared], free_clocks=True) or fit
            for rows in (early, ~early)
        ]
        together, apart = (
            np.nanmean(np.concatenate([part.errors[part.shared] for part in parts])) for parts in ([fit], periods)
        )
        if together > _MOVED_ERROR_RATIO * apart:
            raise InputError(
                f"{_list_paths([view.track for view in fit.cameras])}: the start and the end of the recording give "
                "different calibrations, so a camera moved or zoomed. Film the board again without touching them."
            )


def _require_poses(track: BoardTrack) -> None:
    count = len(track.split_by_motion(np.flatnonzero(track.detected)))
    if count < _MIN_POSES:
        fix = "Give a folder of photos for each camera." if len(track.times) == 1 else _ADVICE
        raise InputError(
            f"{track.path}: the board is seen in only {plural(count, 'position')}, "
            f"too few to calibrate the intrinsics. {fix}"
        )


def _join_cameras(
    separate: list[BoardCamera], grid: CornerGrid, audio_offsets: Sequence[float | None], progress: Progress
) -> tuple[list[BoardCamera], _SyncMethods]:
    """Puts all cameras in the first one's frame and on its clock, through a spanning tree of the best stereo pairs."""
    timed = len(separate) > 1 and separate[0].track.timed
    trajectories = [BoardTrajectory(view, grid) for view in separate] if timed else []
    pairs = list(itertools.permutations(range(len(separate)), 2))
    candidates = {(a, b): candidate_offsets(trajectories[a], trajectories[b]) if timed else [] for a, b in pairs}
    pairs.sort(key=lambda pair: -max((evidence for _, evidence in candidates[pair]), default=0))
    joined, sync_methods, failures = {0: separate[0]}, {}, {}
    while pair := next(((a, b) for a, b in pairs if a in joined and b not in joined), None):
        progress("Calibrating extrinsics", len(joined), len(separate))
        pairs.remove(pair)
        (a, b), first_audio, second_audio = pair, audio_offsets[pair[0]], audio_offsets[pair[1]]
        audio = None if first_audio is None or second_audio is None else second_audio - first_audio
        stereo = calibrate_pair(separate[a], separate[b], grid, audio, [offset for offset, _ in candidates[pair]])
        if isinstance(stereo, StereoPair):
            joined[b], sync_methods[pair] = _compose(joined[a], stereo.second), stereo.synced_by
        else:
            failures[pair] = stereo
    if len(joined) < len(separate):
        (a, b), reason = next(item for item in failures.items() if item[0][1] not in joined)
        fix = (
            "Film with all cameras at once, fixed and not mirrored, moving and turning the board slowly for ten "
            "seconds where each two neighbouring cameras both see it. A clap at the start helps to synchronise them."
            if timed
            else "The folders need photos of the same moments in the same order. For intrinsics, give one at a time."
        )
        missing = _list_paths([view.track for n, view in enumerate(separate) if n not in joined])
        raise InputError(
            f"{missing}: the extrinsics cannot be found, because {separate[b].track.name} and "
            f"{separate[a].track.name} {reason}. {fix}"
        )
    return [joined[n] for n in range(len(separate))], sync_methods


def _compose(first: BoardCamera, second: BoardCamera) -> BoardCamera:
    """`second`, which is relative to `first`, in the frame and on the clock in which `first` is given."""
    camera = second.camera.with_world_frame(first.camera.rotation, first.camera.translation)
    return replace(second, camera=camera, offset=first.offset + second.offset)


def _choose_times(views: list[BoardCamera], sync_methods: _SyncMethods) -> tuple[np.ndarray, np.ndarray]:
    """The times for the final adjustment, and the times at which the board is at rest.

    The former are the rests, the keyframes of each pair and those of each camera, with no frame used twice.
    """
    clock_groups, joining_rests = np.zeros(len(views), int), [np.empty(0)]
    for (a, b), method in sync_methods.items():
        clock_groups[b] = b if method == SYNCED_BY_REST else clock_groups[a]
        joining_rests += [shared_rest_times(views[a], views[b])] if method == SYNCED_BY_REST else []
    rests = np.array([sum(rest) / 2 + v.offset for v in views for rest in v.track.rest_periods(_MIN_FLOOR_REST_S)])
    shared = (shared_keyframe_times(views[a], views[b]) for a, b in sync_methods)
    candidates = np.concatenate([rests, *shared, *(view.keyframe_times(MAX_KEYFRAMES) for view in views)])
    # Cameras that are not synchronised with each other may share only the board at rest.
    visible = np.stack([view.sees_board(candidates) for view in views], axis=1)
    synchronised = np.array([len(set(clock_groups[row])) == 1 for row in visible])
    min_gap = 0.6 * min(frame_period(view.track.times) for view in views)
    times: list[float] = []
    for time in np.concatenate([*joining_rests, candidates[synchronised]]).tolist():
        if all(abs(time - other) > min_gap for other in times):
            times.append(time)
    return np.sort(times), np.concatenate([*joining_rests, rests])


def _choose_world_frame(cameras: Sequence[Camera], poses: BoardPoses, resting: np.ndarray) -> tuple[list[Camera], str]:
    """The cameras with Z up, X to the first one's right and Y away from it, and a note on the origin.

    So far the world frame is the first camera's. `resting` is (N,) True for the poses in which the board lay still.
    """
    up = _up_from_level_cameras(cameras)
    if floors := [row for row in np.flatnonzero(resting).tolist() if _is_on_floor(cameras, poses, row, up)]:
        row = min(floors, key=lambda row: poses.centres[row] @ up)
        up, origin = _upper_normal(poses, row, up), poses.centres[row]
        note = "The board lay flat and still, so it defines the floor: the origin is its centre, and Z is up."
    else:
        origin = cameras[0].centre
        note = (
            "The board never lay still on the floor, so the origin is the first camera, "
            "and Z is up only as far as the cameras are level."
        )
    return [camera.with_world_frame(world_to_camera_rotation(up), origin) for camera in cameras], note


def _up_from_level_cameras(cameras: Sequence[Camera]) -> np.ndarray:
    right, down, forward = np.stack([camera.rotation for camera in cameras], axis=1)
    up = np.linalg.eigh(right.T @ right + _PITCH_WEIGHT * forward.T @ forward)[1][:, 0]
    return unit_vector(-up if up @ down.sum(axis=0) > 0 else up)


def _upper_normal(poses: BoardPoses, row: int, up: np.ndarray) -> np.ndarray:
    """The normal of the side that faces more upwards, since a board that is printed on both may lie on either."""
    normal = poses.rotations[row, :, 2]
    return normal if normal @ up > 0 else -normal


def _is_on_floor(cameras: Sequence[Camera], poses: BoardPoses, row: int, up: np.ndarray) -> bool:
    """Whether the board faces roughly up, the cameras have little roll relative to it, and it never went lower."""
    normal = _upper_normal(poses, row, up)
    roll = np.median([abs(camera.rotation[0] @ normal) for camera in cameras])
    lowest = ((poses.points - poses.centres[row]) @ normal).min()
    return bool(normal @ up > _MIN_FLOOR_COSINE and roll < _MAX_ROLL_SINE and lowest > -_MAX_DEPTH_BELOW_FLOOR_M)


def _check_sides(fit: BoardFit, sync_methods: _SyncMethods) -> list[str]:
    """A mirrored video shows a board's front as if it were its back. Only the board's motion can tell the two apart."""
    sides = fit.sides
    for (a, b), method in sync_methods.items():
        if method == SYNCED_BY_REST and (sides[:, a] * sides[:, b] < 0).any():
            raise InputError(
                f"{_list_paths([fit.cameras[n].track for n in (a, b)])}: one shows the resting board mirrored. Turn "
                "off that camera's mirroring; or if it sees the board's back, move the board where both see it."
            )
    if (sides > 0).any():
        return []
    return ["Only the board's mirror image was seen. If the videos are mirrored, so are the cameras' positions."]


def _error_mm(fit: BoardFit, view: int) -> float:
    camera = fit.cameras[view].camera
    distances = np.linalg.norm(fit.poses.centres - camera.centre, axis=1)
    return float(1000 * np.nanmedian(fit.errors[:, view] * distances) / camera.matrix[0, 0])


def _check_intrinsics(fit: BoardFit) -> list[str]:
    """Notes on poorly determined intrinsics. Raises InputError if a focal length is not determined at all."""
    notes, poorly_covered = [], []
    for view, sigma in zip(fit.cameras, fit.sigmas["focal"], strict=True):
        name, path = view.track.name, view.track.path
        if sigma > _MAX_FOCAL_SIGMA:
            raise InputError(f"{path}: the board is too small or never tilted, so it gives no focal length. {_ADVICE}")
        if sigma > _WARN_FOCAL_SIGMA:
            notes.append(f"{name}: the focal length is known only to {2 * sigma:.0%}. Tilt the board more.")
        if distortion_folds(view.camera):
            notes.append(f"{name}: the distortion model fails in the corners of the image, which cannot be used.")
        elif view.track.coverage < _GOOD_COVERAGE:
            poorly_covered.append(name)
    if poorly_covered:
        notes.append(
            f"The board stayed near the image's centre in {', '.join(poorly_covered)}, "
            "so the distortion at the edges is extrapolated."
        )
    return notes


def _timing_notes(fit: BoardFit, methods: set[str]) -> list[str]:
    views = fit.cameras
    if not views[0].track.timed:
        return ["Photos at the same position in each folder are assumed to be simultaneous."]
    if SYNCED_BY_REST in methods:
        return [
            "The videos could not all be synchronised by audio or motion. A board that lay still at the same time in "
            "each is assumed to be in the same place."
        ]
    starts = ", ".join(f"{view.track.name} {view.offset:+.3f} s" for view in views[1:])
    notes = [f"Synchronised by {' and '.join(sorted(methods))}. Start times relative to the first video: {starts}."]
    if (worst := max(view.jitter for view in views)) > _WARN_JITTER_S:
        # With two cameras, the jitter may be either one's.
        suspects = views if len(views) == 2 else [view for view in views if view.jitter > 0.7 * worst]
        notes.append(
            f"The frames of {' or '.join(view.track.name for view in suspects)} are unevenly spaced in time, by "
            f"about {1000 * worst:.0f} ms. That adds to the error in fast movements."
        )
    return notes


def _list_paths(tracks: Sequence[BoardTrack]) -> str:
    return ", ".join(str(track.path) for track in tracks)
