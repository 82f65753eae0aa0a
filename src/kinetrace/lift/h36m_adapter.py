"""Lets a lifter of Human3.6M's 17 joints, trained in one room, work on any 2D model's keypoints from any picture."""

import numpy as np

from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, SIDES, STANDARD_JOINT_OFFSETS, Skeleton, both_sides
from kinetrace.core.time_series import interpolate_gaps, moving_average
from kinetrace.lift.features import INPUT_SKELETON
from kinetrace.lift.spec import LifterSpec

MIDLINE = ("pelvis", "spine", "thorax", "neck", "head")
_STEADY_S = 2.0  # a slow scale leaves foreshortening visible to the network


def midline_fractions(skeleton: Skeleton, points: np.ndarray) -> tuple[tuple[str, float], ...]:
    """`Card.rises`, from (N, J) complex points. Sets differ in where they put the spine, the neck and the head."""
    if not {*MIDLINE, *LIMB_JOINTS} <= set(skeleton.joints):
        return ()
    hips, shoulders = _ends_of_trunk(skeleton, points)
    along = ((points[:, skeleton.indices(MIDLINE)] - hips[:, None]) / (shoulders - hips + 1e-9)[:, None]).real
    return tuple(zip(MIDLINE, np.median(along, axis=0).tolist(), strict=True))


def available_inputs(card: LifterSpec) -> tuple[str, ...]:
    """Those that `to_training_distribution` can give."""
    return (*INPUT_SKELETON.joints, *both_sides("eye"), *dict(card.rises))


def to_training_distribution(
    card: LifterSpec, points: np.ndarray, confidence: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """(T, J) complex points of the card's inputs, as large as in training and in the usual place.

    `points` are (T, J, 2) pixels of `INPUT_SKELETON`. Such a lifter knows no missing joint, so gaps are interpolated.
    """
    known = interpolate_gaps(np.where(confidence[..., None] > 0, points, np.nan), times) @ [1, 1j]
    known = np.where(np.isnan(known), known[:, INPUT_SKELETON.mirror], known)
    limbs = known[:, INPUT_SKELETON.indices(LIMB_JOINTS)]
    centre = np.nansum(limbs, axis=1, keepdims=True) / np.maximum((~np.isnan(limbs)).sum(axis=1, keepdims=True), 1)
    ears = known[:, INPUT_SKELETON.indices(both_sides("ear"))].mean(axis=1)
    known = np.where(np.isnan(known), centre, known)

    hips, shoulders = _ends_of_trunk(INPUT_SKELETON, known)
    at = dict(zip(INPUT_SKELETON.joints, known.T, strict=True))
    at |= {f"{side}_eye": (2 * at["nose"] + at[f"{side}_ear"]) / 3 for side in SIDES}
    if card.rises:
        at |= {joint: hips + rise * (shoulders - hips) for joint, rise in card.rises}
        towards = np.exp(1j * np.angle(np.where(np.isnan(ears), shoulders - hips, ears - at["thorax"])))
        at |= {joint: at["thorax"] + np.abs(at[joint] - at["thorax"]) * towards for joint in ("neck", "head")}

    joints = np.stack([at[joint] for joint in card.inputs.joints], axis=1)
    joints -= joints.mean(axis=1, keepdims=True)
    size = np.sqrt(moving_average((np.abs(joints) ** 2).mean(axis=1), times, _STEADY_S))
    return joints * (card.size / np.maximum(size, 1e-6))[:, None] + complex(*card.middle)


def to_body_skeleton(skeleton: Skeleton, poses: np.ndarray) -> np.ndarray:
    """(T, J, 3) `BODY` about the mid-hip. Hands carry on from the forearms, and feet are square to the shanks."""
    at = dict(zip(skeleton.joints, poses.swapaxes(0, 1), strict=True))
    at["pelvis"] = (at["left_hip"] + at["right_hip"]) / 2
    for side in SIDES:
        wrist, ankle = at[f"{side}_wrist"], at[f"{side}_ankle"]
        at[f"{side}_hand"] = wrist + np.linalg.norm(STANDARD_JOINT_OFFSETS["hand"]) * unit_vector(
            wrist - at[f"{side}_elbow"]
        )
        shank = frame_from_axes(at["left_hip"] - at["right_hip"], at[f"{side}_knee"] - ankle)
        at |= {f"{side}_{part}": ankle + shank @ STANDARD_JOINT_OFFSETS[part] for part in ("toe", "heel")}
    return np.stack([at[joint] for joint in BODY.joints], axis=1) - at["pelvis"][:, None]


def _ends_of_trunk(skeleton: Skeleton, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hips, shoulders = (points[:, skeleton.indices(both_sides(part))].mean(axis=1) for part in ("hip", "shoulder"))
    return hips, shoulders
