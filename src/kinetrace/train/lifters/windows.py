"""Samples and augments windows of a 3D dataset, for training the published lifters.

Without augmentation of body shape and heading, a network memorises the few subjects that a dataset has.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.time_series import interpolate_gaps
from kinetrace.evaluate.saved_results3d import SavedArrays
from kinetrace.evaluate.sets3d import Sequence3D
from kinetrace.evaluate.simulation.keypoint_noise import add_pixel_noise
from kinetrace.lift.features import interleave_xy, mirror_points, normalize_image_points
from kinetrace.train.lifters.recipe import LifterRecipe

_AUGMENT_PROBABILITY = 0.9
_BODY_SCALE_STD, _BONE_SCALE_STD = 0.04, 0.05  # fractions of the whole body's size, and of each bone's length
_BEND_STD_RAD = 0.06  # at each joint
_TILT_STD_RAD, _SHIFT_STD_M, _FLOOR_STD_M = 0.02, 0.3, 0.01  # the shift is along the floor
_MIN_DEPTH_M = 0.3


class WindowSampler:
    """Samples batches of windows. Beyond a sequence's ends, its end frames are repeated.

    `detections` replace the dataset's ground-truth 2D keypoints. A batch, with K target frames in each window, has:
        features: (N, T, 2J) normalised keypoints.
        truth: (N, K, J, 3) root-relative joints.
        roots: (N, K, 1, 3) root positions.
        weights: (N, K), 0 for targets to ignore.
        intrinsics: (N, 2, 2) the focal lengths and the principal point, in the features' units.
    """

    def __init__(
        self, sequences: Sequence[Sequence3D], recipe: LifterRecipe, detections: SavedArrays | None = None
    ) -> None:
        self.skeleton, self._recipe = sequences[0].skeleton, recipe
        self.inputs = Skeleton(detections.joints) if detections else self.skeleton
        self.rate = float(np.median([sequence.rate for sequence in sequences]))
        self._ends = np.cumsum([0, *map(len, sequences)])
        self._points = np.empty((self._ends[-1], len(self.inputs)), np.complex64)
        self._positions = np.empty((self._ends[-1], len(self.skeleton), 3), np.float32)
        self._intrinsics = np.empty((len(sequences), 2), np.complex64)
        self._up_vectors = np.array([up_vector(sequence.placed) for sequence in sequences], np.float32)
        self._pixel_size = np.array([2 / sequence.camera.size[0] for sequence in sequences], np.float32)
        complete = np.empty(len(self._points), bool)
        for n, sequence in enumerate(sequences):
            rows, camera = slice(*self._ends[n : n + 2]), sequence.camera
            pixels = detections.pixels(sequence) if detections else sequence.pixels
            if pixels is None:
                raise InputError(f"`detections` has no keypoints for {sequence.name}. Every sequence needs them.")
            self._positions[rows] = sequence.positions
            complete[rows] = np.isfinite(self._positions[rows].sum(axis=(1, 2)) + pixels.sum(axis=(1, 2)))
            if not complete[rows].all():
                pixels = np.nan_to_num(interpolate_gaps(pixels, sequence.times))
                np.nan_to_num(self._positions[rows], copy=False)
            self._points[rows] = normalize_image_points(pixels, camera.size)
            focal = complex(*np.diag(camera.matrix)[:2]) * self._pixel_size[n]
            self._intrinsics[n] = focal, normalize_image_points(camera.matrix[:2, 2], camera.size)
        self._complete, self._usable = complete, np.flatnonzero(complete)
        if not len(self._usable):
            raise InputError(f"{sequences[0].name}: no frame of this split has all of its joints.")

    def __len__(self) -> int:
        return len(self._usable)

    @property
    def arrays(self) -> list[np.ndarray]:
        """All the data that batches are sampled from, for the checkpoint's fingerprint."""
        return [
            self._points,
            self._positions,
            self._intrinsics,
            self._up_vectors,
            np.diff(self._ends),
            np.array(self.rate),
        ]

    def __call__(self, rng: np.random.Generator, count: int | None = None) -> dict[str, np.ndarray]:
        recipe, count = self._recipe, count or self._recipe.batch
        sequence_indices, rows, inside = window_rows(rng.choice(self._usable, count), self._ends, recipe)
        targets = recipe.target_frames
        points = self._points[rows]
        positions = self._positions[rows[:, targets]]
        intrinsics = self._intrinsics[sequence_indices]
        if recipe.augment:
            chosen = np.flatnonzero((rng.random(count) < _AUGMENT_PROBABILITY) & self._complete[rows].all(axis=1))
            augmented = augment_poses(
                self.skeleton, self._positions[rows[chosen]], self._up_vectors[sequence_indices[chosen]], rng
            )
            points[chosen], positions[chosen] = project_pinhole(augmented, intrinsics[chosen]), augmented[:, targets]

        if recipe.mirrors:
            points[::2] = mirror_points(points[::2], self.inputs)
            positions[::2] = positions[::2][:, :, self.skeleton.mirror] * np.array([-1, 1, 1], np.float32)
            intrinsics[::2, 1] = -intrinsics[::2, 1].conj()
        features = interleave_xy(points)
        if recipe.noise_px:
            noise = add_pixel_noise(np.zeros((*points.shape, 2), np.float32), self.rate, recipe.noise_px, rng)
            features += noise.reshape(features.shape) * self._pixel_size[sequence_indices, None, None]
        return {
            "features": features,
            "truth": positions - positions[:, :, :1],
            "roots": positions[:, :, :1].copy(),
            "weights": (inside & self._complete[rows])[:, targets].astype(np.float32),
            "intrinsics": interleave_xy(intrinsics[..., None]),
        }


def window_rows(
    centres: np.ndarray, ends: np.ndarray, recipe: LifterRecipe
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Finds the windows around (N,) rows of concatenated sequences.

    Returns each window's sequence index, its (N, T) rows clipped to that sequence, and which rows needed no clipping.
    """
    sequence_indices = np.searchsorted(ends, centres, "right") - 1
    wanted = (centres - recipe.behind - recipe.targets // 2 * 3**recipe.strides)[:, None] + np.arange(recipe.frames)
    rows = np.clip(wanted, ends[sequence_indices, None], ends[sequence_indices + 1, None] - 1)
    return sequence_indices, rows, rows == wanted


def split_labelled(
    sequences: Sequence[Sequence3D], fraction: float, seed: int
) -> tuple[list[Sequence3D], list[Sequence3D]]:
    """Splits off this fraction of the frames as labelled. As in a small study, they come from few subjects."""
    subject_of = attrgetter("subject")
    subjects = [list(group) for _, group in groupby(sorted(sequences, key=subject_of), subject_of)]
    ordered = [sequence for n in np.random.default_rng(seed).permutation(len(subjects)) for sequence in subjects[n]]
    frames = np.cumsum([len(sequence) for sequence in ordered])
    count = max(1, np.searchsorted(frames, fraction * frames[-1], "right"))
    return ordered[:count], ordered[count:]


def up_vector(camera: Camera) -> np.ndarray:
    """Returns the world axis that is nearest to up in the image, as (3,) camera coordinates."""
    axis = camera.rotation[:, np.abs(camera.rotation[1]).argmax()]
    return -np.sign(axis[1]) * axis


def augment_poses(
    skeleton: Skeleton, positions: np.ndarray, up_vectors: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Randomly changes the heading, position, proportions and joint angles of (N, T, J, 3) poses.

    Positions are metres in camera coordinates, and `up_vectors` is (N, 3). The bodies stay on the floor.
    """
    count, frames, joints = positions.shape[:3]
    heading = rotation_from_vector(up_vectors * rng.uniform(-np.pi, np.pi, (count, 1)))
    rotation = rotation_from_vector(rng.normal(0, _TILT_STD_RAD, (count, 3))) @ heading
    # A rotation at one joint also moves all of its descendants.
    bends = positions_from_bones(
        skeleton, rng.normal(size=(count, joints, 3)) * rng.uniform(0, 2 * _BEND_STD_RAD, (count, 1, 1))
    )
    lengths, size = rng.normal(1, _BONE_SCALE_STD, (count, joints)), rng.normal(1, _BODY_SCALE_STD, (count, 1))
    lengths = size * np.where(np.arange(joints) < skeleton.mirror, lengths, lengths[:, skeleton.mirror])
    transforms = (rotation[:, None] @ rotation_from_vector(bends) * lengths[..., None, None]).astype(np.float32)

    by_joint, roots = positions.swapaxes(1, 2), positions[:, :, 0]
    poses = positions_from_bones(
        skeleton, ((by_joint - by_joint[:, skeleton.parents]) @ transforms.swapaxes(2, 3)).swapaxes(1, 2)
    )
    centre_root, up = roots[:, frames // 2, None], up_vectors[:, None]
    shift = rng.normal(0, _SHIFT_STD_M, (count, 1, 3))
    shift += up * (rng.normal(0, _FLOOR_STD_M, (count, 1, 1)) - (shift * up).sum(axis=-1, keepdims=True))
    roots = (centre_root + shift + (roots - centre_root) @ heading.swapaxes(1, 2)).astype(np.float32)
    height_error = (
        _lowest_height(positions, up_vectors) - _lowest_height(poses, up_vectors) - roots @ up_vectors[..., None]
    )
    return poses + (roots + height_error * up)[:, :, None]


def project_pinhole(positions: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """Projects to (N, T, J) complex keypoints, given (N, 2) complex focal lengths and principal points."""
    focal, centre = intrinsics.T[..., None, None]
    x, y, depth = np.moveaxis(positions, -1, 0)
    return (x * focal.real + 1j * (y * focal.imag)) / np.maximum(depth, _MIN_DEPTH_M) + centre


def _lowest_height(positions: np.ndarray, up_vectors: np.ndarray) -> np.ndarray:
    """Returns the (N, T, 1) height of the lowest joint along `up_vectors`, in metres."""
    return (positions @ up_vectors[:, None, :, None]).min(axis=2)
