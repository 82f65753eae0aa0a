"""The 16 bones that a score compares, and where they point through time."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unit_vector
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, SIDES, both_sides, other_side
from kinetrace.core.time_series import frame_period, interpolate, moving_sum, nearest_rows

# By name: the near joint, the far joint, and the body part.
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
_PROXIMAL, _DISTAL = (BODY.indices(bone[end] for bone in BONES.values()) for end in (0, 1))
LIMB_BONES = [at for at, (_, _, part) in enumerate(BONES.values()) if part.endswith(("arm", "leg"))]
MIN_BONES = 4
_OCCLUDABLE = np.isin(BODY.joints, both_sides("elbow", "wrist", "knee", "ankle"))  # the trunk is placed by its outline
_OCCLUSION_MARGIN_S = 0.1  # how far smoothing carries a guess
_SEARCH_RATE_HZ = 30  # about how many poses a second a search makes, of gaps too
MIRROR_ORDER = [BONE_NAMES.index(other_side(name)) for name in BONE_NAMES]
_LEFTWARD_SIGNS = np.array(
    [{"left": 1, "right": -1}.get(n.split("_")[0], 0) * n.endswith(("hip", "bone")) for n in BONE_NAMES]
)


@dataclass(frozen=True, eq=False)
class BoneDirections:
    """(T, 16, 3) unit vectors with Z up at (T,) rising times; a zero vector is a bone that was not seen.

    `fixed_heading` is False if a moving camera filmed it, so that no direction along the floor lasts.
    """

    times: np.ndarray
    directions: np.ndarray
    fixed_heading: bool = True

    @classmethod
    def from_motion(cls, motion: Motion) -> "BoneDirections":
        directions = unit_vector(np.nan_to_num(motion.positions[:, _DISTAL] - motion.positions[:, _PROXIMAL])).astype(
            np.float32
        )
        rows = is_seen(directions).any(axis=1)
        return cls(motion.times[rows], directions[rows], motion.origin == "world")

    @property
    def duration(self) -> float:
        return float(self.times[-1] - self.times[0])

    def between(self, start: float, end: float) -> "BoneDirections":
        """The rows of this span; at least one."""
        first = min(int(np.searchsorted(self.times, start - 1e-6)), len(self.times) - 1)
        rows = slice(first, max(int(np.searchsorted(self.times, end + 1e-6)), first + 1))
        return BoneDirections(self.times[rows], self.directions[rows], self.fixed_heading)

    def mirror(self) -> "BoneDirections":
        return BoneDirections(
            self.times, self.directions[:, MIRROR_ORDER] * np.array([1, -1, 1], np.float32), self.fixed_heading
        )

    def at(self, times: np.ndarray) -> np.ndarray:
        """(N, 16, 3) between rows, and never across a gap."""
        directions = unit_vector(interpolate(times, self.times, self.directions)).astype(np.float32)
        shown = interpolate(times, self.times, is_seen(self.directions)) > 0.999
        after = np.searchsorted(self.times, times - 1e-6).clip(max=len(self.times) - 1)
        gaps = np.diff(self.times, prepend=self.times[0]) > max(MAX_FILLED_GAP_S, 1.5 * frame_period(self.times))
        return directions * (shown & ~(gaps[after] & (self.times[after] > times + 1e-6))[:, None])[..., None]

    def resample(self, step: float) -> "BoneDirections":
        """At even steps of about this length, each the mean of its surroundings."""
        times = np.linspace(self.times[0], self.times[-1], round(self.duration / step) + 1)
        means = unit_vector(moving_sum(self.directions, self.times, step / 2)) * is_seen(self.directions)[..., None]
        return BoneDirections(times, BoneDirections(self.times, means).at(times), self.fixed_heading)


def scorable_directions(motion: Motion, label: str) -> BoneDirections:
    """Raises InputError, naming `label`, if the motion cannot be scored."""
    result = BoneDirections.from_motion(motion)
    if (count := int(is_seen(result.directions).any(axis=0).sum())) < MIN_BONES:
        raise InputError(
            f"too little of {label} is seen to score: {count} of {len(BONE_NAMES)} bones, and {MIN_BONES} are needed. "
            "Get more of the body in the picture."
        )
    steps = np.diff(result.times)
    limits.require_within(limits.MISSING_FRAMES, _SEARCH_RATE_HZ * steps[steps > MAX_FILLED_GAP_S].sum(), label)
    return result


def hidden_joints(motion: Motion) -> np.ndarray:
    """(T, J) the limbs' joints whose place is inferred, and neither seen nor given by a worn sensor."""
    hidden = (motion.states == State.FILLED) & _OCCLUDABLE
    if motion.sensed is not None:
        hidden &= ~motion.sensed[:, BODY.parents]
    read = (motion.states == State.MEASURED).any(axis=1, keepdims=True)  # a frame that was skipped misleads no other
    hidden[:, _OCCLUDABLE] |= moving_sum(hidden[:, _OCCLUDABLE] & read, motion.times, _OCCLUSION_MARGIN_S) > 0
    return hidden


def hidden_bones(motion: Motion, times: np.ndarray) -> np.ndarray:
    """(N, 16) at these times, the bones that end at such a joint."""
    joints = hidden_joints(motion)[nearest_rows(times, motion.times)]
    return joints[:, _PROXIMAL] | joints[:, _DISTAL]


def is_seen(directions: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", directions, directions) > 0.5


def horizontal_complex(directions: np.ndarray) -> np.ndarray:
    """x + iy, in which a turn about the vertical is a product."""
    return directions[..., 0] + 1j * directions[..., 1]


def rotate_about_vertical(directions: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """(T, 16, 3) turned about the vertical by (T,) radians."""
    flat = horizontal_complex(directions) * np.exp(1j * headings).astype(np.complex64)[:, None]
    return np.stack([flat.real, flat.imag, directions[..., 2]], axis=-1)


def body_heading(directions: np.ndarray) -> np.ndarray:
    """(T,) radians from +X, square to the hips and shoulders."""
    return np.angle(horizontal_complex(directions) @ _LEFTWARD_SIGNS) - np.pi / 2


def angular_deviation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Degrees between (..., 3) unit vectors; NaN where either is unseen."""
    apart = first - second  # a dot product of the two would lose small angles
    chords = np.sqrt(np.einsum("...i,...i->...", apart, apart))
    return np.where(is_seen(first) & is_seen(second), np.degrees(2 * np.arcsin(np.minimum(chords / 2, 1))), np.nan)
