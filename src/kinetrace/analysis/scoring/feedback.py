"""Describes the difference between two poses in a coach's terms, such as "left knee 20° more bent"."""

import numpy as np

from kinetrace.analysis.scoring.bones import BONE_NAMES, BONES, angular_deviation, body_heading, rotate_about_vertical

_HINGE_OF_BONE = {"upper_arm": "elbow", "forearm": "elbow", "thigh": "knee", "shin": "knee"}
_BONES_OF_HINGE = {"elbow": ("upper_arm", "forearm"), "knee": ("thigh", "shin")}
# A deviation is described as a joint's flexion, or as a turn of the body, if that explains this fraction of it.
_MIN_EXPLAINED_FRACTION = 0.7
_LEAN_PHRASES = (("further forward", "further back"), ("further to the left", "further to the right"))


def format_time(seconds: float) -> str:
    """Formats a time as a video player does: 0:12, or 1:02:05."""
    minutes, second = divmod(int(max(seconds, 0) + 1e-6), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def display_name(name: str) -> str:
    return name.replace("_", " ")


def unseen_note(names: list[str]) -> str:
    return f"Not visible, so not scored: {', '.join(names)}."


def describe_difference(
    attempt: np.ndarray, reference: np.ndarray, bone: int, hidden: np.ndarray | None = None
) -> tuple[str, tuple[str, ...]]:
    """Describes how one bone differs between two poses of (16, 3) directions.

    A joint's flexion is not mentioned if either of its bones is among the (16,) `hidden` ones.

    Returns:
        The description, and the joints that it refers to.
    """
    deviations = np.nan_to_num(angular_deviation(attempt, reference))
    attempt_heading, reference_heading = body_heading(np.stack([attempt, reference]))
    turn = np.angle(np.exp(1j * (attempt_heading - reference_heading)))
    turn_deg = np.degrees(abs(turn))
    residual = np.nansum(angular_deviation(attempt, rotate_about_vertical(reference[None], np.array([turn]))[0]))
    turn_explains_pose = residual < _MIN_EXPLAINED_FRACTION * deviations.sum()
    if turn_explains_pose and turn_deg > _MIN_EXPLAINED_FRACTION * deviations[bone] / 2:
        return f"body turned {turn_deg:.0f}° further {'left' if turn > 0 else 'right'}", ("pelvis", "spine", "thorax")

    attempt, reference = rotate_about_vertical(np.stack([attempt, reference]), np.full(2, -reference_heading))
    name = BONE_NAMES[bone]
    side, _, segment = name.partition("_")
    if hinge := _HINGE_OF_BONE.get(segment):
        upper, lower = (BONE_NAMES.index(f"{side}_{hinge_bone}") for hinge_bone in _BONES_OF_HINGE[hinge])
        flexions = [angular_deviation(pose[upper], pose[lower]) for pose in (attempt, reference)]
        excess = float(flexions[0] - flexions[1])
        visible = hidden is None or not hidden[[upper, lower]].any()
        if visible and abs(excess) >= _MIN_EXPLAINED_FRACTION * deviations[bone]:
            change = "more bent" if excess > 0 else "straighter"
            return f"{side} {hinge} {abs(excess):.0f}° {change}", (f"{side}_{hinge}",)
    direction = _describe_direction(attempt[bone] - reference[bone], side)
    return f"{display_name(name)} {deviations[bone]:.0f}° {direction}", BONES[name][:2]


def _describe_direction(shift: np.ndarray, side: str) -> str:
    """Names the main direction of the (3,) shift of a bone's distal end, in the body's axes: forward, left, up."""
    if side not in ("left", "right"):
        axis = int(np.abs(shift[:2]).argmax())
        return _LEAN_PHRASES[axis][int(shift[axis] < 0)]
    axis = int(np.abs(shift).argmax())
    sideways = ("further out", "further in") if side == "left" else ("further in", "further out")
    return (_LEAN_PHRASES[0], sideways, ("higher", "lower"))[axis][int(shift[axis] < 0)]
