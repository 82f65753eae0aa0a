"""The standard deviation (SD) of the angles of the hands and the head.

The networks state no uncertainty, so each kind of angle has one SD. It is the root mean square difference between
cameras that film the same seated person, over the square root of two. An error that all cameras share is not in it.
"""

from dataclasses import replace

import numpy as np

from kinetrace.core.capture import Person
from kinetrace.core.parts.values import TrackedPart
from kinetrace.core.skeleton import BODY, SIDES

_WRIST_SD_DEG, _HEAD_SD_DEG, _FINGER_SD_DEG, _FOREARM_SD_DEG = 15.0, 8.0, 20.0, 18.0
# The body's angles that a part measures: the joint whose IMU would do so instead, and the SD without one.
_BODY_ANGLES = {f"{side}_elbow_pronation": (f"{side}_elbow", _FOREARM_SD_DEG) for side in SIDES}
_BODY_ANGLES["neck_rotation"] = "neck", _HEAD_SD_DEG


def add_part_uncertainty(person: Person) -> Person:
    """Adds `sd` to the angles of the hands and the face, and raises that of the body's angles which they measure."""
    angles, sensed = person.angles, person.motion.sensed
    if angles is not None and angles.sd is not None:
        sd = angles.sd.copy()
        for name, (joint, least) in _BODY_ANGLES.items():
            rows, column = slice(None) if sensed is None else ~sensed[:, BODY.index(joint)], angles.names.index(name)
            sd[rows, column] = np.maximum(sd[rows, column], least)
        angles = replace(angles, sd=sd)
    hands, face = (part and _with_sd(part) for part in (person.hands, person.face))
    return replace(person, angles=angles, hands=hands, face=face)


def _with_sd(part: TrackedPart) -> TrackedPart:
    angles = part.angles
    sd = [_WRIST_SD_DEG if "wrist" in name else _HEAD_SD_DEG if "head" in name else _FINGER_SD_DEG for name in angles]
    return replace(part, angles=replace(angles, sd=np.where(np.isnan(angles.degrees), np.nan, sd)))
