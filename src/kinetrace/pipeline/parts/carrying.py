"""Gives a person who was fitted again the hands and the face that the capture already holds."""

from collections.abc import Sequence

import numpy as np

from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.parts.values import PartKeypoints, TrackedPart
from kinetrace.core.skeleton import SIDES
from kinetrace.pipeline.parts.adding import attach_parts
from kinetrace.pose2d.parts.regions import ExpectedPart, expect_face, expect_hand
from kinetrace.pose2d.parts.tracking import PartConfig


def reassign_parts(capture: CaptureData, person: Person, views: Sequence[View]) -> Person:
    """Each part goes to whoever's body it is now on, so it follows a join, a split or an exchange of IDs."""
    config = PartConfig()

    def select(parts: list[TrackedPart], sides: tuple[str, ...]) -> list[PartKeypoints] | None:
        if not parts:
            return None
        tracks = zip(*(part.views for part in parts), strict=True)
        return [
            _nearest(own, _expect(body, sides, config), config) for own, body in zip(tracks, person.views, strict=True)
        ]

    hands = select([other.hands for other in capture.people if other.hands], SIDES)
    return attach_parts(person, hands, select([other.face for other in capture.people if other.face], ()), views)


def _expect(body: Keypoints, sides: tuple[str, ...], config: PartConfig) -> list[ExpectedPart]:
    least = config.min_anchor_confidence
    return [expect_hand(body, side, least) for side in sides] or [expect_face(body, least)]


def _nearest(tracks: Sequence[PartKeypoints], expected: list[ExpectedPart], config: PartConfig) -> PartKeypoints:
    """In each frame and for each expected part, the nearest of all the people's keypoints, if it is near enough."""
    skeleton, frames, times = tracks[0].skeleton, expected[0].frames, expected[0].times
    points, shapes = (np.full((len(frames), len(skeleton), n), np.nan, np.float32) for n in (2, 3))
    confidence = np.zeros(points.shape[:2], np.float32)
    for part, joints in zip(expected, np.split(np.arange(len(skeleton)), len(expected)), strict=True):
        best = np.full(len(frames), config.max_offset)
        for track in tracks:
            _, rows, own = np.intersect1d(frames, track.frames, return_indices=True)
            offsets = part.offsets(track.points[own][:, joints], rows)
            nearer = offsets <= best[rows]
            best[rows[nearer]] = offsets[nearer]
            to, origin = np.ix_(rows[nearer], joints), np.ix_(own[nearer], joints)
            points[to], shapes[to], confidence[to] = (
                track.points[origin],
                track.shapes[origin],
                track.confidence[origin],
            )
    scores = confidence.max(axis=1)
    return PartKeypoints(skeleton, frames, times, points, confidence, scores, shapes=shapes).take(scores > 0)
