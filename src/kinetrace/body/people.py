"""Selects the people to keep, and assembles each fitted `Person`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from kinetrace.body.angles import joint_angles
from kinetrace.body.camera_advice import advise_on_cameras
from kinetrace.body.model.shape import estimate_stature
from kinetrace.body.uncertainty import ErrorModel, Sightlines, angle_sd
from kinetrace.core.capture import CaptureData, Person, Recording, Repair, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.options import People
from kinetrace.core.sensors import ImuCalibration
from kinetrace.core.skeleton import both_sides
from kinetrace.core.text import plural
from kinetrace.core.time_series import in_short_gap, median
from kinetrace.pose2d.prominence import measure_prominence

TALLEST_CHANGED = "another person is tallest"  # a kind of `Repair`, which captures store
_HEIGHT_WINDOW_S = 0.5  # on either side of a frame

_Capture = TypeVar("_Capture", bound=CaptureData)
RepairedTrack = tuple[Keypoints, tuple[Repair, ...]]


def assemble_person(
    id_: int,
    views: tuple[Keypoints, ...],
    motion: Motion,
    frame_count: int,
    *,
    repairs: tuple[Repair, ...] = (),
    sensors: tuple[ImuCalibration, ...] = (),
    foot_roll: bool = True,
) -> Person:
    """Makes a `Person` from a fitted motion, and measures their joint angles and quality figures.

    Args:
        frame_count: the number of frames in the whole recording.
        foot_roll: whether the feet are accurate enough to measure inversion. From one camera they are not.
    """
    quality = {f"share_{state.name.lower()}": float(np.mean(motion.states == state)) for state in State}
    quality |= {"share_of_frames": len(motion.frames) / frame_count, "stature_m": measure_stature(motion)}
    return Person(id_, views, motion, repairs, quality, joint_angles(motion, foot_roll=foot_roll), sensors)


def with_uncertainty(capture: _Capture) -> _Capture:
    """Adds everyone's standard deviations, and a note if another camera position would lower them."""
    people = tuple(add_uncertainty(person, capture.views) for person in capture.people)
    return replace(capture, people=people, notes=(*capture.notes, *advise_on_cameras(people, capture.views)))


def add_uncertainty(person: Person, views: Sequence[View]) -> Person:
    """Adds `angles.sd`, and its medians for knee and hip flexion as quality figures. A motion file gets neither."""
    sightlines = Sightlines.of(person, views)
    if person.angles is None or not sightlines.rays.size:
        return person
    sd = angle_sd(person.motion, person.angles.degrees, sightlines, ErrorModel())
    quality = dict(person.quality)
    for name in ("knee_flexion", "hip_flexion"):
        both = sd[:, [person.angles.names.index(sided) for sided in both_sides(name)]]
        if not np.isnan(both).all():
            quality[f"{name}_sd_deg"] = float(median(both[~np.isnan(both)]))
    return replace(person, angles=replace(person.angles, sd=sd), quality=quality)


def measure_stature(motion: Motion) -> float:
    """The standing height of a fitted motion's skeleton, in metres."""
    assert motion.offsets is not None
    return estimate_stature(motion.offsets)


def describe_swaps(count: int) -> str:
    """The note on a capture in which this many swaps were corrected."""
    return f"Corrected {plural(count, 'left/right swap')}."


def select_tracks(recording: Recording, people: People) -> dict[int, Keypoints]:
    """The 2D tracks to keep, by ID. See `pose2d.prominence` for their order."""
    prominence = [measure_prominence(track) if len(recording.keypoints) > 1 else 0 for track in recording.keypoints]
    return {id_: recording.keypoints[index] for id_, index in _select(prominence, recording.ids, people)}


def select_motions(recording: Recording, people: People) -> dict[int, Motion]:
    """The motions to keep from a file, by ID. Prominence is the number of joint positions that were observed."""
    prominence = [float(np.count_nonzero(motion.states)) for motion in recording.motions]
    return {id_: recording.motions[index] for id_, index in _select(prominence, recording.ids, people)}


def _select(prominence: Sequence[float], ids: Sequence[int] | None, people: People) -> list[tuple[int, int]]:
    """The ID and index of each person to keep. People without IDs are numbered from 1, the most prominent first."""
    order = np.argsort(ids or -np.array(prominence), kind="stable").tolist()
    numbered = [(ids[index] if ids else rank, index) for rank, index in enumerate(order, start=1)]
    return numbered if isinstance(people, str) else numbered[:people]


def keep_tallest_in_each_frame(tracks: list[RepairedTrack], motions: list[Motion]) -> tuple[RepairedTrack, Motion]:
    """Keeps only the tallest bounding box of each frame: the contextual constraint of Nguyen et al. (2022).

    A box is interpolated across a short gap, and its height is the maximum over the second around the frame, so that a
    missed detection or a crouch does not hand the track to a bystander. Each change of person is recorded as a repair.
    """
    frames, first_rows = np.unique(np.concatenate([keypoints.frames for keypoints, _ in tracks]), return_index=True)
    times = np.concatenate([keypoints.times for keypoints, _ in tracks])[first_rows]
    max_heights, tallest_track = np.full(len(frames), -1.0), np.zeros(len(frames), int)
    for index, (keypoints, _) in enumerate(tracks):
        first, last = np.searchsorted(frames, keypoints.frames[[0, -1]])
        span = slice(first, last + 1)
        heights = _windowed_box_heights(keypoints, frames[span], times[span])
        tallest_track[span][heights > max_heights[span]] = index
        max_heights[span] = np.maximum(max_heights[span], heights)

    def is_tallest(index: int, at_frames: np.ndarray | int) -> np.ndarray:
        return tallest_track[np.searchsorted(frames, at_frames, "right") - 1] == index

    repairs = [Repair(TALLEST_CHANGED, frame, frame) for frame in frames[1:][np.diff(tallest_track) != 0].tolist()]
    keypoint_parts, motion_parts = [], []
    for index, ((keypoints, swaps), motion) in enumerate(zip(tracks, motions, strict=True)):
        repairs += [swap for swap in swaps if is_tallest(index, swap.first_frame)]
        keypoint_parts.append(keypoints.take(is_tallest(index, keypoints.frames)))
        motion_parts.append(motion.take(is_tallest(index, motion.frames)))
    repairs.sort(key=lambda repair: repair.first_frame)
    return (Keypoints.join(keypoint_parts), tuple(repairs)), Motion.join(motion_parts)


def _windowed_box_heights(keypoints: Keypoints, frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T,) pixels: the maximum box height in the window around each of these frames; -1 where the person is absent."""
    detected = np.isin(frames, keypoints.frames)
    present = detected | in_short_gap(detected[:, None], times, MAX_FILLED_GAP_S)[:, 0]
    heights = np.interp(times, keypoints.times, keypoints.box_heights) * present
    starts = np.searchsorted(times, times - _HEIGHT_WINDOW_S)
    stops = np.searchsorted(times, times + _HEIGHT_WINDOW_S, "right")
    maxima = np.maximum.reduceat(np.append(heights, 0), np.column_stack([starts, stops]).ravel())[::2]
    return np.where(present, maxima, -1)
