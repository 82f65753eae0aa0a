"""Means with their uncertainty, and the errors that times and lengths are assumed to have."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.capture import Person
from kinetrace.core.motion import Angles
from kinetrace.core.time_series import frame_period

REAL_BEYOND_SD = 2  # A difference is marked if it exceeds this many of its standard deviations.
# Both sides share the viewpoint, the build and the pelvis. The benchmark suite `rendered` checks this value.
_SIDE_CORRELATION = 0.3
# A motion file does not state its accuracy. This is assumed for its angles, from placing the markers again.
MARKER_ANGLE_SD_DEG = 3.0
_VIDEO_ANGLE_SD_DEG = 10.0  # of a video whose capture is from a release that stored no SDs
# These SDs are apart from the frame rate. From video, a walking foot's contact is less sharp than a jump's.
_MARKER_CONTACT_SD_S, _VIDEO_CONTACT_SD_S = 0.015, 0.06
_MARKER_FLIGHT_SD_S, _VIDEO_FLIGHT_SD_S = 0.01, 0.025
_MARKER_LENGTH_SD, _VIDEO_LENGTH_SD = 0.01, 0.05  # as a fraction, given the person's true height


@dataclass(frozen=True)
class Estimate:
    """The mean of one or more measurements.

    Attributes:
        sd: the standard deviation of the mean's error: the measurement error, which does not average out, combined
            with the standard error. None if the measurement error is unknown.
        spread: the standard deviation between the measurements; None for a single one.
    """

    value: float
    sd: float | None
    spread: float | None = None
    count: int = 1

    @property
    def standard_error(self) -> float:
        return (self.spread or 0) / self.count**0.5


def estimate_mean(samples: Iterable[tuple[float | None, float | None]]) -> Estimate | None:
    """From (value, SD) pairs, of which those with no value are skipped. Returns None if none is left."""
    values, sds = np.array(list(samples), float).reshape(-1, 2).T
    values, sds = values[~np.isnan(values)], sds[~np.isnan(values) & ~np.isnan(sds)]
    if not len(values):
        return None
    spread = float(values.std(ddof=1)) if len(values) > 1 else None
    sd = float(np.hypot(sds.mean(), (spread or 0) / len(values) ** 0.5)) if len(sds) else None
    return Estimate(float(values.mean()), sd, spread, len(values))


def estimate_means(samples: Iterable[tuple[str, float | None, float | None]]) -> dict[str, Estimate]:
    """The mean of each name that has a value, from (name, value, SD)."""
    by_name = defaultdict(list)
    for name, value, sd in samples:
        by_name[name].append((value, sd))
    return {name: estimate for name, pairs in by_name.items() if (estimate := estimate_mean(pairs))}


def side_difference_sd(left_sd: float, right_sd: float) -> float:
    return float(np.sqrt(left_sd**2 + right_sd**2 - 2 * _SIDE_CORRELATION * left_sd * right_sd))


def is_from_video(person: Person) -> bool:
    return any(len(keypoints.frames) for keypoints in person.views)


def angles_with_sd(person: Person) -> Angles | None:
    """The person's joint angles, with an assumed SD if they have none."""
    angles = person.angles
    if angles is None or angles.sd is not None:
        return angles
    assumed = _VIDEO_ANGLE_SD_DEG if is_from_video(person) else MARKER_ANGLE_SD_DEG
    return replace(angles, sd=np.where(np.isnan(angles.degrees), np.nan, assumed))


def contact_time_sd(person: Person) -> float:
    """The SD in seconds of a time between a foot strike and a toe-off."""
    floor = _VIDEO_CONTACT_SD_S if is_from_video(person) else _MARKER_CONTACT_SD_S
    return float(np.hypot(frame_period(person.motion.times) / 2, floor))


def flight_time_sd(person: Person) -> float:
    floor = _VIDEO_FLIGHT_SD_S if is_from_video(person) else _MARKER_FLIGHT_SD_S
    return float(np.hypot(frame_period(person.motion.times) / 2, floor))


def relative_length_sd(person: Person) -> float:
    return _VIDEO_LENGTH_SD if is_from_video(person) else _MARKER_LENGTH_SD


def known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
