"""Random stretches of a 3D set, as the published lifters are trained on."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.timeline import bridged
from kinetrace.evaluate.noise import noisy
from kinetrace.evaluate.saved3d import SavedArrays
from kinetrace.evaluate.sets3d import Sequence3D
from kinetrace.lift.features import in_picture, interleaved, mirrored
from kinetrace.train.lifters.augmentation import filmed, up_in, varied
from kinetrace.train.lifters.recipe import Recipe

_AUGMENTED = 0.9


class Windows:
    """Called with a generator, gives a batch, half of it mirrored. Past a sequence's end its last frame holds.

    A batch has (N, T, 2J) `features`; for its K targets, (N, K, J, 3) `truth` about the root, (N, K, 1, 3) `roots`
    and (N, K) `weights`; and (N, 2, 2) `lenses`, the focal lengths and principal point in the features' units.
    `detections` take the place of the set's true 2D.
    """

    def __init__(self, sequences: Sequence[Sequence3D], recipe: Recipe, detections: SavedArrays | None = None) -> None:
        self.skeleton, self._recipe = sequences[0].skeleton, recipe
        self.inputs = Skeleton(detections.joints) if detections else self.skeleton
        self.rate = float(np.median([sequence.rate for sequence in sequences]))
        self._ends = np.cumsum([0, *map(len, sequences)])
        self._points = np.empty((self._ends[-1], len(self.inputs)), np.complex64)
        self._positions = np.empty((self._ends[-1], len(self.skeleton), 3), np.float32)
        self._lenses = np.empty((len(sequences), 2), np.complex64)
        self._ups = np.array([up_in(sequence.placed) for sequence in sequences], np.float32)
        self._pixel = np.array([2 / sequence.camera.size[0] for sequence in sequences], np.float32)
        whole = np.empty(len(self._points), bool)
        for n, sequence in enumerate(sequences):
            rows, camera = slice(*self._ends[n : n + 2]), sequence.camera
            pixels = detections.pixels(sequence) if detections else sequence.pixels
            if pixels is None:
                raise InputError(f"--detections: there are none for {sequence.name}. Every sequence needs them.")
            self._positions[rows] = sequence.positions
            whole[rows] = np.isfinite(self._positions[rows].sum(axis=(1, 2)) + pixels.sum(axis=(1, 2)))
            if not whole[rows].all():
                pixels = np.nan_to_num(bridged(pixels, sequence.times))
                np.nan_to_num(self._positions[rows], copy=False)
            self._points[rows] = in_picture(pixels, camera.size)
            focal = complex(*np.diag(camera.matrix)[:2]) * self._pixel[n]
            self._lenses[n] = focal, in_picture(camera.matrix[:2, 2], camera.size)
        self._whole, self._usable = whole, np.flatnonzero(whole)
        if not len(self._usable):
            raise InputError(f"{sequences[0].name}: no frame of this split has all of its joints.")

    def __len__(self) -> int:
        return len(self._usable)

    @property
    def arrays(self) -> list[np.ndarray]:
        """All that batches are drawn from."""
        return [self._points, self._positions, self._lenses, self._ups, np.diff(self._ends), np.array(self.rate)]

    def __call__(self, rng: np.random.Generator, count: int | None = None) -> dict[str, np.ndarray]:
        recipe, count = self._recipe, count or self._recipe.batch
        which, rows, inside = stretches(rng.choice(self._usable, count), self._ends, recipe)
        targets = recipe.target_frames
        points, positions, lenses = self._points[rows], self._positions[rows[:, targets]], self._lenses[which]
        if recipe.augment:
            chosen = np.flatnonzero((rng.random(count) < _AUGMENTED) & self._whole[rows].all(axis=1))
            changed = varied(self.skeleton, self._positions[rows[chosen]], self._ups[which[chosen]], rng)
            points[chosen], positions[chosen] = filmed(changed, lenses[chosen]), changed[:, targets]

        points[::2] = mirrored(points[::2], self.inputs)
        positions[::2] = positions[::2][:, :, self.skeleton.mirror] * np.array([-1, 1, 1], np.float32)
        lenses[::2, 1] = -lenses[::2, 1].conj()
        features = interleaved(points)
        if recipe.noise_px:
            noise = noisy(np.zeros((*points.shape, 2), np.float32), self.rate, recipe.noise_px, rng)
            features += noise.reshape(features.shape) * self._pixel[which, None, None]
        return {
            "features": features,
            "truth": positions - positions[:, :, :1],
            "roots": positions[:, :, :1].copy(),
            "weights": (inside & self._whole[rows])[:, targets].astype(np.float32),
            "lenses": interleaved(lenses[..., None]),
        }


def stretches(middles: np.ndarray, ends: np.ndarray, recipe: Recipe) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """About (N,) rows of sequences laid end to end: each one's sequence, its (N, T) rows, and which lie inside that."""
    which = np.searchsorted(ends, middles, "right") - 1
    wanted = (middles - recipe.behind - recipe.targets // 2 * 3**recipe.strides)[:, None] + np.arange(recipe.frames)
    rows = np.clip(wanted, ends[which, None], ends[which + 1, None] - 1)
    return which, rows, rows == wanted


def labelled_part(
    sequences: Sequence[Sequence3D], share: float, seed: int
) -> tuple[list[Sequence3D], list[Sequence3D]]:
    """That share of the frames, and the rest. As in a small study, the labelled ones are of few subjects."""
    subjects = [list(own) for _, own in groupby(sorted(sequences, key=lambda s: s.subject), lambda s: s.subject)]
    ordered = [sequence for n in np.random.default_rng(seed).permutation(len(subjects)) for sequence in subjects[n]]
    frames = np.cumsum([len(sequence) for sequence in ordered])
    count = max(1, np.searchsorted(frames, share * frames[-1], "right"))
    return ordered[:count], ordered[count:]
