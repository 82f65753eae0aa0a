"""From what each camera saw by itself, to views that share one clock and one space."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.time_series import frame_period
from kinetrace.lift.lifter import Lifter
from kinetrace.rig.calibration.self_calibration import calibrate_from_people
from kinetrace.rig.sync import matching
from kinetrace.rig.sync.audio import AudioOffset
from kinetrace.rig.sync.camera_shift import trim_after_shift
from kinetrace.rig.sync.drift import estimate_drift
from kinetrace.rig.sync.lifted_tracks import LiftedTrack, lift_tracks
from kinetrace.rig.sync.pairwise import TrackMatch, fit_as_they_are
from kinetrace.rig.view import CameraView, seconds_of_the_take

_IN_STEP = 0.6  # frames. Views of one length that are this near to being in step were started by one trigger
_UNSURE = 0.3  # confidence
_WORST_ERROR = 0.025  # of a camera calibrated from the person, as a share of the body
_DOUBTFUL_TURN, _HOPELESS_TURN = np.radians([4.0, 12.0])
_LONGER, _LONGER_S = 1.3, 2.0  # how much more of the take a view must cover to become the clock
_WHAT_TO_FILM = "Film one person, whole, from fixed cameras at the same time, moving about for a few seconds."


@dataclass(frozen=True, eq=False)
class SyncedViews:
    """By each view's place among those given: the ones that are in step, the first of which is the clock."""

    views: dict[int, CameraView]
    quality: dict[int, dict[str, float]]
    notes: list[str] = field(default_factory=list)


def with_calibration(
    sights: Sequence[CameraView], heard: Sequence[AudioOffset | None], lifter: Lifter
) -> SyncedViews | None:
    """None if no two views fit."""
    trails = [lift_tracks(sight, lifter) for sight in sights]
    links = matching.through_anyone(trails, heard)
    pairs = itertools.combinations([(n, trail) for n, own in enumerate(trails) for trail in own], 2)
    fits = (fit_as_they_are(a, b, _heard(heard[m]) - _heard(heard[n])) for (n, a), (m, b) in pairs if n != m)
    if any(trails) and not links and not any(fits):
        return None
    if links and len(links) < len(sights):  # a camera that has been knocked still shows the time
        free = matching.through_one_person(trails, heard)
        for shared in sorted(set(free) & set(links))[:1]:
            links = {
                n: matching.shifted(one, links[shared].offset - free[shared].offset) for n, one in free.items()
            } | links
    sights, trails, links, notes = _at_one_pace(sights, trails, links)
    start = links[min(links)].offset - _heard(heard[min(links)]) if links else 0.0
    offsets = {n: links[n].offset - start if n in links else _heard(heard[n]) for n in range(len(sights))}
    unknown = [n for n in offsets if n not in links and not (heard[n] and any(heard[1:]))]
    # Among views that were started by hand, one that nothing puts in step would be out of step.
    by_hand = [n for n in unknown if links and not any(np.array_equal(sights[n].times, sights[m].times) for m in links)]
    for n in by_hand:
        if not any(fit_as_they_are(links[m].trail, one, offsets[n] - offsets[m]) for m in links for one in trails[n]):
            notes.append(_left_out(sights[n]))
            del offsets[n]
    if guessed := _names([sights[n] for n in unknown if n in offsets]):
        notes.append(f"Neither sound nor motion shows when {guessed} began; the views are taken to start together.")
    first = offsets[min(offsets)]
    links = {n: matching.shifted(one, -start - first) for n, one in links.items()}
    return _rig(sights, links, {n: offset - first for n, offset in offsets.items()}, heard, notes)


def from_person(
    sights: Sequence[CameraView], heard: Sequence[AudioOffset | None], lenses: Sequence[float | None], lifter: Lifter
) -> SyncedViews:
    """See `calibrate_from_people` for `lenses`. Raises InputError unless two views or more fit one moving person."""
    trails = [lift_tracks(sight, lifter) for sight in sights]
    if not any(trail.moves for own in trails for trail in own):
        raise InputError(
            f"{_names(sights)}: nobody moves enough to show where the cameras are. "
            "Film the person walking about and waving their arms, or give --calibration."
        )
    links = dict(sorted(matching.through_one_person(trails, heard).items()))
    sights, trails, links, notes = _at_one_pace(sights, trails, links)
    while len(links) > 1:
        others = [[person.get(n) for n in links] for person in matching.other_people(trails, links)]
        found = calibrate_from_people(list(links.values()), others, [lenses[n] for n in links])
        if found.errors.max() <= _WORST_ERROR:
            break
        del links[list(links)[found.errors.argmax()]]
    else:
        raise InputError(
            f"{_names(sights)}: no one person is seen making the same movement in two of these views. They show "
            f"different scenes, do not overlap in time, are of two tries, or were filmed with moving cameras. "
            f"{_WHAT_TO_FILM}"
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
        links[n] = matching.shifted(replace(links[n], trail=replace(links[n].trail, camera=camera)), -found.offsets[0])
    notes += [_left_out(sight) for n, sight in enumerate(sights) if n not in links]
    return _rig(posed, links, dict(zip(links, (found.offsets - found.offsets[0]).tolist(), strict=True)), heard, notes)


def on_the_best_clock(rig: SyncedViews) -> SyncedViews:
    """The first view stays the clock, unless it lacks much of the time in which two views see somebody."""
    seconds = dict(zip(rig.views, seconds_of_the_take(list(rig.views.values())), strict=True))
    first, best = next(iter(seconds)), max(seconds, key=seconds.__getitem__)
    if seconds[best] < max(_LONGER * seconds[first], seconds[first] + _LONGER_S):
        return rig
    old, new = rig.views[first], rig.views[best]
    sights = {n: replace(rig.views[n], offset=rig.views[n].offset - new.offset) for n in (best, *seconds)}
    note = f"{new.name} is the clock, since {old.name} lacks {seconds[best] - seconds[first]:.1f} s of the take."
    return SyncedViews(sights, rig.quality | {first: rig.quality[best], best: rig.quality[first]}, [*rig.notes, note])


def disagreement(
    sights: Sequence[CameraView], heard: Sequence[AudioOffset | None], lifter: Lifter, file: Path | None
) -> InputError:
    """Why the views gave no people. `file` is the calibration that placed their cameras."""
    if file and matching.through_one_person([lift_tracks(sight, lifter) for sight in sights], heard):
        return InputError(
            f"{file}: this calibration does not fit {_names(sights)}, though they show one scene. Check that each view "
            "is matched to its own camera, and that none has moved since; or leave out --calibration."
        )
    return InputError(
        f"{_names(sights)}: nobody is seen in two of these views at once. They show different scenes, do not overlap "
        f"in time, are of two tries, or are not of {f'the cameras in {file}' if file else 'fixed cameras'}. "
        f"{_WHAT_TO_FILM}"
    )


def _rig(
    sights: Sequence[CameraView],
    links: dict[int, TrackMatch],
    offsets: dict[int, float],
    heard: Sequence[AudioOffset | None],
    notes: list[str],
) -> SyncedViews:
    first, rig = sights[min(offsets)], SyncedViews({}, {})
    period = frame_period(first.times)
    twins = all(np.array_equal(sights[n].times, first.times) for n in offsets)
    by_motion = not any(one.by_sound for one in links.values())
    triggered = twins and by_motion and max(map(abs, offsets.values())) < _IN_STEP * period
    for n, offset in offsets.items():
        one, sound, name = links.get(n), heard[n], sights[n].name
        rig.views[n] = replace(sights[n], offset=0.0 if triggered else offset)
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
        if one and sights[n].moves_at is not None:
            others = [(other.trail, other.offset - one.offset) for other in links.values() if other is not one]
            rig.views[n], note = trim_after_shift(rig.views[n], one.trail, others)
            rig.notes.append(note)
        elif sights[n].moves_at is not None:
            rig.notes.append(f"{name} seems to move at about {sights[n].moves_at:.1f} s. Cameras must stand still.")
    rig.notes.extend(notes)
    return rig


def _at_one_pace(
    sights: Sequence[CameraView], trails: Sequence[list[LiftedTrack]], links: dict[int, TrackMatch]
) -> tuple[list[CameraView], list[list[LiftedTrack]], dict[int, TrackMatch], list[str]]:
    """With each linked view's times running as the first one's do; and notes."""
    sights, trails, links, notes = list(sights), list(trails), dict(links), []
    for n in sorted(links)[1:]:
        anchor = links[min(links)]
        if drift := estimate_drift(anchor.trail, trails[n], links[n].offset - anchor.offset):
            linked = trails[n].index(links[n].trail)
            sights[n], trails[n] = drift.sight(sights[n]), list(map(drift.trail, trails[n]))
            links[n] = replace(links[n], trail=trails[n][linked], offset=anchor.offset + drift.offset)
            notes.append(
                f"The clock of {sights[n].name} drifts by {1000 * abs(drift.seconds):.0f} ms through the take. "
                f"Its times are corrected to those of {sights[min(links)].name}."
            )
    return sights, trails, links, notes


def _left_out(sight: CameraView) -> str:
    cause = "it does not show the same movement as the others" if sight.tracks else "nobody was found in it"
    return f"{sight.name} is left out: {cause}."


def _heard(offset: AudioOffset | None) -> float:
    return offset.seconds if offset else 0.0


def _names(sights: Sequence[CameraView]) -> str:
    return ", ".join(sight.name for sight in sights)
