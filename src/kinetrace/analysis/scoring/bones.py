"""The 16 bones that a score compares, as unit direction vectors over time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unit_vector
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, SIDES, both_sides, other_side
from kinetrace.core.time_series import frame_period, interpolate, moving_sum, nearest_rows

# Each bone's proximal joint, distal joint and body part.
BONES = {
    "lower_back": ("pelvis", "spine", "trunk"),
    "upper_back": ("spine", "thorax", "trunk"),
    "neck": ("thorax", "neck", "head"),
    "head": ("neck", "head", "head"),
}
for _side in SIDES:
    BONES |= {
        f"{_side}_collarbone": ("thorax", f"{_side}_shoulder", "trunk"),
        f"{_side}_upper_arm": (f"{_side}_shoulder", f"{_side}_elbow", f"{_side}_arm"),
        f"{_side}_forearm": (f"{_side}_elbow", f"{_side}_wrist", f"{_side}_arm"),
        f"{_side}_hip": ("pelvis", f"{_side}_hip", "trunk"),
        f"{_side}_thigh": (f"{_side}_hip", f"{_side}_knee", f"{_side}_leg"),
        f"{_side}_shin": (f"{_side}_knee", f"{_side}_ankle", f"{_side}_leg"),
    }
BONE_NAMES = list(BONES)
BONE_JOINTS = tuple(bone[:2] for bone in BONES.values())
BONE_PARTS = np.array([part for _, _, part in BONES.values()])
PART_NAMES = tuple(dict.fromkeys(BONE_PARTS.tolist()))
LIMB_BONES = [index for index, (_, _, part) in enumerate(BONES.values()) if part.endswith(("arm", "leg"))]
MIRROR_ORDER = [BONE_NAMES.index(other_side(name)) for name in BONE_NAMES]
MIN_BONES = 4  # A score needs at least this many visible bones.

_PROXIMAL, _DISTAL = (BODY.indices(bone[end] for bone in BONES.values()) for end in (0, 1))
# 1 for the left hip and collarbone, -1 for the right ones, and 0 for other bones.
_LEFTWARD_SIGNS = np.array(
    [{"left": 1, "right": -1}.get(name.split("_")[0], 0) * name.endswith(("hip", "bone")) for name in BONE_NAMES]
)
# The trunk's joints do not count as occluded, because its outline locates them.
_OCCLUDABLE = np.isin(BODY.joints, both_sides("elbow", "wrist", "knee", "ankle"))
_OCCLUSION_MARGIN_S = 0.1  # Smoothing spreads an inferred position this far into neighbouring frames.
_SEARCH_RATE_HZ = 30  # The approximate rate at which time alignment samples poses, including during gaps.


@dataclass(frozen=True, eq=False)
class BoneDirections:
    """The direction of each bone over time.

    Attributes:
        times: (T,) increasing seconds.
        directions: (T, 16, 3) unit vectors with Z up. An unseen bone is a zero vector.
        fixed_heading: False if the camera moved, so that horizontal directions drift over time.
    """

    times: np.ndarray
    directions: np.ndarray
    fixed_heading: bool = True

    @classmethod
    def from_motion(cls, motion: Motion) -> "BoneDirections":
        """Frames with no visible bone are dropped."""
        vectors = np.nan_to_num(motion.positions[:, _DISTAL] - motion.positions[:, _PROXIMAL])
        directions = unit_vector(vectors).astype(np.float32)
        rows = is_seen(directions).any(axis=1)
        return cls(motion.times[rows], directions[rows], motion.origin == "world")

    @property
    def duration(self) -> float:
        return float(self.times[-1] - self.times[0])

    def between(self, start: float, end: float) -> "BoneDirections":
        """Returns the rows from `start` to `end` seconds, and always at least one row."""
        first = min(int(np.searchsorted(self.times, start - 1e-6)), len(self.times) - 1)
        rows = slice(first, max(int(np.searchsorted(self.times, end + 1e-6)), first + 1))
        return BoneDirections(self.times[rows], self.directions[rows], self.fixed_heading)

    def mirror(self) -> "BoneDirections":
        reflected = self.directions[:, MIRROR_ORDER] * np.array([1, -1, 1], np.float32)
        return BoneDirections(self.times, reflected, self.fixed_heading)

    def at(self, times: np.ndarray) -> np.ndarray:
        """Interpolates (N, 16, 3) directions at (N,) times. Bones are unseen inside a long gap."""
        directions = unit_vector(interpolate(times, self.times, self.directions)).astype(np.float32)
        seen = interpolate(times, self.times, is_seen(self.directions)) > 0.999
        next_rows = np.searchsorted(self.times, times - 1e-6).clip(max=len(self.times) - 1)
        follows_gap = np.diff(self.times, prepend=self.times[0]) > max(MAX_FILLED_GAP_S, 1.5 * frame_period(self.times))
        in_gap = follows_gap[next_rows] & (self.times[next_rows] > times + 1e-6)
        return directions * (seen & ~in_gap[:, None])[..., None]

    def resample(self, step: float) -> "BoneDirections":
        """Resamples at even intervals of about `step` seconds, averaging over each interval."""
        times = np.linspace(self.times[0], self.times[-1], round(self.duration / step) + 1)
        means = unit_vector(moving_sum(self.directions, self.times, step / 2)) * is_seen(self.directions)[..., None]
        return BoneDirections(times, BoneDirections(self.times, means).at(times), self.fixed_heading)


def scorable_directions(motion: Motion, label: str) -> BoneDirections:
    """Returns the motion's bone directions, or raises an InputError that names `label` if it cannot be scored."""
    bones = BoneDirections.from_motion(motion)
    if (count := int(is_seen(bones.directions).any(axis=0).sum())) < MIN_BONES:
        raise InputError(
            f"too little of {label} is visible to score: {count} of {len(BONE_NAMES)} bones, and at least {MIN_BONES} "
            "are needed. Film more of the body."
        )
    steps = np.diff(bones.times)
    limits.require_within(limits.MISSING_FRAMES, _SEARCH_RATE_HZ * steps[steps > MAX_FILLED_GAP_S].sum(), label)
    return bones


def select_parts(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Expands names such as "legs, left arm" to those of `PART_NAMES`. None is all. Raises InputError for others."""
    groups = {part: (part,) for part in PART_NAMES} | {f"{limb}s": both_sides(limb) for limb in ("arm", "leg")}
    if names is None:
        return PART_NAMES
    given = names.split(",") if isinstance(names, str) else list(names)
    words = ["_".join(str(name).lower().replace("-", " ").split()) for name in given if str(name).strip()]
    if not words or not set(words) <= set(groups):
        raise InputError(f"`parts` must be one or more of {', '.join(groups)}; got {names!r}.")
    return tuple(part for part in PART_NAMES if any(part in groups[word] for word in words))


def hidden_joints(motion: Motion, margin_s: float = _OCCLUSION_MARGIN_S) -> np.ndarray:
    """(T, J) whether a limb joint is inferred, being neither visible nor measured by an IMU."""
    hidden = (motion.states == State.FILLED) & _OCCLUDABLE
    if motion.sensed is not None:
        hidden &= ~motion.sensed[:, BODY.parents]
    # A frame that was skipped as a whole is interpolated, and so does not distort its neighbours.
    has_measurement = (motion.states == State.MEASURED).any(axis=1, keepdims=True)
    nearby = moving_sum(hidden[:, _OCCLUDABLE] & has_measurement, motion.times, margin_s)
    hidden[:, _OCCLUDABLE] |= nearby > 0
    return hidden


def hidden_bones(motion: Motion, times: np.ndarray, margin_s: float = _OCCLUSION_MARGIN_S) -> np.ndarray:
    """(N, 16) whether either end of a bone is a hidden joint, at (N,) times."""
    joints = hidden_joints(motion, margin_s)[nearest_rows(times, motion.times)]
    return joints[:, _PROXIMAL] | joints[:, _DISTAL]


def is_seen(directions: np.ndarray) -> np.ndarray:
    """(...) whether each of (..., 3) directions is a unit vector rather than zero."""
    return np.einsum("...i,...i->...", directions, directions) > 0.5


def horizontal_complex(directions: np.ndarray) -> np.ndarray:
    """The horizontal components as x + iy, so that a rotation about the vertical is a multiplication."""
    return directions[..., 0] + 1j * directions[..., 1]


def rotate_about_vertical(directions: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """Rotates (T, 16, 3) directions about Z by (T,) radians."""
    horizontal = horizontal_complex(directions) * np.exp(1j * headings).astype(np.complex64)[:, None]
    return np.stack([horizontal.real, horizontal.imag, directions[..., 2]], axis=-1)


def body_heading(directions: np.ndarray) -> np.ndarray:
    """(T,) the direction that the body faces, in radians from +X: perpendicular to the hips and shoulders."""
    return np.angle(horizontal_complex(directions) @ _LEFTWARD_SIGNS) - np.pi / 2


def angular_deviation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The angle in degrees between (..., 3) unit vectors; NaN where either is unseen."""
    difference = first - second  # The arccos of a dot product would lose precision at small angles.
    chords = np.sqrt(np.einsum("...i,...i->...", difference, difference))
    return np.where(is_seen(first) & is_seen(second), np.degrees(2 * np.arcsin(np.minimum(chords / 2, 1))), np.nan)
