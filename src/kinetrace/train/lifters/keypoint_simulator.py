"""Simulates the keypoints that a 2D pose model would output for a 3D body, including its errors.

2D points are complex numbers (x + iy), in metres at the depth of the pelvis.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kinetrace.body.model.shape import FACE_OFFSETS
from kinetrace.core.geometry import frame_from_axes, rotation_from_vector
from kinetrace.core.skeleton import BODY, SIDES, TORSO_JOINTS, both_sides
from kinetrace.lift.features import EXTREMITIES, EXTREMITY_PARENTS, INPUT_SKELETON, TrackContext, encode
from kinetrace.lift.keypoint_offsets import keypoint_offsets
from kinetrace.train.lifters.motion_sampler import MotionSampler
from kinetrace.train.lifters.recipe import LifterRecipe

_ARM, _LEG = ("elbow", "wrist", "hand"), ("knee", "ankle", "toe", "heel")
_NOISE_BY_PART = {"shoulder": 0.9, "ear": 0.8, "wrist": 0.8, "hand": 0.7, "toe": 0.9, "heel": 0.8}
_NOISE_SCALE = np.array([_NOISE_BY_PART.get(joint.split("_")[-1], 1.0) for joint in INPUT_SKELETON.joints], np.float32)
# A hand or foot shares its wrist's or ankle's error.
_TORSO = INPUT_SKELETON.indices(TORSO_JOINTS)
_MIRROR = np.array(INPUT_SKELETON.mirror)
_BANK_FRAMES = 1 << 15

# These follow BlazePose's reprojection errors on Pose2Sim's demos, as fitted by the `lifter-noise` benchmark.
NOISE_SMOOTHING_FRAMES = (0, 2, 10)  # of white, fast and slow noise
NOISE_STD_M = (0.004, 0.009, 0.013, 0.014)  # per axis: of those three, and of a constant offset
UNCERTAINTY_GAIN = 2.0  # extra noise in a keypoint with zero confidence
LIMB_SHARED_VARIANCE = 0.3  # the fraction of the variance that a limb's joints have in common
_DIFFICULTY_GAIN = 4.0  # in footage with low confidence overall, confident keypoints are also worse
# Models define joints differently. These are ranges for a pair's relative width, and its offset along the trunk.
_PAIR_OFFSET_RANGES = {"hip": ((0.85, 1.35), (-0.14, 0.06)), "shoulder": ((0.85, 1.1), (-0.06, 0.06))}
# These are ranges for a joint's offset along its bone, as a fraction. Attached parts move with it.
_BONE_OFFSET_RANGES = {"elbow": (-0.06, 0.06), "wrist": (-0.04, 0.08), "knee": (-0.04, 0.05), "ankle": (-0.09, 0.03)}
_ATTACHED_PARTS = {"wrist": ("hand",), "ankle": ("toe", "heel")}
_EXTREMITY_WARP_STD = 0.2
# BlazePose's mean offsets are known, so its random ones are only those between people: centred, and this much smaller.
BLAZEPOSE_PROBABILITY, _BLAZEPOSE_SPREAD, _OFFSET_GAIN_RANGE = 0.75, 0.4, (0.7, 1.4)
_BLAZEPOSE_NOISE = (
    0.42  # brings the noise in easy footage down to what the offsets leave unexplained in rendered images
)
_FOCAL_LOG_STD = 0.3  # how wrong an assumed focal length is
# Each keypoint's joint. The face takes the head's offset, which is zero.
_BODY_JOINTS = BODY.indices(joint if joint in BODY.joints else "head" for joint in INPUT_SKELETON.joints)
_TRUNCATION_PROBABILITY = 0.3  # that a window loses its start, and separately its end


def _mask(joints: tuple[str, ...] | list[str]) -> np.ndarray:
    return np.isin(INPUT_SKELETON.joints, joints)


_LIMB_ENDS = np.array(
    [_mask([f"{side}_{p}" for p in parts[first:]]) for parts in (_ARM, _LEG) for side in SIDES for first in (0, 1)]
)
_LIMBS = _LIMB_ENDS[::2] | [_mask([joint]) for joint in TORSO_JOINTS]
_ARMS, _LEGS = _mask(both_sides(*_ARM)), _mask(both_sides(*_LEG))
_SWAP_MASKS = np.array([_LEGS, _LEGS, _mask(both_sides(*_LEG[1:])), _ARMS, np.ones(len(INPUT_SKELETON), bool)])
# Groups of joints that some models do not output, and the probability that each is missing.
_OPTIONAL_GROUPS = np.array([_mask(list(FACE_OFFSETS)), _mask(both_sides("hand")), _mask(both_sides("toe", "heel"))])
_OPTIONAL_GROUPS = np.vstack([_OPTIONAL_GROUPS, *(_mask(both_sides(part)) for part in ("toe", "heel", "ear"))])
_MISSING_GROUP_PROBABILITY = np.array([0.22, 0.22, 0.22, 0.03, 0.05, 0.05])


@dataclass(frozen=True)
class KeypointErrorConfig:
    """The size of each kind of simulated error. The defaults allow for harder footage than the demos.

    Attributes:
        noise: a multiplier of `NOISE_STD_M`.
        joint_offsets: a multiplier of the differences between models' joint definitions.
        tails: the standard deviation of the logarithm of the noise level, which varies slowly.
        heading: the standard deviation of the error in the body's heading, in radians.
        mirror_attraction: the most that an uncertain joint moves towards its left/right counterpart, as a fraction.
        outlier_rate: a multiplier of the rate of misplaced and swapped limbs.
        gaps: a multiplier of the probability of missing joints.
        aspect: the standard deviation of the logarithm of the pixel aspect ratio.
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
    """Projects 3D bodies, and adds noise, outliers, left/right swaps and missing joints."""

    def __init__(self, config: KeypointErrorConfig | None = None) -> None:
        self.config = config or KeypointErrorConfig()
        # Slicing a precomputed bank of noise is much cheaper than generating noise for every batch.
        independent = np.random.default_rng(0).standard_normal(
            (len(NOISE_SMOOTHING_FRAMES), _BANK_FRAMES, 2, len(INPUT_SKELETON) + len(_LIMBS))
        )
        mixed = np.sqrt(1 - LIMB_SHARED_VARIANCE) * independent[..., : len(INPUT_SKELETON)]
        mixed += np.sqrt(LIMB_SHARED_VARIANCE) * independent[..., len(INPUT_SKELETON) :] @ _LIMBS
        banks = [
            gaussian_filter1d(bank, sigma, 0) if sigma else bank
            for bank, sigma in zip(mixed, NOISE_SMOOTHING_FRAMES, strict=True)
        ]
        self._white, self._fast, self._slow = (
            ((bank[:, 0] + 1j * bank[:, 1]) / bank.std()).astype(np.complex64) for bank in banks
        )
        self._drift = np.ascontiguousarray(self._slow.real)

    def simulate(
        self, rng: np.random.Generator, joints: np.ndarray, trajectory: np.ndarray, blazepose_probability: float = 0
    ) -> tuple[np.ndarray, np.ndarray, TrackContext]:
        """Turns the result of `MotionSampler.sample` into (N, T, J) complex keypoints, their confidence and context.

        Some windows get BlazePose's learned offsets. The others get random ones, which stand for any model.
        """
        blazepose = rng.random(len(joints)) < blazepose_probability
        config, random = self.config, _BatchRandom(rng, *joints.shape[:2])
        landmarks = _place_landmarks(random, joints, config.joint_offsets, blazepose[:, None, None])
        if blazepose.any():
            offsets = keypoint_offsets(joints[blazepose].reshape(-1, len(BODY), 3))[:, _BODY_JOINTS]
            gain = random.uniform(*_OFFSET_GAIN_RANGE)[blazepose, ..., None]
            landmarks[blazepose, ..., :2] += gain * offsets.reshape(len(gain), random.frames, -1, 2)
        distance = np.exp(random.uniform(np.log(1.8), np.log(12)))
        points = (landmarks[..., 0] + 1j * landmarks[..., 1]) * (distance / (distance + landmarks[..., 2]))

        occlusion = _occlusion(points, landmarks[..., 2])
        uncertainty = self._uncertainty(random, occlusion)
        difficulty = 1 + _DIFFICULTY_GAIN * uncertainty.mean(axis=(1, 2), keepdims=True)
        # Of BlazePose, it is also known that confident keypoints are accurate.
        error_scale = np.where(blazepose[:, None, None], _BLAZEPOSE_NOISE * np.sqrt(difficulty), 1).astype(np.float32)
        heading_error = error_scale * (
            random.uniform(0, config.heading) * difficulty * (random.noise(self._drift[:, :1]) + random.normal())
        )
        points.real += heading_error * landmarks[..., 2]
        attraction = error_scale * random.uniform(0, config.mirror_attraction) * uncertainty * occlusion
        points += (points[..., _MIRROR] - points) * attraction
        points += error_scale * self._position_noise(random, difficulty + UNCERTAINTY_GAIN * uncertainty + occlusion)
        self._misplace_limbs(random, points, uncertainty, config.outlier_rate * difficulty.ravel())
        for row, span in random.episodes(per_second=0.25 * config.outlier_rate * difficulty.ravel(), max_frames=24):
            part = points[row, span]
            part[:] = np.where(_SWAP_MASKS[rng.integers(len(_SWAP_MASKS))], part[:, _MIRROR], part)
        confidence = np.where(random.bernoulli(0.15), 1, 1 - 0.98 * uncertainty) * self._visible(
            random, points, blazepose
        )

        # The person moves across the image and changes size, unless the camera follows them.
        fixed = ~random.bernoulli(0.25)
        shake = random.noise(self._slow[:, :1]) * random.uniform(0, 0.3)
        points += np.where(fixed, trajectory[..., :1] + 1j * trajectory[..., 1:2], shake)
        points *= np.exp(np.clip(-trajectory[..., 2:] / distance, -0.7, 0.7) * fixed)
        points.imag *= np.exp(config.aspect * random.normal())  # lens distortion and untagged non-square pixels

        photos, middle = np.flatnonzero(~trajectory.any(axis=(1, 2))), random.frames // 2
        points[photos], confidence[photos] = points[photos, middle, None], confidence[photos, middle, None]
        focal = np.where(random.bernoulli(0.2), np.inf, distance * np.exp(_FOCAL_LOG_STD * random.normal()))
        return points, confidence, TrackContext(blazepose, focal.ravel())

    def _uncertainty(self, random: "_BatchRandom", occlusion: np.ndarray) -> np.ndarray:
        """Returns (N, T, J) values from 0 to 1, which lower the confidence and raise the noise."""
        uncertainty = random.noise(self._drift) * 0.3 + random.uniform(-0.55, 0.25)
        uncertainty += random.noise(self._fast[:, :1]).imag * random.uniform(0, 0.25)
        # Each window gets another's occlusion pattern. Its own would leak depth in a way that real confidence does not.
        uncertainty += np.roll(occlusion, 1, axis=0) * random.uniform(0, 1.3)
        uncertainty[..., EXTREMITIES] = uncertainty[..., EXTREMITY_PARENTS]
        joint_scale = np.where(_ARMS | _LEGS, 1, 0.5).astype(np.float32) * (self.config.noise > 0)
        return np.clip(uncertainty, 0, 1) * joint_scale

    def _position_noise(self, random: "_BatchRandom", gain: np.ndarray) -> np.ndarray:
        """Returns (N, T, J) complex errors. White noise varies most, since other models jitter more than BlazePose."""
        white, fast, slow, constant = NOISE_STD_M
        errors = random.noise(self._white) * random.uniform(0, 2.5 * white)
        errors += random.noise(self._fast) * random.uniform(0.4 * fast, 1.6 * fast)
        errors += random.noise(self._slow) * random.uniform(0.5 * slow, 1.5 * slow)
        errors += random.noise(self._slow, 1) * random.uniform(0.4 * constant, 1.6 * constant)
        level = np.exp(random.uniform(np.log(0.4), np.log(2.2)) + self.config.tails * random.noise(self._drift))
        errors *= level * gain * (self.config.noise * _NOISE_SCALE)
        errors[..., EXTREMITIES] += errors[..., EXTREMITY_PARENTS]
        return errors

    def _misplace_limbs(
        self, random: "_BatchRandom", points: np.ndarray, uncertainty: np.ndarray, rate: np.ndarray
    ) -> None:
        """For short spans, moves the end of a limb onto the opposite limb, or to a random position."""
        rng = random.rng
        for row, span in random.episodes(per_second=0.4 * rate, max_frames=45):
            limb = _LIMB_ENDS[rng.integers(len(_LIMB_ENDS))]
            part = points[row, span]
            if rng.random() < 0.5:
                part += (part[:, _MIRROR] - part) * (limb * rng.uniform(0.6, 1.0))
            else:
                drift = self._fast[rng.integers(_BANK_FRAMES - len(part)) :][: len(part), :1] * 0.04
                part += (complex(*rng.normal(0, 0.11, 2)) + drift) * np.minimum(limb.cumsum(), 2) * limb / 1.5
            if rng.random() < 0.6:
                uncertainty[row, span, limb] = rng.uniform(0.3, 1)

    def _visible(self, random: "_BatchRandom", points: np.ndarray, blazepose: np.ndarray) -> np.ndarray:
        """Returns (N, T, J) False for joints that the model lacks, that are out of frame, or that drop out."""
        rng, gaps = random.rng, self.config.gaps
        visible = np.ones(points.shape, bool)
        missing_groups = rng.random((random.count, len(_OPTIONAL_GROUPS))) < _MISSING_GROUP_PROBABILITY * gaps
        visible &= ~(missing_groups @ _OPTIONAL_GROUPS & ~blazepose[:, None])[:, None]
        cropped = np.flatnonzero(random.bernoulli(0.14 * gaps))
        edge = rng.choice(np.array([1j, -1j, 1, -1], np.complex64), (len(cropped), 1, 1), p=[0.7, 0.1, 0.1, 0.1])
        edge_distance = np.where(edge == 1j, random.uniform(-0.2, 0.8)[cropped], random.uniform(0.15, 0.7)[cropped])
        visible[cropped] &= (points[cropped] * edge.conj()).real < edge_distance
        for row, span in random.episodes(per_second=0.12 * gaps, max_frames=30):
            visible[row, span] &= ~_LIMB_ENDS[rng.integers(len(_LIMB_ENDS))]
        for row, span in random.episodes(per_second=0.08 * gaps, max_frames=12):
            visible[row, span] = False
        return visible


@dataclass(frozen=True)
class _BatchRandom:
    """Random values for a batch of `count` windows. Each method returns (count, 1, 1) unless it says otherwise."""

    rng: np.random.Generator
    count: int
    frames: int

    def uniform(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, (self.count, 1, 1)).astype(np.float32)

    def normal(self) -> np.ndarray:
        return self.rng.standard_normal((self.count, 1, 1), np.float32)

    def bernoulli(self, probability: float) -> np.ndarray:
        return self.uniform(0, 1) < probability

    def noise(self, bank: np.ndarray, frames: int | None = None) -> np.ndarray:
        """Returns (count, frames, columns) random slices of the bank."""
        starts = self.rng.integers(len(bank) - self.frames, size=(self.count, 1))
        return bank[starts + np.arange(frames or self.frames)]

    def episodes(self, per_second: float | np.ndarray, max_frames: int) -> list[tuple[int, slice]]:
        """Returns random (window, frame slice) spans. Short spans are likelier, and they cluster in some windows."""
        rng = self.rng
        rows = np.repeat(
            np.arange(self.count), rng.poisson(rng.gamma(0.5, 2, self.count) * per_second * self.frames / 30)
        )
        lengths = np.exp(rng.uniform(0, np.log(max_frames + 1), len(rows))).astype(int)
        starts = rng.integers(self.frames, size=len(rows))
        return [(row, slice(start, start + n)) for row, start, n in zip(rows.tolist(), starts, lengths, strict=True)]


def _place_landmarks(random: _BatchRandom, joints: np.ndarray, scale: float, blazepose: np.ndarray) -> np.ndarray:
    """Returns (N, T, J, 3) `INPUT_SKELETON` joints, with a face added, placed where a 2D model might define them."""
    count, offset_scale = random.count, (scale * np.where(blazepose, _BLAZEPOSE_SPREAD, 1)).astype(np.float32)

    def random_offset(low: float, high: float) -> np.ndarray:
        return offset_scale * (random.uniform(low, high) - blazepose * np.float32(low + high) / 2)

    positions = dict(zip(BODY.joints, np.moveaxis(joints, 2, 0).copy(), strict=True))
    head = frame_from_axes(
        positions["left_shoulder"] - positions["right_shoulder"], positions["head"] - positions["thorax"]
    )
    head_rotation = rotation_from_vector(random.rng.normal(size=(count, 3)) * [0.1, 0.25, 0.45]).astype(np.float32)
    face = head.reshape(count, -1, 3) @ (head_rotation @ np.array(list(FACE_OFFSETS.values()), np.float32).T)
    for column, name in enumerate(FACE_OFFSETS):
        positions[name] = positions["head"] + face[..., column].reshape(count, -1, 3)
    trunk = positions["thorax"]
    for side in SIDES:  # Distort the hands and feet, because exact ones would reveal the limb's depth.
        for part, attached in _ATTACHED_PARTS.items():
            joint = positions[f"{side}_{part}"]
            for attached_part in attached:
                warp = offset_scale * random.rng.normal(0, _EXTREMITY_WARP_STD, (count, 3, 3)).astype(np.float32)
                positions[f"{side}_{attached_part}"] += (positions[f"{side}_{attached_part}"] - joint) @ warp
    for part, offset_range in reversed(_BONE_OFFSET_RANGES.items()):
        fraction = random_offset(*offset_range)
        for side in SIDES:
            joint = f"{side}_{part}"
            offset = fraction * (positions[joint] - positions[BODY.joints[BODY.parents[BODY.index(joint)]]])
            for moved in (part, *_ATTACHED_PARTS.get(part, ())):
                positions[f"{side}_{moved}"] += offset
    for part, (width, rise) in _PAIR_OFFSET_RANGES.items():
        left, right = both_sides(part)
        middle = (positions[left] + positions[right]) / 2 + trunk * random_offset(*rise)
        half = (positions[left] - positions[right]) / 2 * (1 + random_offset(width[0] - 1, width[1] - 1))
        positions[left], positions[right] = middle + half, middle - half
    return np.stack([positions[name] for name in INPUT_SKELETON.joints], axis=2)


def _occlusion(points: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Returns (N, T, J) from 0 to 1: how far each joint is hidden by the trunk or by its left/right counterpart."""
    trunk, trunk_depth = (values[..., _TORSO].mean(axis=-1, keepdims=True) for values in (points, depths))
    occluders = ((trunk, trunk_depth, 0.45), (points[..., _MIRROR], depths[..., _MIRROR], 0.35))
    return np.maximum(
        *(
            np.clip(4 * (depths - depth), 0, 1) * np.clip(1.5 - 1.5 * np.abs(points - centre) / radius, 0, 1)
            for centre, depth, radius in occluders
        )
    )


@dataclass(frozen=True)
class SimulatedBatchSampler:
    """Samples batches for the shipped lifter, from simulated keypoints. See `LifterNetwork.losses` for their keys."""

    motions: MotionSampler
    simulator: KeypointSimulator
    recipe: LifterRecipe

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        recipe = self.recipe
        targets = np.arange(recipe.frames)[recipe.target_frames]
        joints, trajectory = self.motions.sample(rng, recipe.batch, recipe.frames)
        points, confidence, context = self.simulator.simulate(
            rng, joints, trajectory, BLAZEPOSE_PROBABILITY * recipe.context
        )

        # Nothing is visible before a clip starts or after it ends. A photo is instead repeated for the whole window.
        first, last = np.sort(rng.choice(targets, (2, recipe.batch, 1)), axis=0)
        before, after = rng.integers(4, size=2)
        moving = np.any(trajectory, axis=(1, 2))
        starts, ends = (rng.random((2, recipe.batch, 1)) < _TRUNCATION_PROBABILITY) & np.expand_dims(moving, 1)
        frames = np.arange(recipe.frames)
        inside = (~starts | (frames >= first - before)) & (~ends | (frames <= last + after))
        return {
            "features": encode(
                points, confidence * inside[..., None], recipe.causal, context if recipe.context else None
            ),
            "truth": joints[:, targets],
            "weights": inside[:, targets].astype(np.float32),
        }
