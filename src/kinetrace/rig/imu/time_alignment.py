"""A first estimate of the sensors' clock offset and heading.

A sensor on a segment has one local axis that, after a constant heading rotation, always lies along the segment. The
best such axis has a closed form in sums of products, which an FFT cross-correlation gives at every lag at once.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetrace.core.sensors import Sensor
from kinetrace.rig.correlation import CrossCorrelator, find_peaks
from kinetrace.rig.imu.segments import SAMPLE_RATE_HZ, SEGMENT_NAMES, SegmentOrientations

WINDOW_S = 60.0  # short enough for the headings and the clock offset to be constant
_MAX_WINDOWS, _CANDIDATES_PER_WINDOW = 3, 5
_COMMON_RATES_HZ = (40, 50, 60, 75, 80, 100, 120, 200, 240, 400)  # tried for files that have only a packet counter
_HEADINGS = np.radians(np.arange(0, 360, 10))
_HEADING_BASIS = np.stack([np.ones(len(_HEADINGS)), np.cos(_HEADINGS), np.sin(_HEADINGS)])
_NOISE_FLOOR = 1 - np.cos(np.radians(4))
# Factors on the gain of a segment that contradicts the sensor's name, and of a heading that the others do not share.
_MISNAMED_FACTOR, _SEPARATE_HEADING_FACTOR = 0.6, 0.75
_MIN_OVERLAP = 0.3  # as a fraction of the shorter recording


@dataclass(frozen=True, eq=False)
class ImuAlignment:
    """A candidate alignment of S sensors with one person's B segments.

    Attributes:
        sensors: with their times in seconds.
        camera_segments: the window in which the alignment was found.
        offset: seconds to add to the sensors' times.
        heading: the radians that suit most of the sensors.
        headings: (S, B) the radians that would best suit each sensor on each segment.
        gain: how much better the sensors predict the segments than a constant does, as a log ratio times seconds.
        ambiguous_offset: another offset that fits nearly as well, if there is one.
    """

    sensors: list[Sensor]
    camera_segments: SegmentOrientations
    offset: float
    heading: float
    headings: np.ndarray
    gain: float
    ambiguous_offset: float | None = None


def align_sensors(
    camera_segments: SegmentOrientations, sensors: Sequence[Sensor], occupied: Collection[str] = ()
) -> ImuAlignment | None:
    """The best alignment of sensors that share a clock, with segments that are not `occupied`.

    Returns None if the recordings are too short to align.
    """
    candidates = []
    for rate in (1,) if all(sensor.rate_known for sensor in sensors) else _COMMON_RATES_HZ:
        timed = [sensor if sensor.rate_known else replace(sensor, times=sensor.times / rate) for sensor in sensors]
        candidates += _find_candidates(camera_segments, timed, occupied)
    if not candidates:
        return None
    best, *others = sorted(candidates, key=lambda candidate: -candidate.gain)
    close = (other.offset for other in others if other.gain > 0.9 * best.gain and abs(other.offset - best.offset) > 0.3)
    return replace(best, ambiguous_offset=next(close, None))


def align_at_offset(
    camera_segments: SegmentOrientations, sensors: Sequence[Sensor], offset: float, occupied: Collection[str] = ()
) -> ImuAlignment:
    """Like `align_sensors`, for a known clock offset."""
    readings, valid = sample_readings(sensors, camera_segments.times - offset)
    windows = _active_windows(readings, valid & camera_segments.visible[:, None])
    candidates = (_evaluate_offset(camera_segments.take(rows), sensors, offset, occupied) for rows in windows)
    return max(candidates, key=lambda candidate: candidate.gain)


def sample_readings(sensors: Sequence[Sensor], times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, S, 3, 3) rotations, and (T, S) whether each sensor was recording. Where it was not, the rotation is zero."""
    rotations, recording = zip(*(sensor.rotations_at(times) for sensor in sensors), strict=True)
    valid = np.stack(recording, axis=1)
    return np.stack(rotations, axis=1, dtype=np.float32) * valid[..., None, None], valid


def _find_candidates(
    camera_segments: SegmentOrientations, sensors: Sequence[Sensor], occupied: Collection[str]
) -> list[ImuAlignment]:
    """Correlates windows of the shorter recording with the whole of the longer one, and evaluates the peaks."""
    start, end = min(sensor.times[0] for sensor in sensors), max(sensor.times[-1] for sensor in sensors)
    sensor_times = start + np.arange(int((end - start) * SAMPLE_RATE_HZ) + 1) / SAMPLE_RATE_HZ
    (readings, valid), everything = sample_readings(sensors, sensor_times), slice(0, None)
    if len(sensor_times) < len(camera_segments.times):
        pairs = [(everything, rows) for rows in _active_windows(readings, valid)]
    else:
        windows = _active_windows(camera_segments.rotations, camera_segments.visible[:, None])
        pairs = [(rows, everything) for rows in windows]
    candidates = []
    for camera_rows, sensor_rows in pairs:
        window, times = camera_segments.take(camera_rows), sensor_times[sensor_rows]
        lags, gains = _correlate(window, readings[sensor_rows], valid[sensor_rows], _name_priors(sensors, occupied))
        for lag in lags[find_peaks(gains, _CANDIDATES_PER_WINDOW, round(0.3 * SAMPLE_RATE_HZ))].tolist():
            overlap = window.take(slice(max(lag, 0), lag + len(times)))
            offset = window.times[0] + lag / SAMPLE_RATE_HZ - times[0]
            candidates.append(_evaluate_offset(overlap, sensors, offset, occupied))
    return candidates


def _active_windows(rotations: np.ndarray, valid: np.ndarray) -> list[slice]:
    """The window with the most movement in each of a few parts of (T, N, 3, 3) rotations."""
    length, step = round(WINDOW_S * SAMPLE_RATE_HZ), round(SAMPLE_RATE_HZ / 3)
    if len(rotations) <= length + step:
        return [slice(0, None)]
    changes = np.abs(rotations[step:] - rotations[:-step]).sum(axis=(2, 3)) * (valid[step:] & valid[:-step])
    totals = changes.sum(axis=1).cumsum(dtype=float)
    movement = totals[length:] - totals[:-length]
    parts = np.array_split(np.arange(len(movement)), min(_MAX_WINDOWS, len(movement) // length + 1))
    starts = [int(part[movement[part].argmax()]) for part in parts]
    return [slice(start, start + length) for start in starts]


def _correlate(
    camera_segments: SegmentOrientations, readings: np.ndarray, valid: np.ndarray, priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The lags, and the gain at each if every sensor may have its own heading and its best segment."""
    directions, weights = camera_segments.reference_axes()
    terms, moments = (form(directions[:, :, 0], weights[:, :, 0]) for form in (_heading_terms, _weighted_moments))
    correlation = CrossCorrelator(len(camera_segments.times), len(readings))
    best = np.zeros((len(priors), len(correlation.lags)))
    for sensor, segment in zip(*np.nonzero(priors), strict=True):
        sums = correlation.correlate("pi,ij->pj", terms[:, segment], readings[:, sensor])
        totals = correlation.correlate("i,->i", moments[:, segment], valid[:, sensor].astype(np.float32))
        gains = _gains(sums, totals, _HEADING_BASIS[:, ::2]).max(axis=-1)
        best[sensor] = np.maximum(best[sensor], priors[sensor, segment] * gains)
    visible, recording = camera_segments.visible * 1.0, np.max(valid, axis=1).astype(float)
    overlapping = correlation.correlate(",->", visible, recording) > _MIN_OVERLAP * min(visible.sum(), recording.sum())
    return correlation.lags, np.where(overlapping, best.sum(axis=0), -np.inf)


def _evaluate_offset(
    camera_segments: SegmentOrientations, sensors: Sequence[Sensor], offset: float, occupied: Collection[str]
) -> ImuAlignment:
    """Allows at most one sensor on a segment, and uses one heading for all unless a sensor clearly has its own."""
    directions, weights = camera_segments.reference_axes()
    readings, valid = sample_readings(sensors, camera_segments.times - offset)
    sums = np.einsum("tbapi,tsij->sbapj", _heading_terms(directions, weights), readings, optimize=True)
    totals = np.einsum("tbai,ts->sbai", _weighted_moments(directions, weights), valid * 1.0, optimize=True)
    gains = _gains(sums, totals).sum(axis=2)
    separate = np.maximum(_SEPARATE_HEADING_FACTOR * gains.max(axis=-1, keepdims=True), 0)
    tables = np.moveaxis(_name_priors(sensors, occupied)[..., None] * np.maximum(gains, separate), -1, 0)
    by_heading = [table[linear_sum_assignment(table, maximize=True)].sum() for table in tables]
    heading, headings = _HEADINGS[np.argmax(by_heading)], _HEADINGS[gains.argmax(axis=-1)]
    return ImuAlignment(list(sensors), camera_segments, offset, heading, headings, max(by_heading))


def _name_priors(sensors: Sequence[Sensor], occupied: Collection[str]) -> np.ndarray:
    """(S, B) the factor on the gain of each sensor on each segment."""

    def prior(sensor: Sensor, name: str) -> float:
        return 0 if name in occupied else 1 if sensor.segment in (None, name) else _MISNAMED_FACTOR

    return np.array([[prior(sensor, name) for name in SEGMENT_NAMES] for sensor in sensors])


def _heading_terms(directions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(..., 3, 3) rows that `_HEADING_BASIS` combines into each weighted direction, rotated back by a heading."""
    x, y, z = np.moveaxis(directions * weights[..., None], -1, 0)
    return np.stack([0 * z, 0 * z, z, x, y, 0 * z, y, -x, 0 * z], axis=-1, dtype=np.float32).reshape(*z.shape, 3, 3)


def _weighted_moments(directions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(..., 4) each weighted direction, followed by its weight."""
    return np.concatenate([directions * weights[..., None], weights[..., None]], axis=-1, dtype=np.float32)


def _gains(sums: np.ndarray, totals: np.ndarray, basis: np.ndarray = _HEADING_BASIS) -> np.ndarray:
    """(..., H) the gain at each heading.

    Args:
        sums: (..., 3, 3) sums over time of `_heading_terms` times the readings.
        totals: (..., 4) sums over time of `_weighted_moments`.
    """
    weight = np.maximum(totals[..., 3:], 1e-3)
    grams = (sums @ sums.swapaxes(-1, -2)).reshape(*sums.shape[:-2], 9)
    by_sensor = np.sqrt(np.maximum(grams @ (basis[:, None] * basis).reshape(9, -1), 0))
    by_constant = np.linalg.norm(totals[..., :3], axis=-1, keepdims=True)
    error, baseline = (np.maximum(1 - agreement / weight, 0) + _NOISE_FLOOR for agreement in (by_sensor, by_constant))
    return weight / SAMPLE_RATE_HZ * np.log(baseline / error)
