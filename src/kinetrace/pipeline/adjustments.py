"""The last, optional steps of a capture: a low-pass filter at the user's cut-off, and zeroing on a standing trial."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from kinetrace.analysis.kinematics.filtering import describe_filter, filter_person
from kinetrace.analysis.kinematics.zeroing import standing_angles, zero_person
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.errors import InputError
from kinetrace.core.files import file_signature
from kinetrace.core.options import NetworkOptions
from kinetrace.core.time_series import frame_period
from kinetrace.formats.capture import capture_npz
from kinetrace.pipeline.options import CaptureOptions

_Capture = TypeVar("_Capture", bound=CaptureData)


def adjust(capture: _Capture, options: CaptureOptions, person_id: int | None = None) -> _Capture:
    """Applies the options `standing`, to this person or the first, and `cutoff`."""
    if options.standing and capture.people:
        is_own_source = [Path(view.source) for view in capture.views] == [options.standing.absolute()]
        person = select_person(capture, person_id)
        offsets = standing_angles(person, str(options.standing)) if is_own_source else load_standing_angles(options)
        capture = zero_capture(capture, person.id, offsets, options.standing.absolute().name)
    return filter_capture(capture, options.cutoff) if options.cutoff else capture


def check_standing_trial(options: CaptureOptions, source: Path | None = None) -> None:
    """Refuses an unusable standing trial before the long work of tracking."""
    if options.standing and options.standing.absolute() != source:
        load_standing_angles(options)


def load_standing_angles(options: CaptureOptions) -> np.ndarray:
    """(A,) degrees of person 1 in the standing trial, which is read once for a whole batch."""
    assert options.standing is not None
    path = (capture_npz.find(options.standing) or options.standing).absolute()
    if not path.is_file():
        raise InputError(f"{options.standing}: `standing` must be a video, a photo, a motion file or a result folder.")
    return _read_standing_angles(path, file_signature(path), options.networks)


@functools.lru_cache(maxsize=4)
def _read_standing_angles(path: Path, signature: tuple[int, ...], networks: NetworkOptions) -> np.ndarray:
    from kinetrace.pipeline.single_view import capture

    trial = capture_npz.read(path) if capture_npz.find(path) else capture(path, **vars(networks))
    if not trial.people:
        raise InputError(f"{path}: nobody was found in it, so it cannot be the `standing` trial.")
    return standing_angles(trial.people[0], str(path))


def zero_capture(capture: _Capture, person_id: int, offsets: np.ndarray, trial_name: str) -> _Capture:
    people = tuple(zero_person(person, offsets) if person.id == person_id else person for person in capture.people)
    note = f"Person {person_id}'s pelvis, trunk, neck and leg angles are zeroed on the standing trial {trial_name}."
    settings = capture.settings | {"standing": trial_name}
    return replace(capture, people=people, settings=settings, notes=(*capture.notes, note))


def filter_capture(capture: _Capture, cutoff_hz: float) -> _Capture:
    """Raises InputError if the capture was filtered at another cut-off, since that cannot be undone."""
    applied = {person.angles.cutoff_hz for person in capture.people if person.angles} - {None}
    if applied == {cutoff_hz}:
        return capture
    if applied:
        raise InputError(
            f"This capture is already filtered at {applied.pop():g} Hz. "
            "For another `cutoff`, start from the source or from an unfiltered capture."
        )
    rate = 1 / frame_period(capture.views[0].times)
    if 2 * cutoff_hz >= round(rate, 3):
        note = f"No filter was applied: {cutoff_hz:g} Hz needs a recording at over {2 * cutoff_hz:g} frames/s."
        return replace(capture, settings=capture.settings | {"cutoff": None}, notes=(*capture.notes, note))
    description = f"{capture.settings.get('filter', 'the body fit')}; then a {describe_filter(cutoff_hz)}"
    return replace(
        capture,
        people=tuple(filter_person(person, cutoff_hz) for person in capture.people),
        settings=capture.settings | {"cutoff": cutoff_hz, "filter": description},
    )


def carry_parts(capture: CaptureData, refitted: Person, views: Sequence[View]) -> Person:
    """Gives a person who was fitted again in these views any hands and face that the capture holds for them."""
    if not any(person.hands or person.face for person in capture.people):
        return refitted
    from kinetrace.pipeline.parts.carrying import reassign_parts

    return reassign_parts(capture, refitted, views)


def carry_adjustments(original: Person, refitted: Person, already_filtered: bool = False) -> Person:
    """Zeroes and filters a person who was fitted again, as the original was.

    Args:
        already_filtered: whether the fit was to the original's filtered motion, and not to keypoints.
    """
    angles = original.angles
    if angles and angles.standing is not None:
        refitted = zero_person(refitted, angles.standing)
    if not (angles and angles.cutoff_hz and refitted.angles):
        return refitted
    if already_filtered:
        return replace(refitted, angles=replace(refitted.angles, cutoff_hz=angles.cutoff_hz))
    return filter_person(refitted, angles.cutoff_hz)


def select_person(capture: CaptureData, person_id: int | None) -> Person:
    """The person with this ID, or the most prominent. Raises InputError if there is none."""
    if person := next((person for person in capture.people if person_id in (None, person.id)), None):
        return person
    name, ids = Path(capture.views[0].source).name, [person.id for person in capture.people]
    raise InputError(
        f"{name}: there is no `person` {person_id}; the IDs are {ids}." if ids else f"{name}: nobody was found."
    )
