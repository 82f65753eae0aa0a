"""Adjusts cameras, their clocks and the board's poses to the corners that were seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.rig.calibration.board.poses import BoardPoses
from kinetrace.rig.calibration.board.spec import CornerGrid
from kinetrace.rig.calibration.board.track import BoardTrack
from kinetrace.rig.calibration.bundle_adjustment import ImageObservations, bundle_adjust
from kinetrace.rig.calibration.camera_parameters import CameraPrior

_SHUTTER_S = 0.002  # how far a corner's instant is from its frame's, through blur and a rolling shutter
_LEAST_JITTER_S, MOST_JITTER_S = 0.002, 0.05  # the most is that of a webcam which drops frames
_SPEED_KNOWN = 0.2  # the share by which a corner's speed between frames may be out
_DELAY_S = 0.2
_ROUNDS, _STEPS, _SETTLED_S = 4, 20, 0.003
_HOPELESS = 10.0  # standard deviations
_SHOWN_BY = (0.4, 0.7)  # how far towards the picture's corner the board must go to show k2, and k3


@dataclass(frozen=True, eq=False)
class BoardCamera:
    """One camera of a rig, as far as it is known.

    Attributes:
        offset: seconds to add to the track's times for the rig's clock.
        noise: pixels, the standard deviation of a corner along each axis.
        jitter: seconds, likewise, of the instant at which a frame was really taken.
        suppleness: from 1 to 0, how much of their usual freedom k2 and k3 have.
    """

    track: BoardTrack
    camera: Camera
    offset: float = 0.0
    noise: float = 0.5
    jitter: float = MOST_JITTER_S / 2
    suppleness: float = 1.0

    def sees(self, instants: np.ndarray) -> np.ndarray:
        """(N,) whether it has the board at these times of the rig's clock."""
        return self.track.nearest(instants - self.offset) >= 0

    def varied_instants(self, most: int) -> np.ndarray:
        """Times of the rig's clock at which it has the board in varied places."""
        return self.track.times[self.track.varied(np.flatnonzero(self.track.seen), most)] + self.offset


@dataclass(frozen=True, eq=False)
class BoardFit:
    """Attributes:
    instants: (N,) seconds on the rig's clock, at which the board has `poses`.
    errors: (N, C) pixels, the median over the board's corners; NaN where it was not seen.
    misfits: (N, C) what is left of those when each frame may slip in time, in standard deviations.
    slips: (N, C) seconds.
    doubts: as the bundle adjustment gives them.
    """

    members: list[BoardCamera]
    instants: np.ndarray
    poses: BoardPoses
    errors: np.ndarray
    misfits: np.ndarray
    slips: np.ndarray
    doubts: dict[str, np.ndarray]


def adjust_cameras(
    members: Sequence[BoardCamera], grid: CornerGrid, instants: np.ndarray, free_clocks: bool = False
) -> BoardFit | None:
    """The first member keeps its pose and its clock. None if the board has no pose at any of the instants."""
    for done in range(_ROUNDS):
        started = _start(members, grid, instants)
        if started is None:
            return None
        kept, poses, sightings = started
        cameras = [member.camera for member in members]
        freedom = [_freedom(member, free_clocks) for member in members]
        result = bundle_adjust(
            cameras, poses, sightings, freedom, _STEPS, expected=[_expected(camera) for camera in cameras]
        )
        slips = result.slips * sightings.jitters
        seen = ~np.isnan(result.errors).all(axis=-1)
        jitters = [_jitter(slips[own & (seen.sum(axis=1) > 1), view]) for view, own in enumerate(seen.T)]
        members = [
            replace(member, camera=camera, offset=member.offset - delay, jitter=jitter)
            for member, camera, delay, jitter in zip(
                members, result.cameras, result.delays.tolist(), jitters, strict=True
            )
        ]
        # The next round reads the corners at the corrected times, and weighs them by the jitter that was found.
        hopeless = np.nanpercentile(result.errors * np.sqrt(sightings.weights), 75) > _HOPELESS
        if len(members) == 1 or (done and (hopeless or np.abs(result.delays).max() < _SETTLED_S)):
            break
    assert isinstance(result.structure, BoardPoses) and sightings.velocities is not None
    slid = slips[..., None] * np.linalg.norm(sightings.velocities, axis=-1)
    misfits = result.errors / np.sqrt(1 / np.maximum(sightings.weights, 1e-9) + (_SPEED_KNOWN * slid) ** 2)
    errors = np.hypot(result.errors, slid)
    return BoardFit(
        list(members), instants[kept], result.structure, _medians(errors), _medians(misfits), slips, result.doubts
    )


def _start(
    members: Sequence[BoardCamera], grid: CornerGrid, instants: np.ndarray
) -> tuple[np.ndarray, BoardPoses, ImageObservations] | None:
    """Which instants have a pose; each one's, from the camera that the others agree with best; and the sightings."""
    readings = [member.track.at(instants - member.offset) for member in members]
    pixels, velocities, doubts = (np.stack(parts, axis=1) for parts in zip(*readings, strict=True))
    options = [BoardPoses.seen_by(member.camera, grid, pixels[:, view]) for view, member in enumerate(members)]
    kept = np.any([option.known for option in options], axis=0)
    if not kept.any():
        return None

    def projected(poses: BoardPoses) -> np.ndarray:
        return np.stack([member.camera.project(poses.points) for member in members], axis=1)

    def cost(poses: BoardPoses) -> np.ndarray:
        near = np.nan_to_num(projected(poses), nan=1e4)
        misses = np.linalg.norm(grid.renumbered(pixels, near) - near, axis=-1)
        return np.where(poses.known, np.nansum(np.log1p(misses), axis=(1, 2)), np.inf)

    best = np.argmin([cost(option) for option in options], axis=0), np.arange(len(instants))
    rotations, centres = np.array([o.rotations for o in options])[best], np.array([o.centres for o in options])[best]
    poses = BoardPoses(grid, rotations, centres)
    order = grid.numbering(pixels, projected(poses))
    pixels, velocities = (np.take_along_axis(values, order[..., None], axis=2) for values in (pixels, velocities))
    noises, jitters = np.array([(member.noise, member.jitter) for member in members]).T
    variances = noises[:, None] ** 2 + np.take_along_axis(doubts, order, axis=2) ** 2
    variances += _SHUTTER_S**2 * (velocities**2).sum(axis=-1)
    weights = np.nan_to_num(1 / variances[kept])
    return kept, poses.take(kept), ImageObservations(pixels[kept], weights, velocities[kept], jitters)


def _jitter(slips: np.ndarray) -> float:
    """From one camera's slips at the instants that it shares with another."""
    spread = 2 * np.median(np.abs(slips - np.median(slips))) if len(slips) else 0
    return float(np.clip(spread, _LEAST_JITTER_S, MOST_JITTER_S))


def _medians(errors: np.ndarray) -> np.ndarray:
    """(N, C) from (N, C, J)."""
    medians, seen = np.full(errors.shape[:2], np.nan), ~np.isnan(errors).all(axis=-1)
    medians[seen] = np.nanmedian(errors[seen], axis=-1)
    return medians


def coverage(track: BoardTrack) -> float:
    """How far the board went from the middle of the picture, where 1 is to a corner."""
    half = np.array(track.size) / 2
    return float(np.nanpercentile(np.linalg.norm(track.corners - half, axis=-1), 99.5) / np.linalg.norm(half))


def _freedom(member: BoardCamera, free_clock: bool) -> CameraPrior:
    """The spreads of ordinary lenses. Terms that act only where the board never went are held near what is usual."""
    k2, k3 = (member.suppleness * (1 if coverage(member.track) > reach else 0.1) + 1e-3 for reach in _SHOWN_BY)
    centre, delay = 0.015 * max(member.track.size), _DELAY_S if free_clock and member.track.timed else 0
    return CameraPrior(focal=1, aspect=0.002, centre=centre, k1=0.2, k2=0.15 * k2, p=0.002, k3=0.1 * k3, delay=delay)


def _expected(camera: Camera) -> Camera:
    """A barrel's k1 alone would fold the picture back on itself; real ones come with a k2 of about its square."""
    return replace(Camera.assume(camera.size), distortion=np.array([0, min(camera.distortion[0], 0) ** 2, 0, 0, 0]))
