"""What a 2D model would report of a 3D body, faults and all.

Batches for the shipped lifter: recorded motion, on random bodies, as a 2D model would report it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kinetrace.body.model.shape import FACE_OFFSETS
from kinetrace.core.geometry import frame_from_axes, rotation_from_vector
from kinetrace.core.skeleton import BODY, SIDES, TORSO_JOINTS, both_sides
from kinetrace.lift.features import INPUT_SKELETON, encode
from kinetrace.train.lifters.motion_sampler import MotionSampler
from kinetrace.train.lifters.recipe import LifterRecipe

_ARM, _LEG = ("elbow", "wrist", "hand"), ("knee", "ankle", "toe", "heel")
_NOISE_BY_PART = {"shoulder": 0.9, "ear": 0.8, "wrist": 0.8, "hand": 0.7, "toe": 0.9, "heel": 0.8}
_NOISE_SCALE = np.array([_NOISE_BY_PART.get(joint.split("_")[-1], 1.0) for joint in INPUT_SKELETON.joints], np.float32)
# A hand or foot shares its wrist's or ankle's error.
_EXTREMITIES = INPUT_SKELETON.indices(both_sides("hand", "toe", "heel"))
_EXTREMITY_PARENTS = INPUT_SKELETON.indices(both_sides("wrist", "ankle", "ankle"))
_TORSO = INPUT_SKELETON.indices(TORSO_JOINTS)
_MIRROR = np.array(INPUT_SKELETON.mirror)
_BANK_FRAMES = 1 << 15

# After BlazePose's reprojection errors on Pose2Sim's demos, which the `lifter-noise` benchmark fits.
NOISE_SMOOTHING_FRAMES = (0, 2, 10)  # frames, of white, quick and slow noise
NOISE_STD_M = (0.004, 0.009, 0.013, 0.014)  # metres along each axis, of those and of a constant offset
UNCERTAINTY_GAIN = 2.0  # how much larger they are in a keypoint with no confidence
LIMB_SHARED_VARIANCE = 0.3  # of their variance
_DIFFICULTY_GAIN = 4.0  # where a model doubts much, it is also wrong more often in what it is sure of
# Models differ in where they put a joint. Ranges of a pair's width, and of its rise along the trunk, as shares.
_PAIR_OFFSET_RANGES = {"hip": ((0.85, 1.35), (-0.14, 0.06)), "shoulder": ((0.85, 1.1), (-0.06, 0.06))}
# And of how far it lies beyond the end of its bone, with what goes along.
_BONE_OFFSET_RANGES = {"elbow": (-0.06, 0.06), "wrist": (-0.04, 0.08), "knee": (-0.04, 0.05), "ankle": (-0.09, 0.03)}
_ATTACHED_PARTS = {"wrist": ("hand",), "ankle": ("toe", "heel")}
_EXTREMITY_WARP_STD = 0.2


def _mask(joints: tuple[str, ...] | list[str]) -> np.ndarray:
    return np.isin(INPUT_SKELETON.joints, joints)


_LIMB_ENDS = np.array(
    [_mask([f"{side}_{p}" for p in parts[first:]]) for parts in (_ARM, _LEG) for side in SIDES for first in (0, 1)]
)
_LIMBS = _LIMB_ENDS[::2] | [_mask([joint]) for joint in TORSO_JOINTS]
_ARMS, _LEGS = _mask(both_sides(*_ARM)), _mask(both_sides(*_LEG))
_SWAP_MASKS = np.array([_LEGS, _LEGS, _mask(both_sides(*_LEG[1:])), _ARMS, np.ones(len(INPUT_SKELETON), bool)])
_OPTIONAL_GROUPS = np.array([_mask(list(FACE_OFFSETS)), _mask(both_sides("hand")), _mask(both_sides("toe", "heel"))])
_OPTIONAL_GROUPS = np.vstack([_OPTIONAL_GROUPS, *(_mask(both_sides(part)) for part in ("toe", "heel", "ear"))])
_MISSING_GROUP_PROBABILITY = np.array([0.22, 0.22, 0.22, 0.03, 0.05, 0.05])


@dataclass(frozen=True)
class KeypointErrorConfig:
    """How bad the 2D model is. The defaults allow for harder footage than the demos'.

    Attributes:
        noise: times the fitted spreads.
        joint_offsets: times the usual differences in where a joint is put.
        tails: the standard deviation of the logarithm of a limb's noise, which changes slowly.
        heading: radians by which it misjudges where the body faces, as a standard deviation.
        mirror_attraction: how far a doubtful joint is drawn to its twin on the other side, at most.
        outlier_rate: times the usual rate of misplaced and swapped limbs.
        gaps: times the usual odds of a missing joint.
        aspect: the standard deviation of a pixel's shape.
    """

    noise: float = 1.0
    joint_offsets: float = 1.0
    tails: float = 0.3
    heading: float = 0.11
    mirror_attraction: float = 1.0
    outlier_rate: float = 1.0
    gaps: float = 1.0
    aspect: float = 0.04


class KeypointSimulator:
    """Projects bodies and spoils the result. Lengths are metres at the depth of the pelvis."""

    def __init__(self, faults: KeypointErrorConfig | None = None) -> None:
        self.config = faults or KeypointErrorConfig()
        # Slices of one long recording of noise cost far less than fresh noise for every batch.
        own = np.random.default_rng(0).standard_normal(
            (len(NOISE_SMOOTHING_FRAMES), _BANK_FRAMES, 2, len(INPUT_SKELETON) + len(_LIMBS))
        )
        mixed = np.sqrt(1 - LIMB_SHARED_VARIANCE) * own[..., : len(INPUT_SKELETON)]
        mixed += np.sqrt(LIMB_SHARED_VARIANCE) * own[..., len(INPUT_SKELETON) :] @ _LIMBS
        banks = [
            gaussian_filter1d(b, blur, 0) if blur else b for b, blur in zip(mixed, NOISE_SMOOTHING_FRAMES, strict=True)
        ]
        self._white, self._fast, self._slow = (((b[:, 0] + 1j * b[:, 1]) / b.std()).astype(np.complex64) for b in banks)
        self._drift = np.ascontiguousarray(self._slow.real)

    def simulate(
        self, rng: np.random.Generator, joints: np.ndarray, travel: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Turns `MotionSampler.draw`'s result into the arguments of `features.encode`."""
        faults, draw = self.config, _BatchRandom(rng, *joints.shape[:2])
        marks = _place_landmarks(draw, joints, faults.joint_offsets)
        distance = np.exp(draw.uniform(np.log(2), np.log(15)))
        points = (marks[..., 0] + 1j * marks[..., 1]) * (distance / (distance + marks[..., 2]))

        hidden = _occlusion(points, marks[..., 2])
        doubt = self._uncertainty(draw, hidden)
        hardness = 1 + _DIFFICULTY_GAIN * doubt.mean(axis=(1, 2), keepdims=True)
        turn = draw.uniform(0, faults.heading) * hardness * (draw.noise(self._drift[:, :1]) + draw.normal())
        points.real += turn * marks[..., 2]
        points += (points[..., _MIRROR] - points) * (draw.uniform(0, faults.mirror_attraction) * doubt * hidden)
        points += self._position_noise(draw, hardness + UNCERTAINTY_GAIN * doubt + hidden)
        self._misplace_limbs(draw, points, doubt, faults.outlier_rate * hardness.ravel())
        for row, during in draw.episodes(per_second=0.25 * faults.outlier_rate * hardness.ravel(), longest=24):
            part = points[row, during]
            part[:] = np.where(_SWAP_MASKS[rng.integers(len(_SWAP_MASKS))], part[:, _MIRROR], part)
        confidence = np.where(draw.bernoulli(0.15), 1, 1 - 0.98 * doubt) * self._visible(draw, points)

        # The person crosses the picture and nears the camera, unless the camera follows them.
        fixed = ~draw.bernoulli(0.25)
        shake = draw.noise(self._slow[:, :1]) * draw.uniform(0, 0.3)
        points += np.where(fixed, travel[..., :1] + 1j * travel[..., 1:2], shake)
        points *= np.exp(np.clip(-travel[..., 2:] / distance, -0.7, 0.7) * fixed)
        points.imag *= np.exp(faults.aspect * draw.normal())  # lenses and untagged pixel shapes

        photos, middle = np.flatnonzero(~travel.any(axis=(1, 2))), draw.frames // 2
        points[photos], confidence[photos] = points[photos, middle, None], confidence[photos, middle, None]
        return points, confidence

    def _uncertainty(self, draw: "_BatchRandom", hidden: np.ndarray) -> np.ndarray:
        """(N, T, J) 0 to 1."""
        doubt = draw.noise(self._drift) * 0.3 + draw.uniform(-0.55, 0.25)
        doubt += draw.noise(self._fast[:, :1]).imag * draw.uniform(0, 0.25)
        # Each row gets another's pattern of doubt. Its own would tell the network depths that real ones do not.
        doubt += np.roll(hidden, 1, axis=0) * draw.uniform(0, 1.3)
        doubt[..., _EXTREMITIES] = doubt[..., _EXTREMITY_PARENTS]
        return np.clip(doubt, 0, 1) * (np.where(_ARMS | _LEGS, 1, 0.5).astype(np.float32) * (self.config.noise > 0))

    def _position_noise(self, draw: "_BatchRandom", gain: np.ndarray) -> np.ndarray:
        """(N, T, J) complex. Other 2D models flicker more than BlazePose, so white noise has the widest range."""
        white, quick, slow, constant = NOISE_STD_M
        errors = draw.noise(self._white) * draw.uniform(0, 2.5 * white)
        errors += draw.noise(self._fast) * draw.uniform(0.4 * quick, 1.6 * quick)
        errors += draw.noise(self._slow) * draw.uniform(0.5 * slow, 1.5 * slow)
        errors += draw.noise(self._slow, 1) * draw.uniform(0.4 * constant, 1.6 * constant)
        level = np.exp(draw.uniform(np.log(0.4), np.log(2.2)) + self.config.tails * draw.noise(self._drift))
        errors *= level * gain * (self.config.noise * _NOISE_SCALE)
        errors[..., _EXTREMITIES] += errors[..., _EXTREMITY_PARENTS]
        return errors

    def _misplace_limbs(self, draw: "_BatchRandom", points: np.ndarray, doubt: np.ndarray, odds: np.ndarray) -> None:
        """For a while a limb's end lies on the other side's, or somewhere else altogether."""
        rng = draw.rng
        for row, during in draw.episodes(per_second=0.4 * odds, longest=45):
            limb = _LIMB_ENDS[rng.integers(len(_LIMB_ENDS))]
            part = points[row, during]
            if rng.random() < 0.5:
                part += (part[:, _MIRROR] - part) * (limb * rng.uniform(0.6, 1.0))
            else:
                wander = self._fast[rng.integers(_BANK_FRAMES - len(part)) :][: len(part), :1] * 0.04
                part += (complex(*rng.normal(0, 0.11, 2)) + wander) * np.minimum(limb.cumsum(), 2) * limb / 1.5
            if rng.random() < 0.6:
                doubt[row, during, limb] = rng.uniform(0.3, 1)

    def _visible(self, draw: "_BatchRandom", points: np.ndarray) -> np.ndarray:
        """(N, T, J) False for joints that the model lacks, the picture's edge cuts off, or a gap hides."""
        rng, gaps = draw.rng, self.config.gaps
        seen = np.ones(points.shape, bool)
        seen &= ~(
            (rng.random((draw.count, len(_OPTIONAL_GROUPS))) < _MISSING_GROUP_PROBABILITY * gaps) @ _OPTIONAL_GROUPS
        )[:, None]
        cut = np.flatnonzero(draw.bernoulli(0.14 * gaps))
        edge = rng.choice(np.array([1j, -1j, 1, -1], np.complex64), (len(cut), 1, 1), p=[0.7, 0.1, 0.1, 0.1])
        reach = np.where(edge == 1j, draw.uniform(-0.2, 0.8)[cut], draw.uniform(0.15, 0.7)[cut])
        seen[cut] &= (points[cut] * edge.conj()).real < reach
        for row, during in draw.episodes(per_second=0.12 * gaps, longest=30):
            seen[row, during] &= ~_LIMB_ENDS[rng.integers(len(_LIMB_ENDS))]
        for row, during in draw.episodes(per_second=0.08 * gaps, longest=12):
            seen[row, during] = False
        return seen


@dataclass(frozen=True)
class _BatchRandom:
    """Random values for a batch of `count` stretches: (count, 1, 1), one for each, unless said otherwise."""

    rng: np.random.Generator
    count: int
    frames: int

    def uniform(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, (self.count, 1, 1)).astype(np.float32)

    def normal(self) -> np.ndarray:
        return self.rng.standard_normal((self.count, 1, 1), np.float32)

    def bernoulli(self, odds: float) -> np.ndarray:
        return self.uniform(0, 1) < odds

    def noise(self, bank: np.ndarray, frames: int | None = None) -> np.ndarray:
        """(count, frames, columns): slices of the bank."""
        starts = self.rng.integers(len(bank) - self.frames, size=(self.count, 1))
        return bank[starts + np.arange(frames or self.frames)]

    def episodes(self, per_second: float | np.ndarray, longest: int) -> list[tuple[int, slice]]:
        """Random (row, frames) spans, short ones likelier, and some rows far more troubled than others."""
        rng = self.rng
        rows = np.repeat(
            np.arange(self.count), rng.poisson(rng.gamma(0.5, 2, self.count) * per_second * self.frames / 30)
        )
        lengths = np.exp(rng.uniform(0, np.log(longest + 1), len(rows))).astype(int)
        starts = rng.integers(self.frames, size=len(rows))
        return [(row, slice(start, start + n)) for row, start, n in zip(rows.tolist(), starts, lengths, strict=True)]


def _place_landmarks(draw: _BatchRandom, joints: np.ndarray, shifts: float) -> np.ndarray:
    """(N, T, J, 3) `INPUT_SKELETON`: a face added, and joints where a 2D model might put them."""
    count = draw.count
    at = dict(zip(BODY.joints, np.moveaxis(joints, 2, 0).copy(), strict=True))
    head = frame_from_axes(at["left_shoulder"] - at["right_shoulder"], at["head"] - at["thorax"])
    glance = rotation_from_vector(draw.rng.normal(size=(count, 3)) * [0.1, 0.25, 0.45]).astype(np.float32)
    face = head.reshape(count, -1, 3) @ (glance @ np.array(list(FACE_OFFSETS.values()), np.float32).T)
    for column, name in enumerate(FACE_OFFSETS):
        at[name] = at["head"] + face[..., column].reshape(count, -1, 3)
    trunk = at["thorax"]
    for side in SIDES:  # a model's hands and feet are rough, where the recordings' would give a limb's depth away
        for part, riders in _ATTACHED_PARTS.items():
            joint = at[f"{side}_{part}"]
            for rider in riders:
                warp = shifts * draw.rng.normal(0, _EXTREMITY_WARP_STD, (count, 3, 3)).astype(np.float32)
                at[f"{side}_{rider}"] += (at[f"{side}_{rider}"] - joint) @ warp
    for part, beyond in reversed(_BONE_OFFSET_RANGES.items()):
        share = shifts * draw.uniform(*beyond)
        for side in SIDES:
            joint = f"{side}_{part}"
            slide = share * (at[joint] - at[BODY.joints[BODY.parents[BODY.index(joint)]]])
            for moved in (part, *_ATTACHED_PARTS.get(part, ())):
                at[f"{side}_{moved}"] += slide
    for part, (width, rise) in _PAIR_OFFSET_RANGES.items():
        left, right = both_sides(part)
        middle = (at[left] + at[right]) / 2 + trunk * (shifts * draw.uniform(*rise))
        half = (at[left] - at[right]) / 2 * (1 + shifts * (draw.uniform(*width) - 1))
        at[left], at[right] = middle + half, middle - half
    return np.stack([at[name] for name in INPUT_SKELETON.joints], axis=2)


def _occlusion(points: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """(N, T, J) 0 to 1: how far each joint is behind the trunk, or behind its twin on the other side."""
    trunk, trunk_depth = (values[..., _TORSO].mean(axis=-1, keepdims=True) for values in (points, depths))
    blockers = ((trunk, trunk_depth, 0.45), (points[..., _MIRROR], depths[..., _MIRROR], 0.35))
    return np.maximum(
        *(
            np.clip(4 * (depths - depth), 0, 1) * np.clip(1.5 - 1.5 * np.abs(points - at) / reach, 0, 1)
            for at, depth, reach in blockers
        )
    )


_TRUNCATION_PROBABILITY = 0.3  # of the stretches lose their start, and as many their end


@dataclass(frozen=True)
class SimulatedBatchSampler:
    """Called with a generator, gives a batch: see `LifterNetwork.losses`."""

    motions: MotionSampler
    simulator: KeypointSimulator
    recipe: LifterRecipe

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        recipe = self.recipe
        targets = np.arange(recipe.frames)[recipe.target_frames]
        joints, travel = self.motions.sample(rng, recipe.batch, recipe.frames)
        points, confidence = self.simulator.simulate(rng, joints, travel)

        # Before a clip starts and after it ends, nothing is seen. A photo is held for the whole window instead.
        first, last = np.sort(rng.choice(targets, (2, recipe.batch, 1)), axis=0)
        before, after = rng.integers(4, size=2)
        moving = np.any(travel, axis=(1, 2))
        starts, ends = (rng.random((2, recipe.batch, 1)) < _TRUNCATION_PROBABILITY) & np.expand_dims(moving, 1)
        frames = np.arange(recipe.frames)
        inside = (~starts | (frames >= first - before)) & (~ends | (frames <= last + after))
        return {
            "features": encode(points, confidence * inside[..., None], recipe.causal),
            "truth": joints[:, targets],
            "weights": inside[:, targets].astype(np.float32),
        }
