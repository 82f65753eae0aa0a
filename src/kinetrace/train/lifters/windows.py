"""Random stretches of a 3D set, as the published lifters are trained on.

Other bodies, facing other ways, from a 3D set's stretches. Without them a network learns its subjects by heart.
"""

from collections.abc import Sequence
from itertools import groupby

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


class WindowSampler:
    """Called with a generator, gives a batch, half of it mirrored. Past a sequence's end its last frame holds.

    A batch has (N, T, 2J) `features`; for its K targets, (N, K, J, 3) `truth` about the root, (N, K, 1, 3) `roots`
    and (N, K) `weights`; and (N, 2, 2) `lenses`, the focal lengths and principal point in the features' units.
    `detections` take the place of the set's true 2D.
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
        whole = np.empty(len(self._points), bool)
        for n, sequence in enumerate(sequences):
            rows, camera = slice(*self._ends[n : n + 2]), sequence.camera
            pixels = detections.pixels(sequence) if detections else sequence.pixels
            if pixels is None:
                raise InputError(f"--detections: there are none for {sequence.name}. Every sequence needs them.")
            self._positions[rows] = sequence.positions
            whole[rows] = np.isfinite(self._positions[rows].sum(axis=(1, 2)) + pixels.sum(axis=(1, 2)))
            if not whole[rows].all():
                pixels = np.nan_to_num(interpolate_gaps(pixels, sequence.times))
                np.nan_to_num(self._positions[rows], copy=False)
            self._points[rows] = normalize_image_points(pixels, camera.size)
            focal = complex(*np.diag(camera.matrix)[:2]) * self._pixel_size[n]
            self._intrinsics[n] = focal, normalize_image_points(camera.matrix[:2, 2], camera.size)
        self._complete, self._usable = whole, np.flatnonzero(whole)
        if not len(self._usable):
            raise InputError(f"{sequences[0].name}: no frame of this split has all of its joints.")

    def __len__(self) -> int:
        return len(self._usable)

    @property
    def arrays(self) -> list[np.ndarray]:
        """All that batches are drawn from."""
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
        which, rows, inside = window_rows(rng.choice(self._usable, count), self._ends, recipe)
        targets = recipe.target_frames
        points, positions, lenses = self._points[rows], self._positions[rows[:, targets]], self._intrinsics[which]
        if recipe.augment:
            chosen = np.flatnonzero((rng.random(count) < _AUGMENT_PROBABILITY) & self._complete[rows].all(axis=1))
            changed = augment_poses(self.skeleton, self._positions[rows[chosen]], self._up_vectors[which[chosen]], rng)
            points[chosen], positions[chosen] = project_pinhole(changed, lenses[chosen]), changed[:, targets]

        points[::2] = mirror_points(points[::2], self.inputs)
        positions[::2] = positions[::2][:, :, self.skeleton.mirror] * np.array([-1, 1, 1], np.float32)
        lenses[::2, 1] = -lenses[::2, 1].conj()
        features = interleave_xy(points)
        if recipe.noise_px:
            noise = add_pixel_noise(np.zeros((*points.shape, 2), np.float32), self.rate, recipe.noise_px, rng)
            features += noise.reshape(features.shape) * self._pixel_size[which, None, None]
        return {
            "features": features,
            "truth": positions - positions[:, :, :1],
            "roots": positions[:, :, :1].copy(),
            "weights": (inside & self._complete[rows])[:, targets].astype(np.float32),
            "lenses": interleave_xy(lenses[..., None]),
        }


def window_rows(
    middles: np.ndarray, ends: np.ndarray, recipe: LifterRecipe
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """About (N,) rows of sequences laid end to end: each one's sequence, its (N, T) rows, and which lie inside that."""
    which = np.searchsorted(ends, middles, "right") - 1
    wanted = (middles - recipe.behind - recipe.targets // 2 * 3**recipe.strides)[:, None] + np.arange(recipe.frames)
    rows = np.clip(wanted, ends[which, None], ends[which + 1, None] - 1)
    return which, rows, rows == wanted


def split_labelled(
    sequences: Sequence[Sequence3D], share: float, seed: int
) -> tuple[list[Sequence3D], list[Sequence3D]]:
    """That share of the frames, and the rest. As in a small study, the labelled ones are of few subjects."""
    subjects = [list(own) for _, own in groupby(sorted(sequences, key=lambda s: s.subject), lambda s: s.subject)]
    ordered = [sequence for n in np.random.default_rng(seed).permutation(len(subjects)) for sequence in subjects[n]]
    frames = np.cumsum([len(sequence) for sequence in ordered])
    count = max(1, np.searchsorted(frames, share * frames[-1], "right"))
    return ordered[:count], ordered[count:]


_BODY_SCALE_STD, _BONE_SCALE_STD = 0.04, 0.05  # standard deviations, as shares, of the whole body and of each bone
_BEND_STD_RAD = 0.06  # radians at each joint
_TILT_STD_RAD, _SHIFT_STD_M, _FLOOR_STD_M = 0.02, 0.3, 0.01  # radians, metres along the floor, and metres of its height
_MIN_DEPTH_M = 0.3  # metres from the camera


def up_vector(camera: Camera) -> np.ndarray:
    """(3,) in the camera's axes, the axis of its world that is most nearly up in the picture."""
    axis = camera.rotation[:, np.abs(camera.rotation[1]).argmax()]
    return -np.sign(axis[1]) * axis


def augment_poses(skeleton: Skeleton, positions: np.ndarray, ups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(N, T, J, 3) metres in a camera's axes, from the same, with (N, 3) directions up. They stay on their floor."""
    count, frames, joints = positions.shape[:3]
    heading = rotation_from_vector(ups * rng.uniform(-np.pi, np.pi, (count, 1)))
    turn = rotation_from_vector(rng.normal(0, _TILT_STD_RAD, (count, 3))) @ heading
    # A bend at one joint carries all beyond it along.
    bends = positions_from_bones(
        skeleton, rng.normal(size=(count, joints, 3)) * rng.uniform(0, 2 * _BEND_STD_RAD, (count, 1, 1))
    )
    lengths, size = rng.normal(1, _BONE_SCALE_STD, (count, joints)), rng.normal(1, _BODY_SCALE_STD, (count, 1))
    lengths = size * np.where(np.arange(joints) < skeleton.mirror, lengths, lengths[:, skeleton.mirror])
    maps = (turn[:, None] @ rotation_from_vector(bends) * lengths[..., None, None]).astype(np.float32)

    by_joint, roots = positions.swapaxes(1, 2), positions[:, :, 0]
    poses = positions_from_bones(
        skeleton, ((by_joint - by_joint[:, skeleton.parents]) @ maps.swapaxes(2, 3)).swapaxes(1, 2)
    )
    middle, up = roots[:, frames // 2, None], ups[:, None]
    shift = rng.normal(0, _SHIFT_STD_M, (count, 1, 3))
    shift += up * (rng.normal(0, _FLOOR_STD_M, (count, 1, 1)) - (shift * up).sum(axis=-1, keepdims=True))
    roots = (middle + shift + (roots - middle) @ heading.swapaxes(1, 2)).astype(np.float32)
    sunk = _lowest_height(positions, ups) - _lowest_height(poses, ups) - roots @ ups[..., None]
    return poses + (roots + sunk * up)[:, :, None]


def project_pinhole(positions: np.ndarray, lenses: np.ndarray) -> np.ndarray:
    """(N, T, J) complex points through (N, 2) complex focal lengths and principal points, with no distortion."""
    focal, centre = lenses.T[..., None, None]
    x, y, depth = np.moveaxis(positions, -1, 0)
    return (x * focal.real + 1j * (y * focal.imag)) / np.maximum(depth, _MIN_DEPTH_M) + centre


def _lowest_height(positions: np.ndarray, ups: np.ndarray) -> np.ndarray:
    """(N, T, 1) metres along `ups`."""
    return (positions @ ups[:, None, :, None]).min(axis=2)
