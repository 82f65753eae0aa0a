"""Repetitions of any exercise, with their range and tempo."""

from collections.abc import Sequence

import numpy as np

from kinetrace.analysis.measures.cycles import find_cycles
from kinetrace.analysis.measures.gait import find_walks, walk_time_span
from kinetrace.analysis.measures.intervals import MotionInterval, split_into_intervals
from kinetrace.analysis.measures.jumps import find_jumps
from kinetrace.analysis.measures.pose_features import compute_pose_features
from kinetrace.analysis.measures.results import GaitStep, Jump, Repetition
from kinetrace.analysis.measures.sets import SetCycle, add_jump_sets, group_into_sets
from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.initial_pose import rotations_from_positions
from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.geometry import quaternion_from_rotation
from kinetrace.core.motion import Angles, Motion, State
from kinetrace.core.skeleton import both_sides, other_side
from kinetrace.core.time_series import interpolate

_MIN_TRAVEL_SPEED_M_S, _SPEED_SMOOTHING_S = (
    0.5,
    1.0,
)  # m/s for a standard adult, and the reach over which that is averaged
# These wrap round, or swing widely for a small movement of a limb that is nearly straight.
_UNSTABLE_ANGLES = ("pelvis_rotation", "shoulder_plane", "shoulder_rotation", "hip_rotation")
_MIN_SEEN_FRACTION = 0.7  # of a repetition's frames, for its range
_MAX_STEP_DEG, _MAX_SPEED_DEG_S = 45, 1200  # no joint moves both this far and this fast between frames


def find_repetitions(motion: Motion, angles: Angles | None = None, ranges: bool = True) -> tuple[Repetition, ...]:
    """Of a fitted motion or of bare positions. Without `angles`, any `ranges` are read from the motion itself."""
    sets = []
    for stretch in split_into_intervals(motion):
        walks = find_walks(stretch)
        sets += find_sets(stretch, walks, find_jumps(stretch, walks))
    if ranges:
        return measure_repetitions(sets, motion, angles)
    return tuple(Repetition(n, *cycle.times, "", None) for n, cycles in enumerate(sets, start=1) for cycle in cycles)


def find_sets(
    stretch: MotionInterval, walks: Sequence[tuple[GaitStep, ...]], jumps: Sequence[Jump]
) -> list[list[SetCycle]]:
    """Going somewhere on foot is no exercise, and is left out."""
    postures = compute_pose_features(stretch)

    def during(spans: list[tuple[float, float]]) -> np.ndarray:
        flags = np.zeros(len(postures.times), bool)
        for first, last in np.searchsorted(postures.times, np.reshape(spans, (-1, 2))).tolist():
            flags[first:last] = True
        return flags

    velocity = stretch.derivative(
        np.nan_to_num(stretch.mean_position("pelvis", *both_sides("hip"))[:, :2]), _SPEED_SMOOTHING_S
    )
    speed = interpolate(postures.times, stretch.times, np.linalg.norm(velocity, axis=1))
    flights = [(jump.takeoff_s, jump.landing_s) for jump in jumps]
    travelling = (speed > _MIN_TRAVEL_SPEED_M_S * stretch.body_scale) & ~during(
        [(start - 0.5, end + 0.5) for start, end in flights]
    )
    walking = during([walk_time_span(walk, lead_steps=0.5) for walk in walks])

    away = travelling | walking
    return add_jump_sets(group_into_sets(postures, find_cycles(postures, ~away, during(flights)), away), jumps)


def measure_repetitions(
    sets: Sequence[list[SetCycle]], motion: Motion, angles: Angles | None
) -> tuple[Repetition, ...]:
    """Each set's cycles, by the angle that moves most in it. On the other side of the body that is its mirror image."""
    if not sets:
        return ()
    angles = angles or _estimate_angles(motion)
    steady = np.array([not name.endswith(_UNSTABLE_ANGLES) for name in angles.names])
    opposite = [angles.names.index(other_side(name)) for name in angles.names]
    repetitions = []
    for number, cycles in enumerate(sets, start=1):
        columns = np.array([opposite if cycle.mirrored else range(len(opposite)) for cycle in cycles])
        ranges = np.take_along_axis(
            np.array([_angle_ranges(motion.times, angles, cycle) for cycle in cycles]), columns, 1
        )
        leading = int(np.argmax(np.nan_to_num(ranges).sum(axis=0) * steady))
        for cycle, column, degrees in zip(cycles, columns[:, leading], ranges[:, leading].tolist(), strict=True):
            range_deg = None if np.isnan(degrees) else degrees
            repetitions.append(Repetition(number, *cycle.times, angles.names[column], range_deg))
    return tuple(repetitions)


def _angle_ranges(times: np.ndarray, angles: Angles, cycle: SetCycle) -> np.ndarray:
    """(A,) degrees; NaN for an angle that was not seen for most of the cycle, or that flips in gimbal lock."""
    first, last = np.searchsorted(times, cycle.times[::2]).tolist()
    rows = slice(max(first - 1, 0), last + 1)
    degrees = angles.degrees[rows]
    seen = np.mean(~np.isnan(degrees), axis=0) >= _MIN_SEEN_FRACTION
    leaps = (
        np.abs(np.diff(degrees, axis=0)) > np.maximum(_MAX_STEP_DEG, _MAX_SPEED_DEG_S * np.diff(times[rows]))[:, None]
    )
    return np.where(seen & ~leaps.any(axis=0), np.fmax.reduce(degrees) - np.fmin.reduce(degrees), np.nan)


def _estimate_angles(motion: Motion) -> Angles:
    if motion.rotations is not None:
        return joint_angles(motion, foot_roll=False)
    rotations = quaternion_from_rotation(rotations_from_positions(motion.positions, standard_offsets()))
    states = np.where(np.isnan(motion.positions).any(axis=-1), State.UNSEEN, State.MEASURED).astype(np.uint8)
    states[:, motion.skeleton.index("spine")] = State.MEASURED  # hips and shoulders show the trunk well enough
    guessed = Motion(motion.skeleton, motion.frames, motion.times, motion.positions, states, motion.origin, rotations)
    return joint_angles(guessed, foot_roll=False)
