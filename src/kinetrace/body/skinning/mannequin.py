"""A procedural mannequin, which is built from a person's proportions and needs no body model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kinetrace.body.model.shape import SOLE_HEIGHT_M, standard_offsets
from kinetrace.body.skinning.armature import Color, SkinnedMesh, TPose
from kinetrace.core.geometry import unit_vector
from kinetrace.core.time_series import interpolate

_COLORS: dict[str, Color] = {
    "body": (0.62, 0.62, 0.60),
    "joints": (0.035, 0.04, 0.05),
    "left": (0.06, 0.30, 0.62),
    "right": (0.80, 0.25, 0.05),
}
_RING_VERTICES, _RING_COUNT = 20, 24
_UP, _FORWARD = np.array([0.0, 1, 0]), np.array([0.0, 0, 1])

# The cross-sections of each part: the fraction of the way along it, and then the half width, the half depth and the
# forward shift, in metres for a person of standard size. Each end is rounded off.
_Profile = Sequence[tuple[float, float, float, float]]
_TRUNK: _Profile = [
    (-0.16, 0.085, 0.075, -0.005),
    (0.02, 0.150, 0.108, -0.012),
    (0.16, 0.145, 0.100, -0.004),
    (0.36, 0.112, 0.082, 0.008),
    (0.62, 0.140, 0.108, 0.012),
    (0.84, 0.152, 0.108, 0.008),
    (1.00, 0.160, 0.078, -0.004),
    (1.12, 0.075, 0.052, -0.008),
]
_NECK: _Profile = [(0, 0.052, 0.052, -0.005), (0.6, 0.042, 0.044, 0), (1, 0.042, 0.044, 0)]
_HEAD: _Profile = [
    (-0.22, 0.036, 0.04, 0.05),
    (0.1, 0.064, 0.078, 0.026),
    (0.55, 0.08, 0.1, 0.012),
    (1, 0.07, 0.085, 0),
]
_VISOR: _Profile = [(0.3, 0.066, 0.06, 0.06), (0.56, 0.068, 0.06, 0.058)]
_UPPER_ARM: _Profile = [(0.04, 0.05, 0.05, 0), (0.45, 0.045, 0.047, 0), (0.96, 0.034, 0.035, 0)]
_FOREARM: _Profile = [(0.04, 0.035, 0.035, 0), (0.28, 0.039, 0.041, 0), (0.98, 0.021, 0.026, 0)]
_HAND: _Profile = [(0.08, 0.019, 0.028, 0), (0.85, 0.017, 0.044, 0), (1.95, 0.009, 0.030, 0)]
_THUMB: _Profile = [(0, 0.016, 0.016, 0), (1, 0.01, 0.01, 0)]
_PALM: _Profile = [(0.08, 0.019, 0.028, 0), (0.6, 0.017, 0.042, -0.004), (1.06, 0.011, 0.042, -0.007)]
_PHALANX: _Profile = [(-0.2, 0.0095, 0.0095, 0), (1.12, 0.008, 0.008, 0)]
_THIGH: _Profile = [(-0.02, 0.074, 0.078, 0), (0.3, 0.078, 0.084, 0.005), (0.98, 0.047, 0.05, 0)]
_SHANK: _Profile = [(0.02, 0.047, 0.048, 0), (0.3, 0.054, 0.059, -0.01), (0.72, 0.034, 0.037, 0), (1, 0.028, 0.03, 0)]
_FOOT: _Profile = [
    (0, 0.03, 0.03, 0.03),
    (0.28, 0.036, 0.038, 0.038),
    (0.7, 0.047, 0.022, 0.022),
    (1, 0.04, 0.013, 0.013),
]
_JOINT_RADII_M = {"Arm": 0.05, "ForeArm": 0.034, "Hand": 0.023, "Leg": 0.047, "Foot": 0.031}


class _MannequinPart(NamedTuple):
    vertices: np.ndarray
    triangles: np.ndarray


def build_mannequin(rest: TPose) -> list[SkinnedMesh]:
    """Left limbs are blue and right limbs orange, and a visor shows which way the head faces."""
    parts = list(_build_parts(rest))
    meshes = []
    for name, color in _COLORS.items():
        selected, weights = zip(
            *((part, weight) for color_name, part, weight in parts if color_name == name), strict=True
        )
        first_vertices = np.cumsum([0, *(len(part.vertices) for part in selected[:-1])])
        triangles = np.concatenate(
            [part.triangles + first for part, first in zip(selected, first_vertices, strict=True)]
        )
        vertices = np.concatenate([part.vertices for part in selected])
        meshes.append(SkinnedMesh(name, color, vertices, triangles, np.concatenate(weights)))
    return meshes


def _build_parts(rest: TPose) -> Iterator[tuple[str, _MannequinPart, np.ndarray]]:
    """Yields the colour's name, the geometry and the (V, B) skinning weights of each part."""
    standard = TPose.from_offsets(standard_offsets())
    scale = float(np.ptp(rest.heads[:, 1]) / np.ptp(standard.heads[:, 1]))

    def rigid(color_name: str, bone: str, part: _MannequinPart) -> tuple[str, _MannequinPart, np.ndarray]:
        return color_name, part, np.eye(len(rest.armature))[[rest.armature.index(bone)] * len(part.vertices)]

    # The trunk widens with the hips at one end and the shoulders at the other.
    sections = np.array(_TRUNK)
    width_ratios = [abs(rest[bone][0] / standard[bone][0]) / scale for bone in ("LeftUpLeg", "LeftArm")]
    sections[:, 1] *= np.interp(sections[:, 0], [0, 1], [(1 + width_ratios[0]) / 2, width_ratios[1]])
    trunk = _loft(rest["Hips"], (rest["LeftArm"] + rest["RightArm"]) / 2, sections.tolist(), scale)
    yield "body", trunk, _weights_by_height(rest, trunk, ["Hips", "Spine", "Spine1", "Spine2"], "Neck")
    neck = _loft(rest["Spine2"], rest["Head"] + 0.04 * scale * _UP, _NECK, scale)
    yield "joints", neck, _weights_by_height(rest, neck, ["Spine2", "Neck", "Head"], "HeadTop_End")
    yield rigid("body", "Head", _loft(rest["Head"], rest["HeadTop_End"], _HEAD, scale))
    yield rigid("joints", "Head", _loft(rest["Head"], rest["HeadTop_End"], _VISOR, scale))

    limbs = [("Arm", "ForeArm", _UPPER_ARM), ("ForeArm", "Hand", _FOREARM)]
    limbs += [("UpLeg", "Leg", _THIGH), ("Leg", "Foot", _SHANK)]
    for side, heel in zip(("Left", "Right"), rest.heels, strict=True):
        color_name = side.lower()
        for bone, end, profile in limbs:
            yield rigid(color_name, side + bone, _loft(rest[side + bone], rest[side + end], profile, scale))
        for bone, radius in _JOINT_RADII_M.items():
            half_axis, ball = radius * scale * _UP, [(0.0, radius, radius, 0.0), (1.0, radius, radius, 0.0)]
            yield rigid(
                "joints", side + bone, _loft(rest[side + bone] - half_axis, rest[side + bone] + half_axis, ball, scale)
            )
        yield from (rigid(color_name, bone, part) for bone, part in _build_hand(rest, side, scale))
        foot = _loft(heel - SOLE_HEIGHT_M * _UP, rest[f"{side}Toe_End"] - SOLE_HEIGHT_M * _UP, _FOOT, scale, front=_UP)
        yield rigid(color_name, f"{side}Foot", foot)


def _build_hand(rest: TPose, side: str, scale: float) -> Iterator[tuple[str, _MannequinPart]]:
    """Yields each part with its bone: a palm and its fingers' bones, or else one flat hand and a thumb."""
    hand = f"{side}Hand"
    wrist, knuckles = rest[hand], rest.knuckles(side)
    yield hand, _loft(wrist, knuckles, _PALM if rest.has_fingers else _HAND, scale)
    if rest.has_fingers:
        phalanges = ((bone, end) for bone, end in rest.armature.bones if bone.startswith(hand) and bone != hand)
        yield from ((bone, _loft(rest[bone], rest[end], _PHALANX, scale)) for bone, end in phalanges)
    else:
        base = wrist + 0.2 * (knuckles - wrist) + 0.01 * scale * _FORWARD
        yield hand, _loft(base, knuckles + 0.08 * scale * _FORWARD, _THUMB, scale)


def _weights_by_height(rest: TPose, part: _MannequinPart, bones: list[str], end: str) -> np.ndarray:
    """(V, B) weights that blend linearly from the middle of each vertical bone to the middle of the next."""
    heights = np.array([rest[bone][1] for bone in (*bones, end)])
    return interpolate(
        part.vertices[:, 1], (heights[:-1] + heights[1:]) / 2, np.eye(len(rest.armature))[rest.armature.indices(bones)]
    )


def _loft(
    start: np.ndarray, end: np.ndarray, profile: _Profile, scale: float, front: np.ndarray = _FORWARD
) -> _MannequinPart:
    """A closed surface with elliptical cross-sections along the line between two (3,) points."""
    sections = np.array(profile)
    first, last = sections[[0, -1], 0]
    # The rings are denser at the ends.
    fractions = first + (last - first) * (1 - np.cos(np.linspace(0, np.pi, _RING_COUNT + 2)[1:-1])) / 2
    nearby = fractions[:, None] + np.linspace(-0.1, 0.1, 7)  # averaging over these smooths the profile
    width, depth, shift = (
        scale * np.mean([interpolate(samples, sections[:, 0], sections[:, 1:]) for samples in nearby.T], 0).T
    )

    length = float(np.linalg.norm(end - start))
    caps = np.minimum(scale * sections[[0, -1], 1:3].mean(axis=1), (last - first) * length / 2)
    from_tip = np.minimum((fractions - first) / caps[0], (last - fractions) / caps[1]) * length
    rounding = np.sqrt(1 - (1 - np.minimum(from_tip, 1)) ** 2)

    across = unit_vector(np.cross(front, end - start))
    front = unit_vector(np.cross(end - start, across))
    angles = np.linspace(0, 2 * np.pi, _RING_VERTICES, endpoint=False)[:, None]
    centres = start + np.outer(fractions, end - start) + np.outer(shift, front)
    rings = centres[:, None] + rounding[:, None, None] * (
        width[:, None, None] * np.cos(angles) * across + depth[:, None, None] * np.sin(angles) * front
    )
    tips = start + np.outer([first, last], end - start) + np.outer(shift[[0, -1]], front)
    return _MannequinPart(np.concatenate([rings.reshape(-1, 3), tips]), _tube_triangles())


def _tube_triangles() -> np.ndarray:
    """(F, 3) triangles over the rings of vertices, which are followed by one vertex for each tip."""
    count = _RING_COUNT * _RING_VERTICES
    grid = np.vstack(
        [
            np.full(_RING_VERTICES, count),
            np.arange(count).reshape(_RING_COUNT, _RING_VERTICES),
            np.full(_RING_VERTICES, count + 1),
        ]
    )
    next_in_ring = np.roll(grid, -1, axis=1)
    lower = np.stack([grid[:-1], next_in_ring[:-1], next_in_ring[1:]], axis=-1)[1:]
    upper = np.stack([grid[:-1], next_in_ring[1:], grid[1:]], axis=-1)[:-1]
    return np.concatenate([lower, upper]).reshape(-1, 3)
