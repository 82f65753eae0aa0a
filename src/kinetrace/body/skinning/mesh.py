"""A human mesh with a person's proportions, from NAVER's Anny model.

Only Anny's own topology and its Mixamo rig are used. They come with the package, from MakeHuman's CC0 assets. Its
SMPL topologies, which it would download and whose licence forbids commercial use, are never requested.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.body.skinning.armature import FINGER_ARMATURE, SkinnedMesh, TPose
from kinetrace.core import extras
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.parts.skeletons import FINGERS

_COLOR = (0.42, 0.47, 0.54)
_FROM_ANNY = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # Anny's axes are left, back and up
_LEFT, _FORWARD = np.eye(3)[[0, 2]]
_SIDES = ("Left", "Right")

# Joint centres do not show sex, age or weight, so those keep Anny's defaults: an adult of average build.
_HEIGHTS, _PROPORTIONS = np.linspace(0.1, 0.9, 9), (0.0, 0.5, 1.0)
_MATCHED_DISTANCES = [("LeftUpLeg", "LeftLeg"), ("LeftLeg", "LeftFoot"), ("LeftUpLeg", "LeftArm")]
_MATCHED_DISTANCES += [("LeftArm", "LeftForeArm"), ("LeftForeArm", "LeftHand"), ("LeftArm", "RightArm")]


@dataclass(frozen=True, eq=False)
class _AnnyBody:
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
    """Takes the closest of Anny's bodies, and stretches it bone by bone until its joints lie on the person's."""
    templates, triangles, weights = _anny()
    distances = _distances(rest)
    template = min(templates, key=lambda template: float(np.sum((_distances(template) - distances) ** 2)))
    scale = float(distances.sum() / _distances(template).sum())
    warps = _trunk_warps(template, rest, scale)
    for side in _SIDES:
        warps |= _arm_warps(template, rest, scale, side) | _leg_warps(template, rest, scale, side)
        warps |= _finger_warps(template, weights, rest, scale, side) if rest.has_fingers else {}
    own_weights = np.zeros((len(weights), len(rest.armature)))
    for bone, column in zip(FINGER_ARMATURE.joints, weights.T, strict=True):
        # Without bones of their own, the fingers are part of the hand.
        if (owner := bone if bone in warps else "".join(bone.partition("Hand")[:2])) in warps:
            own_weights[:, rest.armature.index(owner)] += column
    shares = own_weights[:, rest.armature.indices(warps), None].swapaxes(0, 1)
    vertices = np.sum([share * warp(template.vertices) for share, warp in zip(shares, warps.values(), strict=True)], 0)
    return [SkinnedMesh("skin", _COLOR, vertices, triangles, own_weights)]


def load_anny() -> Any:
    """Anny's torch module, with its own topology and its Mixamo rig."""
    extras.require("mesh", "A human mesh")
    import anny
    from safetensors import SafetensorError

    try:
        return anny.Anny(rig="mixamo", topology="anny", skinning_method="lbs")  # the default starts NVIDIA Warp
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"{anny.paths.get_anny_cache_path()}: the mesh's cache is damaged or cannot be written ({error}). "
            "Delete that folder, or set ANNY_CACHE_DIR to another with 1 GB free."
        ) from error


@cache
def _anny() -> tuple[list[_AnnyBody], np.ndarray, np.ndarray]:
    """The bodies to choose from, their (F, 3) triangles and their (V, B) weights on `FINGER_ARMATURE`."""
    model = load_anny()
    heights, proportions = zip(*product(_HEIGHTS.tolist(), _PROPORTIONS), strict=True)
    shaped = model.get_rest_model(model.get_phenotype_blendshape_coefficients(height=heights, proportions=proportions))
    names = [label.removeprefix("mixamorig:") for label in model.bone_labels]
    templates = [
        _AnnyBody(vertices.numpy() @ _FROM_ANNY.T, dict(zip(names, heads.numpy() @ _FROM_ANNY.T, strict=True)))
        for vertices, heads in zip(shaped["rest_vertices"], shaped["rest_bone_heads"], strict=True)
    ]
    armature_bones = np.array(FINGER_ARMATURE.indices(names))
    weights = np.zeros((len(templates[0].vertices), len(FINGER_ARMATURE)))
    cells = np.arange(len(weights))[:, None], armature_bones[model.vertex_bone_indices.numpy()]
    np.add.at(weights, cells, model.vertex_bone_weights.numpy())
    return templates, model.faces.numpy(), weights


def _distances(body: _AnnyBody | TPose) -> np.ndarray:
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


def _trunk_warps(template: _AnnyBody, rest: TPose, scale: float) -> dict[str, _BoneWarp]:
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


def _arm_warps(template: _AnnyBody, rest: TPose, scale: float, side: str) -> dict[str, _BoneWarp]:
    """The arm is also twisted, so that the elbow bends forwards and the palm faces down."""
    source = np.array([template[side + bone] for bone in ("Arm", "ForeArm", "Hand", "HandMiddle1")])
    target = np.array([*(rest[side + bone] for bone in ("Arm", "ForeArm", "Hand")), rest.knuckles(side)])
    hinge = np.array([np.cross(*np.diff(source[:3], axis=0)), np.cross(target[1] - target[0], _FORWARD)])
    knuckles = np.array([template[f"{side}HandIndex1"] - template[f"{side}HandPinky1"], _FORWARD])
    return {
        side + bone: _stretch_bone(source[index : index + 2], target[index : index + 2], lateral, (scale, scale))
        for index, (bone, lateral) in enumerate([("Arm", hinge), ("ForeArm", hinge), ("Hand", knuckles)])
    }


def _finger_warps(
    template: _AnnyBody, weights: np.ndarray, rest: TPose, scale: float, side: str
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


def _leg_warps(template: _AnnyBody, rest: TPose, scale: float, side: str) -> dict[str, _BoneWarp]:
    """The foot stays flat, and is scaled so that its sole meets the ground and its tip meets the toe joint."""
    source, target = (np.array([body[side + bone] for bone in ("UpLeg", "Leg", "Foot")]) for body in (template, rest))
    lateral = np.array([_LEFT, _LEFT])
    warps = {
        side + bone: _stretch_bone(source[index : index + 2], target[index : index + 2], lateral, (scale, scale))
        for index, bone in enumerate(("UpLeg", "Leg"))
    }
    foot = template.vertices[template.vertices[:, 1] < source[2, 1]] - source[2]
    toe = rest[f"{side}Toe_End"] - target[2]
    scales = np.diag([scale, (toe[1] - SOLE_HEIGHT_M) / foot[:, 1].min(), toe[2] / foot[:, 2].max()])
    return warps | dict.fromkeys((f"{side}Foot", f"{side}ToeBase"), _BoneWarp(source[2], target[2], scales))
