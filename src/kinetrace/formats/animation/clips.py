"""Converts each person's motion to an animation clip on the armature, for the BVH, glTF and FBX writers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kinetrace.body.parts.hands import animated_fingers
from kinetrace.body.skinning.armature import TO_Y_UP, TPose, bone_rotations
from kinetrace.core.capture import CaptureData
from kinetrace.core.motion import State
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import SIDES
from kinetrace.core.time_series import nearest_rows
from kinetrace.formats.resample import resample_people


@dataclass(frozen=True, eq=False)
class AnimationClip:
    """One person's motion on the armature.

    Attributes:
        name: the stem of the person's file names.
        rate: frames/s.
        times: (N,) seconds from the first processed frame, `1 / rate` apart.
        rest: the rest pose.
        root_positions: (N, 3) pelvis positions in metres, with Y up.
        local_rotations: (N, B, 3, 3) rotation of each bone from rest, in its parent's frame.
        caveats: sentences on what the animation shows that was not observed.
        contacts: (N, 2) whether the left and the right foot are on the ground; None if that is unknown.
    """

    name: str
    rate: float
    times: np.ndarray
    rest: TPose
    root_positions: np.ndarray
    local_rotations: np.ndarray
    caveats: tuple[str, ...]
    contacts: np.ndarray | None = None

    def notes(self, filename: str) -> list[str]:
        return [f"{filename}: {caveat}." for caveat in self.caveats]


def start_time(capture: CaptureData) -> float:
    """The time on the capture's clock at which its animations start."""
    view = capture.views[0]
    first_times = (person.motion.times[0] for person in capture.people if person.motion.states.any())
    return min([*(view.times[:1] + view.clock_offset), *first_times], default=0)


def build_clips(capture: CaptureData, stage: str, progress: Progress) -> Iterator[AnimationClip]:
    """Yields a clip for each person who has any observed joint."""
    start = start_time(capture)
    for person, resampled in resample_people(capture, stage, progress):
        caveats = _caveats(resampled.observed)
        if person.motion.origin == "pelvis":
            caveats.append("the person's travel is unknown, so the figure stays in place")
        fingers = animated_fingers(person.hands, resampled.times) if person.hands else None
        caveats += _hand_caveats(person.hands.states) if person.hands else []
        rest = TPose.from_offsets(resampled.offsets, fingers=fingers is not None)
        root_positions = resampled.positions[:, 0] @ TO_Y_UP.T
        local_rotations = bone_rotations(resampled.rotations, fingers)
        contacts = person.motion.contacts
        if contacts is not None:
            contacts = contacts[nearest_rows(resampled.times, person.motion.times)]
            contacts &= resampled.observed.any(axis=1, keepdims=True)
        yield AnimationClip(
            f"person{person.id}",
            resampled.rate,
            resampled.times - start,
            rest,
            root_positions,
            local_rotations,
            tuple(caveats),
            contacts,
        )


def _hand_caveats(states: np.ndarray) -> list[str]:
    fractions = zip(SIDES, (states == State.UNSEEN).mean(axis=0), strict=True)
    unseen = " and ".join(f"the {side} hand in {fraction:.0%}" for side, fraction in fractions if fraction >= 0.005)
    return [f"the fingers relax where they were not observed: {unseen} of frames"] if unseen else []


def _caveats(observed: np.ndarray) -> list[str]:
    """Describes what is missing from (N, J) `observed`, because no animation format has a missing value."""
    gaps = ~observed.any(axis=1)
    partial = ~observed.all(axis=1) & ~gaps
    templates = {
        "the person was not observed in {} of {} frames, which are interpolated": gaps,
        "some joints were not observed in {} of {} frames, where their pose is estimated": partial,
    }
    return [template.format(frames.sum(), len(observed)) for template, frames in templates.items() if frames.any()]
