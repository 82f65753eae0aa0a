"""Cross-correlation of two views' lifted bone directions, invariant to the rotation between the cameras."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.geometry import nearest_rotation, unit_vector
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY, SIDES
from kinetrace.core.time_series import interpolate
from kinetrace.rig.correlation import CrossCorrelator, find_peaks
from kinetrace.rig.sync.lifted_tracks import LiftedTrack

MIN_OVERLAP_S = 0.5
_SAMPLE_RATE_HZ = 30.0
_MIN_PEAK_DISTANCE_S = 0.25
_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"), ("hip", "shoulder"))
_BONES = [(f"{side}_{start}", f"{side}_{end}") for side in SIDES for start, end in _LIMBS]
_BONES += [("right_hip", "left_hip"), ("right_shoulder", "left_shoulder")]
_BONE_STARTS, _BONE_ENDS = (BODY.indices(joints) for joints in zip(*_BONES, strict=True))


@dataclass(frozen=True, eq=False)
class CorrelationPeak:
    """The correlation of two tracks at one offset.

    Attributes:
        offset: seconds to add to the second track's times to get the first's.
        correlation: from -1 to 1.
        evidence: the Fisher transform of the correlation, times the square root of the seconds observed.
        overlap_s: how long both tracks are visible.
        rotation: (3, 3) from the second camera's frame to the first's.
    """

    offset: float
    correlation: float
    evidence: float
    overlap_s: float
    rotation: np.ndarray


class MotionCorrelation:
    """The correlation of two lifted tracks at every offset."""

    def __init__(self, first: LiftedTrack, second: LiftedTrack) -> None:
        (a, a_visible), (b, b_visible) = _bone_directions(first), _bone_directions(second)
        correlator = CrossCorrelator(len(a), len(b))
        correlate = correlator.correlate
        self._offsets = first.times[0] - second.times[0] + correlator.lags / _SAMPLE_RATE_HZ
        counts = correlate("b,b->b", a_visible, b_visible).round()
        outer = correlate("bi,bj->ij", a, b)
        sums = correlate("bi,b->bi", a, b_visible), correlate("b,bi->bi", a_visible, b)
        means = [total / np.maximum(counts, 1)[..., None] for total in sums]
        # The poses give the rotation between the cameras. The deviations from the mean pose are then correlated.
        self._rotations = nearest_rotation(outer)
        covariance = (self._rotations * (outer - sums[0].swapaxes(1, 2) @ means[1])).sum(axis=(1, 2))
        samples = counts.sum(axis=1)
        energy = correlate("b,b->", (a**2).sum(axis=-1), b_visible)
        energy += correlate("b,b->", a_visible, (b**2).sum(axis=-1))
        variance = energy - sum((total * mean).sum(axis=(1, 2)) for total, mean in zip(sums, means, strict=True))
        self._correlations = 2 * covariance / np.maximum(variance, 1e-6)
        self._overlaps_s = counts.max(axis=1) / _SAMPLE_RATE_HZ
        evidence = np.arctanh(self._correlations.clip(-0.99, 0.99)) * np.sqrt(samples / len(_BONES) / _SAMPLE_RATE_HZ)
        self._evidence = np.where(self._overlaps_s >= MIN_OVERLAP_S, evidence, -np.inf)

    def peaks(self, count: int) -> list[CorrelationPeak]:
        """Up to `count` offsets, the one with the most evidence first."""
        lags = find_peaks(self._evidence, count, round(_MIN_PEAK_DISTANCE_S * _SAMPLE_RATE_HZ))
        return [self._at_lag(lag) for lag in lags]

    def at(self, offset: float) -> CorrelationPeak | None:
        """The correlation at a given offset; None if the tracks overlap too little there."""
        lag = round((offset - self._offsets[0]) * _SAMPLE_RATE_HZ)
        overlaps = 0 <= lag < len(self._offsets) and np.isfinite(self._evidence[lag])
        return replace(self._at_lag(lag), offset=offset) if overlaps else None

    def _at_lag(self, lag: int) -> CorrelationPeak:
        offset, correlation, evidence = (float(a[lag]) for a in (self._offsets, self._correlations, self._evidence))
        return CorrelationPeak(offset, correlation, evidence, float(self._overlaps_s[lag]), self._rotations[lag])


def _bone_directions(track: LiftedTrack) -> tuple[np.ndarray, np.ndarray]:
    """(N, B, 3) evenly sampled unit vectors in the camera frame, 0 where not visible, and their (N, B) 0/1 mask."""
    lifted = track.lifted
    times = np.arange(lifted.times[0], lifted.times[-1], 1 / _SAMPLE_RATE_HZ)
    poses, known = interpolate(times, lifted.times, lifted.in_camera_axes(track.camera)), lifted.states != State.UNSEEN
    visible = interpolate(times, lifted.times, known[:, _BONE_STARTS] & known[:, _BONE_ENDS]) > 0.5
    visible &= track.present(times)[:, None]
    return unit_vector(poses[:, _BONE_ENDS] - poses[:, _BONE_STARTS]) * visible[..., None], visible * 1.0
