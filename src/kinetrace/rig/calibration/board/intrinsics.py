"""One camera's lens, from its own sightings of a board."""

from dataclasses import replace

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.rig.calibration.board.adjustment import BoardCamera, BoardFit, adjust_cameras
from kinetrace.rig.calibration.board.poses import BoardPoses
from kinetrace.rig.calibration.board.spec import CornerGrid
from kinetrace.rig.calibration.board.track import BoardTrack

MOST_POSES = 60
_FOCAL_LENGTHS = (0.4, 0.6, 0.9, 1.4, 2.2, 3.5)  # long sides of the picture
_LEAST_NOISE_PX = 0.15
_WORST = 0.002  # long sides of the picture: an error that no lens explains


def calibrate_intrinsics(track: BoardTrack, grid: CornerGrid) -> BoardCamera:
    """A camera at the origin, whose axes are the world's."""
    rows = track.varied(np.flatnonzero(track.seen), MOST_POSES)
    starts = (replace(Camera.assume(track.size, f * max(track.size)), rotation=np.eye(3)) for f in _FOCAL_LENGTHS)
    start = min(starts, key=lambda camera: _misfit(camera, grid, track.corners[rows]))
    result = _refitted(BoardCamera(track, replace(start, assumed=False)), grid, track.times[rows])
    result = _refitted(result.members[0], grid, result.instants)
    supple = result.members[0]
    if supple.noise > _WORST * max(track.size):
        raise InputError(
            f"{track.path}: no lens explains how the board looks in it, to better than {supple.noise:.1f} px. "
            "Use a flat, stiff board, turn off zoom and stabilisation, and use no fisheye lens."
        )
    for suppleness in (0.3, 0.1, 0.0):
        if not distortion_folds(result.members[0].camera):
            break
        result = _refitted(replace(result.members[0], suppleness=suppleness), grid, result.instants)
    best = result.members[0] if result.members[0].noise < 1.3 * supple.noise else supple
    return BoardCamera(track, best.camera, noise=best.noise, suppleness=best.suppleness)  # alone, it shows no jitter


def distortion_folds(camera: Camera) -> bool:
    """Whether the distortion cannot be undone somewhere in the picture."""
    shares = np.linspace(0.01, 0.99, 9)
    return bool(np.isnan(camera.undistort(np.stack(np.meshgrid(shares, shares), axis=-1) * camera.size)).any())


def _misfit(camera: Camera, grid: CornerGrid, corners: np.ndarray) -> float:
    misses = np.linalg.norm(camera.project(BoardPoses.seen_by(camera, grid, corners).points) - corners, axis=-1)
    return float(np.log1p(np.nan_to_num(misses, nan=1e3)[~np.isnan(corners[..., 0])]).mean())


def _refitted(member: BoardCamera, grid: CornerGrid, instants: np.ndarray) -> BoardFit:
    """With the noise that the fit shows."""
    result = adjust_cameras([member], grid, instants)
    if result is None:
        raise InputError(f"{member.track.path}: too little of the board is seen in it. Film the whole board.")
    noise = max(float(np.median(result.errors)), _LEAST_NOISE_PX)
    return replace(result, members=[replace(result.members[0], noise=noise)])
