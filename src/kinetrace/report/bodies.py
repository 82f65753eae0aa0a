"""A person's 3D motion and 2D keypoints, as the scripts take them."""

from kinetrace.core.capture import Person
from kinetrace.core.keypoints import CONFIDENT, Keypoints
from kinetrace.core.motion import Motion
from kinetrace.report.colours import colour_of
from kinetrace.report.packing import MICROSECOND, Json, packed

_METRES, _PIXELS = 0.001, 0.25


def body_data(motion: Motion) -> Json:
    skeleton = motion.skeleton
    return {
        "joints": skeleton.joints,
        "parents": skeleton.parents,
        "times": packed(motion.times, MICROSECOND),
        "positions": packed(motion.positions, _METRES),
        "states": packed(motion.states, 1),
        "contacts": None if motion.contacts is None else packed(motion.contacts, 1),
    }


def track_data(person: Person, view: int) -> Json:
    keypoints = person.views[view]
    joints = _drawn_joints(keypoints)
    kept = keypoints.skeleton.indices(joints)
    return {
        "id": person.id,
        "colour": colour_of(person.id),
        "joints": joints,
        "bones": [[joints.index(joint) for joint in bone] for bone in keypoints.skeleton.bones],
        "frames": packed(keypoints.frames, 1),
        "points": packed(keypoints.points[:, kept], _PIXELS),
        "sure": packed(keypoints.confidence[:, kept] >= CONFIDENT, 1),
    }


def _drawn_joints(keypoints: Keypoints) -> list[str]:
    """Those at the end of a bone; all of them where a file named no bones."""
    ends = {joint for bone in keypoints.skeleton.bones for joint in bone}
    return [joint for joint in keypoints.skeleton.joints if joint in ends or not ends]
