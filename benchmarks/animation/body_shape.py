"""The mesh's build, fitted to the silhouettes of rendered people whose true vertices are known. Needs the extra `mesh`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.peers.environments import WORK
from benchmarks.support.rendered_video import Performance
from kinetrace.formats.capture import capture_npz

_PEOPLE, _SEEDS = {"val": 16, "test": 24}, {"val": 11, "test": 12}
MAX_WEIGHTS = {"slim": 0.95, "varied": 1.7}  # on Anny's scale; the first is that of the other rendered suites


def rendered_people(data: Path, split: str, population: str) -> Iterator[tuple["Human", kinetrace.Capture]]:
    """A new build for each clip, filmed for 1.6 s by one uncalibrated camera. The videos and captures are cached."""
    from kinetrace.train.rendering.humans import random_humans
    from kinetrace.train.rendering.images import Renderer

    for index, human in enumerate(random_humans(np.random.default_rng(_SEEDS[split]), _PEOPLE[split], MAX_WEIGHTS[population])):
        folder = WORK / "body-shape" / population / f"{split}{index}"
        if not (folder / capture_npz.FILENAME).exists():
            folder.mkdir(parents=True, exist_ok=True)
            rng, video = np.random.default_rng([_SEEDS[split], index]), folder / "view.mp4"
            Performance.draw(data, split, index, human, rng).film(video, Renderer(human, rng), rng.uniform(-3, 3), rng)
            capture_npz.write(kinetrace.capture(video, people=1), folder / capture_npz.FILENAME)
        yield human, kinetrace.load(folder)
