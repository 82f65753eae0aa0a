"""Counts the repetitions of any exercise, and measures their range of motion."""

from collections.abc import Sequence

import numpy as np

from kinetrace.analysis.measures.cycles import find_cycles
from kinetrace.analysis.measures.gait import walk_time_span
from kinetrace.analysis.measures.intervals import PELVIS_JOINTS, MotionInterval, split_into_intervals
from kinetrace.analysis.measures.jumps import find_jumps
from kinetrace.analysis.measures.pedalling import find_pedalling, pedalling_span, without_pedalling
from kinetrace.analysis.measures.pose_features import FEATURE_RATE_HZ, compute_pose_features
from kinetrace.analysis.measures.results import GaitStep, Jump, Repetition
from kinetrace.analysis.measures.sets import SetCycle, add_jump_sets, group_into_sets
from kinetrace.analysis.measures.tempo import find_walks_at_any_tempo
from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.initial_pose import rotations_from_positions
from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.geometry import quaternion_from_rotation
from kinetrace.core.motion import Angles, Motion, State
from kinetrace.core.skeleton import other_side
from kinetrace.core.time_series import interpolate

_MIN_TRAVEL_SPEED_M_S = 0.5  # For a standard adult.
_SPEED_SMOOTHING_S = 1.0
_MIN_CYCLE_FRAMES = 2.5  # In slow video, the error of a single frame makes a cycle of two.
# These angles wrap around, or change a lot for a small movement of a nearly straight limb.
_UNSTABLE_ANGLES = ("pelvis_rotation", "shoulder_plane", "shoulder_rotation", "hip_rotation")
_MIN_SEEN_FRACTION = 0.7  # A range of motion needs the angle in this fraction of a repetition's frames.
_MAX_STEP_DEG, _MAX_SPEED_DEG_S = 45, 1200  # No real joint exceeds both of these between two frames.


def find_repetitions(motion: Motion, angles: Angles | None = None, ranges: bool = True) -> tuple[Repetition, ...]:
    """Finds the repetitions in a motion, which needs only joint positions.

    Args:
        angles: the motion's joint angles. If they are needed and not given, they are estimated.
        ranges: whether to find each set's main angle and its range of motion.
    """
    sets = []
    for interval in split_into_intervals(motion):
        on_foot = without_pedalling(interval)
        walks = [walk for part in on_foot for walk in find_walks_at_any_tempo(part).walks]
        sets += find_sets(interval, walks, [jump for part in on_foot for jump in find_jumps(part, walks).jumps])
    if ranges:
        return measure_repetitions(sets, motion, angles)
    return tuple(
        Repetition(number, *cycle.times, "", None) for number, cycles in enumerate(sets, start=1) for cycle in cycles
    )


def find_sets(
    interval: MotionInterval, walks: Sequence[tuple[GaitStep, ...]], jumps: Sequence[Jump]
) -> list[list[SetCycle]]:
    """Finds the sets of repetitions in one interval. Walking and running are not counted as exercises."""
    features = compute_pose_features(interval)

    def mask_of(spans: list[tuple[float, float]]) -> np.ndarray:
        mask = np.zeros(len(features.times), bool)
        for first, last in np.searchsorted(features.times, np.reshape(spans, (-1, 2))).tolist():
            mask[first:last] = True
        return mask

    velocity = interval.derivative(np.nan_to_num(interval.mean_position(*PELVIS_JOINTS)[:, :2]), _SPEED_SMOOTHING_S)
    speed = interpolate(features.times, interval.times, np.linalg.norm(velocity, axis=1))
    flights = [(jump.takeoff_s, jump.landing_s) for jump in jumps]
    near_flight = mask_of([(takeoff - 0.5, landing + 0.5) for takeoff, landing in flights])
    travelling = (speed > _MIN_TRAVEL_SPEED_M_S * interval.body_scale) & ~near_flight
    bouts = find_pedalling(interval)
    moving = travelling | mask_of([walk_time_span(walk, lead_steps=0.5) for walk in walks])
    moving |= mask_of([pedalling_span(bout) for bout in bouts])

    min_samples = _MIN_CYCLE_FRAMES * interval.source_period * FEATURE_RATE_HZ
    cycles = [c for c in find_cycles(features, ~moving, mask_of(flights)) if c.end - c.start >= min_samples]
    sets = group_into_sets(features, cycles, moving) + [[SetCycle(times, False) for times in bout] for bout in bouts]
    return add_jump_sets(sorted(sets, key=lambda cycles: cycles[0].times), jumps)


def measure_repetitions(
    sets: Sequence[list[SetCycle]], motion: Motion, angles: Angles | None
) -> tuple[Repetition, ...]:
    """Measures each cycle by the angle that moves most in its set. A mirrored cycle uses the other side's angle."""
    if not sets:
        return ()
    angles = angles or estimate_angles(motion)
    stable = np.array([not name.endswith(_UNSTABLE_ANGLES) for name in angles.names])
    mirror_order = [angles.names.index(other_side(name)) for name in angles.names]
    repetitions = []
    for number, cycles in enumerate(sets, start=1):
        columns = np.array([mirror_order if cycle.mirrored else range(len(mirror_order)) for cycle in cycles])
        ranges = np.array([_angle_ranges(motion.times, angles, cycle) for cycle in cycles])
        ranges = np.take_along_axis(ranges, columns, 1)
        main = int(np.argmax(np.nan_to_num(ranges).sum(axis=0) * stable))
        for cycle, column, degrees in zip(cycles, columns[:, main], ranges[:, main].tolist(), strict=True):
            range_deg = None if np.isnan(degrees) else degrees
            repetitions.append(Repetition(number, *cycle.times, angles.names[column], range_deg))
    return tuple(repetitions)


def _angle_ranges(times: np.ndarray, angles: Angles, cycle: SetCycle) -> np.ndarray:
    """(A,) ranges of motion in degrees; NaN for an angle that is too often unseen, or that flips in gimbal lock."""
    first, last = np.searchsorted(times, cycle.times[::2]).tolist()
    rows = slice(max(first - 1, 0), last + 1)
    degrees = angles.degrees[rows]
    seen = np.mean(~np.isnan(degrees), axis=0) >= _MIN_SEEN_FRACTION
    max_steps = np.maximum(_MAX_STEP_DEG, _MAX_SPEED_DEG_S * np.diff(times[rows]))
    flips = (np.abs(np.diff(degrees, axis=0)) > max_steps[:, None]).any(axis=0)
    return np.where(seen & ~flips, np.fmax.reduce(degrees) - np.fmin.reduce(degrees), np.nan)


def estimate_angles(motion: Motion) -> Angles:
    if motion.rotations is not None:
        return joint_angles(motion, foot_roll=False)
    rotations = quaternion_from_rotation(rotations_from_positions(motion.positions, standard_offsets()))
    states = np.where(np.isnan(motion.positions).any(axis=-1), State.UNSEEN, State.MEASURED).astype(np.uint8)
    states[:, motion.skeleton.index("spine")] = State.MEASURED  # The hips and shoulders define the trunk well enough.
    posed = Motion(motion.skeleton, motion.frames, motion.times, motion.positions, states, motion.origin, rotations)
    return joint_angles(posed, foot_roll=False)
