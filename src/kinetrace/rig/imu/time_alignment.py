"""A first answer to when the sensors ran, and which way their world faces.

A sensor on a segment has one axis of its own that, turned by one heading, always lies along the segment's. The
best such axis has a closed form, from sums of products that an FFT gives at every lag at once.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetrace.core.sensors import Sensor
from kinetrace.rig.correlation import CrossCorrelator, find_peaks
from kinetrace.rig.imu.segments import SAMPLE_RATE_HZ, SEGMENT_NAMES, SegmentOrientations

EXCERPT_S = 60.0  # short enough for headings and clocks to hold still
_EXCERPTS, _CANDIDATES = 3, 5
_PACKET_RATES = (40, 50, 60, 75, 80, 100, 120, 200, 240, 400)  # a second
_HEADINGS = np.radians(np.arange(0, 360, 10))
_WAVES = np.stack([np.ones(len(_HEADINGS)), np.cos(_HEADINGS), np.sin(_HEADINGS)])
_NOISE = 1 - np.cos(np.radians(4))
_MISNAMED, _ASTRAY = 0.6, 0.75  # what a match counts for against its sensor's name, and off the others' heading
_LEAST_OVERLAP = 0.3  # of the shorter recording


@dataclass(frozen=True, eq=False)
class ImuAlignment:
    """Attributes:
    sensors: with times in seconds.
    camera_segments: the excerpt in which it was found.
    offset: seconds to add to the sensors' times.
    heading: radians that suit most sensors.
    headings: (S, B) radians that would suit each sensor best on each segment.
    gain: how much better the sensors foretell the limbs than nothing does, as a logarithm times seconds.
    ambiguous_offset: another offset that is nearly as good.
    """

    sensors: list[Sensor]
    camera_segments: SegmentOrientations
    offset: float
    heading: float
    headings: np.ndarray
    gain: float
    ambiguous_offset: float | None = None


def align_sensors(
    limbs: SegmentOrientations, sensors: Sequence[Sensor], taken: Collection[str] = ()
) -> ImuAlignment | None:
    """Of sensors that share a clock, on segments that are not taken. None if they are too brief to tell."""
    rates = (1,) if all(sensor.rate_known for sensor in sensors) else _PACKET_RATES
    timed = ([one if one.rate_known else replace(one, times=one.times / rate) for one in sensors] for rate in rates)
    found = sorted((one for own in timed for one in _candidates(limbs, own, taken)), key=lambda one: -one.gain)
    rivals = (
        one.offset for one in found[1:] if one.gain > 0.9 * found[0].gain and abs(one.offset - found[0].offset) > 0.3
    )
    return replace(found[0], ambiguous_offset=next(rivals, None)) if found else None


def align_at_offset(
    limbs: SegmentOrientations, sensors: Sequence[Sensor], offset: float, taken: Collection[str] = ()
) -> ImuAlignment:
    """As `align_sensors`, where the offset is known."""
    read, there = sample_readings(sensors, limbs.times - offset)
    excerpts = _excerpts(read, there & limbs.visible[:, None])
    found = (_tried(limbs.take(rows), sensors, offset, taken) for rows in excerpts)
    return max(found, key=lambda one: one.gain)


def _candidates(limbs: SegmentOrientations, sensors: Sequence[Sensor], taken: Collection[str]) -> list[ImuAlignment]:
    """Excerpts of the shorter recording slide along the whole of the longer."""
    start, end = min(one.times[0] for one in sensors), max(one.times[-1] for one in sensors)
    clock = start + np.arange(int((end - start) * SAMPLE_RATE_HZ) + 1) / SAMPLE_RATE_HZ
    (read, there), whole = sample_readings(sensors, clock), slice(0, None)
    if len(clock) < len(limbs.times):
        pairs = [(whole, rows) for rows in _excerpts(read, there)]
    else:
        pairs = [(rows, whole) for rows in _excerpts(limbs.rotations, limbs.visible[:, None])]
    found = []
    for ours, theirs in pairs:
        part, times = limbs.take(ours), clock[theirs]
        lags, gains = _slid(part, read[theirs], there[theirs], _priors(sensors, taken))
        for lag in lags[find_peaks(gains, _CANDIDATES, round(0.3 * SAMPLE_RATE_HZ))].tolist():
            overlap = part.take(slice(max(lag, 0), lag + len(times)))
            found.append(_tried(overlap, sensors, part.times[0] + lag / SAMPLE_RATE_HZ - times[0], taken))
    return found


def sample_readings(sensors: Sequence[Sensor], times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, S, 3, 3) rotations, zero where the (T, S) sensor was not recording."""
    rotations, recording = zip(*(sensor.rotations_at(times) for sensor in sensors), strict=True)
    there = np.stack(recording, axis=1)
    return np.stack(rotations, axis=1, dtype=np.float32) * there[..., None, None], there


def _excerpts(rotations: np.ndarray, there: np.ndarray) -> list[slice]:
    """The liveliest stretch in each part of (T, N, 3, 3) rotations."""
    length, step = round(EXCERPT_S * SAMPLE_RATE_HZ), round(SAMPLE_RATE_HZ / 3)
    if len(rotations) <= length + step:
        return [slice(0, None)]
    changes = np.abs(rotations[step:] - rotations[:-step]).sum(axis=(2, 3)) * (there[step:] & there[:-step])
    totals = changes.sum(axis=1).cumsum(dtype=float)
    lively = totals[length:] - totals[:-length]
    parts = np.array_split(np.arange(len(lively)), min(_EXCERPTS, len(lively) // length + 1))
    return [slice(start, start + length) for part in parts for start in [int(part[lively[part].argmax()])]]


def _priors(sensors: Sequence[Sensor], taken: Collection[str]) -> np.ndarray:
    """(S, B) what a match of each sensor with each segment counts for."""
    return np.array(
        [
            [0 if name in taken else 1 if one.segment in (None, name) else _MISNAMED for name in SEGMENT_NAMES]
            for one in sensors
        ]
    )


def _spread(directions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(..., 3, 3) rows that `_WAVES` mix into each weighted direction, turned back by a heading."""
    x, y, z = np.moveaxis(directions * weights[..., None], -1, 0)
    return np.stack([0 * z, 0 * z, z, x, y, 0 * z, y, -x, 0 * z], axis=-1, dtype=np.float32).reshape(*z.shape, 3, 3)


def _gains(sums: np.ndarray, totals: np.ndarray, waves: np.ndarray = _WAVES) -> np.ndarray:
    """(..., H) from the (..., 3, 3) sums of `_spread` times readings, and (..., 4) those of directions and weights."""
    weight = np.maximum(totals[..., 3:], 1e-3)
    grams = (sums @ sums.swapaxes(-1, -2)).reshape(*sums.shape[:-2], 9)
    along = np.sqrt(np.maximum(grams @ (waves[:, None] * waves).reshape(9, -1), 0))
    still = np.linalg.norm(totals[..., :3], axis=-1, keepdims=True)
    misses, unexplained = (np.maximum(1 - size / weight, 0) + _NOISE for size in (along, still))
    return weight / SAMPLE_RATE_HZ * np.log(unexplained / misses)


def _with_weights(directions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.concatenate([directions * weights[..., None], weights[..., None]], axis=-1, dtype=np.float32)


def _slid(
    limbs: SegmentOrientations, read: np.ndarray, there: np.ndarray, priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each lag, and its gain if every sensor may have its own heading and its favourite segment."""
    directions, weights = limbs.reference_axes()
    spread, plain = (form(directions[:, :, 0], weights[:, :, 0]) for form in (_spread, _with_weights))
    slide = CrossCorrelator(len(limbs.times), len(read))
    best = np.zeros((len(priors), len(slide.lags)))
    for sensor, segment in zip(*np.nonzero(priors), strict=True):
        sums = slide.correlate("pi,ij->pj", spread[:, segment], read[:, sensor])
        totals = slide.correlate("i,->i", plain[:, segment], there[:, sensor].astype(np.float32))
        gains = _gains(sums, totals, _WAVES[:, ::2]).max(axis=-1)
        best[sensor] = np.maximum(best[sensor], priors[sensor, segment] * gains)
    ours, theirs = limbs.visible * 1.0, np.max(there, axis=1).astype(float)
    enough = slide.correlate(",->", ours, theirs) > _LEAST_OVERLAP * min(ours.sum(), theirs.sum())
    return slide.lags, np.where(enough, best.sum(axis=0), -np.inf)


def _tried(
    limbs: SegmentOrientations, sensors: Sequence[Sensor], offset: float, taken: Collection[str]
) -> ImuAlignment:
    """At one offset, with no two sensors on one segment, and one heading for all unless one plainly has its own."""
    (directions, weights), (read, there) = limbs.reference_axes(), sample_readings(sensors, limbs.times - offset)
    sums = np.einsum("tbapi,tsij->sbapj", _spread(directions, weights), read, optimize=True)
    totals = np.einsum("tbai,ts->sbai", _with_weights(directions, weights), there * 1.0, optimize=True)
    gains = _gains(sums, totals).sum(axis=2)
    own = np.maximum(_ASTRAY * gains.max(axis=-1, keepdims=True), 0)
    tables = np.moveaxis(_priors(sensors, taken)[..., None] * np.maximum(gains, own), -1, 0)
    worth = [table[linear_sum_assignment(table, maximize=True)].sum() for table in tables]
    return ImuAlignment(
        list(sensors), limbs, offset, _HEADINGS[np.argmax(worth)], _HEADINGS[gains.argmax(axis=-1)], max(worth)
    )
