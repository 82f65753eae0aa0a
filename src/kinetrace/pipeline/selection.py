"""Which of the people in view are kept, and their order."""

from dataclasses import replace

import numpy as np

from kinetrace.core.capture import Person, Repair
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion

_STEADY_S = 0.5  # either side of a frame


def by_prominence(people: list[Keypoints]) -> list[Keypoints]:
    """In order of box height summed over frames."""
    return sorted(people, key=lambda person: -person.box_heights.sum())


def tallest_in_each_frame(people: list[Person]) -> Person:
    """The contextual constraint of Nguyen et al. (2022): of each frame, only the tallest box is kept.

    A box is interpolated through a short gap, and its height is its greatest in the second around the frame,
    so that a missed frame or a duck does not hand the track to a bystander. Each change of body is a repair.
    """
    frames = np.unique(np.concatenate([person.motion.frames for person in people]))
    tallest, owner = np.full(len(frames), -1.0), np.zeros(len(frames), int)
    for number, person in enumerate(people):
        rows, heights = np.searchsorted(frames, person.motion.frames), _steady_heights(person)
        taller = heights > tallest[rows]
        tallest[rows[taller]], owner[rows[taller]] = heights[taller], number

    def owned(number: int, their_frames: np.ndarray) -> np.ndarray:
        return owner[np.searchsorted(frames, their_frames)] == number

    keypoints = Keypoints.join([p.keypoints.take(owned(n, p.keypoints.frames)) for n, p in enumerate(people)])
    motion = Motion.join([p.motion.take(owned(n, p.motion.frames)) for n, p in enumerate(people)])
    changes = frames[1:][np.diff(owner) != 0].tolist()
    repairs = tuple(Repair("another person is tallest", frame, frame) for frame in changes)
    return replace(people[0], views=(keypoints,), motion=motion, repairs=repairs)


def _steady_heights(person: Person) -> np.ndarray:
    times = person.motion.times
    heights = np.interp(times, person.keypoints.times, person.keypoints.box_heights)
    starts, stops = np.searchsorted(times, times - _STEADY_S), np.searchsorted(times, times + _STEADY_S, "right")
    return np.maximum.reduceat(np.append(heights, 0), np.column_stack([starts, stops]).ravel())[::2]
