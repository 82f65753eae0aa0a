"""The 2D tracks in a user's videos, and random stretches of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.capture import Capture
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import LONGEST_FILLED_GAP_S
from kinetrace.core.options import Progress
from kinetrace.evaluate.cmu import FULL_RATE, Clip
from kinetrace.formats import capture_npz
from kinetrace.lift.evidence import lifter_inputs
from kinetrace.lift.features import INPUTS, RATE, encode, interleaved, mirrored, resampled
from kinetrace.lift.network import LiftingNetwork
from kinetrace.pipeline import batch, single_view
from kinetrace.pipeline.options import Options
from kinetrace.train.lifters.recipe import Recipe
from kinetrace.train.lifters.windows import stretches

_SHORTEST_S = 1.0
_LEVEL = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)  # from a level camera's axes to Z up


@dataclass(frozen=True, eq=False)
class Track:
    """(T, J) complex pixels of `INPUTS` at the lifter's rate, and their confidence."""

    points: np.ndarray
    confidence: np.ndarray

    def as_clip(self, network: LiftingNetwork) -> Clip:
        """What the network makes of it, as if that had been recorded."""
        poses = network.at_any_rate(self.points, self.confidence, np.arange(len(self.points)) / RATE, flip=True)
        return Clip("", (poses @ _LEVEL).astype(np.float32), FULL_RATE)


def read_tracks(sources: Sequence[Path], options: Options, progress: Progress) -> list[Track]:
    tracks = [track for keypoints in _keypoints_in(sources, options, progress) for track in _spells(keypoints)]
    if not tracks:
        names = ", ".join(map(str, sources)) or "--adapt"
        raise InputError(
            f"{names}: nobody is in view here for {_SHORTEST_S:g} s, so there is nothing to adapt to. "
            "Give videos, or their keypoints or captures; photos and 3D motion files have no 2D track."
        )
    return tracks


def _keypoints_in(sources: Sequence[Path], options: Options, progress: Progress) -> Iterator[Keypoints]:
    for source in sources:
        for capture in _captures_in(source, options, progress):
            yield from (view for person in capture.people for view in person.views)


def _captures_in(source: Path, options: Options, progress: Progress) -> Iterator[Capture]:
    """A folder's captures at any depth, and those of its recordings that none of them was made from."""
    known: set[Path] = set()
    stored = sorted(source.rglob(capture_npz.NAME)) or list(filter(None, [capture_npz.stored_at(source)]))
    for capture in map(capture_npz.read, stored):
        known |= {Path(view.source).resolve() for view in capture.views}
        yield capture
    photo_sequences = options.fps is not None
    if stored and not (source.is_dir() and any(batch.recordings(source, photo_sequences))):
        return
    for job in batch.plan([source], Path(), photo_sequences):
        if job.source.resolve() not in known:
            yield single_view.run(job.source, options, progress)


def _spells(keypoints: Keypoints) -> Iterator[Track]:
    breaks = np.flatnonzero(np.diff(keypoints.times) > LONGEST_FILLED_GAP_S) + 1
    for spell in map(keypoints.take, np.split(np.arange(len(keypoints.times)), breaks)):
        if len(spell.times) and np.ptp(spell.times) >= _SHORTEST_S:
            points, confidence = lifter_inputs(spell, spell.frames)
            grid = np.arange(spell.times[0], spell.times[-1], 1 / RATE)
            if confidence.any(axis=1).mean() > 0.5:
                yield Track(*resampled(points @ [1, 1j], confidence, spell.times, grid))


class Footage:
    """Called with a generator, gives `features`, and the targets' (N, K, J, 2) `points`, `confidence` and `weights`."""

    def __init__(self, tracks: Sequence[Track], recipe: Recipe) -> None:
        self._recipe, self._ends = recipe, np.cumsum([0, *(len(track.points) for track in tracks)])
        self._points = np.concatenate([track.points for track in tracks]).astype(np.complex64)
        self._confidence = np.concatenate([track.confidence for track in tracks]).astype(np.float32)

    def __len__(self) -> int:
        return len(self._points)

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        recipe = self._recipe
        _, rows, inside = stretches(rng.integers(len(self), size=recipe.batch), self._ends, recipe)
        points, confidence = self._points[rows], self._confidence[rows] * inside[..., None]
        points[::2], confidence[::2] = mirrored(points[::2], INPUTS), confidence[::2, :, INPUTS.mirror]
        targets = recipe.target_frames
        return {
            "features": encode(points, confidence, recipe.causal),
            "points": interleaved(points[:, targets, :, None]),
            "confidence": confidence[:, targets].copy(),
            "weights": confidence[:, targets].any(axis=2).astype(np.float32),
        }
