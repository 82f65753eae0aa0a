"""Calibrates one camera's intrinsics from its own detections of a board."""

from dataclasses import replace

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.rig.calibration.board.adjustment import BoardCamera, BoardFit, BoardPoses, adjust_cameras
from kinetrace.rig.calibration.board.spec import CornerGrid
from kinetrace.rig.calibration.board.track import BoardTrack

MAX_KEYFRAMES = 60
_INITIAL_FOCAL_LENGTHS = (0.4, 0.6, 0.9, 1.4, 2.2, 3.5)  # in multiples of the image's longer side
_MIN_NOISE_PX = 0.15
_MAX_ERROR = 0.002  # as a fraction of the image's longer side; more means that the lens model does not fit


def calibrate_intrinsics(track: BoardTrack, grid: CornerGrid) -> BoardCamera:
    """The calibrated camera, at the origin with identity rotation. Raises InputError if no lens model fits."""
    rows = track.select_keyframes(np.flatnonzero(track.detected), MAX_KEYFRAMES)
    focal_lengths = (factor * max(track.size) for factor in _INITIAL_FOCAL_LENGTHS)
    guesses = (replace(Camera.assume(track.size, focal), rotation=np.eye(3)) for focal in focal_lengths)
    initial = min(guesses, key=lambda camera: _pnp_cost(camera, grid, track.corners[rows]))
    fit = _adjust(BoardCamera(track, replace(initial, assumed=False)), grid, track.times[rows])
    fit = _adjust(fit.cameras[0], grid, fit.times)
    unconstrained = fit.cameras[0]
    if unconstrained.noise > _MAX_ERROR * max(track.size):
        raise InputError(
            f"{track.path}: no lens model fits the board's corners to better than {unconstrained.noise:.1f} px. "
            "Use a flat, stiff board, turn off zoom and stabilisation, and do not use a fisheye lens."
        )
    for freedom in (0.3, 0.1, 0.0):
        if not distortion_folds(fit.cameras[0].camera):
            break
        fit = _adjust(replace(fit.cameras[0], distortion_freedom=freedom), grid, fit.times)
    best = fit.cameras[0] if fit.cameras[0].noise < 1.3 * unconstrained.noise else unconstrained
    # The jitter goes back to its default, because a single camera cannot measure it.
    return BoardCamera(track, best.camera, noise=best.noise, distortion_freedom=best.distortion_freedom)


def distortion_folds(camera: Camera) -> bool:
    """Whether the distortion model cannot be inverted somewhere in the image."""
    fractions = np.linspace(0.01, 0.99, 9)
    pixels = np.stack(np.meshgrid(fractions, fractions), axis=-1) * camera.size
    return bool(np.isnan(camera.undistort(pixels)).any())


def _pnp_cost(camera: Camera, grid: CornerGrid, corners: np.ndarray) -> float:
    errors = np.linalg.norm(camera.project(BoardPoses.from_corners(camera, grid, corners).points) - corners, axis=-1)
    return float(np.log1p(np.nan_to_num(errors, nan=1e3)[~np.isnan(corners[..., 0])]).mean())


def _adjust(view: BoardCamera, grid: CornerGrid, times: np.ndarray) -> BoardFit:
    """Adjusts one camera, and sets its noise to the reprojection error that remains."""
    fit = adjust_cameras([view], grid, times)
    if fit is None:
        raise InputError(f"{view.track.path}: too little of the board is visible. Film the whole board.")
    noise = max(float(np.median(fit.errors)), _MIN_NOISE_PX)
    return replace(fit, cameras=[replace(fit.cameras[0], noise=noise)])
