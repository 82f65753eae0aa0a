"""Finds the hands and the faces of a capture's people, in a second pass over its videos."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from kinetrace.body.parts.hands import attach_hands
from kinetrace.body.parts.head import attach_face
from kinetrace.body.parts.signals import PartFitConfig
from kinetrace.body.parts.uncertainty import add_part_uncertainty
from kinetrace.body.people import add_uncertainty
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.motion import State
from kinetrace.core.options import Progress
from kinetrace.core.parts.skeletons import FACE, HANDS
from kinetrace.core.parts.values import PartKeypoints
from kinetrace.core.skeleton import SIDES
from kinetrace.media.source import FrameSource, reopen_source
from kinetrace.models import store
from kinetrace.models.catalog import FACE_DETECTOR, FACE_LANDMARKS, HAND_LANDMARKS, PALM_DETECTOR, Asset
from kinetrace.pose2d.parts.networks import FaceNetworks, HandNetworks
from kinetrace.pose2d.parts.tracking import FoundParts, PartConfig, track_parts

_Capture = TypeVar("_Capture", bound=CaptureData)
_load_hand_networks, _load_face_networks = functools.cache(HandNetworks), functools.cache(FaceNetworks)


def load_part_networks(hands: bool, face: bool, progress: Progress) -> tuple[HandNetworks | None, FaceNetworks | None]:
    """Downloads the networks that are missing. Call it before tracking, so that a failure loses no work."""
    paths = store.fetch(_assets(hands, face), progress)
    return _load_hand_networks(*paths[:2]) if hands else None, _load_face_networks(*paths[-2:]) if face else None


def _assets(hands: bool, face: bool) -> list[Asset]:
    return [PALM_DETECTOR, HAND_LANDMARKS] * hands + [FACE_DETECTOR, FACE_LANDMARKS] * face


def add_parts(
    capture: _Capture, hands: bool, face: bool, progress: Progress, arrays: FrameSource | None = None
) -> _Capture:
    """Adds everyone's `hands` or `face` to a capture that is not yet filtered or zeroed.

    `arrays` are the frames of a capture that was not made from a file.
    """
    if not capture.people:
        return capture
    if not any(map(_has_images, capture.views)):
        flags = " and ".join(["--hands"] * hands + ["--face"] * face)
        return replace(capture, notes=(*capture.notes, f"The input has no colour images, so {flags} had no effect."))
    networks, config = load_part_networks(hands, face, progress), PartConfig()

    def track(index: int, view: View) -> list[FoundParts]:
        if not _has_images(view):
            return [FoundParts(PartKeypoints.empty(HANDS), PartKeypoints.empty(FACE))] * len(capture.people)
        source = reopen_source(capture, view, "finding hands and faces") if arrays is None else arrays
        return track_parts(source, [person.views[index] for person in capture.people], *networks, config, progress)

    people, notes = [], []
    by_view = [track(index, view) for index, view in enumerate(capture.views)]
    for person, *found in zip(capture.people, *by_view, strict=True):
        hand_tracks, face_tracks = [one.hands for one in found], [one.face for one in found]
        people.append(
            attach_parts(person, hand_tracks if hands else None, face_tracks if face else None, capture.views)
        )
        if person is capture.people[0]:
            notes = _describe_unseen(people[0], {name for one in found for name in one.too_small}, config)
    models = capture.models | {asset.filename: asset.sha256 for asset in _assets(hands, face)}
    settings = capture.settings | {"hands": hands, "face": face}
    return replace(capture, people=tuple(people), models=models, settings=settings, notes=(*capture.notes, *notes))


def attach_parts(
    person: Person, hands: Sequence[PartKeypoints] | None, face: Sequence[PartKeypoints] | None, views: Sequence[View]
) -> Person:
    """Measures the parts from their keypoints in each view, and records the share of frames that show each."""
    config = PartFitConfig()
    states: dict[str, np.ndarray] = {}
    if hands is not None and (part := (person := attach_hands(person, hands, views, config)).hands):
        states |= {f"{side}_hand": column for side, column in zip(SIDES, part.states.T, strict=True)}
    if face is not None and (part := (person := attach_face(person, face, views, config)).face):
        states["face"] = part.states[:, 0]
    shares = {f"share_{name}": float(np.mean(column == State.MEASURED)) for name, column in states.items()}
    return add_part_uncertainty(add_uncertainty(replace(person, quality=person.quality | shares), views))


def _has_images(view: View) -> bool:
    return view.used and view.kind not in ("keypoints", "motion") and view.depth_sha256 != view.sha256


def _describe_unseen(person: Person, too_small: set[str], config: PartConfig) -> list[str]:
    notes, advice = [], "Film from nearer, or at a higher resolution."
    for name, part, size in (
        ("hands", person.hands, f"are under {config.min_hand_px:.0f} pixels long"),
        ("face", person.face, f"is under {config.min_face_px:.0f} pixels high"),
    ):
        if part and not part.states.any():
            cause = f"{size}, which is too small to measure. {advice}" if name in too_small else "could not be seen."
            notes.append(f"Person {person.id}'s {name} {cause}")
    return notes
