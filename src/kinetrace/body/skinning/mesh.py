"""A human skin with a person's proportions, from NAVER's Anny model.

Only Anny's own topology and its Mixamo rig are used. They come with the package, from MakeHuman's CC0 assets. Its
SMPL topologies, which it would download and which forbid paid work, are never asked for.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.body.skinning.armature import ARMATURE, SkinnedMesh, TPose
from kinetrace.core import extras
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import frame_from_axes

_CLAY = (0.42, 0.47, 0.54)
_FROM_ANNY = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # its axes are left, back and up
_LEFT, _FORWARD = np.eye(3)[[0, 2]]
_SIDES = ("Left", "Right")

# Joint centres say nothing of sex, age or weight, so those stay at Anny's middle: an adult of average build.
_HEIGHTS, _PROPORTIONS = np.linspace(0.1, 0.9, 9), (0.0, 0.5, 1.0)
_SPANS = [("LeftUpLeg", "LeftLeg"), ("LeftLeg", "LeftFoot"), ("LeftUpLeg", "LeftArm")]
_SPANS += [("LeftArm", "LeftForeArm"), ("LeftForeArm", "LeftHand"), ("LeftArm", "RightArm")]


@dataclass(frozen=True, eq=False)
class _AnnyBody:
    """One of Anny's bodies, standing with its arms slanting down: (V, 3) and, by bone, (3,) metres, Y up."""

    vertices: np.ndarray
    heads: dict[str, np.ndarray]

    def __getitem__(self, bone: str) -> np.ndarray:
        return self.heads[bone]


@dataclass(frozen=True, eq=False)
class _BoneWarp:
    """Takes the point `source` to `target`, and what lies around it through a (3, 3) matrix."""

    source: np.ndarray
    target: np.ndarray
    matrix: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (points - self.source) @ self.matrix.T + self.target


def build_human_mesh(rest: TPose) -> list[SkinnedMesh]:
    """The nearest of Anny's builds, stretched bone by bone until its joints lie on the person's."""
    builds, triangles, weights = _anny()
    lengths = _lengths(rest)
    build = min(builds, key=lambda build: float(np.sum((_lengths(build) - lengths) ** 2)))
    size = float(lengths.sum() / _lengths(build).sum())
    warps = _trunk_warps(build, rest, size)
    for side in _SIDES:
        warps |= _arm_warps(build, rest, size, side) | _leg_warps(build, rest, size, side)
    vertices = np.sum([weights[:, [ARMATURE.index(bone)]] * warp(build.vertices) for bone, warp in warps.items()], 0)
    return [SkinnedMesh("skin", _CLAY, vertices, triangles, weights)]


@cache
def _anny() -> tuple[list[_AnnyBody], np.ndarray, np.ndarray]:
    """The builds to choose from, their (F, 3) triangles and their (V, B) weights on `ARMATURE`."""
    extras.require("mesh", "--export mesh")
    import anny
    from safetensors import SafetensorError

    try:
        model = anny.Anny(rig="mixamo", topology="anny", skinning_method="lbs")  # the default starts NVIDIA Warp
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"{anny.paths.get_anny_cache_path()}: the mesh's cache is damaged or cannot be written ({error}). "
            "Delete that folder, or set ANNY_CACHE_DIR to another with 1 GB free."
        ) from error
    heights, proportions = zip(*product(_HEIGHTS.tolist(), _PROPORTIONS), strict=True)
    shaped = model.get_rest_model(model.get_phenotype_blendshape_coefficients(height=heights, proportions=proportions))
    names = [label.removeprefix("mixamorig:") for label in model.bone_labels]
    builds = [
        _AnnyBody(vertices.numpy() @ _FROM_ANNY.T, dict(zip(names, heads.numpy() @ _FROM_ANNY.T, strict=True)))
        for vertices, heads in zip(shaped["rest_vertices"], shaped["rest_bone_heads"], strict=True)
    ]
    ours = np.array(ARMATURE.indices("".join(name.partition("Hand")[:2]) for name in names))  # fingers join the hand
    weights = np.zeros((len(builds[0].vertices), len(ARMATURE)))
    cells = np.arange(len(weights))[:, None], ours[model.vertex_bone_indices.numpy()]
    np.add.at(weights, cells, model.vertex_bone_weights.numpy())
    return builds, model.faces.numpy(), weights


def _lengths(body: _AnnyBody | TPose) -> np.ndarray:
    return np.array([np.linalg.norm(body[end] - body[start]) for start, end in _SPANS])


def _stretch(source: np.ndarray, target: np.ndarray, aside: np.ndarray, girth: tuple[float, float]) -> _BoneWarp:
    """Lays one (2, 3) pair of points on another.

    `aside` is a (2, 3) direction across the bone, before and after. `girth` scales square to it, and along it.
    """
    before, after = source[1] - source[0], target[1] - target[0]
    scales = np.diag([*girth, np.linalg.norm(after) / np.linalg.norm(before)])
    return _BoneWarp(
        source[0], target[0], frame_from_axes(aside[1], after) @ scales @ frame_from_axes(aside[0], before).T
    )


def _trunk_warps(build: _AnnyBody, rest: TPose, size: float) -> dict[str, _BoneWarp]:
    """The trunk is stretched as a whole, which keeps the curve of its spine."""
    source, target = (
        np.array([(body[f"Left{bone}"] + body[f"Right{bone}"]) / 2 for bone in ("UpLeg", "Arm")])
        for body in (build, rest)
    )
    hips, shoulders = (
        float((rest[f"Left{bone}"] - rest[f"Right{bone}"])[0] / (build[f"Left{bone}"] - build[f"Right{bone}"])[0])
        for bone in ("UpLeg", "Arm")
    )
    widths = {"Hips": (hips + size) / 2, "Spine": size, "Spine1": (size + shoulders) / 2}
    widths |= dict.fromkeys(("Spine2", "LeftShoulder", "RightShoulder"), shoulders)
    aside = np.array([_LEFT, _LEFT])
    warps = {bone: _stretch(source, target, aside, (size, width)) for bone, width in widths.items()}
    skull = (rest["HeadTop_End"] - rest["Head"])[1] / (build.vertices[:, 1].max() - build["Head"][1])
    chest, head = warps["Spine2"], _BoneWarp(build["Head"], rest["Head"], skull * np.eye(3))
    neck = _BoneWarp(head.source, (chest(head.source) + head.target) / 2, (chest.matrix + head.matrix) / 2)
    return warps | {"Neck": neck, "Head": head}


def _arm_warps(build: _AnnyBody, rest: TPose, size: float, side: str) -> dict[str, _BoneWarp]:
    """The elbow comes to bend forwards, and the palm to face down."""
    source = np.array([build[side + bone] for bone in ("Arm", "ForeArm", "Hand", "HandMiddle1")])
    target = np.array([rest[side + bone] for bone in ("Arm", "ForeArm", "Hand", "Hand_End")])
    hinge = np.array([np.cross(*np.diff(source[:3], axis=0)), np.cross(target[1] - target[0], _FORWARD)])
    knuckles = np.array([build[f"{side}HandIndex1"] - build[f"{side}HandPinky1"], _FORWARD])
    return {
        side + bone: _stretch(source[index : index + 2], target[index : index + 2], aside, (size, size))
        for index, (bone, aside) in enumerate([("Arm", hinge), ("ForeArm", hinge), ("Hand", knuckles)])
    }


def _leg_warps(build: _AnnyBody, rest: TPose, size: float, side: str) -> dict[str, _BoneWarp]:
    """The foot stays flat, and is scaled so that its sole meets the floor and its tip the toe."""
    source, target = (np.array([body[side + bone] for bone in ("UpLeg", "Leg", "Foot")]) for body in (build, rest))
    aside = np.array([_LEFT, _LEFT])
    warps = {
        side + bone: _stretch(source[index : index + 2], target[index : index + 2], aside, (size, size))
        for index, bone in enumerate(("UpLeg", "Leg"))
    }
    foot = build.vertices[build.vertices[:, 1] < source[2, 1]] - source[2]
    toe = rest[f"{side}Toe_End"] - target[2]
    scales = np.diag([size, (toe[1] - SOLE_HEIGHT_M) / foot[:, 1].min(), toe[2] / foot[:, 2].max()])
    return warps | dict.fromkeys((f"{side}Foot", f"{side}ToeBase"), _BoneWarp(source[2], target[2], scales))
