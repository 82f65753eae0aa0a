"""Synthetic exercises, gait, jumps and falls, whose measures are known exactly."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from kinetrace.analysis.measures.measure import measure
from kinetrace.core.capture import Person
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from support.fitted_motions import motion_from_angles

GRAVITY = 9.81
LEG_JOINTS = both_sides("hip", "knee", "ankle", "heel", "toe")
# The (start, seconds) of ten repetitions at an uneven tempo, which fit in 28 s.
UNEVEN_SPANS = [(1, 2), (3, 1.5), (5, 3), (8, 2), (14, 1.2), (15.5, 2.4), (18, 2), (20, 2), (23, 1.6), (25, 2)]


def frame_times(seconds, rate=30):
    return np.arange(round(seconds * rate)) / rate


def measure_motion(motion):
    return measure(Person(1, (), motion))


def unfitted_motion(positions, times):
    return Motion.from_joints(
        dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True)), np.arange(len(times)), times
    )


def transform_motion(motion, heading=0.0, scale=1.0, noise=0.0):
    rotation = rotation_from_vector(np.array([0, 0, heading]))
    jitter = np.random.default_rng(0).normal(0, noise, motion.positions.shape)
    return unfitted_motion(scale * motion.positions @ rotation.T + [3, -2, 0] + jitter, motion.times)


def drop_joints(motion, joints=BODY.joints, first=-np.inf, last=np.inf):
    positions = motion.positions.copy()
    positions[np.ix_((motion.times >= first) & (motion.times <= last), BODY.indices(joints))] = np.nan
    return unfitted_motion(positions, motion.times)


def pulses(times, spans, depths=None):
    """A signal that is 0 at rest, and rises smoothly to its depth and back within each (start, seconds) span."""
    depths = depths or [1] * len(spans)
    phases = [np.clip((times - start) / seconds, 0, 1) for start, seconds in spans]
    return sum(depth * np.sin(np.pi * phase) ** 2 for phase, depth in zip(phases, depths, strict=True))


def exercise_motion(times, squat=0.0, left_curl=0.0, right_curl=0.0, reach=0.0, lean=0.0):
    """Each movement runs from 0 to 1. A full squat bends the knees by 100 degrees, and a curl the elbow by 120."""
    degrees = {"pelvis": ("Y", 20 * squat), "spine": ("Y", 40 * lean)}
    for side, sign, curl in (("left", 1, left_curl), ("right", -1, right_curl)):
        degrees |= {
            f"{side}_hip": ("Y", -85 * squat),
            f"{side}_knee": ("Y", 100 * squat),
            f"{side}_ankle": ("Y", -35 * squat),
            f"{side}_shoulder": ("X", sign * (10 + 130 * reach)),
            f"{side}_elbow": ("Y", -10 - 120 * curl),
        }
    motion = motion_from_angles(times, degrees)
    feet = motion.positions[:, BODY.indices(both_sides("toe"))].mean(axis=1, keepdims=True)
    return replace(motion, positions=motion.positions - feet + [0, 0, 0.02])


def uneven_squats(rate=30):
    times = frame_times(28, rate)
    return exercise_motion(times, squat=pulses(times, UNEVEN_SPANS))


def standing_positions(times):
    return exercise_motion(times).positions


def gait_motion(times, step_s=0.55, lengths=(0.7, 0.7), stance=0.6, belt=False, radius=None):
    """The left foot strikes at even multiples of `step_s`, `lengths[0]` ahead. `stance` < 0.5 is a run."""
    stride, positions = sum(lengths), standing_positions(times) - [0, 0, 0.08]
    travelled = stride * times / (2 * step_s)
    positions[..., 0] += travelled[:, None]
    positions[..., 2] += 0.0 if stance >= 0.5 else _bounce(times, step_s, 2 * stance * step_s)[:, None]
    for side, delay, offset in zip(SIDES, (0, 0.5), (0, lengths[1]), strict=True):
        strides, phase = np.divmod(times / (2 * step_s) - delay, 1)
        swing = np.clip((phase - stance) / (1 - stance), 0, 1)
        eased = swing - 0.7 * np.sin(2 * np.pi * swing) / (2 * np.pi)
        foot = BODY.indices(f"{side}_{part}" for part in ("ankle", "heel", "toe"))
        positions[:, foot] = standing_positions(times[:1])[:, foot]
        positions[:, foot, 0] += (stride * (strides + eased + stance / 2) + offset)[:, None]
        positions[:, foot, 2] += 0.15 * np.sin(np.pi * swing)[:, None]
        hip, knee = BODY.indices((f"{side}_hip", f"{side}_knee"))
        middle = (positions[:, hip] + positions[:, foot[0]]) / 2
        positions[:, knee] = middle + np.array([0.1, 0, 0])
    positions[..., 0] -= belt * travelled[:, None]
    if radius:
        angles, radii = positions[..., 0] / radius, radius - positions[..., 1]
        positions[..., 0], positions[..., 1] = radii * np.sin(angles), -radii * np.cos(angles)
    return unfitted_motion(positions, times)


def _bounce(times, step_s, contact_s):
    """A runner's vertical oscillation, with free fall between contacts."""
    since, flight_s = times % step_s, step_s - contact_s
    airborne = GRAVITY / 2 * (since - contact_s) * (step_s - since)
    return np.where(since > contact_s, airborne, -GRAVITY * flight_s / 2 * since * (1 - since / contact_s))


def jump_motion(times, height, takeoff=1.0, onto=0.0):
    """Returns a jump that rises by `height` and lands `onto` metres higher, and its flight time."""
    upwards, downwards = np.sqrt(2 * GRAVITY * height), np.sqrt(2 * GRAVITY * (height - onto))
    flight_s, since = (upwards + downwards) / GRAVITY, times - takeoff
    airborne_s = np.clip(since, 0, flight_s)
    positions = (
        standing_positions(times) + np.outer(upwards * airborne_s - GRAVITY / 2 * airborne_s**2, [0, 0, 1])[:, None]
    )
    # The legs extend and flex, so that the body's velocity is continuous.
    before, after = np.maximum(-since, 0), np.maximum(since - flight_s, 0)
    crouch = upwards * before * np.exp(-((before / 0.2) ** 2)) + downwards * after * np.exp(-((after / 0.2) ** 2))
    above = [index for index, joint in enumerate(BODY.joints) if not joint.endswith(("ankle", "heel", "toe"))]
    positions[:, above, 2] -= crouch[:, None]
    return unfitted_motion(positions, times), flight_s


def drop_jump_positions(times, box, height, contact_s=0.3, step_off=1.2):
    """(T, J, 3) positions of a drop jump. With no box, it is a jump whose countermovement takes `contact_s`.

    The knees flex to lower the body below standing height, so bone lengths stay constant.
    """
    down, up = np.sqrt(2 * GRAVITY * np.array([box, height]))
    events = step_off + np.cumsum([0, max(down / GRAVITY, 1e-6), contact_s, 2 * up / GRAVITY, 0.5])
    rise = CubicHermiteSpline(events, [box, 0, 0, 0, 0], [0, -down, up, -up, 0])(times.clip(*events[[0, -1]]))
    squats = np.linspace(0, 1.2, 50)
    pelvis = exercise_motion(squats, squats).positions[:, 0, 2]
    positions = exercise_motion(times, np.interp(-rise, pelvis[0] - pelvis, squats)).positions
    return positions + np.column_stack([times.clip(*events[:2]) - events[1], 0 * times, rise.clip(0)])[:, None]


def fall_motion(times, seconds, start=1.0):
    """An accelerating forward fall about the toes, which ends flat on the floor after `seconds`."""
    angles = np.pi / 2 * np.clip((times - start) / seconds, 0, 1) ** 2
    return unfitted_motion(
        standing_positions(times) @ rotation_from_vector(np.outer(angles, [0, 1, 0])).swapaxes(1, 2), times
    )
