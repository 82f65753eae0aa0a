"""Retargeting: a character's limbs take the directions of the person's, and its travel is scaled to its legs."""

from dataclasses import replace

import numpy as np

from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.body.retargeting.foot_planting import PlantingConfig, find_sole_spans, plant_feet
from kinetrace.body.retargeting.humanoid import BONE_SIDES, SPINE_BONES, Humanoid, leg_length
from kinetrace.body.retargeting.node_motion import NO_PARENT, NodeMotion, NodeTree
from kinetrace.body.skinning.armature import TPose
from kinetrace.core.geometry import nearest_rotation

_UP = np.array([0.0, 1, 0])


def armature_humanoid(rest: TPose) -> Humanoid:
    """The armature itself, with its pelvis at the origin. Its nodes are in the order of its bones.

    Its `soles` are the heel and toe joints, which the body fit holds still at `SOLE_HEIGHT_M` above the ground.
    """
    transforms = np.tile(np.eye(4), (len(rest.armature), 1, 1))
    transforms[:, :3, 3] = rest.heads
    feet = np.stack([rest.heels, [rest[f"{side}Toe_End"] for side in BONE_SIDES]], axis=1)
    bones = {bone: index for index, bone in enumerate(rest.armature.joints)}
    return Humanoid(NodeTree([NO_PARENT, *rest.armature.parents[1:]], transforms), bones, feet)


def armature_motion(armature: Humanoid, root_positions: np.ndarray, local_rotations: np.ndarray) -> NodeMotion:
    """The motion of `armature_humanoid`, from (T, 3) pelvis positions and (T, B, 3, 3) local rotations."""
    rotations = {0: local_rotations[:, 0]}
    for bone, parent in enumerate(armature.tree.parents[1:], start=1):
        rotations[bone] = rotations[parent] @ local_rotations[:, bone]
    return NodeMotion(rotations, {0: root_positions})


def retarget(
    character: Humanoid,
    source: Humanoid,
    motion: NodeMotion,
    times: np.ndarray,
    contacts: np.ndarray | None,
    config: PlantingConfig = PlantingConfig(),  # noqa: B008 (it is frozen)
) -> NodeMotion:
    """Returns the character's motion, with Y up, the floor at zero, and lengths in the character's own unit.

    Args:
        source, motion: the person's, from `armature_humanoid` and `armature_motion`.
        contacts: (T, 2) whether the person's left and right foot are on the ground, if that is known.
    """
    scale = leg_length(character) / leg_length(source)
    turns = {bone: motion.rotations[index] for bone, index in source.bones.items()}
    turns |= _distribute_over_spine(character, source, turns)
    rotations = {character.bones[bone]: turns[bone] @ pose for bone, pose in character.t_pose_rotations(source).items()}

    # The midpoint of the hip joints follows the person's, and the lowest point of the feet has the height of theirs.
    hips = character.bones["Hips"]
    from_midpoint = rotations[hips] @ (character["Hips"] - _midpoint(character, "UpLeg"))
    result = NodeMotion(rotations, {hips: scale * motion.positions[0] + from_midpoint})
    source_soles = source.locate_soles(motion) - SOLE_HEIGHT_M * _UP
    rise = (scale * source_soles[..., 1]).min(axis=(1, 2)) - character.locate_soles(result)[..., 1].min(axis=(1, 2))
    result = replace(result, positions={hips: result.positions[hips] + rise[:, None] * _UP})
    if contacts is None:
        return result
    spans = find_sole_spans(source_soles, times, contacts, config)
    return plant_feet(character, result, spans, scale, times, config)


def _midpoint(body: Humanoid, bone: str) -> np.ndarray:
    return (body[f"Left{bone}"] + body[f"Right{bone}"]) / 2


def _distribute_over_spine(
    character: Humanoid, source: Humanoid, turns: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Skeletons divide the spine differently, so each bone takes the rotation that the person has at its height.

    The topmost carries the arms, and so takes the rotation of the person's chest.
    """
    bones = [bone for bone in SPINE_BONES if bone in character.bones]
    known_heights = _middle_heights(source, list(SPINE_BONES))
    result = dict.fromkeys(bones[-1:], turns[SPINE_BONES[-1]])
    for bone, height in zip(bones[:-1], _middle_heights(character, bones), strict=False):
        weights = (np.interp(height, known_heights, row) for row in np.eye(len(SPINE_BONES)))
        blend = np.sum([weight * turns[name] for name, weight in zip(SPINE_BONES, weights, strict=True)], axis=0)
        result[bone] = nearest_rotation(blend)
    return result


def _middle_heights(body: Humanoid, spine: list[str]) -> np.ndarray:
    """The height of each bone's middle, as a fraction of the distance from the hips to the shoulders."""
    hips = _midpoint(body, "UpLeg")
    trunk = _midpoint(body, "Arm") - hips
    heights = np.array([*((body[bone] - hips) @ trunk / (trunk @ trunk) for bone in spine), 1])
    return (heights[:-1] + heights[1:]) / 2
