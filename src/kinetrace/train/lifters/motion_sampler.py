"""Samples windows of motion capture, with randomised body proportions, speeds and camera directions."""

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from kinetrace.core.geometry import frame_from_axes, rotation_from_vector, unit_vector
from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.evaluate.cmu import CmuClip
from kinetrace.train.lifters.static_calibration import straightening_shift

# Bone lengths at the default stature, by child joint. They replace CMU's, whose forearms are short and shoulders wide.
_LIMB_LENGTHS_M = {"elbow": 0.28, "wrist": 0.25, "hand": 0.085, "hip": 0.088, "knee": 0.405, "ankle": 0.41}
_LIMB_LENGTHS_M |= {"shoulder": 0.182, "toe": 0.18, "heel": 0.08}
_TRUNK_LENGTH_M = 0.50  # mid-hip to mid-shoulder
_ARM_PARTS, _LEG_PARTS = ("elbow", "wrist", "hand"), ("knee", "ankle", "toe", "heel")
_ARMS = BODY.indices(both_sides(*_ARM_PARTS))
# The bones on either side of each hinge, and the most by which it is straightened at random, in radians. Few CMU
# subjects' elbows are ever straight. Their knees are corrected beforehand, by `static_calibration`.
_HINGES = [
    (BODY.indices(both_sides(upper)), BODY.indices(both_sides(lower)), limit)
    for upper, lower, limit in (("knee", "ankle", 0.12), ("elbow", "wrist", 0.44))
]
_SYMMETRIC_ARMS_PROBABILITY = 0.3
_POSE_STRIDE_FRAMES = 5
_LIMBS = [
    BODY.indices(f"{side}_{part}" for part in parts[first:])
    for parts in (_ARM_PARTS, _LEG_PARTS)
    for side in SIDES
    for first in (0, 1)
]


class MotionSampler:
    """Samples windows of motion, with rare poses more likely than common ones."""

    def __init__(self, clips: list[CmuClip]) -> None:
        self._bones = np.concatenate([_standard_bones(clip.positions) for clip in clips])
        lengths = np.array([len(clip.positions) for clip in clips])
        self._last = np.repeat(lengths.cumsum() - 1, lengths)
        self._first = self._last - np.repeat(lengths - 1, lengths)
        # Clips recorded at a low frame rate are smoother than real motion, and wrong during flips.
        self._quality = quality = np.repeat([min(1.0, 0.25 + clip.source_fps / 50) for clip in clips], lengths)
        poses = positions_from_bones(BODY, self._bones[::_POSE_STRIDE_FRAMES])
        hips = poses[:, BODY.index("left_hip")]
        upright = poses @ frame_from_axes(hips, np.broadcast_to(np.array([0, 0, 1], np.float32), hips.shape))
        arms = self._bones[::_POSE_STRIDE_FRAMES, _ARMS] @ _chest_frame(self._bones[::_POSE_STRIDE_FRAMES])
        self._body_cdf, self._arm_cdf = (
            np.cumsum(np.repeat(_rarity_weights(part), _POSE_STRIDE_FRAMES)[: len(quality)] * quality)
            for part in (upright, 3 * arms)
        )

    def __len__(self) -> int:
        return len(self._bones)

    @property
    def arrays(self) -> list[np.ndarray]:
        """All the data that windows are sampled from, for the checkpoint's fingerprint."""
        return [self._bones, self._last - self._first, self._quality]

    def sample(self, rng: np.random.Generator, count: int, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns (count, frames, J, 3) `BODY` joints relative to the pelvis, and its (count, frames, 3) trajectory.

        Both are metres in the coordinates of a camera that looks at the pelvis: x right, y down, z forward.
        """
        speed = np.exp(rng.normal(0.05, 0.25, count)) * rng.choice([1, -1, 0], count, p=[0.8, 0.15, 0.05])
        bones = self._sample_windows(rng, self._body_cdf, speed, frames)
        recipients = np.flatnonzero(rng.random(count) < 0.35)
        donors = self._sample_windows(rng, self._arm_cdf, speed[recipients], frames)
        bones[recipients] = _transfer_arms(bones[recipients], donors)
        # Jumps, lifts and gymnastics are symmetric, and the recordings have few of those.
        symmetry = rng.random(count) / _SYMMETRIC_ARMS_PROBABILITY
        for limit, parts, frame_of in ((1, _ARM_PARTS, _chest_frame), (2 / 3, _LEG_PARTS, _hip_frame)):
            bones[symmetry < limit] = _symmetrise(bones[symmetry < limit], parts, frame_of(bones[symmetry < limit]))
        for upper, lower, limit in _HINGES:
            radians = rng.uniform(0, limit, (count, 1, 1, 1)).astype(np.float32)
            shift = straightening_shift(bones[:, :, upper], bones[:, :, lower], radians)
            bones[:, :, upper] += shift
            bones[:, :, lower] -= shift
        trajectory = bones[:, :, 0] - bones[:, frames // 2, None, 0]

        # Each bone gets one matrix: a random rotation of its limb, a change of length, and then the camera's rotation.
        transforms = np.tile(np.eye(3), (count, len(BODY), 1, 1))
        rotation_std = rng.choice([0.0, 0.1, 0.2], count, p=[0.6, 0.28, 0.12])[:, None]
        for limb in _LIMBS:
            transforms[:, limb] = (
                rotation_from_vector(rng.normal(size=(count, 3)) * rotation_std)[:, None] @ transforms[:, limb]
            )
        lengths = rng.normal(1, 0.035, (count, len(BODY)))
        cameras = _random_camera_rotations(rng, count)
        transforms = cameras[:, None] @ transforms * np.sqrt(lengths * lengths[:, BODY.mirror])[..., None, None]
        joints = positions_from_bones(
            BODY, (bones.swapaxes(1, 2) @ transforms.swapaxes(-1, -2).astype(np.float32)).swapaxes(1, 2)
        )
        trajectory = trajectory @ cameras.swapaxes(-1, -2).astype(np.float32)

        mirrored = rng.random(count) < 0.5
        joints[mirrored] = joints[mirrored][:, :, BODY.mirror]
        joints[mirrored, ..., 0] *= -1
        trajectory[mirrored, ..., 0] *= -1
        return joints, trajectory

    def _sample_windows(self, rng: np.random.Generator, cdf: np.ndarray, speed: np.ndarray, frames: int) -> np.ndarray:
        """Returns bones around random frames, played at each speed. As at inference, a clip's end frames repeat."""
        centre = np.searchsorted(cdf, rng.random(len(speed)) * cdf[-1])
        first, last = self._first[centre, None], self._last[centre, None]
        position = np.clip(centre[:, None] + speed[:, None] * (np.arange(frames) - frames // 2), first, last)
        before = position.astype(int)
        bones = self._bones[before]
        fraction = (position - before).astype(np.float32)[..., None, None]
        return bones + fraction * (self._bones[np.minimum(before + 1, last)] - bones)


def _standard_bones(positions: np.ndarray) -> np.ndarray:
    """Returns (T, J, 3) parent-to-joint vectors, rescaled to a standard body. The pelvis's entry is its position."""
    bones = positions - positions[:, BODY.parents]
    shoulders = positions[:, BODY.indices(both_sides("shoulder"))].mean(axis=1)
    bones *= _TRUNK_LENGTH_M / np.percentile(np.linalg.norm(shoulders - positions[:, 0], axis=-1), 80)
    for part, length in _LIMB_LENGTHS_M.items():
        pair = BODY.indices(both_sides(part))
        bones[:, pair] = unit_vector(bones[:, pair]) * length
    bones[:, 0] = positions[:, 0]
    return bones


def _chest_frame(bones: np.ndarray) -> np.ndarray:
    left, right = BODY.indices(both_sides("shoulder"))
    return frame_from_axes(bones[..., left, :] - bones[..., right, :], bones[..., BODY.index("thorax"), :])


def _transfer_arms(bones: np.ndarray, donor: np.ndarray) -> np.ndarray:
    """Gives the bodies the donors' arm motion, relative to the chest."""
    bones[:, :, _ARMS] = donor[:, :, _ARMS] @ _chest_frame(donor) @ _chest_frame(bones).swapaxes(-1, -2)
    return bones


def _hip_frame(bones: np.ndarray) -> np.ndarray:
    return frame_from_axes(bones[..., BODY.index("left_hip"), :], bones[..., BODY.index("spine"), :])


def _symmetrise(bones: np.ndarray, parts: tuple[str, ...], frame: np.ndarray) -> np.ndarray:
    """Replaces the right limb with the left one's reflection in the sagittal plane of `frame`."""
    left, right = (BODY.indices(f"{side}_{part}" for part in parts) for side in SIDES)
    lateral = frame[..., None, :, 1]
    bones[:, :, right] = bones[:, :, left] - 2 * (bones[:, :, left] @ lateral.swapaxes(-1, -2)) * lateral
    return bones


def _rarity_weights(poses: np.ndarray) -> np.ndarray:
    """Returns (N,) sampling weights for (N, J, 3) poses, which are lower for poses in large k-means clusters."""
    poses = poses.reshape(len(poses), -1)
    cluster_count = max(1, min(400, len(poses) // 100))
    centres, _ = kmeans2(poses[::4], cluster_count, iter=5, minit="points", seed=0)
    cluster, distance = vq(poses, centres)
    return (distance + 0.2) ** 1.5 / np.bincount(cluster)[cluster] ** 0.5


def _random_camera_rotations(rng: np.random.Generator, count: int) -> np.ndarray:
    """Returns (count, 3, 3) world-to-camera rotations: mostly near level, but some from above or rolled."""
    unusual = rng.random((2, count))
    pitch = np.where(unusual[0] < 0.12, rng.uniform(-0.6, 1.2, count), rng.normal(0.1, 0.2, count))
    roll = np.where(unusual[1] < 0.08, rng.uniform(-np.pi, np.pi, count), 0.1 * rng.standard_t(3, count))
    x, _, z = np.eye(3)
    tilt = rotation_from_vector(np.outer(pitch + np.pi / 2, x))
    heading = rotation_from_vector(np.outer(rng.uniform(-np.pi, np.pi, count), z))
    return rotation_from_vector(np.outer(roll, z)) @ tilt @ heading
