"""Batches for the shipped lifter: recorded motion, on random bodies, as a 2D model would report it."""

from dataclasses import dataclass

import numpy as np

from kinetrace.lift.features import encode
from kinetrace.train.lifters.motions import MotionSampler
from kinetrace.train.lifters.observations import Observer
from kinetrace.train.lifters.recipe import Recipe

_CUT = 0.3  # of the stretches lose their start, and as many their end


@dataclass(frozen=True)
class Simulated:
    """Called with a generator, gives a batch: see `LifterNetwork.losses`."""

    motions: MotionSampler
    observer: Observer
    recipe: Recipe

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        recipe = self.recipe
        targets = np.arange(recipe.frames)[recipe.target_frames]
        joints, travel = self.motions.draw(rng, recipe.batch, recipe.frames)
        points, confidence = self.observer.observe(rng, joints, travel)

        # Before a clip starts and after it ends, nothing is seen. A photo is held for the whole window instead.
        first, last = np.sort(rng.choice(targets, (2, recipe.batch, 1)), axis=0)
        before, after = rng.integers(4, size=2)
        moving = np.any(travel, axis=(1, 2))
        starts, ends = (rng.random((2, recipe.batch, 1)) < _CUT) & np.expand_dims(moving, 1)
        frames = np.arange(recipe.frames)
        inside = (~starts | (frames >= first - before)) & (~ends | (frames <= last + after))
        return {
            "features": encode(points, confidence * inside[..., None], recipe.causal),
            "truth": joints[:, targets],
            "weights": inside[:, targets].astype(np.float32),
        }
