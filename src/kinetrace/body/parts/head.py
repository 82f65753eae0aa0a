"""The head's own rotation, from the face's keypoints."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.model.swing_twist import decompose_swing_twist
from kinetrace.body.parts.signals import PartFitConfig, blend_weights, smooth_and_fill, world_shapes
from kinetrace.core.capture import Person, View
from kinetrace.core.geometry import (
    nearest_rotation,
    quaternion_from_rotation,
    rotation_from_quaternion,
    rotation_from_vector,
    vector_from_rotation,
    zxy_angles,
)
from kinetrace.core.motion import Angles, State
from kinetrace.core.parts.skeletons import HEAD_ANGLE_NAMES
from kinetrace.core.parts.values import PartKeypoints, TrackedPart
from kinetrace.core.skeleton import BODY

# The landmarks that no expression moves, by their number among the 68: centimetres forward, left and up in the average
# face that the network was trained with, whose eyes look level.
_MIDLINE_CM = {27: (5.2, 0, 3.3), 30: (7.6, 0, -0.5), 33: (6.1, 0, -2.1)}
_PAIRS_CM = {
    (16, 0): (-2.0, 7.7, 2.4),
    (15, 1): (-2.4, 7.7, 0.7),
    (14, 2): (-2.4, 7.5, -1.0),
    (45, 36): (3.2, 4.4, 2.7),
    (42, 39): (3.8, 1.9, 2.6),
}
RIGID_FACE_CM = _MIDLINE_CM | {
    landmark: (forward, sign * left, up)
    for pair, (forward, left, up) in _PAIRS_CM.items()
    for landmark, sign in zip(pair, (1, -1), strict=True)
}
_THORAX, _NECK, _HEAD = BODY.indices(("thorax", "neck", "head"))


def attach_face(
    person: Person, tracks: Sequence[PartKeypoints], views: Sequence[View], config: PartFitConfig
) -> Person:
    """Adds `face`, turns the neck and the head of the motion to match, and measures `neck_rotation`.

    An IMU on the head is more accurate, so the motion and its angles stay as they are wherever there is one.
    """
    motion, angles = person.motion, person.angles
    assert motion.rotations is not None and angles is not None
    thorax, neck = rotation_from_quaternion(motion.rotations[:, [_THORAX, _NECK]]).swapaxes(0, 1)
    shapes = world_shapes(tracks, views, list(RIGID_FACE_CM), motion.times, config)
    has_body = (motion.states[:, BODY.indices(("head", "left_shoulder", "right_shoulder"))] != State.UNSEEN).all(axis=1)
    head = nearest_rotation(np.nan_to_num(shapes).swapaxes(1, 2) @ np.array(list(RIGID_FACE_CM.values())))
    relative = thorax.swapaxes(1, 2) @ head
    measured = np.isfinite(shapes).all(axis=(1, 2)) & has_body
    measured &= np.linalg.norm(vector_from_rotation(relative), axis=1) < np.radians(config.max_head_deg)
    degrees, states = np.full((len(shapes), 3), np.nan), np.zeros(len(shapes), np.uint8)
    if measured.any():
        relative, states = smooth_and_fill(relative, measured, motion, config)
        states[~has_body] = State.UNSEEN
        relative, seen = nearest_rotation(relative), states != State.UNSEEN
        # Rotation comes first, as for the pelvis, so that a nod is flexion whichever way the head is turned.
        rotation, bend, flexion = np.degrees(zxy_angles(relative[seen])).T
        degrees[seen] = np.column_stack([flexion, bend, rotation])

        free = np.ones(len(seen), bool) if motion.sensed is None else ~motion.sensed[:, _NECK]
        weights, head = (blend_weights(seen, motion, config) * free)[:, None], thorax @ relative
        twist = weights * decompose_swing_twist(neck, head, 2)[1][:, None] * [0, 0, 1]
        turn = weights * vector_from_rotation(neck.swapaxes(1, 2) @ head)
        rotations, body_degrees = motion.rotations.copy(), angles.degrees.copy()
        for joint, vectors in ((_NECK, twist), (_HEAD, turn)):
            rotations[:, joint] = quaternion_from_rotation(neck @ rotation_from_vector(vectors))
        body_degrees[free, angles.names.index("neck_rotation")] = degrees[free, 2]
        person = replace(
            person, motion=replace(motion, rotations=rotations), angles=replace(angles, degrees=body_degrees)
        )
    face = TrackedPart(tuple(tracks), motion.times, Angles(HEAD_ANGLE_NAMES, degrees), states[:, None])
    return replace(person, face=face)
