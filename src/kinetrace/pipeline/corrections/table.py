"""Finds a user's edits by comparing an edited `keypoints2d.csv` with the capture that it was exported from.

A spreadsheet rounds what it saves, so a cell counts as edited only if it has changed by more than rounding explains.
Every other keypoint keeps the capture's exact value.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, pairwise
from pathlib import Path

import numpy as np

from kinetrace.core.capture import Edit, EditKind, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.time_series import true_runs
from kinetrace.formats.capture.csv_reader import read_keypoint_rows
from kinetrace.formats.keypoints.detections import group_rows_by_id
from kinetrace.formats.placeholders import is_placeholder
from kinetrace.pipeline.corrections.tracks import EditedTracks, is_outside_image

_ROUNDING_PX = 0.51  # of a coordinate that was saved as a whole number
_CONFIDENCE_STEPS = (1.0, 0.1, 0.01)
_MIN_MATCHING_SHARE = 0.3  # of a row's keypoints, by which it is recognised under another ID
_MAX_POSE_DISTANCE = 0.1  # in body extents; a table with most poses further than this from the capture's is another's


@dataclass(frozen=True, eq=False)
class _TableRows:
    """One ID's N rows of the table, in order of frame, with a column for each of the capture's J joints.

    Attributes:
        view_rows: (N,) indices into the view's frames.
        points, confidence: (N, J, 2) and (N, J); NaN for an empty cell.
        listed: (J,) whether the table has the joint's columns.
    """

    frames: np.ndarray
    view_rows: np.ndarray
    lines: np.ndarray
    points: np.ndarray
    confidence: np.ndarray
    listed: np.ndarray

    def stored_in(self, track: Keypoints) -> tuple[np.ndarray, np.ndarray]:
        """The track's points and confidence in these frames; NaN and 0 in those that it lacks."""
        points, confidence = np.full(self.points.shape, np.nan), np.zeros(self.confidence.shape)
        _, own, other = np.intersect1d(self.frames, track.frames, assume_unique=True, return_indices=True)
        points[own], confidence[own] = track.points[other], track.confidence[other]
        return points, confidence

    def runs(self, values: np.ndarray) -> Iterator[slice]:
        """The runs of consecutive frames in which the (N, ...) values are the same, and not all 0."""
        values = values.reshape(len(values), -1)
        breaks = np.flatnonzero((np.diff(self.view_rows) > 1) | (values[1:] != values[:-1]).any(axis=1)) + 1
        runs = (slice(start, stop) for start, stop in pairwise([0, *breaks.tolist(), len(values)]))
        return (run for run in runs if values[run.start].any())

    def span(self, run: slice) -> tuple[int, int]:
        return int(self.frames[run.start]), int(self.frames[run.stop - 1])


def view_number(path: Path) -> int:
    """The camera that a table belongs to, counted from 1: `keypoints2d-view2.csv` is the second's."""
    return int(match[1]) if (match := re.search(r"-view(\d{1,3})", path.name)) else 1


def apply_table(tracks: EditedTracks, path: Path) -> None:
    """Applies the edits that make the tracks equal to the table. Raises InputError if it is another capture's."""
    number = view_number(path) if len(tracks.views) > 1 else 1
    if not 1 <= number <= len(tracks.views) or not tracks.people:
        raise InputError(f"{path}: the capture has nobody in camera {number}, so this is not its table.")
    index, view = number - 1, number if len(tracks.views) > 1 else None
    skeleton = max((views[index] for views in tracks.people.values()), key=lambda track: len(track.frames)).skeleton
    people = _read_people(path, skeleton, tracks.views[index].frames)

    def stored(id_: int) -> Keypoints:
        track = tracks.people[id_][index]
        return track if len(track.frames) else Keypoints.empty(skeleton)

    for id_, rows in people.items():
        tracks.add_person(id_)
        owners = _find_owners(rows, id_, {other: stored(other) for other in tracks.people})
        for run in rows.runs(owners):
            tracks.apply(Edit("exchange", int(owners[run.start]), *rows.span(run), other=id_, view=view))
    if people:
        _require_same_poses(path, [(rows, stored(id_)) for id_, rows in people.items()])

    confidence = np.concatenate([[], *(rows.confidence.ravel() for rows in people.values())])
    confidence = confidence[~np.isnan(confidence)]
    step = next((s for s in _CONFIDENCE_STEPS if np.allclose(confidence / s, np.rint(confidence / s))), 0.002)
    for id_ in list(tracks.people):
        frames = stored(id_).frames
        deleted = ~np.isin(frames, people[id_].frames if id_ in people else [])
        runs = [frames[run].tolist() for run in true_runs(deleted)]
        edits = [Edit("remove", id_, run[0], run[-1], view=view) for run in runs]
        if id_ in people:
            edits += _keypoint_edits(path, people[id_], stored(id_), step, id_, view, tracks.views[index])
        for edit in edits:
            tracks.apply(edit)


def _read_people(path: Path, skeleton: Skeleton, frames: np.ndarray) -> dict[int, _TableRows]:
    poses, _, lines = read_keypoint_rows(path, skeleton.joints)
    if (invalid := ~np.isin(poses.frames, frames) | (poses.track_ids < 1)).any():
        raise InputError(
            f"{path}, line {lines[invalid.argmax()]}: the frame must be one of the capture's, from {frames[0]} to "
            f"{frames[-1]}, and the person a number from 1. Correct them, or give the capture that the table is from."
        )
    absent = np.full((len(lines), 3), np.nan)
    values = np.stack([poses.joints.get(joint, absent) for joint in skeleton.joints], axis=1)
    points, listed = values[..., :2], np.isin(skeleton.joints, list(poses.joints))
    points[np.isnan(points).any(axis=-1) | is_placeholder(points)] = np.nan
    view_rows, line_numbers = np.searchsorted(frames, poses.frames), np.array(lines)
    return {
        id_: _TableRows(poses.frames[r], view_rows[r], line_numbers[r], points[r], values[r, :, 2], listed)
        for id_, r in group_rows_by_id(poses.track_ids, poses.frames).items()
    }


def _is_equal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether (..., 2) points are the same but for rounding, or are both missing."""
    return np.isclose(first, second, rtol=0, atol=_ROUNDING_PX, equal_nan=True).all(axis=-1)


def _find_owners(rows: _TableRows, id_: int, tracks: dict[int, Keypoints]) -> np.ndarray:
    """(N,) the other ID that has each row's keypoints in the capture, or 0 if there is none."""
    present = ~np.isnan(rows.points[..., 0])

    def count_matches(track: Keypoints) -> np.ndarray:
        points, _ = rows.stored_in(track)
        equal = _is_equal(rows.points, points) | _is_equal(rows.points, points[:, track.skeleton.mirror])
        return (equal & present).sum(axis=1)

    owners, most = np.zeros(len(present), int), count_matches(tracks[id_])
    if (2 * most < present.sum(axis=1)).any():
        most = np.maximum(most, _MIN_MATCHING_SHARE * present.sum(axis=1))
        for other, track in tracks.items():
            if len(track.frames) and track.frames[0] <= rows.frames[-1] and track.frames[-1] >= rows.frames[0]:
                counts = count_matches(track)
                owners[counts > most], most = other, np.maximum(most, counts)
    return owners


def _require_same_poses(path: Path, people: list[tuple[_TableRows, Keypoints]]) -> None:
    near = []
    for rows, track in people:
        points, _ = rows.stored_in(track)
        distances = np.fmin(
            *(np.linalg.norm(rows.points - other, axis=-1) for other in (points, points[:, track.skeleton.mirror]))
        )
        close = distances <= _ROUNDING_PX + _MAX_POSE_DISTANCE * (np.median(track.extents) if len(track.frames) else 0)
        near.append(2 * close.sum(axis=1) > np.isfinite(distances).sum(axis=1))
    if np.concatenate(near).mean() < 0.5:
        raise InputError(
            f"{path}: most of its poses are far from the capture's. Give the capture that it was exported from, and "
            "check that the spreadsheet has kept the decimal points."
        )


def _keypoint_edits(
    path: Path, rows: _TableRows, track: Keypoints, confidence_step: float, id_: int, number: int | None, view: View
) -> Iterator[Edit]:
    """A changed point is moved, and a cleared one hidden. A changed confidence confirms a point or hides it."""
    (points, confidence), joints, mirror = rows.stored_in(track), track.skeleton.joints, track.skeleton.mirror
    displaced = rows.listed & ~_is_equal(rows.points, points)
    rescored = np.abs(rows.confidence - confidence) > 0.55 * confidence_step
    crossed = _is_equal(rows.points, points[:, mirror]) & rows.listed & (np.arange(len(joints)) != mirror)
    swapped = (displaced | rescored) & crossed & crossed[:, mirror] & (displaced | rescored[:, mirror])
    swapped |= swapped[:, mirror]
    zeroed = swapped & (rows.confidence == 0) & rescored & (confidence[:, mirror] > 0.55 * confidence_step)
    changed = (displaced | rescored) & ~swapped
    hidden = np.isnan(rows.points[..., 0]) | (rescored & (rows.confidence < CONFIDENCE_THRESHOLD))
    hidden, moved = (changed & hidden & (confidence > 0)) | zeroed, changed & ~hidden
    if (outside := moved & is_outside_image(rows.points, view)).any():
        row, joint = np.argwhere(outside)[0]
        x, y = rows.points[row, joint]
        raise InputError(
            f"{path}, line {rows.lines[row]}: {joints[joint]} is at {x:g}, {y:g}, which is outside the picture. "
            "Correct it, or clear its cells to mark it unseen."
        )
    masks: dict[EditKind, np.ndarray] = {"swap": swapped, "hide": hidden}
    for kind, mask in masks.items():
        for run in rows.runs(mask):
            yield Edit(kind, id_, *rows.span(run), joints=tuple(compress(joints, mask[run.start])), view=number)
    for joint in np.flatnonzero(moved.any(axis=0)):
        for run in rows.runs(moved[:, joint]):
            placed = tuple(map(tuple, rows.points[run, joint].tolist()))
            yield Edit("move", id_, *rows.span(run), joints=(joints[joint],), points=placed, view=number)
