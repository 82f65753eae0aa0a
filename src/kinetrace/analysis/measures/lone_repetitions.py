"""Repetitions that `cycles` cannot find by their recurrence: a single one, and one that is only partly recorded."""

from collections.abc import Sequence

import numpy as np

from kinetrace.analysis.measures.cycles import MIN_AMPLITUDE, MIN_AMPLITUDE_FRACTION, is_out_and_back
from kinetrace.analysis.measures.intervals import MotionInterval
from kinetrace.analysis.measures.pose_features import compute_pose_features, distance_from_standing
from kinetrace.analysis.measures.results import Repetition
from kinetrace.analysis.measures.sets import SetCycle
from kinetrace.analysis.measures.signals import find_prominent_peaks
from kinetrace.core.capture import Person
from kinetrace.core.time_series import nearest_rows

# With nothing to confirm it, a single repetition must be large, and must be nearly all that the recording shows.
_MIN_SINGLE_AMPLITUDE = 2 * MIN_AMPLITUDE
_MIN_EXPLAINED_VARIANCE = 0.8
_DURATION_RANGE_S = 0.5, 20.0
_MIN_FRAMES = 8  # in fewer, the errors of single frames line up too easily
_REST_FRACTION = 0.05  # A stroke begins where it has covered this fraction of its length.
_HOLD_FRACTION = 0.03
_MIN_PARTIAL_FRACTION = 0.5  # A movement at the end of a recording counts as begun from this fraction of the range.


def find_single_repetition(interval: MotionInterval) -> list[list[SetCycle]]:
    """A set of one, if the pose moves along one axis, out and back once. Otherwise no set."""
    if np.ptp(interval.times) < _MIN_FRAMES * interval.source_period:
        return []
    features = compute_pose_features(interval)
    centred = features.vectors - features.vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    signal = centred @ axes[:, -1]
    if np.ptp(signal) < _MIN_SINGLE_AMPLITUDE or variances[-1] < _MIN_EXPLAINED_VARIANCE * variances.sum():
        return []
    lowest, highest = (distance_from_standing(features.vectors[row]) for row in (signal.argmin(), signal.argmax()))
    # Either direction along the axis may be outwards. The one that rests nearer to standing is tried first.
    for outward in (signal, -signal) if lowest <= highest else (-signal, signal):
        if peaks := find_prominent_peaks(outward, MIN_AMPLITUDE_FRACTION * float(np.ptp(signal))):
            before, peak, after = peaks[0]
            returns = is_out_and_back(outward[peak] - outward[[before, after]], after == len(signal) - 1)
            return _single_cycle(outward, features.times, *peaks[0]) if len(peaks) == 1 and returns else []
    return []


def _single_cycle(signal: np.ndarray, times: np.ndarray, before: int, peak: int, after: int) -> list[list[SetCycle]]:
    def stroke_length(stroke: np.ndarray) -> int:
        return int(np.argmax(stroke <= stroke[-1] + _REST_FRACTION * (stroke[0] - stroke[-1])))

    start = peak - stroke_length(signal[before : peak + 1][::-1])
    end = peak + stroke_length(signal[peak : after + 1])
    held = start + np.flatnonzero(signal[start : end + 1] >= signal[peak] - _HOLD_FRACTION * np.ptp(signal))
    # The slow first and last 5 % of a smooth stroke take about a seventh of its time.
    margins = np.array([-(times[held[0]] - times[start]), times[end] - times[held[-1]]]) / 6
    first, last = np.clip(times[[start, end]] + margins, times[0], times[-1]).tolist()
    if not _DURATION_RANGE_S[0] <= last - first <= _DURATION_RANGE_S[1]:
        return []
    return [[SetCycle((first, float(times[held[[0, -1]]].mean()), last), False)]]


def explain_partial_repetitions(person: Person, repetitions: Sequence[Repetition]) -> list[str]:
    """Notes on a recording that starts or ends in the middle of a further repetition, which is not counted."""
    if not repetitions or person.angles is None:
        return []
    times, notes = person.motion.times, []
    first, last = repetitions[0], repetitions[-1]
    for verb, neighbour, rest_s, edge in (("starts", first, first.start_s, 0), ("ends", last, last.end_s, -1)):
        degrees = person.angles[neighbour.angle]
        rest, turn = degrees[nearest_rows(np.array([rest_s, neighbour.turn_s]), times)]
        follows_on = abs(times[edge] - rest_s) < 2 * neighbour.duration_s
        if follows_on and (degrees[edge] - rest) * (turn - rest) > _MIN_PARTIAL_FRACTION * (turn - rest) ** 2:
            notes.append(f"The recording {verb} during another repetition, which is cut off too much to be counted.")
    return notes
