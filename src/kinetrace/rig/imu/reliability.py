"""How far each sensor is from the cameras, beyond what their own error explains, from moment to moment."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.time_series import moving_average
from kinetrace.rig.imu.calibration import ImuGroupCalibration
from kinetrace.rig.imu.segments import LONG_AXES, REFERENCE_AXES, SAMPLE_RATE_HZ, SegmentOrientations

_ERRORS = np.radians(np.geomspace(4.5, 18.0, 11))  # along one axis. A sensor that needs more is not used
SOUND = np.radians(6.5)
_CLEAR = np.radians(15.0)  # the cameras' error, within which they can judge a sensor
_REACH_S = 3.0  # of clear sight either side: longer than a camera stays wrong, so that the sensor wins that quarrel
_MEDIANS = {1: 0.455, 2: 1.386}  # of chi-squared
_ENOUGH, _BENEFIT = 0.45, 2.0  # the share of rows that must agree; and the benefit of the doubt in a few seconds
_CHANGE_S, _LARGE_CHANGE = 0.45, 0.6  # the latter in radians, which is far beyond the noise
_ZERO_KNOWN = np.radians(8.0)


@dataclass(frozen=True, eq=False)
class SensorReliability:
    """Attributes:
    swing, twist: (T,) radians of error at the limbs' times; infinite where the sensor is not to be used.
    there: (T,) whether both sensor and person were.
    error: the median angle, in radians, between the segment's direction by the sensor and by the cameras.
    likeness: 0 to 1, of the sensor's movements to the segment's.
    moves: how much movement there was to judge that by, in squared radians times seconds.
    strays: (N,) for each row of a large movement, how far the segment's differed from it, as a share of its size.
    twist_known: whether the cameras showed which way round the segment the sensor sits.
    """

    swing: np.ndarray
    twist: np.ndarray
    there: np.ndarray
    error: float
    likeness: float
    moves: float
    strays: np.ndarray
    twist_known: bool

    @property
    def weight(self) -> float:
        """The mean of `weights`."""
        return float(self.weights[self.there].mean()) if self.there.any() else 0.0

    @property
    def weights(self) -> np.ndarray:
        """(T,) as shares of a sound sensor's."""
        return np.minimum((SOUND / self.swing) ** 2, 1)


def assess_sensor(calibration: ImuGroupCalibration, limbs: SegmentOrientations, sensor: int) -> SensorReliability:
    segment, (ours, there, misses) = calibration.segments[sensor], calibration.compare(limbs, sensor)
    long, doubts = LONG_AXES[segment], limbs.covariances[:, segment].astype(float)
    across = [axis for axis in range(3) if axis != long]
    variances, axes = np.linalg.eigh(doubts[:, across][:, :, across])
    squares, clear = (misses[:, None, across] @ axes)[:, 0] ** 2, there & (variances[:, 0] < _CLEAR**2)
    judged = slice(1 if limbs.monocular else 2)  # a lifted limb's depth is no evidence against a sensor
    swing = _errors(squares[:, judged], variances[:, judged], clear)
    twist = _errors(misses[:, [long]] ** 2, doubts[:, long, [long]], there & (doubts[:, long, long] < _CLEAR**2))
    error = float(np.median(np.linalg.norm(misses[clear][:, across], axis=1))) if clear.any() else np.inf
    known = (
        there / (doubts[:, long, long] + SOUND**2) * (doubts[:, long, long] < 0.5)
    ).sum() / SAMPLE_RATE_HZ > _ZERO_KNOWN**-2
    if slip := calibration.slips.get(sensor):
        swing[(slip[0] <= limbs.times) & (limbs.times <= slip[1])] = np.inf
    swing = swing if clear.any() else swing + np.inf
    return SensorReliability(
        swing, np.maximum(twist, swing), there, error, *_likeness(limbs, segment, ours, clear), bool(known)
    )


def _likeness(
    limbs: SegmentOrientations, segment: int, ours: np.ndarray, clear: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """By changes over half a second, which neither a heading's drift nor a slip has much part in."""
    step = round(_CHANGE_S * SAMPLE_RATE_HZ)
    both = clear[step:] & clear[:-step]
    if not both.any():
        return 0.0, 0.0, np.zeros(0)
    axis = REFERENCE_AXES[segment, 0]
    sensed, seen = (
        (turns[step:, :, axis] - turns[:-step, :, axis])[both] for turns in (ours, limbs.rotations[:, segment])
    )
    sizes = np.linalg.norm(sensed, axis=1), np.linalg.norm(seen, axis=1)
    apart = np.linalg.norm(sensed - seen, axis=1)
    agreed = np.clip(1 - apart / (np.maximum(*sizes) + 1e-6), 0, 1)
    weights = np.minimum(sizes[0], 0.5) ** 2
    large = sizes[0] > _LARGE_CHANGE
    strays = apart[large] / sizes[0][large]
    return float(agreed @ weights / max(weights.sum(), 1e-9)), float(weights.sum() / SAMPLE_RATE_HZ), strays


def _errors(squares: np.ndarray, variances: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """(T,) the least error of the sensor's that explains (T, D) squared misses, beside the cameras' variances."""
    if not clear.any():
        return np.full(len(clear), _ERRORS[0])
    surprises = (squares[clear, :, None] / (variances[clear, :, None] + _ERRORS**2)).sum(axis=1)
    surprises /= _MEDIANS[squares.shape[1]]
    clock = np.arange(len(surprises)) / SAMPLE_RATE_HZ
    nearby = moving_average(surprises < _BENEFIT, clock, _REACH_S) >= _ENOUGH
    sound = nearby[:, np.searchsorted(_ERRORS, SOUND)]
    usual = np.mean(surprises[sound if sound.any() else slice(None)] < 1, axis=0) >= _ENOUGH
    lately = np.where(sound[:, None], nearby, moving_average(surprises < 1, clock, _REACH_S) >= _ENOUGH)
    errors = np.where(lately & usual, _ERRORS, np.inf).min(axis=1)
    # Out of sight, it is as bad as the worse of just before and just after.
    after = np.minimum(np.searchsorted(np.flatnonzero(clear), np.arange(len(clear))), len(errors) - 1)
    return np.maximum(errors[after], errors[np.maximum(after - ~clear, 0)])
