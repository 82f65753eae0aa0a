"""Forearm rotation, wrist angles and finger angles from the hands' keypoints, and the fingers' joints from those."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.angles import joint_angles
from kinetrace.body.model.hand import HAND_OFFSETS, MIRRORS, finger_angles, hand_offsets, palm_rotations
from kinetrace.body.model.swing_twist import decompose_swing_twist
from kinetrace.body.parts.signals import PartFitConfig, blend_weights, fade_weights, smooth_and_fill, world_shapes
from kinetrace.core.capture import Person, View
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import (
    nearest_rotation,
    quaternion_from_rotation,
    rotation_from_quaternion,
    rotation_from_vector,
    vector_from_rotation,
)
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import Angles, Motion, State
from kinetrace.core.parts.skeletons import FINGER_DOFS, HAND, HAND_ANGLE_NAMES, HANDS, RELAXED_FINGERS_DEG
from kinetrace.core.parts.values import PartKeypoints, TrackedPart
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.core.time_series import interpolate, true_runs

_PALM = HAND.indices(("wrist", "index_mcp", "middle_mcp", "ring_mcp", "pinky_mcp"))
_PALM_TEMPLATE = HAND_OFFSETS[_PALM] - HAND_OFFSETS[_PALM].mean(axis=0)


def attach_hands(
    person: Person, tracks: Sequence[PartKeypoints], views: Sequence[View], config: PartFitConfig
) -> Person:
    """Adds `hands`, turns the forearms and the wrists of the motion to match, and measures `elbow_pronation`."""
    assert person.angles is not None
    motion, columns, states = person.motion, [], []
    for side in SIDES:
        joints = HANDS.indices(f"{side}_{joint}" for joint in HAND.joints)
        shapes = world_shapes(tracks, views, joints, motion.times, config)
        motion, degrees, own_states = _fit_hand(motion, side, shapes, config)
        columns.append(degrees)
        states.append(own_states)
    hands = TrackedPart(tuple(tracks), motion.times, Angles(HAND_ANGLE_NAMES, np.hstack(columns)), np.transpose(states))

    known = np.zeros(motion.states.shape, bool)
    known[:, BODY.indices(both_sides("elbow"))] = hands.states != State.UNSEEN
    names, degrees = both_sides("elbow_pronation"), person.angles.degrees.copy()
    measured = joint_angles(motion, seen_twists=known)
    for name in names:
        degrees[:, measured.names.index(name)] = measured[name]
    return replace(person, motion=motion, angles=replace(person.angles, degrees=degrees), hands=hands)


def _fit_hand(
    motion: Motion, side: str, shapes: np.ndarray, config: PartFitConfig
) -> tuple[Motion, np.ndarray, np.ndarray]:
    """Returns the motion with this hand turned, the hand's (T, 23) degrees and its (T,) states."""
    assert motion.rotations is not None and motion.offsets is not None
    elbow, wrist, hand = BODY.indices(f"{side}_{joint}" for joint in ("elbow", "wrist", "hand"))
    forearm, fitted_palm = rotation_from_quaternion(motion.rotations[:, [elbow, wrist]]).swapaxes(0, 1)
    has_forearm, mirror = (motion.states[:, [elbow, wrist]] != State.UNSEEN).all(axis=1), MIRRORS[side]
    measured, shapes = np.isfinite(shapes).all(axis=(1, 2)) & has_forearm, np.nan_to_num(shapes)
    palm = nearest_rotation(shapes[:, _PALM].swapaxes(1, 2) @ (_PALM_TEMPLATE * mirror))
    measured &= (palm[..., 2] * forearm[..., 2]).sum(axis=1) > np.cos(np.radians(config.max_wrist_deg))
    if not measured.any():
        return motion, np.full((len(shapes), 2 + len(FINGER_DOFS)), np.nan), np.zeros(len(shapes), np.uint8)

    # Smoothing is in the frames of the palm and the forearm, where a fast arm leaves the signals slow.
    local_shapes, _ = smooth_and_fill(shapes @ palm * mirror, measured, motion, config)
    relative, states = smooth_and_fill(forearm.swapaxes(1, 2) @ palm, measured, motion, config)
    states[~has_forearm] = State.UNSEEN
    relative, seen = nearest_rotation(relative), states != State.UNSEEN
    twist = decompose_swing_twist(np.eye(3), relative, 2)[1]
    swing = vector_from_rotation(_about_z(-twist) @ relative)
    wrist_angles = -np.degrees(swing[:, :2]) * (mirror[1], 1)
    degrees = np.where(seen[:, None], np.hstack([wrist_angles, finger_angles(local_shapes)]), np.nan)

    weights = blend_weights(seen, motion, config)[:, None]
    twist = weights[:, 0] * _unwrap_runs(twist, weights[:, 0] > 0)
    swing = weights * swing + (1 - weights) * vector_from_rotation(forearm.swapaxes(1, 2) @ fitted_palm)
    turned = forearm @ _about_z(twist)
    palm = turned @ rotation_from_vector(swing)
    if motion.sensed is not None:  # an IMU measures the forearm's rotation better
        turned = np.where(motion.sensed[:, elbow, None, None], forearm, turned)
    rotations, positions, body_states = motion.rotations.copy(), motion.positions.copy(), motion.states.copy()
    rotations[:, [elbow, wrist, hand]] = quaternion_from_rotation(np.stack([turned, palm, palm], axis=1))
    body_states[:, hand] = np.maximum(body_states[:, hand], np.minimum(states, body_states[:, wrist]))
    has_hand = (body_states[:, [wrist, hand]] != State.UNSEEN).all(axis=1)
    positions[has_hand, hand] = (positions[:, wrist] + palm @ motion.offsets[hand])[has_hand]
    return replace(motion, rotations=rotations, positions=positions, states=body_states), degrees, states


def _unwrap_runs(radians: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Makes each run of `used` rows continuous and near zero, so that scaling it down causes no jump."""
    result = radians.copy()
    for rows in true_runs(used):
        run = np.unwrap(radians[rows])
        result[rows] = run - np.round(np.median(run) / (2 * np.pi)) * 2 * np.pi
    return result


def _about_z(radians: np.ndarray) -> np.ndarray:
    return rotation_from_vector(radians[:, None] * [0, 0, 1])


def hand_motion(person: Person) -> Motion:
    """The joints of `HANDS` in the world, at the rows of the person's motion. Raises InputError without `hands`."""
    motion, hands = person.motion, person.hands
    if hands is None or motion.rotations is None or motion.offsets is None:
        raise InputError(f"Person {person.id} has no hands. Capture the video with `hands=True`.")
    positions = []
    for side in SIDES:
        wrist, degrees = BODY.index(f"{side}_wrist"), _finger_columns(hands, side)
        local = forward_kinematics(
            HAND, hand_offsets(motion.offsets, side), palm_rotations(np.nan_to_num(degrees), side)
        )
        to_world = rotation_from_quaternion(motion.rotations[:, wrist]).swapaxes(1, 2)
        positions.append(motion.positions[:, wrist, None] + local @ to_world)
    states = hands.states.repeat(len(HAND), axis=1)
    joints = np.where(states[..., None] == State.UNSEEN, np.nan, np.hstack(positions))
    return Motion(HANDS, motion.frames, motion.times, joints, states, motion.origin, cuts=motion.cuts)


def animated_fingers(hands: TrackedPart, times: np.ndarray) -> np.ndarray:
    """(N, 2, 21) finger angles at these times, for formats that have no missing value. An unseen hand relaxes."""
    result = np.tile(RELAXED_FINGERS_DEG, (len(times), len(SIDES), 1))
    for column, side in enumerate(SIDES):
        if (seen := hands.states[:, column] != State.UNSEEN).any():
            measured = interpolate(times, hands.times[seen], _finger_columns(hands, side)[seen])
            weights = fade_weights(times, hands.times[seen], PartFitConfig())[:, None]
            result[:, column] += weights * (measured - RELAXED_FINGERS_DEG)
    return result


def _finger_columns(hands: TrackedPart, side: str) -> np.ndarray:
    return np.column_stack([hands.angles[f"{side}_{name}"] for name in FINGER_DOFS])
