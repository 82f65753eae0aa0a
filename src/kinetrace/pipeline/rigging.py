"""From what each camera saw by itself, to views that share one clock and one space."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.timeline import frame_period
from kinetrace.lift.lifter import Lifter
from kinetrace.rig import sync
from kinetrace.rig.links import Link, fit_as_they_are
from kinetrace.rig.self_calibration import calibrate_from_people
from kinetrace.rig.sight import Sight
from kinetrace.rig.sound import Offset
from kinetrace.rig.trails import Trail, trails_of

_IN_STEP = 0.6  # frames. Views of one length that are this near to being in step were started by one trigger
_UNSURE = 0.3  # confidence
_MOVES = 0.035  # RMS movement of the liveliest joints, as a share of the body
_WORST_ERROR = 0.025  # of a camera calibrated from the person, as a share of the body
_DOUBTFUL_TURN, _HOPELESS_TURN = np.radians([4.0, 12.0])
_WHAT_TO_FILM = "Film one person, whole, from fixed cameras at the same time, moving about for a few seconds."


@dataclass(frozen=True, eq=False)
class Rig:
    """By each view's place among those given: the ones that are in step, the first of which is the clock."""

    sights: dict[int, Sight]
    quality: dict[int, dict[str, float]]
    notes: list[str] = field(default_factory=list)


def with_calibration(sights: Sequence[Sight], heard: Sequence[Offset | None], lifter: Lifter) -> Rig | None:
    """None if no two views fit. One that nothing puts in step is taken to start with the first."""
    trails = [trails_of(sight, lifter) for sight in sights]
    links = sync.through_anyone(trails, heard)
    pairs = itertools.combinations([(n, trail) for n, own in enumerate(trails) for trail in own], 2)
    fits = (fit_as_they_are(a, b, _heard(heard[m]) - _heard(heard[n])) for (n, a), (m, b) in pairs if n != m)
    if any(trails) and not links and not any(fits):
        return None
    if links and len(links) < len(sights):  # a camera that has been knocked still shows the time
        free = sync.through_one_person(trails, heard)
        for shared in sorted(set(free) & set(links))[:1]:
            links = {
                n: sync.shifted(one, links[shared].offset - free[shared].offset) for n, one in free.items()
            } | links
    start = links[0].offset if 0 in links else links[min(links)].offset - _heard(heard[min(links)]) if links else 0.0
    offsets = [links[n].offset - start if n in links else _heard(heard[n]) for n in range(len(sights))]
    rig = _rig(sights, {n: sync.shifted(one, -start) for n, one in links.items()}, dict(enumerate(offsets)), heard)
    unlinked = [n for n in range(len(sights)) if n not in links and not (heard[n] and any(heard[1:]))]
    if unknown := [sights[n].name for n in unlinked]:
        rig.notes.append(
            f"Neither sound nor motion shows when {', '.join(unknown)} began; the views are taken to start together."
        )
    return rig


def from_person(
    sights: Sequence[Sight], heard: Sequence[Offset | None], lenses: Sequence[float | None], lifter: Lifter
) -> Rig:
    """See `calibrate_from_people` for `lenses`. Raises InputError unless two views or more fit one moving person."""
    trails = [trails_of(sight, lifter) for sight in sights]
    if all(_movement(trail) < _MOVES for own in trails for trail in own):
        raise InputError(
            f"{_names(sights)}: nobody moves enough to show where the cameras are. "
            "Film the person walking about and waving their arms, or give --calibration."
        )
    links, notes = dict(sorted(sync.through_one_person(trails, heard).items())), []
    while len(links) > 1:
        others = [[person.get(n) for n in links] for person in sync.other_people(trails, links)]
        found = calibrate_from_people(list(links.values()), others, [lenses[n] for n in links])
        if found.errors.max() <= _WORST_ERROR:
            break
        del links[list(links)[found.errors.argmax()]]
    else:
        raise InputError(
            f"{_names(sights)}: no one person is seen making the same movement in two of these views. They show "
            f"different scenes, do not overlap in time, or were filmed with moving cameras. {_WHAT_TO_FILM}"
        )
    if found.turn_doubts.max() > _HOPELESS_TURN:
        raise InputError(
            f"{_names(sights)}: the person moves too little, or the cameras stand too much in line, to show where "
            "they are. Spread the cameras and film the person walking about, or give --calibration."
        )
    if found.turn_doubts.max() > _DOUBTFUL_TURN:
        notes.append(
            f"The cameras' directions are known only to about {np.degrees(found.turn_doubts.max()):.0f}°. "
            "For better, calibrate on a take in which the person walks all over the floor."
        )
    posed = list(sights)
    for n, camera in zip(links, found.cameras, strict=True):
        posed[n] = replace(sights[n], camera=camera)
    start, offsets = found.offsets[0], dict(zip(links, (found.offsets - found.offsets[0]).tolist(), strict=True))
    rig = _rig(posed, {n: sync.shifted(one, -start) for n, one in links.items()}, offsets, heard)
    left_out = [sight.name for n, sight in enumerate(sights) if n not in links]
    rig.notes.extend(
        [*notes, *(f"{name} is left out: it does not show the same movement as the others." for name in left_out)]
    )
    return rig


def disagreement(
    sights: Sequence[Sight], heard: Sequence[Offset | None], lifter: Lifter, file: Path | None
) -> InputError:
    """Why the views gave no people. `file` is the calibration that placed their cameras."""
    if file and sync.through_one_person([trails_of(sight, lifter) for sight in sights], heard):
        return InputError(
            f"{file}: this calibration does not fit {_names(sights)}, though they show one scene. Check that each view "
            "is matched to its own camera, and that none has moved since; or leave out --calibration."
        )
    return InputError(
        f"{_names(sights)}: nobody is seen in two of these views at once. They show different scenes, do not overlap "
        f"in time, or are not of {f'the cameras in {file}' if file else 'fixed cameras'}. {_WHAT_TO_FILM}"
    )


def _rig(
    sights: Sequence[Sight], links: dict[int, Link], offsets: dict[int, float], heard: Sequence[Offset | None]
) -> Rig:
    first, rig = sights[min(offsets)], Rig({}, {})
    period = frame_period(first.times)
    twins = all(np.array_equal(sights[n].times, first.times) for n in offsets)
    by_motion = not any(one.by_sound for one in links.values())
    triggered = twins and by_motion and max(map(abs, offsets.values())) < _IN_STEP * period
    for n, offset in offsets.items():
        one, sound, name = links.get(n), heard[n], sights[n].name
        rig.sights[n] = replace(sights[n], offset=0.0 if triggered else offset)
        confidence = 1.0 if n == min(offsets) else one.confidence if one else sound.confidence if sound else 0.0
        rig.quality[n] = {
            "sync_confidence": confidence,
            "sync_by_sound": float(one.by_sound if one else bool(n and sound)),
        }
        if one and one.rival is not None and n != min(offsets):
            rig.notes.append(
                f"{name} is put {offset:+.2f} s from {first.name}, but {one.rival:+.2f} s fits nearly as well, as when "
                "a stride repeats. Angles hold if it does repeat. A clap, or a start from standing, would settle it."
            )
        elif one and confidence < _UNSURE and not triggered:
            rig.notes.append(f"The motion shows only roughly when {name} began. A clap would settle it.")
        if one and abs(one.drift) > period:
            rig.notes.append(
                f"The clock of {name} drifts by {1000 * abs(one.drift):.0f} ms through the take, so quick movements "
                "near its ends are less exact. Check its frame rate, or fuse shorter parts."
            )
    return rig


def _heard(offset: Offset | None) -> float:
    return offset.seconds if offset else 0.0


def _movement(trail: Trail) -> float:
    often = np.mean(~np.isnan(trail.pixels[..., 0]), axis=0) > 0.2
    if not often.any():
        return 0.0
    pixels = trail.pixels[:, often]
    away = np.nanpercentile(np.linalg.norm(pixels - np.nanmedian(pixels, axis=0), axis=-1), 90, axis=0)
    return float(np.percentile(away, 85) / trail.extent / 2)


def _names(sights: Sequence[Sight]) -> str:
    return ", ".join(sight.name for sight in sights)
