"""Offsets at which two views' lifted motions look alike, whichever way the cameras face."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.ik.foot_contacts import estimate_velocities
from kinetrace.core.geometry import nearest_rotation, unit_vector
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY, SIDES
from kinetrace.core.time_series import interpolate
from kinetrace.rig.correlation import CrossCorrelator, find_peaks
from kinetrace.rig.sync.lifted_tracks import LiftedTrack

LEAST_OVERLAP_S = 0.5
_RATE, _APART_S = 30.0, 0.25
_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"), ("hip", "shoulder"))
_BONES = [(f"{side}_{near}", f"{side}_{far}") for side in SIDES for near, far in _LIMBS]
_BONES += [("right_hip", "left_hip"), ("right_shoulder", "left_shoulder")]
_NEAR, _FAR = (BODY.indices(ends) for ends in zip(*_BONES, strict=True))
_GLIMPSE_S, _BRISK, _VELOCITY = 0.1, 2.0, 2.0  # a velocity is this long at most, and 0.7 of it at so many m/s
_NOISE = np.radians(4.0)


@dataclass(frozen=True, eq=False)
class CorrelationPeak:
    """With `offset` added to the second's times: how the movements correlate, how telling that is, and the overlap."""

    offset: float
    correlation: float
    evidence: float
    seconds: float
    turn: np.ndarray  # (3, 3) from the second camera's axes to the first's


class MotionCorrelation:
    """Two trails at every offset."""

    def __init__(self, first: LiftedTrack, second: LiftedTrack) -> None:
        (ours, our_seen), (theirs, their_seen) = _directions(first), _directions(second)
        slide = CrossCorrelator(len(ours), len(theirs))
        self._offsets = first.times[0] - second.times[0] + slide.lags / _RATE
        counts = slide.correlate("b,b->b", our_seen, their_seen).round()
        outer = slide.correlate("bi,bj->ij", ours, theirs)
        sums = slide.correlate("bi,b->bi", ours, their_seen), slide.correlate("b,bi->bi", our_seen, theirs)
        means = [total / np.maximum(counts, 1)[..., None] for total in sums]
        # The turn between the cameras is found from the poses, and the movement about them is then compared.
        self._turns = nearest_rotation(outer)
        shared = (self._turns * (outer - sums[0].swapaxes(1, 2) @ means[1])).sum(axis=(1, 2))
        total = counts.sum(axis=1)
        energy = slide.correlate("b,b->", (ours**2).sum(axis=-1), their_seen)
        energy += slide.correlate("b,b->", our_seen, (theirs**2).sum(axis=-1))
        spread = energy - sum((part * mean).sum(axis=(1, 2)) for part, mean in zip(sums, means, strict=True))
        self._correlations = 2 * shared / np.maximum(spread + total * _NOISE**2, 1e-6)
        self._seconds = counts.max(axis=1) / _RATE
        evidence = np.arctanh(self._correlations.clip(-0.99, 0.99)) * np.sqrt(total / len(_BONES) / _RATE)
        self._evidence = np.where(self._seconds >= LEAST_OVERLAP_S, evidence, -np.inf)

    def likeliest(self, count: int) -> list[CorrelationPeak]:
        return [self._of(lag) for lag in find_peaks(self._evidence, count, round(_APART_S * _RATE))]

    def at(self, offset: float) -> list[CorrelationPeak]:
        """One, or none if the two hardly overlap there."""
        lag = round((offset - self._offsets[0]) * _RATE)
        inside = 0 <= lag < len(self._offsets) and np.isfinite(self._evidence[lag])
        return [replace(self._of(lag), offset=offset)] if inside else []

    def _of(self, lag: int) -> CorrelationPeak:
        offset, correlation, evidence = (float(a[lag]) for a in (self._offsets, self._correlations, self._evidence))
        return CorrelationPeak(offset, correlation, evidence, float(self._seconds[lag]), self._turns[lag])


def _directions(trail: LiftedTrack) -> tuple[np.ndarray, np.ndarray]:
    """(N, B, 3) in the camera's axes at `_RATE`, zero where unseen; and (N, B) 1 where seen.

    They are the bones' directions, and then the body's velocity across the view, which is most of a jump.
    """
    lifted = trail.lifted
    grid = np.arange(lifted.times[0], lifted.times[-1], 1 / _RATE)
    poses, known = interpolate(grid, lifted.times, lifted.in_camera_axes(trail.camera)), lifted.states != State.UNSEEN
    seen = (interpolate(grid, lifted.times, known[:, _NEAR] & known[:, _FAR]) > 0.5) & trail.present(grid)[:, None]
    roots = interpolate(grid, lifted.times, trail.roots)
    across = estimate_velocities((unit_vector(roots) * np.median(roots[:, 2]))[:, None], grid, _GLIMPSE_S)
    across *= _VELOCITY / np.sqrt(_BRISK**2 + (across**2).sum(axis=-1, keepdims=True))
    seen = np.column_stack([seen, seen.any(axis=1)])
    return np.concatenate([unit_vector(poses[:, _FAR] - poses[:, _NEAR]), across], axis=1) * seen[..., None], seen * 1.0
