"""A human mesh with a person's proportions, from NAVER's Anny model.

Only Anny's own topology and its Mixamo rig are used. They come with the package, from MakeHuman's CC0 assets. Its
SMPL topologies, which it would download and whose licence forbids commercial use, are never requested.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.body.skinning.armature import FINGER_ARMATURE, TO_Y_UP, SkinnedMesh, TPose
from kinetrace.body.skinning.joint_centres import SHOULDER_ABOVE_PIVOT_M, TIP_AHEAD_OF_TOE_M, leg_joint_centres
from kinetrace.core import extras
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.parts.skeletons import FINGERS
from kinetrace.core.skeleton import DEFAULT_STATURE_M, STANDARD_JOINT_OFFSETS, Skeleton

_COLOR = (0.42, 0.47, 0.54)
_FROM_ANNY = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # Anny's axes are left, back and up
_LEFT, _FORWARD = np.eye(3)[[0, 2]]
_SIDES = ("Left", "Right")

# Without silhouettes, sex, age and weight keep Anny's defaults: a slim adult.
AVERAGE_GRID: dict[str, Sequence[float]] = {"height": np.linspace(0.1, 0.9, 9).tolist(), "proportions": (0.0, 0.5, 1.0)}
# Anny's weights up to 1 make only slim people. These builds have a body mass index of about 16 to 38.
_BUILD_GRID: dict[str, Sequence[float]] = {
    "gender": (0.1, 0.9),
    "age": (0.55, 0.85),
    "muscle": (0.2, 0.5, 0.8),
    "weight": (0.15, 0.7, 1.4),
}
_MATCHED_DISTANCES = [("LeftUpLeg", "LeftLeg"), ("LeftLeg", "LeftFoot"), ("LeftUpLeg", "LeftArm")]
_MATCHED_DISTANCES += [("LeftArm", "LeftForeArm"), ("LeftForeArm", "LeftHand"), ("LeftArm", "RightArm")]


@dataclass(frozen=True, eq=False)
class AnnyBody:
    """One of Anny's bodies in an A-pose: its (V, 3) vertices and the (3,) head of each bone, in metres with Y up."""

    vertices: np.ndarray
    heads: dict[str, np.ndarray]

    def __getitem__(self, bone: str) -> np.ndarray:
        return self.heads[bone]


@dataclass(frozen=True, eq=False)
class _BoneWarp:
    """An affine map that takes the point `source` to `target`, and has this (3, 3) linear part."""

    source: np.ndarray
    target: np.ndarray
    matrix: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (points - self.source) @ self.matrix.T + self.target


def build_human_mesh(rest: TPose) -> list[SkinnedMesh]:
    """Takes the closest of Anny's bodies of average build, and stretches it until its joints lie on the person's."""
    templates, _, triangles, _ = _anny()
    return [SkinnedMesh("skin", _COLOR, stretch_closest(templates, rest), triangles, _skinning_weights(rest.armature))]


def sample_builds(rest: TPose) -> np.ndarray:
    """(N, V, 3) the vertices of that mesh for adults of all builds, each stretched to the same joints."""
    return np.stack([_stretch(body, rest) for body in _anny()[1]])


def stretch_closest(bodies: Sequence[AnnyBody], rest: TPose) -> np.ndarray:
    """(V, 3) the vertices of the body whose bone lengths are nearest to this armature's, stretched onto it."""
    distances = _distances(rest)
    return _stretch(min(bodies, key=lambda body: float(np.sum((_distances(body) - distances) ** 2))), rest)


@cache
def _skinning_weights(armature: Skeleton) -> np.ndarray:
    """(V, B) on this armature. Without bones of their own, the fingers are part of the hand."""
    weights = _anny()[3]
    own_weights = np.zeros((len(weights), len(armature)))
    for bone, column in zip(FINGER_ARMATURE.joints, weights.T, strict=True):
        own_weights[:, armature.index(bone if bone in armature.joints else "".join(bone.partition("Hand")[:2]))] += (
            column
        )
    return own_weights


def _stretch(body: AnnyBody, rest: TPose) -> np.ndarray:
    """(V, 3) the body's vertices, warped bone by bone onto this armature."""
    scale, weights = float(_distances(rest).sum() / _distances(body).sum()), _skinning_weights(rest.armature)
    warps = _trunk_warps(body, rest, scale)
    for side in _SIDES:
        warps |= _arm_warps(body, rest, scale, side) | _leg_warps(body, rest, scale, side)
        warps |= _finger_warps(body, weights, rest, scale, side) if rest.has_fingers else {}
    vertices = np.zeros(body.vertices.shape)
    for bone, warp in warps.items():
        rows = np.flatnonzero(share := weights[:, rest.armature.index(bone)])
        vertices[rows] += share[rows, None] * warp(body.vertices[rows])
    return vertices


def load_anny() -> Any:
    """Anny's torch module, with its own topology and its Mixamo rig."""
    extras.require("mesh", "A human mesh")
    import anny
    from safetensors import SafetensorError

    try:
        # The default skinning starts NVIDIA Warp.
        return anny.Anny(rig="mixamo", topology="anny", skinning_method="lbs", extrapolate_phenotypes=True)
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"{anny.paths.get_anny_cache_path()}: the mesh's cache is damaged or cannot be written ({error}). "
            "Delete that folder, or set ANNY_CACHE_DIR to another with 1 GB free."
        ) from error


@cache
def _anny() -> tuple[list[AnnyBody], list[AnnyBody], np.ndarray, np.ndarray]:
    """The bodies of average build, those of all builds, their (F, 3) triangles and weights on `FINGER_ARMATURE`."""
    model = load_anny()
    templates, builds = (
        list(map(_with_joint_centres, make_bodies(model, grid))) for grid in (AVERAGE_GRID, _BUILD_GRID)
    )
    armature_bones = np.array(FINGER_ARMATURE.indices(label.removeprefix("mixamorig:") for label in model.bone_labels))
    weights = np.zeros((len(templates[0].vertices), len(FINGER_ARMATURE)))
    cells = np.arange(len(weights))[:, None], armature_bones[model.vertex_bone_indices.numpy()]
    np.add.at(weights, cells, model.vertex_bone_weights.numpy())
    return templates, builds, model.faces.numpy(), weights


def make_bodies(model: Any, grid: dict[str, Sequence[float]]) -> list[AnnyBody]:
    """A body for each combination of these phenotypes' values, with the bones of Anny's own rig."""
    phenotypes = dict(zip(grid, zip(*product(*grid.values()), strict=True), strict=True))
    shaped = model.get_rest_model(model.get_phenotype_blendshape_coefficients(**phenotypes))
    names = [label.removeprefix("mixamorig:") for label in model.bone_labels]
    return [
        AnnyBody(vertices.numpy() @ _FROM_ANNY.T, dict(zip(names, heads.numpy() @ _FROM_ANNY.T, strict=True)))
        for vertices, heads in zip(shaped["rest_vertices"], shaped["rest_bone_heads"], strict=True)
    ]


def _with_joint_centres(body: AnnyBody) -> AnnyBody:
    """At the standard height, with its bones at the anatomical centres that a capture measures."""
    scale = DEFAULT_STATURE_M / np.ptp(body.vertices[:, 1])
    vertices, heads = scale * body.vertices, {bone: scale * head for bone, head in body.heads.items()}
    legs = leg_joint_centres(vertices @ TO_Y_UP, {bone: head @ TO_Y_UP for bone, head in heads.items()})
    heads |= {bone: TO_Y_UP @ centre for bone, centre in legs.items()}
    for side in _SIDES:
        heads[f"{side}Arm"] += [0, SHOULDER_ABOVE_PIVOT_M, 0]
        heads[f"{side}Toe_End"] = foot_tip(vertices, heads[f"{side}Foot"]) - TIP_AHEAD_OF_TOE_M * _FORWARD
        # `BODY`'s hand is short of Anny's knuckles, and matching the two would shorten the whole hand by a fifth.
        palm = unit_vector(heads[f"{side}HandMiddle1"] - heads[f"{side}Hand"])
        heads[f"{side}Hand_End"] = heads[f"{side}Hand"] + np.linalg.norm(STANDARD_JOINT_OFFSETS["hand"]) * palm
    return AnnyBody(vertices, heads)


def foot_tip(vertices: np.ndarray, ankle: np.ndarray) -> np.ndarray:
    """The (3,) point that is as far ahead of the ankle as the foot reaches."""
    return np.append(ankle[:2], vertices[vertices[:, 1] < ankle[1], 2].max())


def _distances(body: AnnyBody | TPose) -> np.ndarray:
    return np.array([np.linalg.norm(body[end] - body[start]) for start, end in _MATCHED_DISTANCES])


def _stretch_bone(source: np.ndarray, target: np.ndarray, lateral: np.ndarray, girth: tuple[float, float]) -> _BoneWarp:
    """The warp that maps a bone's (2, 3) end points from `source` to `target`.

    Args:
        lateral: (2, 3) a direction across the bone, before and after the warp.
        girth: the scale of the cross-section perpendicular to `lateral`, and the scale along `lateral`.
    """
    before, after = source[1] - source[0], target[1] - target[0]
    scales = np.diag([*girth, np.linalg.norm(after) / np.linalg.norm(before)])
    return _BoneWarp(
        source[0], target[0], frame_from_axes(lateral[1], after) @ scales @ frame_from_axes(lateral[0], before).T
    )


def _trunk_warps(template: AnnyBody, rest: TPose, scale: float) -> dict[str, _BoneWarp]:
    """The trunk is stretched as a whole, which keeps the curve of its spine."""
    source, target = (
        np.array([(body[f"Left{bone}"] + body[f"Right{bone}"]) / 2 for bone in ("UpLeg", "Arm")])
        for body in (template, rest)
    )
    hips, shoulders = (
        float((rest[f"Left{bone}"] - rest[f"Right{bone}"])[0] / (template[f"Left{bone}"] - template[f"Right{bone}"])[0])
        for bone in ("UpLeg", "Arm")
    )
    widths = {"Hips": (hips + scale) / 2, "Spine": scale, "Spine1": (scale + shoulders) / 2}
    widths |= dict.fromkeys(("Spine2", "LeftShoulder", "RightShoulder"), shoulders)
    lateral = np.array([_LEFT, _LEFT])
    warps = {bone: _stretch_bone(source, target, lateral, (scale, width)) for bone, width in widths.items()}
    head_scale = (rest["HeadTop_End"] - rest["Head"])[1] / (template.vertices[:, 1].max() - template["Head"][1])
    chest, head = warps["Spine2"], _BoneWarp(template["Head"], rest["Head"], head_scale * np.eye(3))
    neck = _BoneWarp(head.source, (chest(head.source) + head.target) / 2, (chest.matrix + head.matrix) / 2)
    return warps | {"Neck": neck, "Head": head}


def _arm_warps(template: AnnyBody, rest: TPose, scale: float, side: str) -> dict[str, _BoneWarp]:
    """The arm is also twisted, so that the elbow bends forwards and the palm faces down."""
    palm_end = "HandMiddle1" if rest.has_fingers else "Hand_End"
    source = np.array([template[side + bone] for bone in ("Arm", "ForeArm", "Hand", palm_end)])
    target = np.array([*(rest[side + bone] for bone in ("Arm", "ForeArm", "Hand")), rest.knuckles(side)])
    hinge = np.array([np.cross(*np.diff(source[:3], axis=0)), np.cross(target[1] - target[0], _FORWARD)])
    knuckles = np.array([template[f"{side}HandIndex1"] - template[f"{side}HandPinky1"], _FORWARD])
    return {
        side + bone: _stretch_bone(source[index : index + 2], target[index : index + 2], lateral, (scale, scale))
        for index, (bone, lateral) in enumerate([("Arm", hinge), ("ForeArm", hinge), ("Hand", knuckles)])
    }


def _finger_warps(
    template: AnnyBody, weights: np.ndarray, rest: TPose, scale: float, side: str
) -> dict[str, _BoneWarp]:
    """Each finger is straightened onto its bones, and keeps its roll relative to the palm."""
    hand = f"{side}Hand"
    across = np.array([body[f"{hand}Index1"] - body[f"{hand}Pinky1"] for body in (template, rest)])
    normals = np.cross(across, [body[f"{hand}Middle1"] - body[hand] for body in (template, rest)])
    warps = {}
    for finger in FINGERS:
        bones = [f"{hand}{finger.title()}{number}" for number in range(1, 5)]
        # Anny has no bone at the fingertip, which is the last phalanx's furthest vertex.
        joints, skin = [template[bone] for bone in bones[:3]], weights[:, FINGER_ARMATURE.index(bones[2])] > 0.5
        reach = (template.vertices[skin] - joints[2]) @ unit_vector(template.vertices[skin].mean(axis=0) - joints[2])
        source, target = (
            np.array([*joints, template.vertices[skin][reach.argmax()]]),
            np.array([rest[b] for b in bones]),
        )
        lateral = normals if finger == "thumb" else across
        for index, bone in enumerate(bones[:3]):
            warps[bone] = _stretch_bone(source[index : index + 2], target[index : index + 2], lateral, (scale, scale))
    return warps


def _leg_warps(template: AnnyBody, rest: TPose, scale: float, side: str) -> dict[str, _BoneWarp]:
    """The foot stays flat, and is scaled so that its sole meets the ground and its toe meets the toe joint."""
    source, target = (np.array([body[side + bone] for bone in ("UpLeg", "Leg", "Foot")]) for body in (template, rest))
    lateral = np.array([_LEFT, _LEFT])
    warps = {
        side + bone: _stretch_bone(source[index : index + 2], target[index : index + 2], lateral, (scale, scale))
        for index, bone in enumerate(("UpLeg", "Leg"))
    }
    foot = template.vertices[template.vertices[:, 1] < source[2, 1]] - source[2]
    toe = rest[f"{side}Toe_End"] - target[2]
    scales = np.diag(
        [scale, (toe[1] - SOLE_HEIGHT_M) / foot[:, 1].min(), toe[2] / (template[f"{side}Toe_End"] - source[2])[2]]
    )
    return warps | dict.fromkeys((f"{side}Foot", f"{side}ToeBase"), _BoneWarp(source[2], target[2], scales))
