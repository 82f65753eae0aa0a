"""Applies a user's edits to the 2D keypoints and the IDs of a capture. No body is fitted here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from kinetrace.core.capture import CaptureData, Edit, EditKind, Repair, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.text import plural
from kinetrace.core.time_series import frame_period, nearest_rows
from kinetrace.pipeline.edit import join_series, require_no_overlap

EDITED_PREFIX = "edited: "  # starts the kind of each `Repair` that shows an edit on the report's timeline
ID_EDITS = ("join", "split", "exchange", "remove")
_MAX_ID = 10**6
_IMAGE_MARGIN = 0.1  # how far outside the image a keypoint may be placed, as a fraction of its size
_NOUNS = {
    "move": "moved keypoint",
    "hide": "unseen mark",
    "swap": "left/right swap",
    "join": "ID join",
    "split": "ID split",
    "exchange": "ID change",
    "remove": "removal",
}


class EditedTracks:
    """Everyone's keypoints while edits are applied to them. The capture itself is not changed.

    Attributes:
        people: each ID's keypoints in each view.
        repairs: each ID's corrections, automatic and edited.
        edits: those applied so far, with the ID that each split gave.
        changed: the IDs that an edit has touched.
    """

    def __init__(self, capture: CaptureData, edits: Iterable[Edit] = ()) -> None:
        require_keypoints(capture)
        self.views = capture.views
        self.people = {person.id: list(person.views) for person in capture.people}
        self.repairs = {person.id: list(person.repairs) for person in capture.people}
        self.edits: list[Edit] = []
        self.changed: set[int] = set()
        self._copied: set[tuple[int, int]] = set()  # the ID and view of each track that may be changed in place
        self._highest_id = max(self.people, default=0)
        for edit in edits:
            self.apply(edit)

    def apply(self, edit: Edit) -> None:
        """Raises InputError if the edit does not fit the keypoints as they now are."""
        if edit.kind not in get_args(EditKind):
            raise InputError(f"{edit.kind!r} is not a kind of edit. Choose from {', '.join(get_args(EditKind))}.")
        edit = _with_plain_values(edit)
        if edit.view is not None and not 1 <= edit.view <= len(self.views):
            raise InputError(f"There is no camera {edit.view}; this capture has {len(self.views)}.")
        self._require_person(edit.person)
        if edit.kind == "split" and edit.other is None:
            edit = replace(edit, other=self._highest_id + 1)
        if edit.kind == "join":
            self._join(edit)
        elif edit.kind in ID_EDITS:
            self._reassign(edit)
        else:
            {"move": self._move, "hide": self._hide, "swap": self._swap}[edit.kind](edit)
        self.edits.append(edit)

    def add_person(self, id_: int) -> None:
        """Adds an ID with no frames yet."""
        if not 0 < id_ <= _MAX_ID:
            raise InputError(f"An ID is a number from 1 to {_MAX_ID}; got {id_}.")
        if id_ not in self.people:
            self.people[id_] = [track.take(slice(0)) for track in next(iter(self.people.values()))]
            self.repairs[id_], self._highest_id = [], max(self._highest_id, id_)

    @property
    def ids(self) -> list[int]:
        """The people who have any keypoint, in order."""
        return sorted(id_ for id_, tracks in self.people.items() if any(track.confidence.any() for track in tracks))

    def _require_person(self, id_: int | None) -> None:
        if id_ not in self.people:
            raise InputError(f"There is no person {id_}; the IDs are {self.ids}.")

    def _move(self, edit: Edit) -> None:
        index = (edit.view or 1) - 1
        view, track, points = self.views[index], self.people[edit.person][index], np.array(edit.points)
        if len(edit.joints) != 1 or edit.first_frame is None or not len(points):
            raise InputError("A move needs one joint, its first frame, and x and y for each frame.")
        first = np.searchsorted(view.frames, edit.first_frame)
        frames, times = view.frames[first : first + len(points)], view.times[first : first + len(points)]
        if len(frames) < len(points) or frames[0] != edit.first_frame:
            raise InputError(
                f"A keypoint is moved outside the capture's frames, {view.frames[0]} to {view.frames[-1]}."
            )
        if (outside := is_outside_image(points, view)).any():
            x, y = points[outside.argmax()]
            raise InputError(f"The {edit.joints[0]} is moved to {x:g}, {y:g}, which is outside the picture.")
        (joint,) = _joint_columns(track, edit.joints)
        if not np.array_equal(track.frames[_rows_between(track.frames, frames[0], frames[-1])], frames):
            blank = np.zeros((len(frames), len(track.skeleton)))
            added = Keypoints(track.skeleton, frames, times, np.full((*blank.shape, 2), np.nan), blank, blank[:, 0] + 1)
            self._set(edit.person, index, join_series([track, added]))
        track, rows, edited = self._writable(replace(edit, last_frame=int(frames[-1])), "moved")
        track.points[rows, joint], track.confidence[rows, joint], edited[rows, joint] = points, 1, True

    def _hide(self, edit: Edit) -> None:
        track, rows, edited = self._writable(edit, "unseen")
        joints = _joint_columns(track, edit.joints)
        track.points[rows, joints], track.confidence[rows, joints], edited[rows, joints] = np.nan, 0, True

    def _swap(self, edit: Edit) -> None:
        track, rows, edited = self._writable(edit, "sides swapped")
        mirror, joints = np.array(track.skeleton.mirror), _joint_columns(track, edit.joints)
        joints = np.union1d(joints, mirror[joints]).tolist()
        for array in (track.points, track.confidence, edited):
            array[rows, joints] = array[rows, mirror[joints]]

    def _writable(self, edit: Edit, action: str) -> tuple[Keypoints, slice, np.ndarray]:
        """The track that an edit changes in place, its rows in the range, and its `edited`. Also records a repair."""
        index = (edit.view or 1) - 1
        track = self.people[edit.person][index]
        rows = _rows_between(track.frames, edit.first_frame, edit.last_frame)
        if rows.start >= rows.stop:
            raise InputError(f"Person {edit.person} is not in {_describe_range(edit)}.")
        _joint_columns(track, edit.joints)
        if (edit.person, index) not in self._copied:
            points, confidence = track.points.astype(float), track.confidence.astype(float)
            copy = replace(track, points=points, confidence=confidence, edited=track.edited_or_blank.copy())
            self._set(edit.person, index, copy)
            self._copied.add((edit.person, index))
        track = self.people[edit.person][index]
        named = f"{edit.joints[0].replace('_', ' ')} " if len(edit.joints) == 1 else ""
        first, last = self._convert_frames(track.frames[rows][[0, -1]], index, 0)
        self.repairs[edit.person].append(Repair(EDITED_PREFIX + named + action, first, last, edit.joints))
        return track, rows, track.edited_or_blank

    def _join(self, edit: Edit) -> None:
        self._require_person(edit.other)
        kept, dropped = sorted((edit.person, edit.other or 0))
        if kept == dropped:
            raise InputError(f"Joining takes two different IDs; got {kept} twice.")
        pairs = list(zip(self.people[kept], self.people[dropped], strict=True))
        for view, pair in zip(self.views, pairs, strict=True):
            require_no_overlap(f"{kept} and {dropped}", pair, frame_period(view.times))
        for index, pair in enumerate(pairs):
            self._set(kept, index, join_series(list(pair)))
        self.repairs[kept] += self.repairs.pop(dropped)
        del self.people[dropped]
        self._copied -= {(dropped, index) for index in range(len(pairs))}

    def _reassign(self, edit: Edit) -> None:
        """Exchanges the range between two IDs. In a split the other has no frames, and a removal has no other."""
        other = None if edit.kind == "remove" else edit.other
        if edit.kind != "remove" and (other in (None, edit.person) or (edit.kind == "split" and other in self.ids)):
            raise InputError(
                f"To {edit.kind} frames of person {edit.person}, give another ID; a split needs a new one."
            )
        ranges = {index: self._range_in_view(edit, index) for index in range(len(self.views))}
        ranges = {index: span for index, span in ranges.items() if edit.view in (None, index + 1)}
        parts = {index: _cut(self.people[edit.person][index], *span) for index, span in ranges.items()}
        if not any(len(inside.frames) for inside, _ in parts.values()):
            raise InputError(f"Person {edit.person} is not in {_describe_range(edit)}.")
        if edit.kind == "split" and not any(len(outside.frames) for _, outside in parts.values()):
            raise InputError(f"That is all of person {edit.person}'s frames, so there is nothing to split off.")
        if other is not None:
            self.add_person(other)
        for index, (inside, outside) in parts.items():
            if other is not None:
                other_inside, other_outside = _cut(self.people[other][index], *ranges[index])
                self._set(other, index, join_series([inside, other_outside]))
                outside = join_series([outside, other_inside])
            self._set(edit.person, index, outside)
        if 0 in ranges:
            first, last = ranges[0]
            ids = [edit.person] if other is None else [edit.person, other]
            moved = [[repair for repair in self.repairs[id_] if first <= repair.first_frame <= last] for id_ in ids]
            for id_, gained in zip(ids, [*moved[1:], moved[0]] if other else [[]], strict=True):
                kept = [repair for repair in self.repairs[id_] if not first <= repair.first_frame <= last]
                self.repairs[id_] = kept + gained

    def _range_in_view(self, edit: Edit, index: int) -> tuple[float, float]:
        """The numbers of the first and the last of a view's frames that were filmed during the edit's range."""
        first = -np.inf if edit.first_frame is None else edit.first_frame
        last = np.inf if edit.last_frame is None else edit.last_frame
        source, target = self.views[(edit.view or 1) - 1], self.views[index]
        if source is target:
            return first, last
        times = target.times + target.clock_offset - source.clock_offset
        nearest = source.frames[nearest_rows(times, source.times)]
        frames = target.frames[(first <= nearest) & (nearest <= last)]
        return (frames[0], frames[-1]) if len(frames) else (0, -1)

    def _convert_frames(self, frames: np.ndarray, source_index: int, target_index: int) -> list[int]:
        source, target = self.views[source_index], self.views[target_index]
        times = source.times[np.searchsorted(source.frames, frames)] + source.clock_offset - target.clock_offset
        return target.frames[nearest_rows(times, target.times)].tolist()

    def _set(self, id_: int, index: int, track: Keypoints) -> None:
        self.people[id_][index] = track
        self.changed.add(id_)
        self._copied.discard((id_, index))


def require_keypoints(capture: CaptureData) -> None:
    if capture.views[0].camera is None:
        raise InputError(f"{Path(capture.views[0].source).name}: this is 3D motion, with no 2D keypoints to edit.")


def is_outside_image(points: np.ndarray, view: View) -> np.ndarray:
    """(N,) for (N, 2) pixels. NaN is outside. The size of a keypoint file's image may be a guess."""
    assert view.camera is not None
    margin = 1.0 if view.kind == "keypoints" else _IMAGE_MARGIN
    return ~(np.abs(points / view.camera.size - 0.5) <= 0.5 + margin).all(axis=-1)


def describe_edits(edits: Sequence[Edit]) -> str:
    """The note on an edited capture."""
    counts = Counter[str]()
    for edit in edits:
        counts[edit.kind] += len(edit.points) if edit.kind == "move" else 1
    return f"Edited by the user: {', '.join(plural(count, _NOUNS[kind]) for kind, count in counts.items())}."


def _with_plain_values(edit: Edit) -> Edit:
    """Callers may give lists and NumPy's numbers, but a capture stores tuples and Python's numbers."""
    numbers = {name: getattr(edit, name) for name in ("person", "first_frame", "last_frame", "other", "view")}
    try:
        points = tuple((float(x), float(y)) for x, y in edit.points)
        whole: dict = {name: None if value is None else int(value) for name, value in numbers.items()}
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"An edit's frames and IDs are whole numbers, and its points are pairs; got {edit}."
        ) from error
    joints = (edit.joints,) if isinstance(edit.joints, str) else tuple(edit.joints)
    return replace(edit, joints=joints, points=points, **whole)


def _joint_columns(track: Keypoints, joints: tuple[str, ...]) -> list[int]:
    try:
        return track.skeleton.indices(joints or track.skeleton.joints)
    except ValueError as error:
        raise InputError(f"The keypoints have {error}.") from error


def _rows_between(frames: np.ndarray, first: float | None, last: float | None) -> slice:
    start = 0 if first is None else int(np.searchsorted(frames, first))
    return slice(start, len(frames) if last is None else max(start, int(np.searchsorted(frames, last, "right"))))


def _cut(track: Keypoints, first: float, last: float) -> tuple[Keypoints, Keypoints]:
    """Copies of the rows inside a range of frames, and of the others."""
    inside = (first <= track.frames) & (track.frames <= last)
    return track.take(inside), track.take(~inside)


def _describe_range(edit: Edit) -> str:
    first, last = ("the start" if edit.first_frame is None else edit.first_frame), edit.last_frame
    return f"the frames from {first} to {'the end' if last is None else last}"
