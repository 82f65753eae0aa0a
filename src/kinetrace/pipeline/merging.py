"""Makes one person of several IDs, with no second pass over the video."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from kinetrace.body.angles import joint_angles
from kinetrace.body.given import fit_given
from kinetrace.core.capture import Capture, Person
from kinetrace.core.errors import InputError
from kinetrace.core.rows import Rows
from kinetrace.core.sensors import SEGMENTS, Worn
from kinetrace.core.timeline import frame_period
from kinetrace.pipeline.people import quality_of

_HANDOVER_S = 0.5  # for which a new ID may follow a person whom the old one has not let go
R = TypeVar("R", bound=Rows)


def merged(capture: Capture, ids: Sequence[int]) -> Capture:
    """The others keep their IDs. One skeleton is fitted to the whole."""
    known = {person.id: person for person in capture.people}
    if len(set(ids)) < 2 or not set(ids) <= set(known):
        raise InputError(f"merging takes two or more of the IDs {list(known)}; got {list(ids)}.")
    parts = [known[id_] for id_ in sorted(set(ids))]
    names = " and ".join(str(person.id) for person in parts)
    together = (np.unique(np.concatenate([person.motion.frames for person in parts]), return_counts=True)[1] > 1).sum()
    if (seconds := together * frame_period(capture.views[0].times)) > _HANDOVER_S:
        raise InputError(f"{names} are seen together for {seconds:.1f} s, so they are not one person. Check the IDs.")

    motion = fit_given(_joined([person.motion for person in parts]))
    views = tuple(_joined(list(own)) for own in zip(*(person.views for person in parts), strict=True))
    repairs = tuple(sorted((one for person in parts for one in person.repairs), key=lambda one: one.first_frame))
    foot_roll = len(views) > 1 or capture.views[0].camera is None
    quality = quality_of(motion, len(capture.views[0].frames))
    whole = Person(parts[0].id, views, motion, repairs, quality, joint_angles(motion, foot_roll), _sensors(parts))
    people = tuple(whole if person is parts[0] else person for person in capture.people if person not in parts[1:])
    return replace(capture, people=people, notes=(*capture.notes, f"IDs {names} were merged into {whole.id}."))


def _sensors(parts: list[Person]) -> tuple[Worn, ...]:
    """Each sensor once. How it sat is by the ID that wore it longest; its clock and its doubts span them all."""
    found: dict[tuple[int, str], list[tuple[Worn, np.ndarray]]] = {}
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


def _joined(parts: list[R]) -> R:
    """Of a frame that several have, the first one's row."""
    whole = parts[0]
    for part in parts[1:]:
        whole = type(whole).join([whole, part.take(~np.isin(part.frames, whole.frames))]) if len(whole.frames) else part
    return whole
