"""Recognises pedalling, and counts its revolutions.

The feet alternate as they do in gait, and each half of a revolution mirrors the other, so pedalling would otherwise
pass for steps, or for an exercise that is done on each side in turn.
"""

from itertools import pairwise

import numpy as np

from kinetrace.analysis.measures.intervals import CHEST_JOINTS, PELVIS_JOINTS, MotionInterval
from kinetrace.analysis.measures.signals import find_prominent_peaks
from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.core.time_series import true_runs

Revolution = tuple[float, float, float]  # seconds: the leg is extended, flexed and extended again

_SMOOTHING_S = 0.04
_MIN_THIGH_RANGE_DEG = 18.0  # Cranks of 170 mm give about 45°. The rest allows for a revolution that is cut off.
_DURATION_RANGE_S = 0.3, 12.0
_MAX_DURATION_RATIO = 1.7  # Between one revolution and the next.
_MIN_REVOLUTIONS = 4
# On a saddle the hip never extends, whereas it does in every step, even on stairs.
_MIN_HIP_FLEXION_DEG = 28.0
# The ankle's path about the hip. It is a line in marching or a leg press, and a flat loop in a crouched walk.
_MIN_ROUNDNESS = 0.5  # The area that it encloses, relative to that of a circle with the same RMS radius.
_RADIUS_RANGE_M = 0.06, 0.24  # For a standard adult.
_MAX_THIGH_CORRELATION = -0.3  # The legs alternate.


def find_pedalling(interval: MotionInterval) -> list[list[Revolution]]:
    """The revolutions of each bout, timed by the leg that shows more of them."""
    if not all(interval.any_seen(joint).any() for joint in both_sides("hip")):
        return []
    pelvis = interval.mean_position(*PELVIS_JOINTS)
    up = np.nan_to_num(unit_vector(interval.mean_position(*CHEST_JOINTS) - pelvis))
    trunk = frame_from_axes(interval.mean_position("left_hip") - interval.mean_position("right_hip"), up)

    def sagittal(side: str, part: str) -> np.ndarray:
        """(T,) metres from the hip, as complex numbers: down the trunk's axis, plus forwards times i."""
        offset = interval.mean_position(f"{side}_{part}") - interval.mean_position(f"{side}_hip")
        forward, _, upward = interval.smooth(np.nan_to_num(offset[:, None] @ trunk)[:, 0], _SMOOTHING_S).T
        return -upward + 1j * forward

    flexions = [np.angle(sagittal(side, "knee"), deg=True) for side in SIDES]
    bouts = [
        bout
        for side, flexion, other in zip(SIDES, flexions, flexions[::-1], strict=True)
        for bout in _find_bouts(interval, flexion, other, sagittal(side, "ankle"))
    ]
    chosen: list[list[Revolution]] = []
    for bout in sorted(bouts, key=lambda bout: (-len(bout), bout[0][0] - bout[-1][2])):
        if not any(bout[0][0] < other[-1][2] and other[0][0] < bout[-1][2] for other in chosen):
            chosen.append(bout)
    return sorted(chosen)


def pedalling_span(bout: list[Revolution]) -> tuple[float, float]:
    """A bout's start and end in seconds, with the part of a revolution that may precede or follow it."""
    period = (bout[-1][2] - bout[0][0]) / len(bout)
    return bout[0][0] - period, bout[-1][2] + period


def without_pedalling(interval: MotionInterval) -> list[MotionInterval]:
    """The parts of an interval in which steps and jumps are possible."""
    on_foot = np.ones(len(interval.times), bool)
    for bout in find_pedalling(interval):
        on_foot[slice(*np.searchsorted(interval.times, pedalling_span(bout)))] = False
    return [interval] if on_foot.all() else interval.split(on_foot)


def _find_bouts(
    interval: MotionInterval, flexion: np.ndarray, other_flexion: np.ndarray, ankle: np.ndarray
) -> list[list[Revolution]]:
    """From one leg's (T,) hip flexion in degrees, the other leg's, and this leg's (T,) complex ankle position."""
    cycles = np.array(find_prominent_peaks(flexion, _MIN_THIGH_RANGE_DEG), int).reshape(-1, 3)
    durations = np.ptp(cycles, axis=1) * interval.period
    seated = flexion[cycles[:, ::2]].max(axis=1) > _MIN_HIP_FLEXION_DEG
    plausible = seated & (durations >= _DURATION_RANGE_S[0]) & (durations <= _DURATION_RANGE_S[1])
    bouts = []
    for run in true_runs(plausible):
        changes = np.flatnonzero(np.abs(np.diff(np.log(durations[run]))) > np.log(_MAX_DURATION_RATIO)) + 1
        for first, last in pairwise([0, *changes.tolist(), run.stop - run.start]):
            bout = cycles[run][first:last]
            spans = [slice(start, end + 1) for start, _, end in bout.tolist()]
            if len(bout) >= _MIN_REVOLUTIONS and _turns_a_crank([ankle[span] for span in spans], interval.body_scale):
                whole = slice(spans[0].start, spans[-1].stop)
                if _alternate(flexion[whole], other_flexion[whole]):
                    bouts.append([(start, turn, end) for start, turn, end in interval.times[bout].tolist()])
    return bouts


def _turns_a_crank(loops: list[np.ndarray], body_scale: float) -> bool:
    """Whether the ankle's complex paths, one for each revolution, are about circles of a crank's size."""
    centred = [loop - loop.mean() for loop in loops]
    radii = np.array([np.sqrt(np.mean(np.abs(loop) ** 2)) for loop in centred])
    areas = np.array([np.sum((loop.conj() * np.roll(loop, -1)).imag) / 2 for loop in centred])
    roundness = abs(np.median(areas / (np.pi * np.maximum(radii, 1e-6) ** 2)))
    return bool(roundness > _MIN_ROUNDNESS and _RADIUS_RANGE_M[0] < np.median(radii) / body_scale < _RADIUS_RANGE_M[1])


def _alternate(flexion: np.ndarray, other: np.ndarray) -> bool:
    """An unseen leg, whose flexion is constant, is taken to alternate."""
    return bool(np.ptp(other) == 0 or np.corrcoef(flexion, other)[0, 1] < _MAX_THIGH_CORRELATION)
