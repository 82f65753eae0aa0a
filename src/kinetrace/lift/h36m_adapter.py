"""Adapts a lifter of Human3.6M's 17 joints, which was trained in one room, to any 2D model and any image."""

import numpy as np

from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, SIDES, STANDARD_JOINT_OFFSETS, Skeleton, both_sides
from kinetrace.core.time_series import interpolate_gaps, moving_average
from kinetrace.lift.features import INPUT_SKELETON
from kinetrace.lift.spec import LifterSpec

MIDLINE = ("pelvis", "spine", "thorax", "neck", "head")
_SCALE_RADIUS_S = 2.0  # normalising by a slowly changing scale leaves foreshortening visible to the network


def midline_fractions(skeleton: Skeleton, points: np.ndarray) -> tuple[tuple[str, float], ...]:
    """`LifterSpec.rises` from (N, J) complex points. Datasets differ in where they put the spine, neck and head."""
    if not {*MIDLINE, *LIMB_JOINTS} <= set(skeleton.joints):
        return ()
    hips, shoulders = _trunk_ends(skeleton, points)
    along = ((points[:, skeleton.indices(MIDLINE)] - hips[:, None]) / (shoulders - hips + 1e-9)[:, None]).real
    return tuple(zip(MIDLINE, np.median(along, axis=0).tolist(), strict=True))


def available_inputs(spec: LifterSpec) -> tuple[str, ...]:
    """The joints that `to_training_distribution` can provide."""
    return (*INPUT_SKELETON.joints, *both_sides("eye"), *dict(spec.rises))


def to_training_distribution(
    spec: LifterSpec, points: np.ndarray, confidence: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """(T, J) complex points of `spec.inputs`, with the size and position that people had in the training data.

    `points` are (T, J, 2) pixels of `INPUT_SKELETON`. Such a lifter needs every joint, so gaps are interpolated.
    """
    known = interpolate_gaps(np.where(confidence[..., None] > 0, points, np.nan), times) @ [1, 1j]
    known = np.where(np.isnan(known), known[:, INPUT_SKELETON.mirror], known)
    limbs = known[:, INPUT_SKELETON.indices(LIMB_JOINTS)]
    centre = np.nansum(limbs, axis=1, keepdims=True) / np.maximum((~np.isnan(limbs)).sum(axis=1, keepdims=True), 1)
    ears = known[:, INPUT_SKELETON.indices(both_sides("ear"))].mean(axis=1)
    known = np.where(np.isnan(known), centre, known)

    hips, shoulders = _trunk_ends(INPUT_SKELETON, known)
    by_name = dict(zip(INPUT_SKELETON.joints, known.T, strict=True))
    by_name |= {f"{side}_eye": (2 * by_name["nose"] + by_name[f"{side}_ear"]) / 3 for side in SIDES}
    if spec.rises:
        by_name |= {joint: hips + fraction * (shoulders - hips) for joint, fraction in spec.rises}
        thorax = by_name["thorax"]
        to_head = np.exp(1j * np.angle(np.where(np.isnan(ears), shoulders - hips, ears - thorax)))
        by_name |= {joint: thorax + np.abs(by_name[joint] - thorax) * to_head for joint in ("neck", "head")}

    joints = np.stack([by_name[joint] for joint in spec.inputs.joints], axis=1)
    joints -= joints.mean(axis=1, keepdims=True)
    spread = np.sqrt(moving_average((np.abs(joints) ** 2).mean(axis=1), times, _SCALE_RADIUS_S))
    return joints * (spec.size / np.maximum(spread, 1e-6))[:, None] + complex(*spec.middle)


def to_body_skeleton(skeleton: Skeleton, poses: np.ndarray) -> np.ndarray:
    """(T, J, 3) `BODY` joints about the mid-hip, from (T, K, 3) lifted joints.

    The hands and feet have the standard size. Hands continue the forearms, and feet are perpendicular to the shanks.
    """
    points = dict(zip(skeleton.joints, poses.swapaxes(0, 1), strict=True))
    points["pelvis"] = (points["left_hip"] + points["right_hip"]) / 2
    for side in SIDES:
        wrist, ankle = points[f"{side}_wrist"], points[f"{side}_ankle"]
        points[f"{side}_hand"] = wrist + np.linalg.norm(STANDARD_JOINT_OFFSETS["hand"]) * unit_vector(
            wrist - points[f"{side}_elbow"]
        )
        shank_axes = frame_from_axes(points["left_hip"] - points["right_hip"], points[f"{side}_knee"] - ankle)
        points |= {f"{side}_{part}": ankle + shank_axes @ STANDARD_JOINT_OFFSETS[part] for part in ("toe", "heel")}
    return np.stack([points[joint] for joint in BODY.joints], axis=1) - points["pelvis"][:, None]


def _trunk_ends(skeleton: Skeleton, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hips, shoulders = (points[:, skeleton.indices(both_sides(part))].mean(axis=1) for part in ("hip", "shoulder"))
    return hips, shoulders
