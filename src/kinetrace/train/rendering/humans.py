"""Human meshes of random builds, with anatomical joint centres, posed by `BODY` motion."""

from dataclasses import dataclass

import numpy as np

from kinetrace.body.ik.initial_pose import rotations_from_positions
from kinetrace.body.model.shape import SOLE_HEIGHT_M, standard_offsets
from kinetrace.body.skinning.joint_centres import SHOULDER_ABOVE_PIVOT_M, TIP_AHEAD_OF_TOE_M, leg_joint_centres
from kinetrace.body.skinning.mesh import load_anny
from kinetrace.core.geometry import (
    frame_from_axes,
    rotation_between,
    rotation_from_vector,
    unit_vector,
    vector_from_rotation,
)
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, SIDES, Skeleton

_FROM_ANNY = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])  # its axes are left, back and up
_LEFT = np.eye(3)[1]
_PHENOTYPE_RANGES = {"gender": (0, 1), "age": (0.5, 0.9), "muscle": (0.2, 0.9), "weight": (0.2, 0.95)}
_PHENOTYPE_RANGES |= {"height": (0.3, 0.65), "proportions": (0.2, 0.9)}
_TRUNK_BONES = ("Hips", "Spine", "Spine1", "Spine2", "Neck", "Head")
_ARM_BONES, _LEG_BONES = ("Shoulder", "Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot")
_CHAINS = [
    _TRUNK_BONES,
    *(("Spine2", *(side.title() + bone for bone in _ARM_BONES)) for side in SIDES),
    *(("Hips", *(side.title() + bone for bone in _LEG_BONES)) for side in SIDES),
]
RIG = Skeleton(
    tuple(dict.fromkeys(bone for chain in _CHAINS for bone in chain)),
    tuple((chain[link], chain[link + 1]) for chain in _CHAINS for link in range(len(chain) - 1)),
)
# The bone of `RIG` that carries each joint of `BODY`.
_CARRIERS = {"pelvis": "Hips", "spine": "Spine1", "thorax": "Spine2", "neck": "Neck", "head": "Head"}
_CARRIERS |= {
    "shoulder": "Shoulder",
    "elbow": "ForeArm",
    "wrist": "Hand",
    "hand": "Hand",
    "hip": "UpLeg",
    "knee": "Leg",
}
_CARRIERS |= dict.fromkeys(("ankle", "toe", "heel"), "Foot")
_CARRIER_BONES = RIG.indices(
    joint.rpartition("_")[0].title() + _CARRIERS[joint.split("_")[-1]] for joint in BODY.joints
)
_CLAVICLE_FRACTION = 0.15  # of the arm's rotation from its rest pose, by which the shoulder follows it


@dataclass(frozen=True, eq=False)
class Human:
    """One build, 1.70 m tall, at rest. Positions are metres from the mid-hip, with X forward, Y left and Z up.

    Attributes:
        vertices: (V, 3).
        triangles: (F, 3) vertices, anticlockwise from outside.
        weights: (V, B) skinning weights on the bones of `RIG`.
        pivots: (B, 3) where each bone starts.
        rest_rotations: (B, 3, 3) from each bone's anatomical axes to the rest pose.
        joints: (J, 3) the true centres of `BODY`.
    """

    vertices: np.ndarray
    triangles: np.ndarray
    weights: np.ndarray
    pivots: np.ndarray
    rest_rotations: np.ndarray
    joints: np.ndarray

    def pose(self, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the (T, B, 3, 3) result of `rig_rotations`, (T, B, 3, 4) skinning transforms and (T, J, 3) joints."""
        turns = rotations @ self.rest_rotations.swapaxes(1, 2)
        for side in SIDES:
            clavicle, arm = RIG.indices((f"{side.title()}Shoulder", f"{side.title()}Arm"))
            at_rest = turns[:, clavicle] @ self.rest_rotations[arm, :, 2]
            swing = vector_from_rotation(rotation_between(at_rest, rotations[:, arm, :, 2]))
            turns[:, clavicle] = rotation_from_vector(_CLAVICLE_FRACTION * swing) @ turns[:, clavicle]
        pivots = np.zeros(turns.shape[:3])
        for bone, parent in list(enumerate(RIG.parents))[1:]:
            pivots[:, bone] = pivots[:, parent] + turns[:, parent] @ (self.pivots[bone] - self.pivots[parent])
        transforms = np.concatenate([turns, pivots[..., None] - turns @ self.pivots[..., None]], axis=-1)
        homogeneous = np.column_stack([self.joints, np.ones(len(BODY))])
        return transforms, (transforms[:, _CARRIER_BONES] @ homogeneous[..., None])[..., 0]


def random_humans(rng: np.random.Generator, count: int, max_weight: float = 0.95) -> list[Human]:
    """Adults of random sex, age, weight, muscle and proportions. `max_weight` is on Anny's scale, where 1 is stocky."""
    model = load_anny()
    ranges = _PHENOTYPE_RANGES | {"weight": (_PHENOTYPE_RANGES["weight"][0], max_weight)}
    phenotypes = {name: rng.uniform(low, high, count).tolist() for name, (low, high) in ranges.items()}
    shaped = model.get_rest_model(model.get_phenotype_blendshape_coefficients(**phenotypes))
    names = [label.removeprefix("mixamorig:") for label in model.bone_labels]
    merged = ("".join(name.replace("ToeBase", "Foot").partition("Hand")[:2]) for name in names)
    bones = np.array(RIG.indices(merged))[model.vertex_bone_indices.numpy()]
    weights = np.zeros((len(bones), len(RIG)), np.float32)
    np.add.at(weights, (np.arange(len(bones))[:, None], bones), model.vertex_bone_weights.numpy())
    humans = []
    for vertices, heads in zip(shaped["rest_vertices"].numpy(), shaped["rest_bone_heads"].numpy(), strict=True):
        to_ours = _FROM_ANNY.T * DEFAULT_STATURE_M / np.ptp(vertices[:, 2])
        by_name = dict(zip(names, heads @ to_ours, strict=True))
        humans.append(_build_human(vertices @ to_ours, model.faces.numpy(), weights, by_name))
    return humans


def _build_human(
    vertices: np.ndarray, triangles: np.ndarray, weights: np.ndarray, heads: dict[str, np.ndarray]
) -> Human:
    heads = heads | leg_joint_centres(vertices, heads)
    rest = dict.fromkeys(RIG.joints, np.eye(3))
    joints: dict[str, np.ndarray] = {}
    for side, sign in zip(SIDES, (1, -1), strict=True):
        prefix, half = side.title(), vertices[sign * vertices[:, 1] > 0.01]
        hip, knee, ankle = (heads[prefix + bone] for bone in _LEG_BONES)
        shoulder, elbow, wrist, hand = (heads[prefix + bone] for bone in ("Arm", "ForeArm", "Hand", "HandMiddle1"))
        hinge = np.cross(wrist - elbow, elbow - shoulder)
        segments = [("Arm", hinge, shoulder - elbow), ("ForeArm", hinge, elbow - wrist), ("Hand", hinge, wrist - hand)]
        segments += [("UpLeg", _LEFT, hip - knee), ("Leg", _LEFT, knee - ankle)]
        rest |= {prefix + bone: frame_from_axes(left, up) for bone, left, up in segments}
        foot = half[half[:, 2] < ankle[2]]
        sole = foot[:, 2].min() + SOLE_HEIGHT_M
        toe, heel = (
            np.array([x, ankle[1], sole]) for x in (foot[:, 0].max() - TIP_AHEAD_OF_TOE_M, foot[:, 0].min() + 0.01)
        )
        limbs = {
            "shoulder": shoulder + np.array([0, 0, SHOULDER_ABOVE_PIVOT_M]),
            "elbow": elbow,
            "wrist": wrist,
            "hand": hand,
            "hip": hip,
            "knee": knee,
        }
        joints |= {f"{side}_{part}": at for part, at in (limbs | {"ankle": ankle, "toe": toe, "heel": heel}).items()}
    origin = heads["Hips"] = (joints["left_hip"] + joints["right_hip"]) / 2
    trunk, standard = (joints["left_shoulder"] + joints["right_shoulder"]) / 2 - origin, standard_offsets()[:, 2]
    heights = np.cumsum(standard[:5]) / standard[BODY.indices(("spine", "thorax", "left_shoulder"))].sum()
    joints |= {name: origin + height * trunk for name, height in zip(BODY.joints, heights, strict=False)}
    rest |= dict.fromkeys((*_TRUNK_BONES[:4], "LeftShoulder", "RightShoulder"), frame_from_axes(_LEFT, trunk))
    return Human(
        vertices - origin,
        triangles,
        weights,
        np.array([heads[bone] for bone in RIG.joints]) - origin,
        np.array([rest[bone] for bone in RIG.joints]),
        np.array([joints[name] for name in BODY.joints]) - origin,
    )


def rig_rotations(positions: np.ndarray, pelvis: np.ndarray, head_turn: np.ndarray) -> np.ndarray:
    """(T, B, 3, 3) bone-to-world rotations that follow (T, J, 3) `BODY` joints.

    Joints show neither the (T, 3, 3) rotation of the `pelvis` nor `head_turn`, a rotation vector in the neck's axes.
    """
    segments = dict(
        zip(BODY.joints, rotations_from_positions(positions, standard_offsets()).swapaxes(0, 1), strict=True)
    )
    left, right = (positions[:, BODY.index(f"{side}_shoulder")] for side in SIDES)
    # The chest is rigid above the lumbar spine, so it must lean the other way for the shoulders to reach their place.
    trunk = unit_vector((left + right) / 2 - positions[:, 0])
    chest = frame_from_axes(left - right, trunk - 0.4 * pelvis[..., 2])
    head = segments["neck"] @ rotation_from_vector(head_turn)
    bones = {"Hips": pelvis, "Spine": _slerp(pelvis, chest, 0.4), "Spine1": _slerp(pelvis, chest, 0.8)}
    bones |= {"Spine2": chest, "Neck": _slerp(chest, head, 0.6), "Head": head}
    for side in SIDES:
        bones[f"{side.title()}Shoulder"] = chest
        bones[f"{side.title()}Arm"] = segments[f"{side}_shoulder"]
        for part in ("elbow", "wrist", "hip", "knee", "ankle"):
            bones[side.title() + _CARRIERS[part]] = segments[f"{side}_{part}"]
    return np.stack([bones[bone] for bone in RIG.joints], axis=1)


def _slerp(start: np.ndarray, end: np.ndarray, fraction: float) -> np.ndarray:
    return start @ rotation_from_vector(fraction * vector_from_rotation(start.swapaxes(1, 2) @ end))
