"""Edits a finished capture without tracking the video again: merges IDs into one person, or rescales the scene."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from kinetrace.analysis.kinematics.filtering import filter_parts
from kinetrace.body.ik.fit import fit_motion
from kinetrace.body.people import add_uncertainty, assemble_person
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.errors import InputError
from kinetrace.core.sensors import SEGMENTS, ImuCalibration
from kinetrace.core.time_series import JointSeries, frame_period
from kinetrace.pipeline.adjustments import carry_adjustments, carry_parts

_MAX_OVERLAP_S = 0.5  # at an ID switch, the old and the new track may both follow the person for this long
_ASSUMED_HEIGHT_NOTE = "Metres assume"  # the start of that note, in both the single-view and the multi-view pipeline
_Series = TypeVar("_Series", bound=JointSeries)


def merge_people(capture: CaptureData, ids: Sequence[int]) -> CaptureData:
    """Joins these people into one with the lowest ID, and fits one skeleton to the whole. The others keep their IDs."""
    by_id = {person.id: person for person in capture.people}
    if len(set(ids)) < 2 or not set(ids) <= set(by_id):
        raise InputError(f"Merging takes two or more of the IDs {list(by_id)}; got {list(ids)}.")
    parts = [by_id[id_] for id_ in sorted(set(ids))]
    names = " and ".join(str(person.id) for person in parts)
    require_no_overlap(names, [person.motion for person in parts], frame_period(capture.views[0].times))

    views = tuple(join_series(list(tracks)) for tracks in zip(*(person.views for person in parts), strict=True))
    repairs = sorted((repair for person in parts for repair in person.repairs), key=lambda repair: repair.first_frame)
    merged = assemble_person(
        parts[0].id,
        views,
        fit_motion(join_series([person.motion for person in parts])),
        len(capture.views[0].frames),
        repairs=tuple(repairs),
        sensors=_merge_sensors(parts),
        foot_roll=len(views) > 1 or capture.views[0].camera is None,
    )
    if any(person.angles and person.angles.sd is not None for person in parts):
        merged = add_uncertainty(merged, capture.views)
    # Hands and faces are measured again from their keypoints, which are never filtered.
    merged = carry_adjustments(parts[0], carry_parts(capture, merged, capture.views), already_filtered=True)
    if merged.angles and merged.angles.cutoff_hz:
        merged = filter_parts(merged, merged.angles.cutoff_hz)
    people = tuple(merged if person is parts[0] else person for person in capture.people if person not in parts[1:])
    return replace(capture, people=people, notes=(*capture.notes, f"IDs {names} were merged into {merged.id}."))


def require_no_overlap(names: str, parts: Sequence[JointSeries], period: float) -> None:
    """Raises InputError if the IDs with these `names` are seen together for too long to be one person."""
    _, counts = np.unique(np.concatenate([part.frames for part in parts]), return_counts=True)
    if (overlap_s := (counts > 1).sum() * period) > _MAX_OVERLAP_S:
        raise InputError(f"{names} are seen together for {overlap_s:.1f} s, so they are not one person. Check the IDs.")


def join_series(parts: list[_Series]) -> _Series:
    """Where several parts have the same frame, the first part's row is kept."""
    joined = parts[0]
    for part in parts[1:]:
        new_rows = ~np.isin(part.frames, joined.frames)
        if new_rows.any():
            joined = type(joined).join([joined, part.take(new_rows)]) if len(joined.frames) else part.take(new_rows)
    return joined


def _merge_sensors(people: list[Person]) -> tuple[ImuCalibration, ...]:
    """One calibration for each IMU.

    Its mounting is that of the ID that wore it longest. Its clock drift and its down-weighted period span all the IDs.
    """
    by_sensor: dict[tuple[int, str], list[tuple[ImuCalibration, np.ndarray]]] = {}
    for person in sorted((person for person in people if person.sensors), key=lambda person: person.motion.times[0]):
        for sensor in person.sensors:
            key = list(SEGMENTS).index(sensor.segment), sensor.name
            by_sensor.setdefault(key, []).append((sensor, person.motion.times))
    merged = []
    for key in sorted(by_sensor):
        calibrations, timelines = zip(*by_sensor[key], strict=True)
        lengths = [len(times) for times in timelines]
        first, last = calibrations[0], calibrations[np.argmax([times[-1] for times in timelines])]
        doubted = sorted(time for calibration in calibrations for time in calibration.doubted)
        merged.append(
            replace(
                calibrations[np.argmax(lengths)],
                clock_offset=first.clock_offset,
                clock_drift=last.clock_offset - first.clock_offset + last.clock_drift,
                weight=float(np.average([calibration.weight for calibration in calibrations], weights=lengths)),
                doubted=(*doubted[:1], *doubted[-1:]),
            )
        )
    return tuple(merged)


def scale_to_height(capture: CaptureData, person: Person, height: float) -> CaptureData:
    """Scales the whole scene so that this person is `height` metres tall.

    This is valid for uncalibrated cameras, whose images are the same at any scale.
    """
    factor = height / person.quality["stature_m"]

    def scale_lengths(quality: dict[str, float]) -> dict[str, float]:
        return {name: value * factor if name.endswith(("_m", "_mm")) else value for name, value in quality.items()}

    def scale_view(view: View) -> View:
        camera = view.camera and replace(view.camera, translation=view.camera.translation * factor)
        path = view.camera_path and replace(view.camera_path, centres=view.camera_path.centres * factor)
        return replace(view, camera=camera, camera_path=path, quality=scale_lengths(view.quality))

    def scale_person(original: Person) -> Person:
        return replace(original, motion=original.motion.scaled(factor), quality=scale_lengths(original.quality))

    people = tuple(map(scale_person, capture.people))
    notes = [note for note in capture.notes if not note.startswith(_ASSUMED_HEIGHT_NOTE)]
    return replace(
        capture,
        views=tuple(map(scale_view, capture.views)),
        people=people,
        settings=capture.settings | {"height": round(people[0].quality["stature_m"], 3)},
        notes=(f"Metres are scaled to the height of person {person.id}, {height:.2f} m.", *notes),
    )
