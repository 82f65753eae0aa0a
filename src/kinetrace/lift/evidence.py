"""What a 2D track shows of each 3D joint."""

import numpy as np

from kinetrace.core.keypoints import CONFIDENT, Keypoints
from kinetrace.core.motion import LONGEST_FILLED_GAP_S, State
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, TORSO_JOINTS, Skeleton, both_sides
from kinetrace.core.timeline import in_short_gap
from kinetrace.lift.features import INPUTS

_GLIMPSED = 0.2  # confidence

# Joints with no keypoint of their own are seen when any of these is.
_SHOULDERS, _HEAD = both_sides("shoulder"), ("nose", *both_sides("ear"))
_WITNESSES = {"pelvis": both_sides("hip"), "spine": _SHOULDERS, "thorax": _SHOULDERS, "neck": _SHOULDERS + _HEAD}
_WITNESSES["head"] = _HEAD
_MAIN = INPUTS.indices(LIMB_JOINTS + _HEAD)
_SHARED = [joint for joint in INPUTS.joints if joint in BODY.joints]
_SHARED_IN_BODY, _SHARED_IN_INPUTS = BODY.indices(_SHARED), INPUTS.indices(_SHARED)


def sources_of(joint: str, skeleton: Skeleton) -> list[int]:
    """The keypoints whose mean is this joint: its own, or for a hand the knuckles; perhaps none."""
    have, knuckles = skeleton.joints, (joint.replace("hand", "index"), joint.replace("hand", "pinky"))
    return [have.index(name) for name in ((joint,) if joint in have else knuckles) if name in have]


def lifter_inputs(keypoints: Keypoints, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, J, 2) pixels and (T, J) confidence of `INPUTS` at `frames`; both are 0 where a joint is missing."""
    points, confidence = np.zeros((len(frames), len(INPUTS), 2)), np.zeros((len(frames), len(INPUTS)))
    rows = np.searchsorted(frames, keypoints.frames)
    for column, joint in enumerate(INPUTS.joints):
        if sources := sources_of(joint, keypoints.skeleton):
            points[rows, column] = keypoints.points[:, sources].mean(axis=1)
            confidence[rows, column] = keypoints.confidence[:, sources].min(axis=1)
    confidence[np.isnan(points).any(axis=-1)] = 0
    # Of someone who is nearly out of the picture, a 2D model still draws a whole skeleton, wrongly.
    scrap = (confidence[:, _MAIN] >= CONFIDENT / 2).sum(axis=1) < 4
    scrap |= (confidence[:, INPUTS.indices(TORSO_JOINTS)] >= CONFIDENT / 2).sum(axis=1) < 2
    return np.nan_to_num(points), confidence * ~scrap[:, None]


def on_body(points: np.ndarray, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`lifter_inputs`' result on the joints of `BODY`; both are 0 for a joint that has no keypoint."""
    pixels, trust = np.zeros((len(points), len(BODY), 2)), np.zeros((len(points), len(BODY)))
    pixels[:, _SHARED_IN_BODY] = points[:, _SHARED_IN_INPUTS]
    trust[:, _SHARED_IN_BODY] = confidence[:, _SHARED_IN_INPUTS]
    return pixels, trust


def joint_states(confidence: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, J) states of `BODY` from (T, J) confidence of `INPUTS`.

    A hidden joint is filled if the 2D model has a guess at it and some sight of it or of its twin, as with the
    far arm in a side view, or if it is gone only briefly. Any other is unseen, as are legs behind a table.
    """
    best = np.stack([confidence[:, INPUTS.indices(_WITNESSES.get(j, [j]))].max(axis=1) for j in BODY.joints], 1)
    guessed = (best > 0) & (np.maximum(best, best[:, BODY.mirror]) >= _GLIMPSED)
    filled = guessed | in_short_gap(guessed, times, LONGEST_FILLED_GAP_S)
    return np.select([best >= CONFIDENT, filled], [State.MEASURED, State.FILLED], State.UNSEEN).astype(np.uint8)
