"""The zero-lag Butterworth low-pass filter, and differentiation. Neither reaches across a gap or a cut."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kinetrace.core.capture import Person
from kinetrace.core.geometry import rotation_from_quaternion, unit_vector, unroll_quaternions
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import Motion
from kinetrace.core.parts.values import TrackedPart
from kinetrace.core.time_series import JointSeries, frame_period, interpolate, true_runs

# Two passes of a second-order filter halve the amplitude at its design frequency. This factor moves the design
# frequency, so that the two passes together are 3 dB down at the cut-off.
_TWO_PASS_CORRECTION = np.sqrt(2) - 1


def describe_filter(cutoff_hz: float) -> str:
    return f"zero-lag fourth-order Butterworth low-pass filter at {cutoff_hz:g} Hz"


def frames_with_gaps_at(cuts: Sequence[float], series: JointSeries) -> np.ndarray:
    """(T,) frame numbers that skip one at each of these times, so that a cut is treated as a gap."""
    return series.frames + np.searchsorted(cuts, series.times + 1e-6)


def low_pass(
    values: np.ndarray, frames: np.ndarray, times: np.ndarray, cutoff_hz: float, period: float | None = None
) -> np.ndarray:
    """Filters (T, K) values, which are NaN where unknown. Angles that wrap around need their `period`."""
    result = values.astype(float)
    for rows, columns, run in _continuous_runs(values, frames, period):
        result[rows, columns] += _filter_run(run, times[rows], cutoff_hz) - run
    return result


def differentiate(
    values: np.ndarray, frames: np.ndarray, times: np.ndarray, cutoff_hz: float | None, period: float | None = None
) -> np.ndarray:
    """The change per second of (T, K) values by central differences, after filtering them if there is a cut-off."""
    result = np.full(values.shape, np.nan)
    for rows, columns, run in _continuous_runs(values, frames, period):
        smooth = _filter_run(run, times[rows], cutoff_hz) if cutoff_hz else run
        result[rows, columns] = np.gradient(smooth, times[rows], axis=0)
    return result


def filter_person(person: Person, cutoff_hz: float) -> Person:
    """Filters the joint angles and the motion. The keypoints stay as they were detected."""
    motion, angles = person.motion, person.angles
    if angles is not None:
        degrees = low_pass(
            angles.degrees, frames_with_gaps_at(motion.cuts, motion), motion.times, cutoff_hz, period=360
        )
        angles = replace(angles, degrees=degrees, cutoff_hz=cutoff_hz)
    return filter_parts(replace(person, motion=_filter_motion(motion, cutoff_hz), angles=angles), cutoff_hz)


def filter_parts(person: Person, cutoff_hz: float) -> Person:
    """Filters the angles of any hands and face."""
    frames = frames_with_gaps_at(person.motion.cuts, person.motion)

    def filtered(part: TrackedPart) -> TrackedPart:
        degrees = low_pass(part.angles.degrees, frames, part.times, cutoff_hz)
        return replace(part, angles=replace(part.angles, degrees=degrees, cutoff_hz=cutoff_hz))

    return replace(person, hands=person.hands and filtered(person.hands), face=person.face and filtered(person.face))


def _filter_motion(motion: Motion, cutoff_hz: float) -> Motion:
    """Filters the root's path and the segments' rotations, so that the bones keep their lengths."""
    assert motion.rotations is not None and motion.offsets is not None, "filtering needs a fitted motion"
    offsets, frames = motion.offsets, frames_with_gaps_at(motion.cuts, motion)

    def smooth(values: np.ndarray) -> np.ndarray:
        return low_pass(values.reshape(len(values), -1), frames, motion.times, cutoff_hz).reshape(values.shape)

    def pose(quaternions: np.ndarray) -> np.ndarray:
        return forward_kinematics(motion.skeleton, offsets, rotation_from_quaternion(quaternions))

    # An unseen segment has a resting pose, which must not leak into the frames in which it is seen.
    seen, parents = ~np.isnan(motion.positions[..., :1]), motion.skeleton.parents
    has_seen_child = np.stack([seen[:, np.equal(parents, joint)].any(axis=1) for joint in range(len(parents))], axis=1)
    known = seen & (has_seen_child | ~np.isin(np.arange(len(parents)), parents)[:, None])
    original = unroll_quaternions(motion.rotations)
    rotations = np.where(known, unit_vector(smooth(np.where(known, original, np.nan))), original)
    # A joint follows the skeleton while it hangs from the pelvis by seen joints, and otherwise is filtered by itself.
    attached, separate = seen.copy(), smooth(motion.positions)
    for joint, parent in enumerate(parents):
        attached[:, joint] &= attached[:, parent]
    positions = np.where(attached, separate[:, :1] + pose(rotations), separate)
    return replace(motion, positions=positions, rotations=rotations)


def _continuous_runs(
    values: np.ndarray, frames: np.ndarray, period: float | None
) -> Iterator[tuple[slice, list[int], np.ndarray]]:
    """The rows, columns and values of each block of three or more consecutive frames with no NaN."""
    if len(values) < 3:
        return
    known, consecutive = np.isfinite(values), np.diff(frames) == 1
    columns_by_pattern: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(known.any(axis=0)).tolist():
        columns_by_pattern.setdefault(known[:, column].tobytes(), []).append(column)
    for columns in columns_by_pattern.values():
        linked = known[1:, columns[0]] & known[:-1, columns[0]] & consecutive
        for first, last in ((links.start, links.stop) for links in true_runs(linked)):
            if last - first >= 2:
                run = values[first : last + 1, columns].astype(float)
                yield slice(first, last + 1), columns, np.unwrap(run, period=period, axis=0) if period else run


def _filter_run(values: np.ndarray, times: np.ndarray, cutoff_hz: float) -> np.ndarray:
    """Applies the filter's frequency response, which avoids the slow import of scipy.signal.

    The (T, K) values are resampled evenly, and extended by point reflection at both ends.
    """
    even_times = np.linspace(times[0], times[-1], max(round(np.ptp(times) / frame_period(times)) + 1, 3))
    cutoff = cutoff_hz * (even_times[1] - even_times[0])  # in cycles per sample
    if cutoff >= 0.5:
        return values
    even = interpolate(even_times, times, values)
    trend = np.linspace(even[0], even[-1], len(even))
    reflected = np.concatenate([even - trend, (trend - even)[-2:0:-1]])
    ratio = np.tan(np.pi * np.fft.rfftfreq(len(reflected))) / np.tan(np.pi * cutoff)
    spectrum = np.fft.rfft(reflected, axis=0) / (1 + _TWO_PASS_CORRECTION * ratio[:, None] ** 4)
    return interpolate(times, even_times, np.fft.irfft(spectrum, len(reflected), axis=0)[: len(even)] + trend)
