"""Angular velocities of the joint angles, and speeds of the joints and the centre of mass."""

import numpy as np

from kinetrace.analysis.kinematics.filtering import differentiate, frames_with_gaps_at
from kinetrace.analysis.kinematics.segments import whole_body_centre
from kinetrace.analysis.kinematics.signals import Signals, compute_in_windows
from kinetrace.core.motion import Angles, Motion
from kinetrace.core.time_series import frame_period, median, moving_average

# Differentiation amplifies noise, so an unfiltered motion is filtered first. Faster movements are recorded at higher
# rates, so the default cut-off is a fraction of the frame rate, within this range.
_CUTOFF_FRACTION, _CUTOFF_RANGE_HZ = 0.1, (6.0, 20.0)
# An angle's error changes by one SD in this time, or over this much of the joint's movement. The benchmark suite
# `velocities` checks both.
_ERROR_TIME_S, _ERROR_TRAVEL_DEG = 0.4, 25.0
_SEGMENT_M = 0.4
_MARKER_SPEED_SD = 0.02  # as a fraction
_SPEED_WINDOW_S = 0.1  # on either side of a frame


def default_cutoff_hz(times: np.ndarray) -> float | None:
    """The cut-off for the velocities of an unfiltered motion; None if the frame rate is too low to need one."""
    rate = 1 / frame_period(times)
    cutoff = float(np.clip(round(_CUTOFF_FRACTION * rate), *_CUTOFF_RANGE_HZ))
    return cutoff if round(rate, 3) > 2 * cutoff else None


def compute_velocities(motion: Motion, angles: Angles | None, cutoff_hz: float | None, from_video: bool) -> Signals:
    """Speeds are over the ground, and so are NaN if the person's travel is unknown."""
    sd = angles.sd if angles else None
    typical_sd = float(median(sd[~np.isnan(sd)])) if sd is not None and np.isfinite(sd).any() else None

    def compute(rows: slice) -> Signals:
        return _differentiate(
            motion.take(rows), angles.take(rows) if angles else None, cutoff_hz, typical_sd, from_video
        )

    return compute_in_windows(compute, motion)


def _differentiate(
    motion: Motion, angles: Angles | None, cutoff_hz: float | None, typical_sd: float | None, from_video: bool
) -> Signals:
    frames, times = frames_with_gaps_at(motion.cuts, motion), motion.times
    values: dict[str, np.ndarray] = {}
    sd: dict[str, np.ndarray] = {}
    if angles is not None:
        names = [f"{name}_deg_s" for name in angles.names]
        rates = differentiate(angles.degrees, frames, times, cutoff_hz, period=360)
        values |= zip(names, rates.T, strict=True)
        if angles.sd is not None:
            sd |= zip(names, _angular_velocity_sd(rates, angles.sd, times).T, strict=True)
    points = np.concatenate([motion.positions, whole_body_centre(motion)[:, None]], axis=1)
    speeds = np.full(points.shape[:2], np.nan)
    if motion.origin == "world":
        coordinates = points.reshape(len(points), 3 * points.shape[1])
        speeds = np.linalg.norm(differentiate(coordinates, frames, times, cutoff_hz).reshape(points.shape), axis=-1)
    names = [f"{name}_speed_m_s" for name in (*motion.skeleton.joints, "centre_of_mass")]
    values |= zip(names, speeds.T, strict=True)
    if typical_sd is not None:
        sd |= zip(names, _speed_sd(speeds, typical_sd, from_video).T, strict=True)
    return Signals(motion.frames, times, values, sd)


def _speed_sd(speeds: np.ndarray, angle_sd: float, from_video: bool) -> np.ndarray:
    """(T, J) m/s. A joint is misplaced as if its segment were turned by a typical angle's error."""
    fraction = angle_sd / _ERROR_TRAVEL_DEG if from_video else _MARKER_SPEED_SD
    return np.hypot(_SEGMENT_M * np.radians(angle_sd) / _ERROR_TIME_S, fraction * speeds)


def _angular_velocity_sd(rates: np.ndarray, angle_sd: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, A) degrees per second. An angle's error depends on the pose, so it changes faster as the joint does."""
    mean_square = moving_average(np.nan_to_num(rates) ** 2, times, _SPEED_WINDOW_S)
    return np.where(np.isnan(rates), np.nan, angle_sd * np.sqrt(_ERROR_TIME_S**-2 + mean_square / _ERROR_TRAVEL_DEG**2))
