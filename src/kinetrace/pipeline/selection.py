"""Which of the people in view are kept, and their order."""

from collections.abc import Sequence

import numpy as np

from kinetrace.core.capture import Recording, Repair
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion
from kinetrace.core.options import People
from kinetrace.core.time_series import in_short_gap

TALLEST_CHANGED = "another person is tallest"
_HEIGHT_WINDOW_S = 0.5  # either side of a frame

RepairedTrack = tuple[Keypoints, tuple[Repair, ...]]


def select_people(prominence: Sequence[float], ids: Sequence[int] | None, people: People) -> list[tuple[int, int]]:
    """The ID and the place in the list of each person kept: by their own IDs, or else the most prominent first."""
    order = np.argsort(ids or -np.array(prominence), kind="stable").tolist()
    numbered = [(ids[at] if ids else rank, at) for rank, at in enumerate(order, start=1)]
    return numbered if isinstance(people, str) else numbered[:people]


def select_motions(recording: Recording, people: People) -> dict[int, Motion]:
    """A file's motions by ID. With no picture to be prominent in, the one that is most seen comes first."""
    prominence = [float(np.count_nonzero(motion.states)) for motion in recording.motions]
    return {id_: recording.motions[at] for id_, at in select_people(prominence, recording.ids, people)}


def keep_tallest_in_each_frame(tracks: list[RepairedTrack], motions: list[Motion]) -> tuple[RepairedTrack, Motion]:
    """The contextual constraint of Nguyen et al. (2022): of each frame, only the tallest box is kept.

    A box is interpolated through a short gap, and its height is its greatest in the second around the frame,
    so that a missed frame or a duck does not hand the track to a bystander. Each change of body is a repair.
    """
    frames, first = np.unique(np.concatenate([keypoints.frames for keypoints, _ in tracks]), return_index=True)
    times = np.concatenate([keypoints.times for keypoints, _ in tracks])[first]
    tallest, owner = np.full(len(frames), -1.0), np.zeros(len(frames), int)
    for number, (keypoints, _) in enumerate(tracks):
        start, last = np.searchsorted(frames, keypoints.frames[[0, -1]])
        span = slice(start, last + 1)
        heights = _windowed_box_heights(keypoints, frames[span], times[span])
        owner[span][heights > tallest[span]] = number
        tallest[span] = np.maximum(tallest[span], heights)

    def owned(number: int, some_frames: np.ndarray | int) -> np.ndarray:
        return owner[np.searchsorted(frames, some_frames, "right") - 1] == number

    repairs = [Repair(TALLEST_CHANGED, frame, frame) for frame in frames[1:][np.diff(owner) != 0].tolist()]
    repairs += [repair for n, (_, own) in enumerate(tracks) for repair in own if owned(n, repair.first_frame)]
    joined = Keypoints.join([keypoints.take(owned(n, keypoints.frames)) for n, (keypoints, _) in enumerate(tracks)])
    motion = Motion.join([motion.take(owned(n, motion.frames)) for n, motion in enumerate(motions)])
    return (joined, tuple(sorted(repairs, key=lambda repair: repair.first_frame))), motion


def _windowed_box_heights(keypoints: Keypoints, frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    """At these frames; -1 where the person is away."""
    found = np.isin(frames, keypoints.frames)
    here = found | in_short_gap(found[:, None], times, MAX_FILLED_GAP_S)[:, 0]
    heights = np.interp(times, keypoints.times, keypoints.box_heights) * here
    starts, stops = (
        np.searchsorted(times, times - _HEIGHT_WINDOW_S),
        np.searchsorted(times, times + _HEIGHT_WINDOW_S, "right"),
    )
    return np.where(here, np.maximum.reduceat(np.append(heights, 0), np.column_stack([starts, stops]).ravel())[::2], -1)
