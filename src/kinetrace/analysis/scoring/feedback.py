"""How one pose differs from another, in a coach's words."""

import numpy as np

from kinetrace.analysis.scoring.bones import BONE_NAMES, BONES, angular_deviation, body_heading, rotate_about_vertical

_HINGES = {"upper_arm": "elbow", "forearm": "elbow", "thigh": "knee", "shin": "knee"}
_LIMBS = {"elbow": ("upper_arm", "forearm"), "knee": ("thigh", "shin")}
_MIN_EXPLAINED_FRACTION = (
    0.7  # the share of a bone's deviation from which a bend, or a turn of the whole body, explains it
)
_LEAN_PHRASES = (("further forward", "further back"), ("further to the left", "further to the right"))


def format_time(seconds: float) -> str:
    """0:12, or 1:02:05."""
    minutes, second = divmod(int(max(seconds, 0) + 1e-6), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def display_name(name: str) -> str:
    return name.replace("_", " ")


def describe_difference(ours: np.ndarray, theirs: np.ndarray, bone: int | None = None) -> tuple[str, tuple[str, ...]]:
    """Words for how a bone, or else the worst one, of our (16, 3) directions differs; and the joints they are about."""
    apart = np.nan_to_num(angular_deviation(ours, theirs))
    bone = int(apart.argmax()) if bone is None else bone
    own_heading, their_heading = body_heading(np.stack([ours, theirs]))
    turn = np.angle(np.exp(1j * (own_heading - their_heading)))
    rest = np.nansum(angular_deviation(ours, rotate_about_vertical(theirs[None], np.array([turn]))[0]))
    if (
        rest < _MIN_EXPLAINED_FRACTION * apart.sum()
        and np.degrees(abs(turn)) > _MIN_EXPLAINED_FRACTION * apart[bone] / 2
    ):
        way = "left" if turn > 0 else "right"
        return f"body turned {np.degrees(abs(turn)):.0f}° further {way}", ("pelvis", "spine", "thorax")

    ours, theirs = rotate_about_vertical(np.stack([ours, theirs]), np.full(2, -their_heading))
    side, _, part = BONE_NAMES[bone].partition("_")
    if hinge := _HINGES.get(part):
        upper, lower = (BONE_NAMES.index(f"{side}_{name}") for name in _LIMBS[hinge])
        bend = float(angular_deviation(ours[upper], ours[lower]) - angular_deviation(theirs[upper], theirs[lower]))
        if abs(bend) >= _MIN_EXPLAINED_FRACTION * apart[bone]:
            return f"{side} {hinge} {abs(bend):.0f}° {'more bent' if bend > 0 else 'straighter'}", (f"{side}_{hinge}",)
    way = _describe_direction(ours[bone] - theirs[bone], side)
    return f"{display_name(BONE_NAMES[bone])} {apart[bone]:.0f}° {way}", BONES[BONE_NAMES[bone]][:2]


def _describe_direction(shift: np.ndarray, side: str) -> str:
    """For a shift of a bone's far end, along the body's forward, left and up."""
    if side not in ("left", "right"):
        axis = int(np.abs(shift[:2]).argmax())
        return _LEAN_PHRASES[axis][int(shift[axis] < 0)]
    axis = int(np.abs(shift).argmax())
    sideways = ("further out", "further in") if side == "left" else ("further in", "further out")
    return (_LEAN_PHRASES[0], sideways, ("higher", "lower"))[axis][int(shift[axis] < 0)]
