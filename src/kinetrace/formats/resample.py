"""Resamples a motion at uniform times, for the formats that need a constant frame rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kinetrace.core import limits
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_quaternion, unroll_quaternions
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import Motion, State
from kinetrace.core.options import Progress
from kinetrace.core.time_series import interpolate

_SINGLE_FRAME_FPS = 30.0


@dataclass(frozen=True, eq=False)
class ResampledMotion:
    """A motion at a constant rate, with its gaps interpolated.

    Formats that have a missing value use it wherever a joint is not `observed`.

    Attributes:
        rate: frames/s.
        times: (N,) seconds on the capture's clock, `1 / rate` apart.
        positions: (N, J, 3) metres, with exact bone lengths.
        rotations: (N, J, 3, 3) from segment to world.
        offsets: (J, 3) metres, as in `Motion`.
        observed: (N, J) False in gaps and for unseen joints.
    """

    rate: float
    times: np.ndarray
    positions: np.ndarray
    rotations: np.ndarray
    offsets: np.ndarray
    observed: np.ndarray


def resample_people(capture: CaptureData, stage: str, progress: Progress) -> Iterator[tuple[Person, ResampledMotion]]:
    """Yields each person who has any observed joint, with their resampled motion."""
    people = [person for person in capture.people if person.motion.states.any()]
    for done, person in enumerate(people):
        progress(stage, done, len(people))
        name = ", ".join([*(view.source for view in capture.views[:1]), f"person {person.id}"])
        yield person, resample_motion(person.motion, name)
        progress(stage, done + 1, len(people))


def resample_motion(motion: Motion, name: str = "the motion") -> ResampledMotion:
    """Resamples at the motion's mean rate, so a constant-rate source keeps its frames. `name` is for errors."""
    if motion.rotations is None or motion.offsets is None:
        raise InputError(f"{name}: it has no fitted skeleton, which this format needs. Run the source again.")
    steps, duration = int(motion.frames[-1] - motion.frames[0]), float(motion.times[-1] - motion.times[0])
    limits.require_within(limits.MISSING_FRAMES, steps + 1 - len(motion.frames), name)
    rate = round(steps / duration, 6) if steps else _SINGLE_FRAME_FPS
    times = np.linspace(motion.times[0], motion.times[-1], steps + 1)

    pose_from_rotations = partial(forward_kinematics, motion.skeleton, motion.offsets)
    root_relative = apply_in_chunks(
        lambda quaternions: pose_from_rotations(rotation_from_quaternion(quaternions)), motion.rotations
    )
    known = motion.states != State.UNSEEN
    has_root = known.any(axis=1)
    roots = np.nansum(motion.positions - root_relative, axis=1)[has_root] / known.sum(axis=1)[has_root, None]
    roots = interpolate(times, motion.times[has_root], roots) if has_root.any() else np.zeros((len(times), 3))
    rotations = apply_in_chunks(
        rotation_from_quaternion, interpolate(times, motion.times, unroll_quaternions(motion.rotations))
    )
    positions = roots[:, None] + apply_in_chunks(pose_from_rotations, rotations)

    known_by_frame = np.zeros((steps + 1, len(motion.skeleton)))
    known_by_frame[motion.frames - motion.frames[0]] = known
    frame_times = np.interp(np.arange(steps + 1), motion.frames - motion.frames[0], motion.times)
    return ResampledMotion(
        rate, times, positions, rotations, motion.offsets, interpolate(times, frame_times, known_by_frame) > 0.9
    )
