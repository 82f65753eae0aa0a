"""Makes one person of several IDs, with no second pass over the video.

Gives a finished capture its true size, with no second pass over the video.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.fit import fit_motion
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.errors import InputError
from kinetrace.core.sensors import SEGMENTS, ImuCalibration
from kinetrace.core.time_series import JointSeries, frame_period
from kinetrace.pipeline.people import measure_quality

_MAX_OVERLAP_S = 0.5  # for which a new ID may follow a person whom the old one has not let go
_RowsT = TypeVar("_RowsT", bound=JointSeries)


def merge_people(capture: CaptureData, ids: Sequence[int]) -> CaptureData:
    """The others keep their IDs. One skeleton is fitted to the whole."""
    known = {person.id: person for person in capture.people}
    if len(set(ids)) < 2 or not set(ids) <= set(known):
        raise InputError(f"merging takes two or more of the IDs {list(known)}; got {list(ids)}.")
    parts = [known[id_] for id_ in sorted(set(ids))]
    names = " and ".join(str(person.id) for person in parts)
    together = (np.unique(np.concatenate([person.motion.frames for person in parts]), return_counts=True)[1] > 1).sum()
    if (seconds := together * frame_period(capture.views[0].times)) > _MAX_OVERLAP_S:
        raise InputError(f"{names} are seen together for {seconds:.1f} s, so they are not one person. Check the IDs.")

    motion = fit_motion(_join_rows([person.motion for person in parts]))
    views = tuple(_join_rows(list(own)) for own in zip(*(person.views for person in parts), strict=True))
    repairs = tuple(sorted((one for person in parts for one in person.repairs), key=lambda one: one.first_frame))
    foot_roll = len(views) > 1 or capture.views[0].camera is None
    quality = measure_quality(motion, len(capture.views[0].frames))
    whole = Person(parts[0].id, views, motion, repairs, quality, joint_angles(motion, foot_roll), _merge_sensors(parts))
    people = tuple(whole if person is parts[0] else person for person in capture.people if person not in parts[1:])
    return replace(capture, people=people, notes=(*capture.notes, f"IDs {names} were merged into {whole.id}."))


def _merge_sensors(parts: list[Person]) -> tuple[ImuCalibration, ...]:
    """Each sensor once. How it sat is by the ID that wore it longest; its clock and its doubts span them all."""
    found: dict[tuple[int, str], list[tuple[ImuCalibration, np.ndarray]]] = {}
    for person in sorted((one for one in parts if one.sensors), key=lambda one: one.motion.times[0]):
        for worn in person.sensors:
            found.setdefault((list(SEGMENTS).index(worn.segment), worn.name), []).append((worn, person.motion.times))
    sensors = []
    for key in sorted(found):
        own, times = zip(*found[key], strict=True)
        rows, last = [len(one) for one in times], own[np.argmax([one[-1] for one in times])]
        doubted = sorted(time for one in own for time in one.doubted)
        whole = replace(
            own[np.argmax(rows)],
            clock_offset=own[0].clock_offset,
            clock_drift=last.clock_offset - own[0].clock_offset + last.clock_drift,
            weight=float(np.average([one.weight for one in own], weights=rows)),
            doubted=(*doubted[:1], *doubted[-1:]),
        )
        sensors.append(whole)
    return tuple(sensors)


def _join_rows(parts: list[_RowsT]) -> _RowsT:
    """Of a frame that several have, the first one's row."""
    whole = parts[0]
    for part in parts[1:]:
        whole = type(whole).join([whole, part.take(~np.isin(part.frames, whole.frames))]) if len(whole.frames) else part
    return whole


_ASSUMED_HEIGHT_NOTE = "Metres assume"  # how the notes of one view and of several both begin


def scale_to_height(capture: CaptureData, person: Person, height: float) -> CaptureData:
    """The whole scene, scaled until this person is that tall. Uncalibrated cameras see the same at any scale."""
    factor = height / person.quality["stature_m"]

    def scaled(quality: dict[str, float]) -> dict[str, float]:
        return {name: value * factor if name.endswith(("_m", "_mm")) else value for name, value in quality.items()}

    def moved(view: View) -> View:
        camera = view.camera and replace(view.camera, translation=view.camera.translation * factor)
        return replace(view, camera=camera, quality=scaled(view.quality))

    people = tuple(
        replace(one, motion=one.motion.scaled(factor), quality=scaled(one.quality)) for one in capture.people
    )
    notes = [note for note in capture.notes if not note.startswith(_ASSUMED_HEIGHT_NOTE)]
    return replace(
        capture,
        views=tuple(map(moved, capture.views)),
        people=people,
        settings=capture.settings | {"height": round(people[0].quality["stature_m"], 3)},
        notes=(f"Metres come from the height of person {person.id}, {height:.2f} m.", *notes),
    )
