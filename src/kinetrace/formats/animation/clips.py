"""Each person's motion on the armature, ready for BVH or glTF."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kinetrace.body.skinning.armature import TO_Y_UP, TPose, bone_rotations
from kinetrace.core.capture import CaptureData
from kinetrace.core.options import Progress
from kinetrace.formats.resample import resample_people


@dataclass(frozen=True, eq=False)
class AnimationClip:
    """Attributes:
    name: the stem of the person's files.
    times: (N,) seconds from the first frame that was read, `1 / rate` apart.
    root_positions: (N, 3) metres of the pelvis, Y up.
    local_rotations: (N, B, 3, 3) of each bone from rest, in its parent's frame.
    caveats: what the file shows that was not seen, in words.
    """

    name: str
    rate: float
    times: np.ndarray
    rest: TPose
    root_positions: np.ndarray
    local_rotations: np.ndarray
    caveats: tuple[str, ...]

    def notes(self, file_name: str) -> list[str]:
        return [f"{file_name}: {'; '.join(self.caveats)}."] if self.caveats else []


def build_clips(capture: CaptureData, stage: str, progress: Progress) -> Iterator[AnimationClip]:
    """One for each person of whom anything is known."""
    view, firsts = capture.views[0], (one.motion.times[0] for one in capture.people if one.motion.states.any())
    start = min([*(view.times[:1] + view.clock_offset), *firsts], default=0)
    for person, sampled in resample_people(capture, stage, progress):
        caveats = _caveats(sampled.observed)
        if person.motion.origin == "pelvis":
            caveats.append("travel is unknown, so the figure stays on the spot")
        rest, path = TPose.from_offsets(sampled.offsets), sampled.positions[:, 0] @ TO_Y_UP.T
        turns = bone_rotations(sampled.rotations)
        yield AnimationClip(
            f"person{person.id}", sampled.rate, sampled.times - start, rest, path, turns, tuple(caveats)
        )


def _caveats(seen: np.ndarray) -> list[str]:
    """From (N, J) whether each joint is known. Neither format has a missing value."""
    gaps = ~seen.any(axis=1)
    partial = ~seen.all(axis=1) & ~gaps
    counts = {"bridge gaps in which the person was unseen": gaps, "have unseen joints in a guessed pose": partial}
    return [f"{frames.sum()} of {len(seen)} frames {what}" for what, frames in counts.items() if frames.any()]
